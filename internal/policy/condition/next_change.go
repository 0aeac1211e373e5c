package condition

import (
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/value"
)

// This file computes when the value of an expression can next change as `now` advances.
//
// The clock rate of a subexpression is the number of seconds by which its value grows for each second of `now`: 1 for
// `now + 1 hour`, -1 for `leaves - now`, and 0 for a constant or a step function. Only comparisons, `during`, the time
// getters and `today` turn a non-zero rate into a step function, and each notes its next step in Env.nextChange while it is
// evaluated. An operand that a short-circuit skips cannot affect the value before one that was evaluated changes.

// clockAnalysis is the dependence of a subexpression on `now`.
type clockAnalysis struct {
	rate int
	// isUnpredictable is set if an operator that notes no change reads an operand with a non-zero rate.
	isUnpredictable bool
}

// HasPredictableChanges reports whether EvalWithNextChange finds every change of x that the passing of time causes.
func (x *Expr) HasPredictableChanges() bool { return x.clock == clockAnalysis{} }

// EvalWithNextChange evaluates x at now, and also returns the earliest later time at which its value can differ, or the zero
// time if there is none. x must have predictable changes.
func (x *Expr) EvalWithNextChange(e *Env, now time.Time) (v value.Value, nextChange time.Time, err error) {
	e.SetNow(now)
	e.tracksChanges, e.nextChange = true, time.Time{}
	v, err = x.Eval(e)
	e.tracksChanges = false
	return v, e.nextChange, err
}

// getClockRate returns the clock rate of e, which has been compiled.
func (c *compiler) getClockRate(e ast.Expr) int { return c.analyzeClock(e).rate }

func (c *compiler) analyzeClock(e ast.Expr) clockAnalysis {
	if !c.dependencies.Now {
		return clockAnalysis{}
	}
	if e.Kind() == ast.IdentKind {
		return c.clockByIdentifier[e.AsIdent()]
	}
	var result clockAnalysis
	var rates []int
	for _, operand := range listOperands(e) {
		analysis := c.analyzeClock(operand)
		rates, result.isUnpredictable = append(rates, analysis.rate), result.isUnpredictable || analysis.isUnpredictable
	}
	switch op := e.AsCall().FunctionName(); {
	case !slices.ContainsFunc(rates, func(rate int) bool { return rate != 0 }):
	case op == operators.Add:
		result.rate = rates[0] + rates[1]
	case op == operators.Subtract:
		result.rate = rates[0] - rates[1]
	case comparisonSigns[op] != nil:
		result.isUnpredictable = result.isUnpredictable || rates[0]*rates[1] < 0
	default:
		result.isUnpredictable = result.isUnpredictable || rates[0] != 1 || !c.isTimeFunction(op)
	}
	// Twice the rate of the clock has no use, and a span added to a time that runs backwards has no noted changes.
	isReversedSpan := slices.Contains(rates, -1) && comparisonSigns[e.AsCall().FunctionName()] == nil &&
		slices.ContainsFunc(e.AsCall().Args(), func(arg ast.Expr) bool { return c.syntax.findSpan(arg).unit != nil })
	result.isUnpredictable = result.isUnpredictable || max(result.rate, -result.rate) > 1 || isReversedSpan
	return result
}

// listOperands returns the child nodes of e. The receiver of a method call comes first.
func listOperands(e ast.Expr) []ast.Expr {
	switch call := e.AsCall(); {
	case e.Kind() == ast.SelectKind:
		return []ast.Expr{e.AsSelect().Operand()}
	case e.Kind() == ast.ListKind:
		return e.AsList().Elements()
	case e.Kind() == ast.MapKind:
		return slices.Concat(splitMapEntries(e))
	case call.IsMemberFunction():
		return slices.Concat([]ast.Expr{call.Target()}, call.Args())
	default:
		return call.Args()
	}
}

// isTimeFunction reports whether the function name op, as translateToCEL wrote it, is `during` or a time getter.
func (c *compiler) isTimeFunction(op string) bool {
	if _, isOperator := operators.FindReverse(op); isOperator || !strings.HasPrefix(op, "_") {
		return false
	}
	name := c.syntax.getToken(op).text
	return keyword.During.Matches(name) || strings.HasPrefix(keyword.FoldCase(name), "get")
}

// recordIdentifierClock stores the clockAnalysis of the global name that alias stands for.
func (c *compiler) recordIdentifierClock(alias, name string) {
	if !c.dependencies.Now {
		return
	}
	if c.clockByIdentifier == nil {
		c.clockByIdentifier = map[string]clockAnalysis{}
	}
	if keyword.Now.Matches(name) {
		c.clockByIdentifier[alias] = clockAnalysis{rate: 1}
	}
	for _, f := range c.dependencies.fields {
		if f.Formula != nil && keyword.FoldCase(f.Name) == keyword.FoldCase(name) {
			c.clockByIdentifier[alias] = f.Formula.clock
		}
	}
}

// noteChangeAfter records that a subexpression can change once delay has passed. The time is always after e.Now, so a hold
// never ends at its own start. It is rounded up to a microsecond, the resolution of the engine's clock, so that its timer becomes due.
func (e *Env) noteChangeAfter(delay time.Duration) {
	at := e.Now.Add(max(delay, time.Nanosecond)).Add(time.Microsecond - 1).Truncate(time.Microsecond)
	if e.nextChange.IsZero() || at.Before(e.nextChange) {
		e.nextChange = at
	}
}

// noteCrossing notes the next change of the sign of x - y, whose clock rate is rate.
func (e *Env) noteCrossing(x, y value.Value, rate int) {
	if rate == 0 || !e.tracksChanges {
		return
	}
	if rate < 0 {
		x, y = y, x
	}
	seconds, err := value.Subtract(y.Number, x.Number)
	if err != nil || seconds.Sign() < 0 {
		return
	}
	// A crossing beyond the range of time.Duration, about 285 years, is ignored.
	if delay, ok := (value.Value{Number: seconds}).ToDuration(); ok {
		e.noteChangeAfter(delay)
	}
}

const dayLength = 24 * time.Hour

func getTimeOfDay(t time.Time) time.Duration {
	hour, minute, second := t.Clock()
	return time.Duration((hour*60+minute)*60+second)*time.Second + time.Duration(t.Nanosecond())
}

// noteClockTime notes when the wall clock of local, whose clock rate is 1, next shows offset plus a multiple of
// period. It also notes the next transition of the zone, at which the wall clock jumps.
func (e *Env) noteClockTime(local time.Time, period, offset time.Duration) {
	if !e.tracksChanges {
		return
	}
	e.noteChangeAfter(period - (getTimeOfDay(local)-offset+dayLength)%period)
	if _, transition := local.ZoneBounds(); transition.After(local) {
		e.noteChangeAfter(transition.Sub(local))
	}
}

// noteSpanDiscontinuity notes the next jump of end, which is start plus a calendarSpan. It jumps when the date of start
// changes, and at a zone transition near end. Zone transitions are at multiples of 15 minutes.
func (e *Env) noteSpanDiscontinuity(start, end time.Time) {
	_, offsetBefore := end.Add(-dayLength).Zone()
	_, offsetAfter := end.Add(dayLength).Zone()
	if offsetBefore != offsetAfter {
		e.noteClockTime(start, 15*time.Minute, 0)
	}
	e.noteClockTime(start, dayLength, 0)
}
