package console

import (
	"encoding/json/jsontext"
	"slices"
	"strings"

	"github.com/devir-dev/devir/schemas"
)

// historyRow is an entry of an ask's history, with its changes formatted.
type historyRow struct {
	schemas.HistoryEntry
	Edits []fieldEdit
}

// fieldEdit is a schemas.FieldChange as text. Before or After is empty if the field was absent.
type fieldEdit struct{ Label, Before, After string }

// formatHistory gives values the units of types only after the last redirect, since an earlier worker had other Fields.
func (l locale) formatHistory(history []schemas.HistoryEntry, types skillTypes) []historyRow {
	rows, inputType := make([]historyRow, len(history)), types.input
	for i, entry := range slices.Backward(history) {
		rows[i].HistoryEntry = entry
		if entry.Refusal == nil && (entry.Decision == schemas.Redirect || entry.Event == schemas.RequestRedirected) {
			inputType = undeclaredType
		}
		for _, change := range entry.Changes {
			fieldType := undeclaredType
			index, declared := inputType.FindMember(change.Field)
			if declared {
				fieldType = inputType.Members[index].Type
			}
			format := func(json jsontext.Value) string {
				if json == nil {
					return ""
				}
				return l.formatValue(json, fieldType).flattenText()
			}
			rows[i].Edits = append(rows[i].Edits, fieldEdit{humanizeName(change.Field), format(change.Before), format(change.After)})
		}
	}
	return rows
}

// describeRouting returns a sentence that says why an ask was routed to the viewer.
func (l locale) describeRouting(step schemas.RoutingStep) string {
	// Subject is an id, or a policy's wording such as "two of finance".
	subject := step.Subject
	if !strings.Contains(subject, " ") {
		subject = l.formatName(subject)
	}
	switch step.Code {
	case schemas.RoutingRule:
		return l.translate("Policy calls for %s.", subject)
	case schemas.RoutingResponsible:
		return l.translate("It goes to the person responsible for %s.", subject)
	case schemas.RoutingCommonManager:
		return l.translate("It goes to the nearest manager of both the requester and the worker.")
	case schemas.RoutingLastRound:
		return l.translate("A reviewer still objects after the last rework, so the person responsible for %s decides.", subject)
	case schemas.RoutingFallback:
		return l.translate("Nobody who is responsible for %s can answer.", subject)
	case schemas.RoutingExcluded:
		return l.translate("%s is party to the request, so it went to a manager.", subject)
	case schemas.RoutingEscalated:
		return l.translate("%s did not answer in time, so it moved up the chart.", subject)
	case schemas.RoutingDeputy:
		return l.translate("You are the deputy of %s.", subject)
	}
	return step.Message
}

// describeResultOutcome returns the label of an unreleased result's review outcome.
func (l locale) describeResultOutcome(outcome schemas.ResultOutcome) string {
	switch outcome {
	case schemas.OutcomePending:
		return l.translate("Not yet decided")
	case schemas.OutcomePassed:
		return l.translate("No review needed")
	case schemas.OutcomeApproved:
		return l.translate("Approved in review")
	case schemas.OutcomeRejected:
		return l.translate("Not approved in review")
	case schemas.OutcomeDenied:
		return l.formatLabel("reason", schemas.ReasonRule)
	case schemas.OutcomeUnanswered:
		return l.formatLabel("reason", schemas.ReasonNoAnswer)
	}
	return string(outcome)
}
