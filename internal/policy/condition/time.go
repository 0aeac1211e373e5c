package condition

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"cel.dev/cel-go/common/ast"

	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
)

// compileDateOrTime compiles e, which must be a date or a time. Unlike compileAs, it does not widen a date.
func (c *compiler) compileDateOrTime(e ast.Expr) (term, error) {
	operand, err := c.compileNode(e, timeType)
	if err == nil {
		_, err = c.convertTerm(operand, timeType)
	}
	return operand, err
}

// newTimeFunctionTerm returns a term of resultType that applies f to the date or time operand, converted to zone.
func newTimeFunctionTerm(resultType *value.Type, operand term, zone *time.Location, f func(*Env, time.Time) value.Value) term {
	return newUnaryTerm(resultType, operand, func(e *Env, v value.Value) (value.Value, error) {
		t, ok := v.ToTime(operand.typ.Kind, zone)
		if !ok {
			return v, errTimeRange
		}
		return f(e, t), nil
	})
}

// getterPeriods has the getters whose value changes more often than once a day.
var getterPeriods = map[string]time.Duration{"getHours": time.Hour, "getMinutes": time.Minute, "getSeconds": time.Second}

// newTimeGetter returns one of CEL's timestamp getters. Without a timezone argument CEL reads UTC, so
// that form is an error for a time in an organisation with another timezone. A date has no timezone.
func newTimeGetter(name string, getPart func(time.Time) int) builtin {
	usage := "now." + name + `("Europe/Istanbul")`
	return builtin{names: []string{name}, minArgs: 1, maxArgs: 2, usage: usage, compile: func(c *compiler, args []ast.Expr) (term, error) {
		operand, err := c.compileDateOrTime(args[0])
		if err != nil {
			return term{}, err
		}
		zone := time.UTC
		if len(args) == 2 {
			zoneName, _ := asStringLiteral(args[1])
			zone, err = time.LoadLocation(zoneName)
			if err != nil || zoneName == "" || zoneName == "Local" {
				return term{}, source.NewDiagnostic("write it like "+usage, "unknown timezone %s", source.QuoteText(zoneName))
			}
		} else if operand.typ.Kind == value.Time && !isUTC(c.orgLocation()) {
			call := strings.TrimPrefix(c.syntax.getIdentifierName(args[0])+"."+name, ".")
			fix := fmt.Sprintf("write `%s(%q)` for the organisation's timezone, or `%[1]s(\"UTC\")`", call, c.orgLocation())
			return term{}, source.NewDiagnostic(fix, "`%s()` has no timezone, so it would read UTC and not %s", call, c.orgLocation())
		}
		followsClock, period := c.getClockRate(args[0]) != 0, cmp.Or(getterPeriods[name], dayLength)
		return newTimeFunctionTerm(numberType, operand, zone, func(e *Env, t time.Time) value.Value {
			if followsClock {
				e.noteClockTime(t, period, 0)
			}
			return value.NewInt(getPart(t))
		}), nil
	}}
}

// isUTC reports whether zone has the offset 0 at all times, as UTC and its aliases such as Etc/UTC do.
func isUTC(zone *time.Location) bool {
	earliest := time.Time{}.In(zone)
	_, offset := earliest.Zone()
	_, nextTransition := earliest.ZoneBounds()
	return offset == 0 && nextTransition.IsZero()
}
