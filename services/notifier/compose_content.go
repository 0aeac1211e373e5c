package notifier

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/protocol/rawjson"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

// The headings of message sections.
const (
	inputHeading   = "Input"
	resultHeading  = "Result"
	reasonHeading  = "Why you are asked"
	detailsHeading = "Details"
	historyHeading = "History"
)

var decisionLabels = map[schemas.Decision]string{
	schemas.Approve:  "Approved",
	schemas.Reject:   "Rejected",
	schemas.Redirect: "Redirected",
	schemas.Revise:   "Sent back",
	schemas.Accept:   "The late result was accepted",
}

// formatTitle sanitises its result, since to and skill may be arbitrary text from the requester.
func formatTitle(label, from, to, skill string) string {
	line, _ := sanitizeLine(fmt.Sprintf("%s: %s for %s, from %s", label, skill, to, from), maxTitleRunes)
	return line
}

func formatAskTitle(a *schemas.Ask) string {
	return formatTitle(approval.GetKindSpec(a.Kind).Title, a.From, a.To, a.Skill)
}

func formatReportTitle(d *schemas.Delegation, n notification) string {
	if n.Pause != nil {
		line, _ := sanitizeLine(fmt.Sprintf("Paused: %s, by the rule %q", n.Pause.Agent, n.Pause.Rule.Name), maxTitleRunes)
		return line
	}
	return formatTitle(strings.ToUpper(string(n.Kind[:1]))+string(n.Kind[1:]), d.From, d.To, d.Skill)
}

func (c composer) composeAsk(viewer access.Viewer, a *schemas.Ask, topic Topic) *message {
	m := &message{Type: typeAsk, Title: formatAskTitle(a), Link: c.links.formatAskURL(a.ID), SubjectID: a.ID, Ask: a}
	if topic == TopicReminders {
		m.Type, m.Title = typeReminder, "Reminder. "+m.Title
	}
	m.setSummary(a.Question)
	if a.Reason != nil && !strings.Contains(a.Question, a.Reason.Message) {
		m.addLine(reasonHeading, "", a.Reason.Message)
	}
	for _, rule := range a.Rules {
		m.addLine(reasonHeading, "Rule", rule.Name)
	}
	for _, r := range a.EvaluatedValues {
		m.addLine(reasonHeading, "", render.DescribeEvaluatedValue(r))
	}
	for _, step := range a.Routing {
		m.addLine(reasonHeading, "", step.Message)
	}
	m.addLine(detailsHeading, "Answer by", a.Deadline.In(viewer.Org.Location).Format("Mon 2 Jan 2006, 15:04 MST"))
	m.addLine(detailsHeading, "Chain", strings.Join(a.Chain, " → "))
	m.addLine(detailsHeading, "Risk", string(a.Risk))
	if a.Urgency != schemas.UrgencyNormal {
		m.addLine(detailsHeading, "Urgency", string(a.Urgency))
	}
	if a.Estimate != nil {
		m.addLine(detailsHeading, "Estimate", a.Estimate.String())
	}
	m.addLine(detailsHeading, "Resources", strings.Join(a.Resources, ", "))
	m.addLine(detailsHeading, "Already agreed", strings.Join(a.ApprovedBy, ", "))
	for _, fact := range a.Facts {
		m.addLine("Verified by Devir (the input is only claimed)", "", render.DescribeFact(fact))
	}
	m.addFields(inputHeading, a.Input)
	m.addFields(resultHeading, a.Result)
	m.addFields("Late result", a.LateResult)
	m.addLine("The requester says", "", a.Task)
	m.addLine("The worker says", "", a.Message)
	m.addUnreleased(a.UnreleasedResults)
	for _, line := range render.DescribeHistory(a) {
		m.addLine(historyHeading, "", line)
	}
	for _, d := range a.Decisions {
		// Approving requires the whole ask, so it is not offered in a truncated message. Redirect and revise need further input.
		if d == schemas.Reject || !m.Truncated && (d == schemas.Approve || d == schemas.Accept) {
			m.Buttons = append(m.Buttons, d)
		}
	}
	return m
}

// composeReport builds the message for a report or a notice.
func (c composer) composeReport(d *schemas.Delegation, n notification) *message {
	m := &message{Type: typeReport, Title: formatReportTitle(d, n), Link: c.links.formatDelegationURL(d.ID), SubjectID: d.ID, Delegation: d}
	switch r := d.Report; {
	case n.Pause != nil:
		m.Type = typeNotice
		m.setSummary(n.Pause.String() + " It can neither request nor take work until you resume it: devir resume " + n.Pause.Agent)
	case n.Topic == TopicNotices:
		m.Type = typeNotice
		m.setSummary("A rule of " + d.To + " says that you are told of this. There is nothing to answer.")
	case r != nil && r.Flag != nil && r.Flag.Unreleased:
		m.setSummary(r.Flag.By + " rejected a result that was not released. The work may have been done. " + r.Flag.Reason)
	case r != nil && r.Flag != nil:
		m.setSummary(r.Flag.By + " rejected this result after its release. " + r.Flag.Reason)
	default:
		m.setSummary("This is reported to you in the name of " + d.From + ".")
	}
	m.addLine(detailsHeading, "State", string(d.State))
	if d.Reason != nil {
		m.addLine(detailsHeading, "Reason", d.Reason.Message)
	}
	m.addLine(detailsHeading, "Chain", strings.Join(d.Chain, " → "))
	if d.Report != nil {
		m.addLine("The requester adds", "", d.Report.Summary)
	}
	m.addFields(inputHeading, d.Input)
	m.addFields(resultHeading, d.Result)
	m.addUnreleased(d.UnreleasedResults)
	m.addLine("The requester says", "", d.Task)
	return m
}

func (m *message) addUnreleased(results []schemas.UnreleasedResult) {
	for _, result := range results {
		m.addFields("Not released: "+render.DescribeUnreleased(result), result.Result)
	}
}

// addFields adds one line for each member of object.
func (m *message) addFields(heading string, object jsontext.Value) {
	if object.Kind() != '{' {
		m.addLine(heading, "", string(object))
		return
	}
	const empty = `""`
	for name, value := range rawjson.IterateChildren(object) {
		m.addLine(heading, cmp.Or(name, empty), cmp.Or(render.FormatUnquoted(value), empty))
		if m.lineCount > maxMessageLines {
			return
		}
	}
}

// composeSettled builds the message that replaces p once its recipient can no longer answer the ask.
func (c composer) composeSettled(viewer access.Viewer, pending *interactiveMessage, d *state.Delegation) *message {
	m := &message{Type: typeSettled, Title: "This ask no longer waits for you.", Replaces: &pending.messageRef}
	if !viewer.IsPerson() || viewer.AccessLevel(d) <= access.LevelMetadata {
		return m
	}
	m.Title, m.Link = formatTitle("No longer waits for you", d.Request.From, d.Request.To, d.Request.Skill), c.links.formatDelegationURL(d.ID)
	start := slices.IndexFunc(d.Timeline, func(entry schemas.TimelineEntry) bool {
		return entry.Event == schemas.ApprovalAsked && entry.Time.Equal(pending.AskedAt)
	})
	var sentences []string
	for i := start + 1; start >= 0 && i < len(d.Timeline) && d.Timeline[i].Event != schemas.ApprovalAsked; i++ {
		switch entry := d.Timeline[i]; entry.Event {
		case schemas.ApprovalAnswered:
			sentences = append(sentences, decisionLabels[entry.Decision]+" by "+entry.By+".")
		case schemas.ApprovalReopened:
			sentences = append(sentences, "Policy denied that change.")
		case schemas.ResultLate:
			sentences = append(sentences, "A late result arrived.")
		case schemas.ApprovalEscalated:
			sentences = append(sentences, "With no answer, it moved "+entry.Detail+".")
		case schemas.ApprovalExpired, schemas.RequestExpired:
			sentences = append(sentences, "It expired.")
		case schemas.RequestCancelled:
			sentences = append(sentences, "The delegation was cancelled.")
		}
	}
	m.setSummary(cmp.Or(strings.Join(sentences, " "), "The ask was replaced or withdrawn."))
	return m
}
