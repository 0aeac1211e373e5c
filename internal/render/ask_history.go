package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/schemas"
)

// DescribeHistory returns one line of text for each entry of a's history, without its time.
// The lines hold users' text as it was written, so the caller must escape them.
func DescribeHistory(a *schemas.Ask) []string {
	var lines []string
	if a.HistoryOmitted > 0 {
		lines = append(lines, fmt.Sprintf("%d earlier entries are in `devir audit show %s`.", a.HistoryOmitted, a.Delegation))
	}
	for _, entry := range a.History {
		lines = append(lines, describeHistoryEntry(entry))
	}
	return lines
}

func describeHistoryEntry(entry schemas.HistoryEntry) string {
	switch entry.Event {
	case schemas.ApprovalAnswered:
		return describeAnswer(entry)
	case schemas.ApprovalEscalated:
		return fmt.Sprintf("With no answer, the ask moved to %s.", entry.Target)
	case schemas.RequestRedirected:
		return fmt.Sprintf("Policy redirected it to %s (%s).", entry.Target, entry.Code)
	case schemas.RequestRetried:
		return fmt.Sprintf("Attempt %d ended (%s), and the job was retried.", entry.Attempt, entry.Code)
	case schemas.ResultLate:
		return fmt.Sprintf("%s sent a result after attempt %d had ended.", entry.By, entry.Attempt)
	}
	return cmp.Or(entry.Reason, fmt.Sprintf("The delegation ended (%s).", entry.Code))
}

func describeAnswer(entry schemas.HistoryEntry) string {
	text := entry.By
	if entry.For != "" {
		text += ", for " + entry.For + ","
	}
	text += " " + describeDecision(entry)
	if entry.Reason != "" {
		text += `: "` + entry.Reason + `"`
	}
	if entry.Refusal != nil {
		return text + ". That had no effect. " + entry.Refusal.Message
	}
	return text + "."
}

func describeDecision(entry schemas.HistoryEntry) string {
	subject, role := "it", approval.GetKindSpec(entry.Ask).Role
	if role == approval.RoleReviewer {
		subject = fmt.Sprintf("the result of attempt %d", entry.Attempt)
	}
	switch {
	case len(entry.Changes) > 0:
		return "edited " + describeChanges(entry)
	case entry.Decision == schemas.Redirect:
		return "redirected it to " + entry.Target
	case entry.Decision == schemas.Revise:
		return "sent back " + subject
	case entry.Decision == schemas.Accept:
		return "accepted the late result"
	case entry.Decision == schemas.Reject:
		return "rejected " + subject
	case role == approval.RoleSupervisor:
		return "chose to run it again"
	}
	return "approved " + subject
}

func describeChanges(entry schemas.HistoryEntry) string {
	const absent = "nothing"
	var changes []string
	for _, change := range entry.Changes {
		changes = append(changes, fmt.Sprintf("%s from %s to %s", change.Field, cmp.Or(string(change.Before), absent), cmp.Or(string(change.After), absent)))
	}
	if entry.ChangesOmitted > 0 {
		changes = append(changes, fmt.Sprintf("and %d more", entry.ChangesOmitted))
	}
	return strings.Join(changes, ", ")
}

// DescribeUnreleased returns the attempt, worker and outcome of an unreleased result, without its value.
func DescribeUnreleased(result schemas.UnreleasedResult) string {
	text := fmt.Sprintf("attempt %d by %s", result.Attempt, result.Worker)
	if result.Late {
		text += ", late"
	}
	return text + ", " + string(result.Outcome) + prefixIfNonEmpty(" by ", joinWithCommas(result.ReviewedBy))
}

func (s *fieldList) addUnreleased(results []schemas.UnreleasedResult) {
	for _, result := range results {
		s.addField("Not released", joinNonEmpty(": ", EscapeLine(DescribeUnreleased(result)), FormatJSON(result.Result)))
	}
}
