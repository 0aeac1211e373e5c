package render

import (
	"cmp"
	"fmt"

	"github.com/devir-dev/devir/schemas"
)

// formatHoldEnd returns the time at which hold ends, or says that it is unknown.
func formatHoldEnd(hold *schemas.Hold) string {
	if !hold.RecheckAt.IsZero() {
		return "unknown; checked again at " + FormatTime(hold.RecheckAt)
	}
	return cmp.Or(FormatTime(hold.Until), "unknown; only a change of policy ends the hold")
}

// formatHold returns the rule of hold and its end.
func formatHold(hold *schemas.Hold) string {
	return fmt.Sprintf("by %s (%s:%d), until %s", hold.Rule, hold.File, hold.Line, formatHoldEnd(hold))
}

// formatHoldRules returns a suffix for a verdict whose Holds are names.
func formatHoldRules(names []string) string {
	return prefixIfNonEmpty(", hold: ", joinWithCommas(names))
}
