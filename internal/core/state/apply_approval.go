package state

import (
	"time"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/schemas"
)

func (d draft) applyApprovalNeeded(e *schemas.Event, p *schemas.ApprovalNeededData) {
	if p.Judgement != nil {
		d.applyPassingVerdict(e, p.Judgement)
	}
	old, content := d.Approval, p.GetContent()
	d.Approval = ApprovalState{
		ApprovalRequirement: p.ApprovalRequirement, OrgVersion: p.Org, Message: content.Message, EvaluatedValues: content.EvaluatedValues,
		Children: p.Children, ChildCount: p.ChildCount,
	}
	switch {
	case p.Replaces:
		d.mutableJob().Approvals = nil
	case old.Cause == p.Cause:
		d.Approval.Ask = old.Ask.carryOver(p.Groups)
	case !d.Approval.IsAbout(approval.SubjectHeldResult):
		// The approvals of a held result stay until setResult replaces it.
		d.mutableJob().Approvals = nil
	}
	d.setCurrentApprovals(d.Tally().ListValidApprovals())
	if d.Approval.IsAbout(approval.SubjectHeldResult) {
		d.mutableJob().ResultPosition.applyEvent(e)
		d.mutablePolicy().MayHold = true
		if content.Result != nil {
			d.mutableJob().Result = content.Result
		}
	}
	if !d.IsFinal() {
		d.Step = StepAsking
	}
}

// carryOver returns a copy of a, with the same id and deadline, if groups has one that is equivalent to a.Group.
// Otherwise, or if a is nil, it returns nil.
func (a *Ask) carryOver(groups []schemas.ApproverGroup) *Ask {
	if a == nil {
		return nil
	}
	group, found := approval.FindEquivalentGroup(groups, a.Group)
	if !found {
		return nil
	}
	carried := *a
	carried.Group = group
	return &carried
}

func (d draft) setCurrentApprovals(approvals []approval.Vote) {
	switch d.Approval.Spec().StoredIn {
	case approval.StoreWithRequest:
		d.mutablePolicy().Approvals = approvals
	case approval.StoreWithJob:
		d.mutableJob().Approvals = approvals
	}
}

func (d draft) openAsk(e *schemas.Event, p *schemas.ApprovalAskedData) {
	d.AskCount++
	job := d.mutableJob()
	job.QueuedAt = time.Time{}
	job.LateResultUnseen = job.LateResultUnseen && !d.Approval.Spec().OffersLateResult()
	d.Approval.Ask = &Ask{ID: p.Ask, Group: p.Group, AskedAt: e.Time, RemindAt: p.RemindAt, Deadline: p.Deadline}
	d.NotifiedPeople = withItems(d.NotifiedPeople, d.Approval.Ask.Recipients()...)
}

func (d draft) escalateAsk(p *schemas.ApprovalEscalatedData) {
	ask := *d.Approval.Ask
	ask.Assignee, ask.RemindAt, ask.Deadline = p.Assignee, p.RemindAt, p.Deadline
	d.Approval.Ask, d.NotifiedPeople = &ask, withItems(d.NotifiedPeople, p.Assignee)
}

// applyAnswer counts a plain approval. Any other answer closes the ask, and becomes Approval.Reply for a service to act on.
func (d draft) applyAnswer(p *schemas.ApprovalAnsweredData) {
	q, content := &d.Approval, p.GetContent()
	vote := approval.Vote{By: p.By, For: p.For, Who: q.Ask.Group.Who, Deputy: p.Deputy}
	d.NotifiedPeople = withItems(d.NotifiedPeople, p.By)
	if p.Decision != schemas.Approve || p.Edited || p.Recheck {
		q.Reply = &Reply{Vote: vote, Decision: p.Decision, Target: p.Target, Input: content.Input, Reason: content.Message, Recheck: p.Recheck, Ask: q.Ask}
		q.Ask = nil
		return
	}
	d.setCurrentApprovals(appendCopy(d.CurrentApprovals(), vote))
	if q.Spec().Note == approval.NoteSentToWorker {
		d.mutableJob().Feedback = content.Message
	}
}

func (d draft) applyGrant() {
	switch d.Approval.Spec().OnGrant {
	case approval.GrantClearsRequest:
		d.markCleared()
	case approval.GrantQueuesJob:
		job := d.mutableJob()
		d.Step, job.Admitted, job.Approvals = StepCleared, true, nil
		if q := &d.Approval; q.isGrantPending() && q.Spec().Note == approval.NoteSentToWorker {
			job.Feedback = q.Reply.Reason
		}
	case approval.GrantPassesResult:
		job := d.mutableJob()
		d.Step = StepChecking
		if d.Approval.IsAboutInvalidResult() {
			// An ask about an invalid result shows no rule, so the result rules and their reviews still apply.
			job.DropUndeclared, job.Approvals = true, nil
		} else {
			job.ReviewedOrgVersion = d.Approval.OrgVersion
		}
	case approval.GrantClosesReview:
		d.closeUnreleasedReview(schemas.OutcomeApproved, approval.ListVoters(d.Job.Approvals))
	}
}
