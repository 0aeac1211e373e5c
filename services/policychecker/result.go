package policychecker

import (
	"slices"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// sampleResolution is the denominator of policy.Sample.PerMillion.
const sampleResolution = 1_000_000

func (c *Checker) checkResult(v *engine.ReadTx, d *state.Delegation) (j policy.ResultEvaluation) {
	if v.Org.Policy(d.Request.To) == nil {
		j.Reason = engine.NewReason(schemas.ReasonRemoved,
			"%s has left the organisation, so no policy can pass its result. Ask another agent.", d.Request.To)
		return j
	}
	result := engine.BuildResult(engine.BuildClearedRequest(d), d.Job.Result, d.Job.ResultPosition, v.Now)
	result.MatchedRules, result.OrgChanged, result.DropUndeclared = d.Policy.Rules, d.Policy.OrgVersion != v.OrgVersion(), d.Job.DropUndeclared
	result.ObservedRules, result.Usage = d.Policy.Observed.GetRules(), schemas.SumUsage(d.ListAttemptUsage())
	c.totals.withTotalsExcluding(v, d, func(others *policy.Totals) { j = v.Org.EvaluateResult(result, others) })
	return j
}

func (c *Checker) evaluateResult(v *engine.ReadTx, d *state.Delegation) engine.Decision {
	j := c.checkResult(v, d)
	if d.Request.IsLookup {
		restrictLookupResult(d, &j)
	} else if j.Reason.Code == schemas.ReasonInvalidResult {
		decision := c.requestInvalidResultReview(v, d)
		if decision.Data != nil {
			return decision
		}
	}
	if j.Reason.Code != "" {
		refusal := engine.NewTerminalData(schemas.Failed, j.Reason)
		refusal.Rules, refusal.Content = j.Rules, newContent(j.Reason.Message, j.EvaluatedValues)
		return engine.Emit(schemas.ResultRefused, refusal)
	}
	base := schemas.EventBase{Content: newContent("", j.EvaluatedValues)}
	if result := omitIfUnchanged(d.Job.Result, j.Value); result != nil || len(j.Totals) > 0 {
		base.Content = &schemas.Content{Result: result, EvaluatedValues: j.EvaluatedValues, Totals: j.Totals}
	}
	if len(j.Reviews) > 0 && d.Job.ReviewedOrgVersion != v.OrgVersion() {
		return requestReview(v, d, base, j.Reviews)
	}
	addObservedMessage(&base, j.Observed)
	release := &schemas.ResultPassedData{EventBase: base, Rules: j.Rules, Notify: j.Notify, Observed: j.Observed.WithMessage("")}
	var drawn []schemas.ApproverGroup
	release.Draws, drawn = drawSamples(v, j.Samples)
	if len(drawn) > 0 {
		release.Sample = new(v.NewApprovalRequirement(d.Request.To, schemas.CauseSample, "", drawn...))
	}
	return engine.Emit(schemas.ResultPassed, release)
}

// drawSamples draws a random number for each sample, and returns the draws and the approver groups of the selected samples.
func drawSamples(v *engine.ReadTx, samples []policy.Sample) (draws []schemas.SampleDraw, drawn []schemas.ApproverGroup) {
	for _, s := range samples {
		draw := schemas.SampleDraw{
			Who: s.ApproverGroup.Who, Rules: s.ApproverGroup.Rules, PerMillion: s.PerMillion, Roll: v.Rand.IntN(sampleResolution),
		}
		draws = append(draws, draw)
		if draw.Roll < draw.PerMillion {
			drawn = append(drawn, s.ApproverGroup)
		}
	}
	return draws, drawn
}

// findDrawnGroups returns the approver groups of those samples whose rules d.Approval names.
func findDrawnGroups(d *state.Delegation, samples []policy.Sample) (groups []schemas.ApproverGroup) {
	drawn := map[string]bool{}
	for _, group := range d.Approval.Groups {
		for _, rule := range group.Rules {
			drawn[rule.Name] = true
		}
	}
	for _, s := range samples {
		if slices.ContainsFunc(s.ApproverGroup.Rules, func(r schemas.Rule) bool { return drawn[r.Name] }) {
			groups = append(groups, s.ApproverGroup)
		}
	}
	return groups
}

// requestReview emits approval.needed for the held result of d. The worker's responsible person replaces the groups in
// Job.DisputingGroups.
func requestReview(v *engine.ReadTx, d *state.Delegation, base schemas.EventBase, reviews []schemas.ApproverGroup) engine.Decision {
	worker := d.Request.To
	// A new policy may add a default to the result, or make an invalid result valid. Earlier answers do not cover the
	// changed result.
	wasShown := d.Approval.IsOpen() || len(d.Job.Approvals) > 0
	replaces := wasShown && base.GetContent().Result != nil || d.Approval.IsAboutInvalidResult()
	if len(d.Job.DisputingGroups) == 0 {
		return engine.Emit(schemas.ApprovalNeeded, &schemas.ApprovalNeededData{
			EventBase: base, Replaces: replaces,
			ApprovalRequirement: v.NewApprovalRequirement(worker, schemas.CauseReview, "", reviews...),
		})
	}
	finalReviewer, ok := v.NewSingleApproverGroup(schemas.AskReview, v.ResponsiblePerson(worker), d.Policy.Excluded)
	if !ok {
		return engine.Emit(schemas.ResultRefused, engine.NewTerminalData(schemas.Failed, engine.NewReason(schemas.ReasonReviewRounds,
			"The result was still not accepted after %d reworks, and nobody above %s is eligible to decide.", d.Job.ReworkCount, worker)))
	}
	groups := []schemas.ApproverGroup{finalReviewer}
	for _, review := range reviews {
		if review.Who == finalReviewer.Who || slices.Contains(d.Job.DisputingGroups, review.Who) {
			merged := &groups[0]
			merged.Rules = append(merged.Rules, review.Rules...)
			merged.InPerson, merged.EscalatesOnTimeout = merged.InPerson || review.InPerson, merged.EscalatesOnTimeout && !review.InPerson
		} else {
			groups = append(groups, review)
		}
	}
	return engine.Emit(schemas.ApprovalNeeded, &schemas.ApprovalNeededData{
		EventBase: base, Replaces: replaces,
		ApprovalRequirement: v.NewApprovalRequirement(worker, schemas.CauseReview, schemas.ReasonReviewRounds, groups...),
	})
}

// renewSample resolves the reviewers of the drawn sample rules under a new organisation. It withdraws the ask if those
// rules were removed.
func (c *Checker) renewSample(v *engine.ReadTx, d *state.Delegation) engine.Decision {
	j := c.checkResult(v, d)
	groups := findDrawnGroups(d, j.Samples)
	if len(groups) == 0 {
		return engine.EmitEmpty(schemas.ApprovalWithdrawn)
	}
	return engine.Emit(schemas.ApprovalNeeded, &schemas.ApprovalNeededData{
		Content:             newContent("", j.EvaluatedValues),
		ApprovalRequirement: v.NewApprovalRequirement(d.Request.To, d.Approval.Cause, "", groups...),
	})
}
