package condition

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"github.com/cockroachdb/apd/v3"

	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
)

// Costs, in steps.
const (
	arithmeticCost   = 4
	functionCallCost = 10
	// bytesPerStep is the text that one step can compare or search, and foldedBytesPerStep the text that it can case-fold or copy.
	bytesPerStep       = 64
	foldedBytesPerStep = 8
)

var arithmeticOperations = map[string]value.Arithmetic{
	operators.Add: value.Add, operators.Subtract: value.Subtract, operators.Multiply: value.Multiply,
	operators.Divide: value.Divide, operators.Modulo: value.Remainder,
}

func (c *compiler) compileArithmetic(args []ast.Expr, op string) (term, error) {
	var operands []term
	var err error
	if op == operators.Add && (needsHint(args[0]) || needsHint(args[1])) && args[0].Kind() != ast.ListKind && args[1].Kind() != ast.ListKind {
		operands, err = c.compileOperands(args, textType)
	} else {
		operands, err = c.compileOperands(args, nil)
	}
	if err != nil {
		return term{}, err
	}
	a, b := operands[0], operands[1]
	if op == operators.Add && !a.typ.IsNumeric() {
		return c.compileConcatenation(a, b)
	}
	if op == operators.Subtract && a.typ.Kind != b.typ.Kind && !b.typ.IsAmount() {
		a, b = c.widenDates(a, timeType), c.widenDates(b, timeType)
	}
	result := inferResultType(op, a.typ, b.typ)
	if result == nil {
		sign, _ := operators.FindReverseBinaryOperator(op)
		return term{}, source.NewDiagnostic(suggestMismatchFix(a.typ, b.typ), "`%s` does not work on %s and %s", sign, describeType(a.typ), describeType(b.typ))
	}
	c.staticCost += arithmeticCost
	operation := arithmeticOperations[op]
	return newBinaryTerm(result, a, b, func(_ *Env, x, y value.Value) (value.Value, error) {
		n, err := operation(x.Number, y.Number)
		return value.Value{Number: n}, err
	}), nil
}

// inferResultType returns the type of `a op b`, or nil if op is not defined for these types.
func inferResultType(op string, a, b *value.Type) *value.Type {
	if !a.IsNumeric() || !b.IsNumeric() {
		return nil
	}
	same, sum := a.Kind == b.Kind && a.Currency == b.Currency, op == operators.Add || op == operators.Subtract
	scale := op == operators.Multiply || op == operators.Divide
	switch {
	case same && a.IsAmount() && (sum || op == operators.Modulo),
		sum && !a.IsAmount() && b.Kind == value.Duration,
		scale && a.IsAmount() && b.Kind == value.Number:
		return a
	case op == operators.Add && a.Kind == value.Duration && !b.IsAmount(),
		op == operators.Multiply && a.Kind == value.Number && b.IsAmount():
		return b
	case same && op == operators.Subtract:
		return durationType
	case same && op == operators.Divide && a.IsAmount():
		return numberType
	}
	return nil
}

func (c *compiler) compileConcatenation(a, b term) (term, error) {
	if a.typ.IsTextual() && b.typ.IsTextual() {
		return newBinaryTerm(textType, a, b, func(e *Env, x, y value.Value) (value.Value, error) {
			if err := e.chargeSteps((len(x.Text) + len(y.Text)) / foldedBytesPerStep); err != nil {
				return x, err
			}
			return value.Value{Text: x.Text + y.Text}, nil
		}), nil
	}
	commonType := findCommonType(a.typ, b.typ)
	if commonType == nil || commonType.Kind != value.List {
		return term{}, source.NewDiagnostic(suggestMismatchFix(a.typ, b.typ), "`+` does not work on %s and %s", describeType(a.typ), describeType(b.typ))
	}
	return newBinaryTerm(commonType, c.widenDates(a, commonType), c.widenDates(b, commonType), func(e *Env, x, y value.Value) (value.Value, error) {
		if err := e.chargeSteps(len(x.Items) + len(y.Items)); err != nil {
			return x, err
		}
		return value.Value{Items: slices.Concat(x.Items, y.Items)}, nil
	}), nil
}

func (c *compiler) compileNegation(arg ast.Expr) (term, error) {
	a, err := c.compileNode(arg, nil)
	if err == nil && !a.typ.IsAmount() {
		err = source.NewDiagnostic("use `not` for the opposite of a condition", "%s cannot be negative", describeType(a.typ))
	}
	return newUnaryTerm(a.typ, a, func(_ *Env, v value.Value) (value.Value, error) {
		return value.Value{Number: new(apd.Decimal).Neg(v.Number)}, nil
	}), err
}

// newSumTerm returns the sum of list, whose items must be amounts.
func newSumTerm(list term) (term, error) {
	if list.typ.Kind != value.List || !list.typ.Elem.IsAmount() {
		return term{}, source.NewDiagnostic("give it a list of numbers, money or durations, as in `sum(items.price)`", "%s cannot be added up", describeType(list.typ))
	}
	return newUnaryTerm(list.typ.Elem, list, func(e *Env, v value.Value) (value.Value, error) {
		if err := e.chargeSteps(len(v.Items)); err != nil {
			return v, err
		}
		total := new(apd.Decimal)
		for _, item := range v.Items {
			value.Accumulate(total, item.Number)
		}
		return value.Value{Number: total}, nil
	}), nil
}
