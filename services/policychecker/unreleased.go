package policychecker

import (
	"cmp"
	"encoding/json/jsontext"
	"slices"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// inspectResult applies the Fields and every result rule to a result of the given attempt.
func (c *Checker) inspectResult(v *engine.ReadTx, d *state.Delegation, attempt int, result jsontext.Value, position state.ResultPosition) (inspection policy.Inspection) {
	version, isCurrent := d.FindVersion(attempt)
	subject := engine.BuildResult(engine.BuildVersionRequest(d, version), result, position, v.Now)
	subject.OrgChanged, subject.Request.Reevaluation, subject.Usage = true, policy.SameVersion, schemas.SumUsage(d.ListAttemptUsage())
	if isCurrent {
		subject.MatchedRules, subject.Request.Totals = d.Policy.Rules, d.Policy.Totals
	}
	c.totals.withTotalsExcluding(v, d, func(others *policy.Totals) { inspection = v.Org.InspectResult(subject, others) })
	inspection.Excluded = slices.Compact(slices.Sorted(slices.Values(slices.Concat(inspection.Excluded, d.Policy.Excluded))))
	return inspection
}

// inspectUnreleased decides who reviews the pending result of a delegation that has ended.
func (c *Checker) inspectUnreleased(v *engine.ReadTx, d *state.Delegation) engine.Decision {
	index := d.FindPendingResult()
	result := &d.Unreleased[index]
	inspection := c.inspectResult(v, d, result.Attempt, result.Result, result.Position)
	data := &schemas.ResultInspectedData{Content: newContent(inspection.Reason.Message, inspection.EvaluatedValues), Index: index, Rules: inspection.Rules}
	if len(inspection.Totals) > 0 {
		data.Content = &schemas.Content{Message: inspection.Reason.Message, EvaluatedValues: inspection.EvaluatedValues, Totals: inspection.Totals}
	}
	groups := inspection.Reviews
	switch {
	case result.Inspected:
		groups = approval.MergeGroups(groups, findDrawnGroups(d, inspection.Samples)...)
	case result.Outcome == "":
		var drawn []schemas.ApproverGroup
		data.Draws, drawn = drawSamples(v, inspection.Samples)
		data.Notify, groups = inspection.Notify, approval.MergeGroups(groups, drawn...)
	}
	if inspection.Reason.Code == schemas.ReasonRemoved {
		// The rules were removed with the worker, so those who were already asked stay the reviewers.
		groups = slices.DeleteFunc(slices.Clone(d.Approval.Groups), func(group schemas.ApproverGroup) bool { return !hasAllMembers(v, group) })
	}

	// A result with an Outcome has already been rejected, so a violation needs no further ask.
	hasNewViolation := inspection.Reason.Code != "" && result.Outcome == ""
	if hasNewViolation && (inspection.Reason.Code != schemas.ReasonRemoved || len(groups) == 0) {
		groups = approval.MergeGroups(findSupervisor(v, d, result.Worker, inspection.Excluded), groups...)
	}
	switch {
	case len(groups) > 0:
		data.Review = &schemas.ApprovalRequirement{
			Cause: schemas.CauseUnreleased, Reason: inspection.Reason.Code, Groups: groups, Timeout: getApprovalTimeout(v, d, result.Worker),
		}
	case hasNewViolation:
		data.Outcome = schemas.OutcomeUnanswered
	default:
		data.Outcome = cmp.Or(result.Outcome, schemas.OutcomePassed)
	}
	return engine.Emit(schemas.ResultInspected, data)
}

// findSupervisor returns the approver group of the first eligible person among the worker's responsible person, the
// requester's, the owner's and the admins. It returns nil if none of them is eligible.
func findSupervisor(v *engine.ReadTx, d *state.Delegation, worker string, excluded []string) []schemas.ApproverGroup {
	admins := slices.DeleteFunc(v.Org.PersonIDs(), func(id string) bool { return !v.Org.HasRole(id, org.RoleAdmin) })
	candidates := slices.Concat([]string{v.ResponsiblePerson(worker), v.ResponsiblePerson(d.Request.From), v.ResponsiblePerson(d.Request.Owner)}, admins)
	for _, person := range candidates {
		group, isEligible := v.NewSingleApproverGroup(schemas.AskReview, person, excluded)
		if isEligible {
			return []schemas.ApproverGroup{group}
		}
	}
	return nil
}

// hasAllMembers reports whether every member of group is still in the organisation.
func hasAllMembers(v *engine.ReadTx, group schemas.ApproverGroup) bool {
	return !slices.ContainsFunc(slices.Concat(group.QuorumSlots...), func(id string) bool { return v.Org.Person(id) == nil })
}

func getApprovalTimeout(v *engine.ReadTx, d *state.Delegation, worker string) schemas.Duration {
	if settings := v.Org.Policy(worker); settings != nil {
		return schemas.Duration(settings.ApprovalTimeout)
	}
	return cmp.Or(d.Approval.Timeout, schemas.Duration(policy.DefaultApprovalTimeout))
}

// requestInvalidResultReview asks the worker's responsible person about a result that does not fit the Fields, since
// the work may have been done. It returns the zero Decision if nobody is eligible.
func (c *Checker) requestInvalidResultReview(v *engine.ReadTx, d *state.Delegation) engine.Decision {
	worker, q := d.Request.To, &d.Approval
	inspection := c.inspectResult(v, d, d.Attempt(), d.Job.Result, d.Job.ResultPosition)
	group, isEligible := v.NewSingleApproverGroup(schemas.AskReview, v.ResponsiblePerson(worker), inspection.Excluded)
	if !isEligible {
		return engine.Decision{}
	}
	requirement := v.NewApprovalRequirement(worker, schemas.CauseReview, schemas.ReasonInvalidResult, group)
	requirement.Unreleasable = !inspection.FitsWithoutUndeclared
	isUnchanged := q.IsAboutInvalidResult() && q.Message == inspection.Reason.Message && q.Unreleasable == requirement.Unreleasable
	return engine.Emit(schemas.ApprovalNeeded, &schemas.ApprovalNeededData{
		EventBase: engine.NewEventBase(inspection.Reason.Message), ApprovalRequirement: requirement, Replaces: !isUnchanged,
	})
}
