package render

import (
	"fmt"
	"io"
	"strconv"

	"github.com/devir-dev/devir/schemas"
)

// WriteDelegation writes the fields of d, followed by its timeline and descendant tree if it has them.
func WriteDelegation(w io.Writer, d *schemas.Delegation) {
	fmt.Fprintf(w, "%s  %s\n", EscapeLine(d.ID), d.State)
	var s fieldList
	s.addFieldf("Request", "%s asks %s for %s", d.From, d.To, EscapeLine(d.Skill))
	if len(d.Chain) > 2 {
		s.addField("Chain", joinWithArrows(d.Chain))
	}
	s.addField("Parent", d.Parent)
	s.addField(getInputLabel(d.Facts), FormatJSON(d.Input))
	s.addFacts(d.Facts)
	s.addAttributes(d.Task, d.Urgency, d.Estimate, d.Resources)
	s.addField("Deadline", FormatTime(d.Deadline))
	if d.Verdict != nil {
		s.addField("Verdict", joinNonEmpty(", ", FormatVerdict(d.Verdict), prefixIfNonEmpty("risk ", string(d.Verdict.Risk))))
		s.addRules(d.Verdict.Rules)
		s.addObserved("Observed", d.Verdict.Observed, false)
	}
	s.addProgress(d)
	s.addReport(d.Report)
	switch {
	case d.Erased:
		s.addField("Content", erasedNotice)
	case d.MetadataOnly:
		s.addField("Content", "not shown to this caller")
	}
	WriteTable(w, s)
	writeTimeline(w, d.Timeline)
	if d.TimelineOmitted > 0 {
		fmt.Fprintf(w, "  and %d more, which `devir audit show` prints\n", d.TimelineOmitted)
	}
	if len(d.Children) > 0 {
		fmt.Fprintln(w, "\nTree")
		WriteTable(w, buildTreeRows(schemas.Descendant{ID: d.ID, To: d.To, Skill: d.Skill, State: d.State, Children: d.Children}, "  ", "  "))
	}
}

// FormatVerdict returns a short form of v, such as "approve: hr_manager".
func FormatVerdict(v *schemas.Verdict) string {
	return joinNonEmpty(": ", string(v.Kind), joinWithCommas(v.Approvals), v.Redirect) + formatHoldRules(v.Holds)
}

func (s *fieldList) addAttributes(task string, urgency schemas.Urgency, estimate *schemas.Duration, resources []string) {
	s.addField("Task", task)
	if urgency != schemas.UrgencyNormal {
		s.addField("Urgency", string(urgency))
	}
	if estimate != nil {
		s.addField("Estimate", estimate.String())
	}
	s.addField("Resources", joinWithCommas(resources))
}

func (s *fieldList) addRules(rules []schemas.Rule) {
	for _, r := range rules {
		s.addField("Rule", formatRule(r))
	}
}

func formatRule(r schemas.Rule) string {
	return joinNonEmpty(": ", fmt.Sprintf("%s (%s:%d)", r.Name, r.File, r.Line), r.When)
}

func (s *fieldList) addReason(reason *schemas.Reason) {
	if reason != nil {
		s.addField("Reason", joinNonEmpty(": ", string(reason.Code), reason.Message))
	}
}

func (s *fieldList) addProgress(d *schemas.Delegation) {
	if d.Attempt > 1 {
		s.addField("Attempt", strconv.Itoa(d.Attempt))
	}
	if d.Waiting != nil {
		s.addField("Waits for", d.Waiting.For)
		if d.Waiting.Hold != nil {
			s.addField("Held", formatHold(d.Waiting.Hold))
		}
		s.addField("Until", FormatTime(d.Waiting.Until))
		s.addField("Ask", d.Waiting.Ask)
	}
	s.addField("Can answer", joinWithCommas(d.WaitingFor))
	s.addField("Usage", FormatUsage(d.Usage))
	for _, attempt := range d.AttemptUsage {
		s.addField("  attempt "+strconv.Itoa(attempt.Attempt), FormatUsage(&attempt.Usage))
	}
	s.addField("Feedback", d.Feedback)
	s.addField("Worker says", d.Message)
	s.addField("Result", FormatJSON(d.Result))
	s.addObserved("Observed result", d.ObservedResult, true)
	s.addUnreleased(d.UnreleasedResults)
	s.addReason(d.Reason)
}

// FormatUsage returns usage in the form "1200 tokens, cost 0.25 USD", or "" if it is nil.
func FormatUsage(usage *schemas.Usage) string {
	if usage == nil {
		return ""
	}
	tokens, cost := "", ""
	if usage.Tokens > 0 {
		tokens = strconv.FormatInt(usage.Tokens, 10) + " tokens"
	}
	if usage.Cost != "" {
		cost = joinNonEmpty(" ", "cost", string(usage.Cost), usage.Currency)
	}
	return joinNonEmpty(", ", tokens, cost)
}

func (s *fieldList) addReport(r *schemas.Report) {
	if r == nil {
		return
	}
	s.addFieldf("Report", "to %s, in the name of %s", r.To, r.InNameOf)
	s.addField("Summary", r.Summary)
	if r.Flag != nil {
		rejection := " rejected the released result"
		if r.Flag.Unreleased {
			rejection = " rejected a result that was not released"
		}
		s.addField("Flagged", joinNonEmpty(": ", r.Flag.By+rejection, r.Flag.Reason))
	}
}

func writeTimeline(w io.Writer, entries []schemas.TimelineEntry) {
	if len(entries) == 0 {
		return
	}
	fmt.Fprintln(w, "\nTimeline")
	rows := make([][]string, len(entries))
	for i, m := range entries {
		rows[i] = []string{"  " + FormatTime(m.Time), string(m.Event), m.By, joinNonEmpty(": ", m.Detail, m.Note)}
	}
	WriteTable(w, rows)
}

// buildTreeRows returns a row for b that starts with firstPrefix, and rows for its descendants that start with indent.
func buildTreeRows(b schemas.Descendant, firstPrefix, indent string) [][]string {
	rows := [][]string{{firstPrefix + b.To, b.Skill, string(b.State), b.ID}}
	if b.Lookup {
		rows[0][1] += " (lookup)"
	}
	if b.Waiting != nil {
		rows[0] = append(rows[0], "waits for "+b.Waiting.For)
	}
	for i, child := range b.Children {
		branchPrefix, childIndent := "├─ ", "│  "
		if i == len(b.Children)-1 {
			branchPrefix, childIndent = "└─ ", "   "
		}
		rows = append(rows, buildTreeRows(child, indent+branchPrefix, indent+childIndent)...)
	}
	return rows
}

// WriteDelegations writes a table of delegations.
func WriteDelegations(w io.Writer, list []*schemas.Delegation) {
	writeListing(w, list, "No delegations.", "ID|REQUESTED|FROM|TO|SKILL|STATE|WAITS FOR, OR REASON", func(d *schemas.Delegation) []string {
		note := ""
		switch {
		case d.Erased:
			note = "erased"
		case d.Waiting != nil:
			note = d.Waiting.For
		case d.Reason != nil:
			note = string(d.Reason.Code)
		}
		return []string{d.ID, FormatTime(d.Created), d.From, d.To, truncateCell(d.Skill), string(d.State), truncateCell(note)}
	})
}

// WriteReports writes the closing report of each delegation in list.
func WriteReports(w io.Writer, list []*schemas.Delegation) {
	if len(list) == 0 {
		fmt.Fprintln(w, "No reports.")
	}
	for i, d := range list {
		if i > 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintf(w, "%s  %s  %s\n", d.ID, d.State, FormatTime(d.Closed))
		var s fieldList
		s.addFieldf("Request", "%s asked %s for %s", d.From, d.To, EscapeLine(d.Skill))
		s.addField("Result", FormatJSON(d.Result))
		s.addReason(d.Reason)
		s.addReport(d.Report)
		if d.Erased {
			s.addField("Content", erasedNotice)
		}
		WriteTable(w, s)
	}
}

// WriteRecords writes the audit log.
func WriteRecords(w io.Writer, records []*schemas.AuditRecord) {
	const header = "TIME|DELEGATION|REQUESTER|WORKER|SKILL|POLICY CHECK|STATE|RECORDED BY|OBSERVER|RESULT, OR REASON|DECISIONS"
	writeListing(w, records, "No records.", header, func(r *schemas.AuditRecord) []string {
		return []string{
			FormatTime(r.Time), r.Delegation, r.From, r.To, truncateCell(r.Skill), r.PolicyCheck,
			string(r.State), r.RecordedBy, r.Observer, truncateCell(formatRecordOutcome(r)), formatDecisions(r),
		}
	})
}

// formatRecordOutcome returns the record's result or, if it has none, its reason code.
func formatRecordOutcome(r *schemas.AuditRecord) string {
	switch {
	case r.Erased && r.Reason != nil:
		return string(r.Reason.Code) + " (erased)"
	case r.Erased:
		return "(erased)"
	case r.Result.Kind() == '{':
		return FormatJSON(r.Result)
	case r.Reason != nil:
		return string(r.Reason.Code)
	}
	return ""
}
