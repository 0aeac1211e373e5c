package condition

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
)

// Relation is the subset relation between the requests that two conditions match.
type Relation int

// The values of Relation. Unrelated also covers equivalent conditions, and relations that Compare cannot prove.
const (
	Unrelated Relation = iota
	Wider
	Narrower
)

// Compare returns the relation of after to before. It detects changed thresholds, and operands added
// to or removed from `and` and `or`.
func Compare(before, after *Syntax) Relation {
	a, b := subexpression{before, before.root}, subexpression{after, after.root}
	budget := 10_000
	switch wider, narrower := a.provablyImplies(b, &budget), b.provablyImplies(a, &budget); {
	case wider && !narrower:
		return Wider
	case narrower && !wider:
		return Narrower
	}
	return Unrelated
}

// subexpression is a node of a parsed condition.
type subexpression struct {
	syntax *Syntax
	node   ast.Expr
}

func (p subexpression) getOperator() string { return p.node.AsCall().FunctionName() }
func (p subexpression) getArgument(i int) subexpression {
	return subexpression{p.syntax, p.node.AsCall().Args()[i]}
}
func (p subexpression) isEquivalent(q subexpression) bool {
	return p.syntax.serializeNodes(p.node) == q.syntax.serializeNodes(q.node)
}

func (p subexpression) asLiteral() (token, bool) {
	if p.node.Kind() != ast.IdentKind {
		return token{}, false
	}
	t := p.syntax.getToken(p.node.AsIdent())
	return t, t.kind == literalToken
}

// provablyImplies reports whether q is provably true whenever p is. Each call decrements *budget, and it returns false once that is negative.
func (p subexpression) provablyImplies(q subexpression, budget *int) bool {
	*budget--
	if *budget < 0 {
		return false
	}
	if t, ok := q.asLiteral(); (ok && t.value.Bool) || p.isEquivalent(q) {
		return true
	}
	switch {
	case q.getOperator() == operators.LogicalAnd:
		return p.provablyImplies(q.getArgument(0), budget) && p.provablyImplies(q.getArgument(1), budget)
	case p.getOperator() == operators.LogicalOr:
		return p.getArgument(0).provablyImplies(q, budget) && p.getArgument(1).provablyImplies(q, budget)
	case p.getOperator() == operators.LogicalNot && q.getOperator() == operators.LogicalNot:
		return q.getArgument(0).provablyImplies(p.getArgument(0), budget)
	case p.getOperator() == operators.LogicalAnd && (p.getArgument(0).provablyImplies(q, budget) || p.getArgument(1).provablyImplies(q, budget)):
		return true
	case q.getOperator() == operators.LogicalOr:
		return p.provablyImplies(q.getArgument(0), budget) || p.provablyImplies(q.getArgument(1), budget)
	}
	a, okA := p.asThreshold()
	b, okB := q.asThreshold()
	if !okA || !okB || a.isLowerBound != b.isLowerBound || !a.operand.isEquivalent(b.operand) || a.limit.typ.String() != b.limit.typ.String() ||
		a.limit.span.unit != b.limit.span.unit {
		return false
	}
	order := a.limit.value.Number.Cmp(b.limit.value.Number)
	return (order == 0 && (b.isInclusive || !a.isInclusive)) || (order != 0 && (order > 0) == a.isLowerBound)
}

// threshold is a comparison with a literal, such as `count >= 5`.
type threshold struct {
	operand                   subexpression
	limit                     token
	isLowerBound, isInclusive bool
}

func (p subexpression) asThreshold() (threshold, bool) {
	i := slices.Index([]string{operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals}, p.getOperator())
	for side := 0; i >= 0 && side < 2; side++ {
		if limit, ok := p.getArgument(1 - side).asLiteral(); ok && limit.typ.IsNumeric() {
			return threshold{operand: p.getArgument(side), limit: limit, isLowerBound: (i >= 2) == (side == 0), isInclusive: i%2 == 1}, true
		}
	}
	return threshold{}, false
}
