package condition

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
)

// calendarSpan is a literal whose length depends on the date to which it is added. It has no value of its own.
type calendarSpan struct {
	// unit is keyword.Months or keyword.BusinessDays, or nil for the zero calendarSpan.
	unit  *keyword.Word
	count int
}

// Limits of a calendarSpan, about 100 years each, and the cost in steps of adding one.
const (
	maxSpanMonths       = 1200
	maxSpanBusinessDays = 25_000
	spanAdditionCost    = 40
)

func (s calendarSpan) String() string { return fmt.Sprint(s.count, " ", s.unit.English) }

// addToDate returns the date that is s after (sign 1) or before (sign -1) the date of t, as midnight UTC.
func (s calendarSpan) addToDate(t time.Time, sign int, calendar *org.Calendar) time.Time {
	if s.unit == keyword.Months {
		return org.AddMonths(t, sign*s.count)
	}
	return calendar.AddBusinessDays(t, sign*s.count)
}

var (
	twoWordUnitPattern = regexp.MustCompile(`^ *\pL+ +\pL+`)
	spanUnits          = map[*keyword.Word]calendarSpan{
		keyword.Months: {keyword.Months, 1}, keyword.Quarters: {keyword.Months, 3}, keyword.Years: {keyword.Months, 12},
		keyword.BusinessDays: {keyword.BusinessDays, 1}, keyword.WorkingDays: {keyword.BusinessDays, 1},
	}
)

// findSpanUnit returns the unit that text starts with, in the singular or the plural, and its length in bytes, or 0.
func findSpanUnit(text string) (unit calendarSpan, length int) {
	for _, written := range []string{twoWordUnitPattern.FindString(text), unitPattern.FindString(text)} {
		for word, unit := range spanUnits {
			if word.Matches(written) || word.Matches(written+"s") {
				return unit, len(written)
			}
		}
	}
	return calendarSpan{}, 0
}

// emitSpan emits the literal text, which is count times unit. following is the rest of the condition.
func (l *lexer) emitSpan(text, following string, count value.Value, unit calendarSpan) error {
	limit := maxSpanMonths / unit.count
	if unit.unit == keyword.BusinessDays {
		limit = maxSpanBusinessDays
	}
	whole, err := count.Number.Int64()
	if err != nil || whole > int64(limit) {
		return source.NewDiagnostic("write a whole number in a smaller unit, as in `18 months` or `45 days`", "%s needs a whole number from 0 to %d", source.QuoteText(text), limit)
	}
	if numberPattern.MatchString(strings.TrimLeft(following, " ")) {
		return source.NewDiagnostic("use one unit, as in `18 months`, or add each part, as in `start + 1 month + 2 days`", "%s cannot be followed by another number", source.QuoteText(text))
	}
	span := calendarSpan{unit.unit, unit.count * int(whole)}
	l.emitToken(token{kind: literalToken, text: text, typ: numberType, value: value.NewInt(span.count), span: span}, len(text))
	return nil
}

// findSpan returns the span that e is a literal of, or the zero calendarSpan.
func (s *Syntax) findSpan(e ast.Expr) calendarSpan {
	if !strings.HasPrefix(e.AsIdent(), "_") {
		return calendarSpan{}
	}
	return s.getToken(e.AsIdent()).span
}

func newMisplacedSpanError(text string) error {
	fix := fmt.Sprintf("add it to a date or a time, as in `today > start + %[1]s`, or compare it with a subtraction of two, as in `today - start > %[1]s`; "+
		"compare a duration with `30 days` or `365 days`", text)
	return source.NewDiagnostic(fix, "%s has no fixed length", source.QuoteText(text))
}

// compileSpanCall compiles an operator that has a calendarSpan as an operand. isSpanCall is false for any other call.
func (c *compiler) compileSpanCall(call ast.CallExpr) (t term, isSpanCall bool, err error) {
	op, args := call.FunctionName(), call.Args()
	if len(args) != 2 {
		return term{}, false, nil
	}
	for spanIndex, arg := range args {
		span, other := c.syntax.findSpan(arg), args[1-spanIndex]
		switch {
		case span.unit == nil:
		case op == operators.Add:
			t, err = c.compileSpanAddition(other, arg, 1)
			return t, true, err
		case op == operators.Subtract && spanIndex == 1:
			t, err = c.compileSpanAddition(other, arg, -1)
			return t, true, err
		case comparisonSigns[op] != nil && other.AsCall().FunctionName() == operators.Subtract:
			t, err = c.compileSpanComparison(op, other.AsCall().Args(), arg, spanIndex == 0)
			return t, true, err
		}
	}
	return term{}, false, nil
}

// compileSpanAddition compiles `operand + span` (sign 1) or `operand - span` (sign -1). A time keeps its time of day.
func (c *compiler) compileSpanAddition(operandNode, spanNode ast.Expr, sign int) (term, error) {
	operand, err := c.compileNode(operandNode, dateType)
	if err != nil {
		return term{}, err
	}
	literal, zone, calendar := c.syntax.getToken(spanNode.AsIdent()), c.orgLocation(), c.Hierarchy.Calendar
	if operand.typ.Kind == value.Date {
		zone = time.UTC
	} else if operand.typ.Kind != value.Time {
		return term{}, newMisplacedSpanError(literal.text)
	}
	c.staticCost += spanAdditionCost
	followsClock := c.getClockRate(operandNode) != 0
	return newUnaryTerm(operand.typ, operand, func(e *Env, v value.Value) (value.Value, error) {
		start, ok := v.ToTime(value.Time, zone)
		if !ok {
			return v, errTimeRange
		}
		end := org.WithTimeOfDay(literal.span.addToDate(start, sign, calendar), start)
		if followsClock {
			e.noteSpanDiscontinuity(start, end)
		}
		return value.NewTime(end), nil
	}), nil
}

// comparisonSigns lists, for each comparison operator, the results of Cmp for which it is true.
var comparisonSigns = map[string]map[int]bool{
	operators.Less: {-1: true}, operators.LessEquals: {-1: true, 0: true}, operators.Equals: {0: true},
	operators.Greater: {1: true}, operators.GreaterEquals: {0: true, 1: true}, operators.NotEquals: {-1: true, 1: true},
}

// compileSpanComparison compiles `end - start op span` as `end op start + span`. isMirrored is set if span is the left operand.
func (c *compiler) compileSpanComparison(op string, difference []ast.Expr, spanNode ast.Expr, isMirrored bool) (term, error) {
	end, errEnd := c.compileNode(difference[0], dateType)
	limit, errLimit := c.compileSpanAddition(difference[1], spanNode, 1)
	if err := errors.Join(errEnd, errLimit); err != nil {
		return term{}, err
	}
	commonType := findCommonType(end.typ, limit.typ)
	if commonType == nil {
		return term{}, newMisplacedSpanError(c.syntax.getToken(spanNode.AsIdent()).text)
	}
	end, limit = c.widenDates(end, commonType), c.widenDates(limit, commonType)
	rate, signs := c.getClockRate(difference[0])-c.getClockRate(difference[1]), comparisonSigns[op]
	if isMirrored {
		end, limit, rate = limit, end, -rate
	}
	return newBinaryTerm(boolType, end, limit, func(e *Env, x, y value.Value) (value.Value, error) {
		e.noteCrossing(x, y, rate)
		return value.Value{Bool: signs[x.Number.Cmp(y.Number)]}, nil
	}), nil
}
