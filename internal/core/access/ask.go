package access

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/internal/core/projection"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/truncate"
	"github.com/devir-dev/devir/schemas"
)

// maxGuidanceBytes limits the policy's guidance text in an ask.
const maxGuidanceBytes = 2 << 10

// ProjectAsk returns d's open ask if the caller can answer it now, and otherwise nil.
func (v Viewer) ProjectAsk(d *state.Delegation) *schemas.Ask {
	answerers := v.ListAnswerers(d)
	if !slices.Contains(answerers, v.ID) {
		return nil
	}
	r, pending := d.Request, &d.Approval
	ask := &schemas.Ask{
		ID: pending.Ask.ID, Delegation: d.ID, Kind: pending.Ask.Group.Kind, Question: formatQuestion(d), State: d.State(), Attempt: d.Attempt(),
		Decisions: d.AllowedDecisions(), Sample: pending.IsAbout(approval.SubjectReleasedResult),
		Who: pending.Ask.Group.Who, WaitingFor: answerers, ApprovedBy: approval.ListVoters(d.CurrentApprovals()),
		AskedAt: pending.Ask.AskedAt, Deadline: projection.DescribeWaiting(v.Global, d, answerers).Until,
		From: r.From, To: r.To, Skill: r.Skill, Chain: projection.BuildChain(d), Input: d.Input(), Task: r.Task,
		Urgency: projection.GetUrgency(d), Estimate: r.Estimate, Resources: r.Resources,
		Risk: d.Policy.Risk, Rules: pending.Ask.Group.Rules, EvaluatedValues: v.projectEvaluatedValues(d), Facts: v.projectFacts(d, d.Policy.Facts),
		Detached: r.Inherited.Detached, Children: pending.Children, ChildCount: pending.ChildCount,
		Message: d.Job.Message, Result: d.Job.Result,
		History: d.History, HistoryOmitted: d.HistoryOmitted,
	}
	if pending.Message != "" {
		ask.Reason = &schemas.Reason{Code: pending.Reason, Message: pending.Message}
	}
	v.addAskResults(ask, d)
	ask.Routing = v.explainRouting(d, ask.To)
	if p := v.Org.Policy(ask.To); p != nil {
		ask.Guidance = truncate.Bytes(strings.TrimSpace(p.Guidance+"\n\n"+v.Org.OrgPolicy().Guidance), maxGuidanceBytes)
	}
	return ask
}

// addAskResults sets the members of ask that hold late or unreleased results.
func (v Viewer) addAskResults(ask *schemas.Ask, d *state.Delegation) {
	pending := &d.Approval
	switch {
	case pending.IsAbout(approval.SubjectUnreleasedResult):
		result := d.Unreleased[pending.ResultIndex]
		version, _ := d.FindVersion(result.Attempt)
		ask.Unreleased, ask.Attempt, ask.Result = true, result.Attempt, result.Result
		ask.To, ask.Skill, ask.Input, ask.Chain[len(ask.Chain)-1] = version.To, version.Skill, version.Input, version.To
		ask.Facts = v.projectFacts(d, version.Facts)
		if result.Attempt != d.Attempt() {
			ask.Message = ""
		}
	case !d.IsFinal():
		ask.UnreleasedResults = v.listUnreleased(d, LevelFull)
	}
	if pending.Spec().OffersLateResult() && d.Job.HasLateResult {
		ask.LateResult = d.Job.LateResult
		ask.UnreleasedResults = slices.DeleteFunc(ask.UnreleasedResults, func(r schemas.UnreleasedResult) bool {
			return r.Attempt == d.Attempt() && bytes.Equal(r.Result, d.Job.LateResult)
		})
	}
}

// describeChildren counts the listed children by state, for the interfaces that show only an ask's question.
func describeChildren(pending *state.ApprovalState) string {
	counts := map[schemas.State]int{}
	for _, child := range pending.Children {
		counts[child.State]++
	}
	var groups []string
	for _, state := range schemas.States {
		if counts[state] > 0 {
			groups = append(groups, fmt.Sprintf("%d %s", counts[state], strings.ReplaceAll(string(state), "_", " ")))
		}
	}
	if omittedCount := pending.ChildCount - len(pending.Children); omittedCount > 0 {
		groups = append(groups, fmt.Sprintf("%d earlier", omittedCount))
	}
	return "The job has made requests of its own: " + strings.Join(groups, ", ") + "."
}

func formatQuestion(d *state.Delegation) string {
	r, pending := d.Request, &d.Approval
	summary := fmt.Sprintf("%s asks %s for %s.", r.From, r.To, r.Skill)
	if r.Inherited.Detached {
		summary += " It was detached: an agent that held jobs said that it is part of none of them."
	}
	if pending.ChildCount > 0 {
		summary += " " + describeChildren(pending)
	}
	values := approval.QuestionValues{
		Request: summary, Reason: pending.Message, Requester: r.From, Worker: r.To, Skill: r.Skill, State: d.State(),
		Attempt: d.Attempt(), ReworkCount: d.Job.ReworkCount, Feedback: d.Job.Feedback,
	}
	for _, rule := range pending.Ask.Group.Rules {
		values.Rules = append(values.Rules, rule.Name)
	}
	if pending.IsAbout(approval.SubjectUnreleasedResult) {
		result := &d.Unreleased[pending.ResultIndex]
		values.Worker, values.Attempt = result.Worker, result.Attempt
	}
	return d.SelectPrompt().FormatQuestion(values)
}
