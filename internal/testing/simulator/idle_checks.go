package simulator

import (
	"cmp"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/testing/simulator/oracle"
	"github.com/devir-dev/devir/schemas"
)

// newOperatorViewer returns a viewer with full access to the replayed state.
func (s *simulation) newOperatorViewer() access.Viewer {
	snapshot := engine.GlobalSnapshot{Global: s.replay.state.Global(), Org: s.oracle.Rules().Organisation, Now: s.now}
	return access.Viewer{GlobalSnapshot: snapshot, ID: schemas.Operator}
}

// checkWaitReason checks that d, if it is open, reports what it waits for. That holds after every event.
func (s *simulation) checkWaitReason(d *state.Delegation) error {
	if d == nil || d.IsFinal() {
		return nil
	}
	if visible := s.newOperatorViewer().ProjectDelegation(d); visible.Waiting == nil || visible.Waiting.For == "" {
		return oracle.Waiting.Violationf("%s is %s, and reports no reason for waiting", d.ID, visible.State)
	}
	return nil
}

// checkWaiting requires a healthy, idle system. No service has an event to emit then, so every open
// delegation waits for a caller, and has a future deadline unless it is queued for a paused worker.
func (s *simulation) checkWaiting() error {
	operator := s.newOperatorViewer()
	for _, c := range s.oracle.Delegations {
		d := s.replay.state.GetUnsettled(c.ID)
		// An acknowledgement is not shown as a wait.
		if d == nil || d.AttachKey != "" && d.Step == state.StepReported && !d.Approval.IsOpen() {
			continue
		}
		// The lookup is checked in its place.
		if d.AwaitsVerdict(operator.OrgVersion()) && len(s.replay.state.ListOpenLookups(d)) > 0 {
			continue
		}
		visible := operator.ProjectDelegation(d)
		switch queued := visible.State == schemas.Queued; {
		case visible.Waiting == nil, !queued && visible.State != schemas.Running && len(visible.WaitingFor) == 0:
			return oracle.Waiting.Violationf("%s is %s, and waits for no caller: %+v", d.ID, visible.State, visible.Waiting)
		case visible.Waiting.Until.Before(s.now.Add(-maxClockLag)) && (!queued || !operator.Global.IsPaused(visible.To)):
			return oracle.Waiting.Violationf("%s is %s, and its wait has no future deadline: %+v", d.ID, visible.State, visible.Waiting)
		}
	}
	return cmp.Or(s.checkLongPolls(), s.oracle.CheckNoDeadlock())
}

// checkTotals compares a policy-checker's totals with the oracle's. It requires a healthy, idle system.
func (s *simulation) checkTotals() {
	p := s.pickWhere(s.processes, func(p *process) bool { return p.isUp() && p.hasService(schemas.PolicyChecker) })
	if s.err != nil {
		return
	}
	explain := func(r schemas.Request) schemas.Verdict {
		return p.checker.Explain(&p.engine.Begin(p.now()).ReadTx, s.newOperatorViewer(), schemas.ExplainRequest{Request: r, From: requester}).Verdict
	}
	for _, worker := range []string{"payer", "writer"} {
		s.recordError(cmp.Or(s.oracle.CheckExactTotals(worker, explain), s.oracle.CheckExactSpending(worker, explain)))
	}
}
