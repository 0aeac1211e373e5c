package condition

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
)

func (c *compiler) compileCall(call ast.CallExpr, hint *value.Type) (term, error) {
	if t, isSpanCall, err := c.compileSpanCall(call); isSpanCall {
		return t, err
	}
	args := call.Args()
	switch op := call.FunctionName(); op {
	case operators.LogicalAnd, operators.LogicalOr:
		return c.compileLogical(args, op == operators.LogicalOr)
	case operators.LogicalNot:
		a, err := c.compileAs(args[0], boolType)
		return newUnaryTerm(boolType, a, func(_ *Env, v value.Value) (value.Value, error) { return value.Value{Bool: !v.Bool}, nil }), err
	case operators.Conditional:
		return c.compileTernary(args, hint)
	case operators.Equals, operators.NotEquals:
		return c.compileEquality(args, op == operators.Equals)
	case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		return c.compileOrdering(args, op)
	case operators.In:
		return c.compileIn(args[0], args[1])
	case operators.Index:
		return c.compileIndex(args[0], args[1], hint)
	case operators.Negate:
		return c.compileNegation(args[0])
	case operators.Add, operators.Subtract, operators.Multiply, operators.Divide, operators.Modulo:
		return c.compileArithmetic(args, op)
	}
	if !strings.HasPrefix(call.FunctionName(), "_") {
		return term{}, errUnsupported
	}
	compiled, err := c.compileBuiltinCall(call)
	// A total is last in the list when its own call has just been compiled, and has no Text until then.
	if totals := c.dependencies.totals; err == nil && len(totals) > 0 && totals[len(totals)-1].Text == "" {
		totals[len(totals)-1].Text = c.syntax.getCallText(call)
	}
	return compiled, err
}

// compileLogical compiles `or` (true) and `and` (false). As in CEL, an operand equal to
// shortCircuitValue absorbs an error in the other.
func (c *compiler) compileLogical(args []ast.Expr, shortCircuitValue bool) (term, error) {
	a, errA := c.compileAs(args[0], boolType)
	b, errB := c.compileAs(args[1], boolType)
	return term{boolType, func(e *Env) (value.Value, error) {
		x, errX := a.eval(e)
		if errX == nil && x.Bool == shortCircuitValue {
			return x, nil
		}
		y, errY := b.eval(e)
		if errY == nil && y.Bool == shortCircuitValue {
			return y, nil
		}
		return y, cmp.Or(errX, errY)
	}}, errors.Join(errA, errB)
}

func (c *compiler) compileTernary(args []ast.Expr, hint *value.Type) (term, error) {
	test, errTest := c.compileAs(args[0], boolType)
	branches, commonType, err := c.compileToCommonType(args[1:], hint)
	return newUnaryTerm(commonType, test, func(e *Env, v value.Value) (value.Value, error) {
		if v.Bool {
			return branches[0].eval(e)
		}
		return branches[1].eval(e)
	}), errors.Join(errTest, err)
}

func (c *compiler) compileEquality(args []ast.Expr, expected bool) (term, error) {
	operands, commonType, err := c.compileToCommonType(args, nil)
	if err != nil {
		return term{}, err
	}
	rate := c.getClockRate(args[0]) - c.getClockRate(args[1])
	return newBinaryTerm(boolType, operands[0], operands[1], func(e *Env, x, y value.Value) (value.Value, error) {
		e.noteCrossing(x, y, rate)
		return value.Value{Bool: areEqual(e, x, y, commonType) == expected}, nil
	}), nil
}

// areEqual compares two values of type t. Past the cost limit it returns false, and Eval reports errCostLimit.
func areEqual(e *Env, x, y value.Value, t *value.Type) bool {
	switch {
	case e.chargeSteps(1+min(len(x.Text), len(y.Text))/bytesPerStep) != nil:
		return false
	case x.State != value.Present || y.State != value.Present:
		return x.State == y.State
	case t.IsNumeric():
		return x.Number.Cmp(y.Number) == 0
	case t.IsScalar():
		return x.Text == y.Text && x.Bool == y.Bool
	case len(x.Items) != len(y.Items) || x.Text != y.Text:
		return false
	}
	for i := range x.Items {
		part := t.Elem
		if t.Kind == value.Object {
			part = t.Members[i].Type
		}
		if !areEqual(e, x.Items[i], y.Items[i], part) {
			return false
		}
	}
	return true
}

// newComparator returns the comparison function for t, or an error if t has no order.
func newComparator(t *value.Type) (func(e *Env, x, y value.Value) int, error) {
	switch {
	case t.IsNumeric():
		return func(_ *Env, x, y value.Value) int { return x.Number.Cmp(y.Number) }, nil
	case t == urgencyType:
		return func(_ *Env, x, y value.Value) int {
			return slices.Index(t.Choices, x.Text) - slices.Index(t.Choices, y.Text)
		}, nil
	case t.Kind == value.Text:
		return func(e *Env, x, y value.Value) int {
			e.stepCount += min(len(x.Text), len(y.Text)) / bytesPerStep
			return strings.Compare(x.Text, y.Text)
		}, nil
	}
	return nil, source.NewDiagnostic("use `==` or `in`", "%s has no order", describeType(t))
}

func (c *compiler) compileOrdering(args []ast.Expr, op string) (term, error) {
	operands, commonType, err := c.compileToCommonType(args, nil)
	if err != nil {
		return term{}, err
	}
	if commonType.Kind == value.Text && (operands[0].typ.Kind == value.Choice || operands[1].typ.Kind == value.Choice) {
		return term{}, source.NewDiagnostic("use `==` or `in`", "a choice has no order against text")
	}
	compare, err := newComparator(commonType)
	isLess := op == operators.Less || op == operators.LessEquals
	isInclusive := op == operators.LessEquals || op == operators.GreaterEquals
	rate := c.getClockRate(args[0]) - c.getClockRate(args[1])
	return newBinaryTerm(boolType, operands[0], operands[1], func(e *Env, x, y value.Value) (value.Value, error) {
		e.noteCrossing(x, y, rate)
		sign := compare(e, x, y)
		return value.Value{Bool: (sign == 0 && isInclusive) || (sign != 0 && (sign < 0) == isLess)}, nil
	}), err
}
