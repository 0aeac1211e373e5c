package oracle

import (
	"bytes"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// approval is one person's approval of a worker and an input.
type approval struct {
	// onBehalfOf is the person for whom by answered, or by itself.
	by, onBehalfOf string
	deputy         bool
	to, input      string
	facts          []schemas.Fact
}

// mayAnswerFor reports whether a.By is a.For, a manager of a.For, or a deputy of either.
func (o *Oracle) mayAnswerFor(a *schemas.ApprovalAnsweredData, at time.Time) bool {
	for person := a.For; person != ""; person = o.rules.Responsible(person) {
		if a.Deputy && o.isDeputy(a.By, person, at) || !a.Deputy && a.By == person {
			return true
		}
	}
	return false
}

func (o *Oracle) isDeputy(deputy, of string, at time.Time) bool {
	if p := o.rules.Person(of); p != nil && p.Deputy != nil && p.Deputy.ID == deputy {
		return true
	}
	return slices.ContainsFunc(o.deputies[of], func(named schemas.Deputy) bool {
		return named.ID == deputy && !at.Before(named.From) && at.Before(named.Until)
	})
}

// hasQuorum reports whether approvals fill group's quorum slots from slotIndex on, with no person in two slots.
func hasQuorum(group schemas.ApproverGroup, slotIndex int, approvals []approval) bool {
	if slotIndex == len(group.QuorumSlots) {
		return true
	}
	for _, v := range approvals {
		for _, as := range []string{v.by, v.onBehalfOf} {
			isInPerson := as == v.by && !v.deputy
			if !slices.Contains(group.QuorumSlots[slotIndex], as) || slices.Contains(group.Excluded, v.by) || group.InPerson && !isInPerson {
				continue
			}
			others := slices.DeleteFunc(slices.Clone(approvals), func(w approval) bool { return w.by == v.by })
			if hasQuorum(group, slotIndex+1, others) {
				return true
			}
		}
	}
	return false
}

// checkVerdict compares a verdict that lets d proceed with the oracle's own evaluation.
func (o *Oracle) checkVerdict(d *Delegation, actual *schemas.Judgement) error {
	if expected := o.rules.Evaluate(d.Request, nil); !bytes.Equal(expected.Input, d.effectiveInput) || !slices.Equal(expected.Approvals, removeWindowApprover(actual.Approvals)) {
		return Verdicts.Violationf("%s proceeds with %s and needs %v, but policy gives %s, %s and %v",
			d.ID, d.effectiveInput, actual.Approvals, expected.Kind, expected.Input, expected.Approvals)
	}
	return nil
}

// checkApprovals evaluates a starting job again, under the current policy.
func (o *Oracle) checkApprovals(d *Delegation, e *schemas.Event) error {
	request := d.Request
	request.StartAt = e.Time
	j := o.rules.Evaluate(request, nil)
	switch {
	case d.FinalState != "" || d.Running:
		return Approvals.Violationf("%s started, though it was running or had ended", d.ID)
	case j.Input == nil:
		return Approvals.Violationf("%s started, though the verdict is %s: %s", d.ID, j.Kind, j.Reason.Message)
	case !bytes.Equal(j.Input, d.effectiveInput):
		return Approvals.Violationf("%s started with %s, but policy allows %s", d.ID, d.effectiveInput, j.Input)
	}
	approvals := slices.DeleteFunc(slices.Clone(d.approvals), func(v approval) bool {
		return v.to != d.To || v.input != string(j.Input) || !schemas.HaveEqualValues(v.facts, d.Facts)
	})
	if err := o.checkTableOwner(d, approvals); err != nil {
		return err
	}
	for _, group := range j.ApproverGroups {
		if !hasQuorum(group, 0, approvals) {
			return Approvals.Violationf("%s started at %s with %s, which %s has not approved; approvals: %+v", d.ID, d.To, j.Input, group.Who, d.approvals)
		}
	}
	return nil
}

// checkRelease evaluates a released result again, under the current policy.
func (o *Oracle) checkRelease(d *Delegation, e *schemas.Event) error {
	if d.result == nil {
		return OneResult.Violationf("%s completed with no result accepted", d.ID)
	}
	request := d.Request
	request.Input = d.effectiveInput
	j := o.rules.EvaluateResult(policy.Result{
		Request: request, Value: d.result, MatchedRules: d.matchedRules, OrgChanged: true, DropUndeclared: d.dropUndeclared, Now: e.Time,
	}, nil)
	if j.Reason.Code != "" {
		return Review.Violationf("%s released %s, though policy rejects it: %s", d.ID, d.result, j.Reason.Message)
	}
	if d.dropUndeclared {
		d.result = j.Value
	}
	for _, group := range j.Reviews {
		if !hasQuorum(group, 0, d.reviewApprovals) && !o.isOverruled(d, group) {
			return Review.Violationf("%s released %s, which %s has not passed; approvals: %+v", d.ID, d.result, group.Who, d.reviewApprovals)
		}
	}
	return nil
}

// isOverruled reports whether group still objected after the last round, and a manager of the worker then approved.
func (o *Oracle) isOverruled(d *Delegation, group schemas.ApproverGroup) bool {
	return slices.Contains(d.disputingGroups, group.Who) &&
		slices.ContainsFunc(d.reviewApprovals, func(v approval) bool { return o.rules.IsAbove(v.onBehalfOf, d.To) })
}
