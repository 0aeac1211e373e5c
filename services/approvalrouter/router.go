// Package approvalrouter is the service that asks people for approvals, exceptions, reviews and decisions on stuck
// jobs. It asks one approver group at a time, sends a reminder at half the timeout, escalates or expires an unanswered
// ask, and emits the event that follows an answer.
package approvalrouter

import (
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// Router is the approval-router. It keeps no state of its own.
type Router struct{}

// Name implements engine.Service.
func (Router) Name() schemas.Service { return schemas.ApprovalRouter }

// Decide implements engine.Service.
func (Router) Decide(v *engine.ReadTx, d *state.Delegation) engine.Decision {
	pending := &d.Approval
	switch {
	case pending.IsAbout(approval.SubjectHeldResult) && v.AwaitsCorrectedPolicy(d):
		// The worker's policy is suspended, so the result must not be released under its rules.
		return engine.Decision{}
	case pending.Reply != nil:
		return applyReply(v, d)
	case !pending.IsOpen(), pending.IsOutdated(v.OrgVersion()), d.AwaitsVerdict(v.OrgVersion()):
		return engine.Decision{}
	}
	group, lacksQuorum := d.Tally().FindNextGroup()
	switch {
	case !lacksQuorum:
		return engine.EmitEmpty(schemas.ApprovalGranted)
	case pending.Ask == nil || pending.Ask.Group.Who != group.Who:
		remindAt, deadline := computeDeadlines(v, pending)
		return engine.Emit(schemas.ApprovalAsked, &schemas.ApprovalAskedData{
			Ask: schemas.AskID(d.ID, d.AskCount+1), Group: group, RemindAt: remindAt, Deadline: deadline,
		})
	case pending.Ask.Assignee != "" && !v.Org.IsAbove(pending.Ask.Assignee, group.QuorumSlots[0][0]):
		// The assignee no longer manages the approver, so escalation restarts from the approver.
		return escalateOrExpire(v, d, group.QuorumSlots[0][0])
	case v.IsDue(pending.Ask.Deadline):
		return escalateOrExpire(v, d, pending.Ask.Recipients()[0])
	case v.IsDue(pending.Ask.RemindAt):
		return engine.EmitEmpty(schemas.ApprovalReminded)
	}
	return engine.Decision{WakeAt: state.EarliestTime(pending.Ask.RemindAt, pending.Ask.Deadline)}
}

func computeDeadlines(v *engine.ReadTx, pending *state.ApprovalState) (remindAt, deadline time.Time) {
	timeout := time.Duration(pending.Timeout)
	return v.Now.Add(timeout / 2), v.Now.Add(timeout)
}

// escalateOrExpire assigns the ask to the nearest eligible manager of the person from. If there is none, or the group
// does not escalate, it expires the delegation, or withdraws the ask if the delegation has already ended.
func escalateOrExpire(v *engine.ReadTx, d *state.Delegation, from string) engine.Decision {
	pending := &d.Approval
	group := &pending.Ask.Group
	// A person who has approved as a deputy may give no other approval.
	manager := v.Org.FindEligibleManager(from, slices.Concat(group.Excluded, d.Tally().ListDeputyApprovers()))
	if group.EscalatesOnTimeout && !group.InPerson && manager != "" {
		remindAt, deadline := computeDeadlines(v, pending)
		return engine.Emit(schemas.ApprovalEscalated, &schemas.ApprovalEscalatedData{Assignee: manager, RemindAt: remindAt, Deadline: deadline})
	}
	if pending.IsAfterEnd() {
		return engine.EmitEmpty(schemas.ApprovalWithdrawn)
	}
	return engine.Emit(schemas.ApprovalExpired, engine.NewTerminalData(schemas.Expired, engine.NewReason(schemas.ReasonNoAnswer,
		"The %s ask to %s got no answer within %s, and could go no higher.", group.Kind, group.Who, pending.Timeout)))
}
