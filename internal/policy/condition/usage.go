package condition

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"github.com/cockroachdb/apd/v3"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
)

// isUsage reports whether operand is the word `usage`, and no field or loop variable has that name.
func (c *compiler) isUsage(operand ast.Expr) bool {
	name := c.syntax.getIdentifierName(operand)
	return keyword.Usage.Matches(name) && (c.FindField == nil || c.FindField(name) == nil) &&
		!slices.ContainsFunc(c.locals, func(local loopVariable) bool { return local.name == keyword.FoldCase(name) })
}

// compileUsage compiles `usage.name`, which is 0 if nothing was reported.
func (c *compiler) compileUsage(name string) (term, error) {
	var t term
	word := keyword.Find(name, keyword.Tokens, keyword.Cost)
	switch word {
	case keyword.Tokens:
		t = newInfallibleTerm(numberType, func(e *Env) value.Value { return value.Value{Number: apd.New(e.Usage.Tokens, 0)} })
	case keyword.Cost:
		c.cost.isRead, c.dependencies.costType = true, c.cost.typ
		t = newCostTerm(c.cost.typ)
	default:
		return term{}, source.NewDiagnostic("write `usage.tokens` or `usage.cost`", "usage has no member %s", source.QuoteText(name))
	}
	c.dependencies.Usage = true
	c.addProbe(keyword.Usage.English+"."+word.English, t)
	return t, nil
}

// costTyping infers the type of `usage.cost` in one expression: a number or, if the expression needs money there, money.
type costTyping struct {
	typ    *value.Type
	isRead bool
	// moneyTypes has one type for each currency in the expression.
	moneyTypes []*value.Type
}

// noteType adds t, which may be nil, to moneyTypes if it is money in a new currency.
func (cost *costTyping) noteType(t *value.Type) {
	if t != nil && t.Kind == value.Money && !slices.ContainsFunc(cost.moneyTypes, func(other *value.Type) bool { return other.Currency == t.Currency }) {
		cost.moneyTypes = append(cost.moneyTypes, &value.Type{Kind: value.Money, Currency: t.Currency})
	}
}

// Compile type-checks and compiles s in scope. The result must have the expected type, unless that is nil.
func (s *Syntax) Compile(scope *Scope, expected *value.Type) (*Expr, error) {
	cost := s.inferCostType(*scope, expected)
	expr, err := s.compileWithCost(scope, expected, cost)
	if err == nil {
		expr.limitAnalysis = (&compiler{Scope: scope, syntax: s, cost: cost, dependencies: expr.Dependencies}).analyzeLimits(s.root)
	}
	return expr, err
}

// inferCostType returns the first typing of `usage.cost` under which s compiles, or else the last one tried. It registers no total.
func (s *Syntax) inferCostType(scope Scope, expected *value.Type) *costTyping {
	cost := &costTyping{typ: numberType}
	if !slices.ContainsFunc(s.tokens, func(t token) bool { return keyword.Usage.Matches(t.text) }) {
		return cost
	}
	scope.RegisterTotal = func(*Total) error { return nil }
	cost.noteType(expected)
	_, err := s.compileWithCost(&scope, expected, cost)
	for i := 0; err != nil && cost.isRead && i < len(cost.moneyTypes); i++ {
		cost.typ = cost.moneyTypes[i]
		_, err = s.compileWithCost(&scope, expected, cost)
	}
	return cost
}
