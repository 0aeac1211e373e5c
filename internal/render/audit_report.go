package render

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/devir-dev/devir/schemas"
)

// WriteAuditReport writes an observer's review of one agent.
func WriteAuditReport(w io.Writer, r *schemas.AuditReport) {
	fmt.Fprintf(w, "Audit report on %s\n", EscapeLine(r.Agent))
	var s fieldList
	s.addFieldf("Period", "%s to %s", cmp.Or(FormatTime(r.Since), "the start"), FormatTime(r.Until))
	s.addField("Observer", r.Observer)
	v := r.Volume
	s.addFieldf("Volume", "%d: %d as requester, %d as worker, %d redirected away", v.Total, v.AsRequester, v.AsWorker, v.RedirectedAway)
	s.addField("States", formatCounts(v.ByState))
	WriteTable(w, s)
	if r.Observed != nil {
		writeObservation(w, r.Observed)
	}
	if r.Spend != nil {
		writeSpend(w, r.Spend)
	}
	writeFindings(w, "Denials", r.Denials)
	writeFindings(w, "Failed", r.Failed)
	writeFindings(w, "Expired", r.Expired)
	writeFindings(w, "Declined", r.Declined)
	writeFindings(w, "Cancelled", r.Cancelled)
	writeFindings(w, "Stuck jobs", r.Stuck)
	writeFindings(w, "Exceptions", r.Exceptions)
	writeSection(w, "Repeated exceptions, which could become policy", r.Repeated, func(x schemas.RecurringException) []string {
		return []string{joinWithArrows([]string{x.From, x.To}), truncateCell(x.Skill), fmt.Sprintf("granted %d times", x.Granted)}
	})
	writeOmittedCount(w, r.CountOmittedRepeats())
	writeFindings(w, "Approvals that took "+r.SlowThreshold.String()+" or more", r.SlowApprovals)
	writeFindings(w, "Rejected results", r.RejectedResults)
	writeFindings(w, "Erasures", r.Erasures)
	writeSection(w, "Sign-offs", r.SignOffs, func(x schemas.SignOff) []string {
		return []string{FormatTime(x.Time), x.By, "for " + cmp.Or(FormatTime(x.Since), "the start") + " to " + FormatTime(x.Until), x.Note}
	})
	if len(r.SignOffs) == schemas.MaxSignOffs {
		fmt.Fprintf(w, "  These are the latest %d. The trail has any earlier ones.\n", schemas.MaxSignOffs)
	}
}

func formatCounts[K ~string](counts map[K]int) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[key], key))
	}
	return joinWithCommas(parts)
}

func writeFindings(w io.Writer, title string, findings schemas.Findings) {
	if findings.Count > 0 {
		title += fmt.Sprintf(": %d (%s)", findings.Count, formatCounts(findings.ByOutcome))
	}
	writeSection(w, title, findings.Cases, func(f schemas.Finding) []string {
		outcome := joinNonEmpty(" ", f.Outcome, prefixIfNonEmpty("by ", f.By)) + prefixIfNonEmpty(": ", f.Reason)
		if f.Waited > 0 {
			outcome += " after " + formatElapsed(f.Waited)
		}
		return []string{FormatTime(f.Time), f.Delegation, joinWithArrows([]string{f.From, f.To}), truncateCell(f.Skill), outcome}
	})
	writeOmittedCount(w, findings.CountOmitted())
}

func writeOmittedCount(w io.Writer, count int) {
	if count > 0 {
		fmt.Fprintf(w, "  and %d more\n", count)
	}
}

func writeSection[T any](w io.Writer, title string, items []T, row func(T) []string) {
	if len(items) == 0 {
		title += ": none"
	}
	fmt.Fprintf(w, "\n%s\n", EscapeLine(title))
	rows := make([][]string, len(items))
	for i, item := range items {
		rows[i] = append([]string{""}, row(item)...)
	}
	WriteTable(w, rows)
}
