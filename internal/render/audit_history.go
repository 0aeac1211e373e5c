package render

import (
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// WriteHistory writes a delegation, and then each of its steps.
func WriteHistory(w io.Writer, h *schemas.History) {
	WriteDelegation(w, h.Delegation)
	fmt.Fprintln(w)
	rows := [][]string{{"EVENT", "TIME", "TOOK", "POLICY", "STEP", "BY", "DETAIL"}}
	for _, s := range h.Steps {
		details := listStepDetails(s)
		rows = append(rows, []string{
			strconv.FormatInt(s.Seq, 10), FormatTime(s.Time), formatElapsed(s.Elapsed), "v" + strconv.Itoa(s.Org), string(s.Event), s.By, details[0],
		})
		for _, detail := range details[1:] {
			rows = append(rows, []string{6: detail})
		}
	}
	WriteTable(w, rows)
}

// listStepDetails returns the DETAIL lines of s. There is at least one.
func listStepDetails(s schemas.HistoryStep) []string {
	lines := []string{s.Detail}
	switch {
	case s.NoOp:
		return []string{"void: it had no effect"}
	case len(s.Eligible) > 0:
		lines = []string{joinNonEmpty("; ", string(s.Ask), "can answer: "+joinWithCommas(s.Eligible))}
	case s.Event == schemas.RequestAllowed, s.Event == schemas.ResultPassed:
		// The Detail of these events only repeats s.Rules.
		lines = nil
	}
	for _, r := range s.Rules {
		lines = append(lines, formatRule(r))
	}
	if s.Note != "" {
		lines = append(lines, "reason: "+s.Note)
	}
	if lines == nil {
		return []string{""}
	}
	return lines
}

// formatElapsed rounds d to milliseconds or, from 10 seconds up, to seconds.
func formatElapsed(d schemas.Duration) string {
	unit := time.Millisecond
	if time.Duration(d) >= 10*time.Second {
		unit = time.Second
	}
	return time.Duration(d).Round(unit).String()
}
