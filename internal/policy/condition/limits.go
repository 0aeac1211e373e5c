package condition

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"github.com/cockroachdb/apd/v3"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/truncate"
)

// Limit is a comparison of a total or a count with a constant.
type Limit struct {
	Total *Total
	// Text is the call, or the name of the computed field that holds it.
	Text     string
	Constant *apd.Decimal
}

// limitAnalysis describes an expression in terms of limits.
type limitAnalysis struct {
	// limits lists the comparisons in the expression and in the computed fields that it reads.
	limits []Limit
	// total is set if the whole expression is a total or a count.
	total *Total
	// isConstant is set if the expression is arithmetic on literals.
	isConstant bool
}

var (
	comparisonOperators = []string{operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals, operators.Equals, operators.NotEquals}
	arithmeticOperators = []string{operators.Add, operators.Subtract, operators.Multiply, operators.Divide, operators.Negate}
)

// ListLimits returns the comparisons of a total or a count with a constant, including those in computed fields.
func (x *Expr) ListLimits() []Limit { return x.limitAnalysis.limits }

// analyzeLimits must be called after root has compiled without an error.
func (c *compiler) analyzeLimits(root ast.Expr) limitAnalysis {
	analysis := limitAnalysis{isConstant: c.isConstant(root)}
	if !c.dependencies.Totals {
		return analysis
	}
	analysis.total, _ = c.resolveTotal(root)
	addLimit := func(limit Limit) {
		isDuplicate := slices.ContainsFunc(analysis.limits, func(other Limit) bool {
			return other.Total.SeriesIndex == limit.Total.SeriesIndex && other.Constant.Cmp(limit.Constant) == 0
		})
		if !isDuplicate {
			analysis.limits = append(analysis.limits, limit)
		}
	}
	ast.PreOrderVisit(root, ast.NewExprVisitor(func(e ast.Expr) {
		if formula := c.findFormula(e); formula != nil {
			for _, limit := range formula.ListLimits() {
				addLimit(limit)
			}
		}
		if limit, ok := c.matchLimit(e.AsCall()); ok {
			addLimit(limit)
		}
	}))
	return analysis
}

func (c *compiler) matchLimit(call ast.CallExpr) (Limit, bool) {
	if !slices.Contains(comparisonOperators, call.FunctionName()) {
		return Limit{}, false
	}
	operand, constant := call.Args()[0], call.Args()[1]
	if c.isConstant(operand) {
		operand, constant = constant, operand
	}
	if !c.isConstant(constant) {
		return Limit{}, false
	}
	total, text := c.resolveTotal(operand)
	if total == nil {
		return Limit{}, false
	}
	compiled, err := c.newIsolatedCompiler().compileNode(constant, nil)
	if err != nil {
		return Limit{}, false
	}
	v, err := compiled.eval(&Env{stepLimit: maxSteps})
	return Limit{total, truncate.BytesWithEllipsis(text, 200), v.Number}, err == nil && v.Number != nil
}

// newIsolatedCompiler returns a compiler in which a node can be compiled again without affecting c.
func (c *compiler) newIsolatedCompiler() *compiler {
	isolated := *c
	isolated.dependencies, isolated.probes, isolated.clockByIdentifier = Dependencies{}, nil, nil
	return &isolated
}

// findFormula returns the formula of the computed field that e names, or nil.
func (c *compiler) findFormula(e ast.Expr) *Expr {
	name := keyword.FoldCase(c.syntax.getIdentifierName(e))
	for _, field := range c.dependencies.fields {
		if field.Formula != nil && keyword.FoldCase(field.Name) == name {
			return field.Formula
		}
	}
	return nil
}

func (c *compiler) isConstant(e ast.Expr) bool {
	if slices.Contains(arithmeticOperators, e.AsCall().FunctionName()) {
		return !slices.ContainsFunc(e.AsCall().Args(), func(operand ast.Expr) bool { return !c.isConstant(operand) })
	}
	if _, isLiteral := (subexpression{c.syntax, e}).asLiteral(); isLiteral {
		return true
	}
	formula := c.findFormula(e)
	return formula != nil && formula.limitAnalysis.isConstant
}

// resolveTotal returns the total or count that e is, directly or as a computed field, and its text. It returns nil for any other e.
func (c *compiler) resolveTotal(e ast.Expr) (*Total, string) {
	if formula := c.findFormula(e); formula != nil {
		return formula.limitAnalysis.total, c.syntax.getIdentifierName(e)
	}
	alias := e.AsCall().FunctionName()
	if len(alias) < 2 || alias[0] != '_' || alias[1] < '0' || alias[1] > '9' || keyword.Find(c.syntax.getToken(alias).text, keyword.Total, keyword.Count) == nil {
		return nil, ""
	}
	// Registering an equal call again yields the same series.
	isolated := c.newIsolatedCompiler()
	_, err := isolated.compileNode(e, nil)
	if err != nil || len(isolated.dependencies.totals) != 1 {
		return nil, ""
	}
	if e.AsCall().IsMemberFunction() {
		return isolated.dependencies.totals[0], c.syntax.getToken(alias).text
	}
	return isolated.dependencies.totals[0], c.syntax.getCallText(e.AsCall())
}

// IsGrouped reports whether t keeps a separate sum for each chain, or each value of some field.
func (t *Total) IsGrouped() bool { return len(t.groupBy) > 0 || t.Window.Word == keyword.Chain }

// FormatGroupKey returns the values in a group key of EvaluateContribution, or the start of its digest.
func (t *Total) FormatGroupKey(group string) string {
	if digest, isDigest := strings.CutPrefix(group, "#"); isDigest {
		return "#" + hex.EncodeToString([]byte(digest[:min(len(digest), 6)]))
	}
	var parts []string
	if t.Window.Word == keyword.Chain {
		rootID, rest, _ := strings.Cut(group, "/")
		parts, group = []string{rootID}, rest
	}
	for group != "" {
		lengthText, rest, _ := strings.Cut(group, ":")
		length, err := strconv.Atoi(lengthText)
		if err != nil || length > len(rest) {
			break
		}
		parts, group = append(parts, rest[:length]), rest[length:]
	}
	return strings.Join(parts, ", ")
}
