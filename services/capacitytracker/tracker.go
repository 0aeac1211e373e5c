// Package capacitytracker is the service that admits cleared requests to their workers' queues and ranks them. It
// enforces holds, queue timeouts, leases, run limits and deadlines, detects deadlocks, and cancels the children of an ended
// job.
package capacitytracker

import (
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// Tracker is the capacity-tracker.
type Tracker struct {
	queues fairQueues
}

// New returns a Tracker for s. The caller must pass every later change of s to Observe.
func New(s *state.State) *Tracker {
	t := &Tracker{queues: fairQueues{}}
	for _, e := range s.ListLive() {
		// A compressed delegation has an open ask, and so no rank.
		if !e.IsCompressed() {
			t.Observe(nil, e.ReadDelegation())
		}
	}
	return t
}

// Name implements engine.Service.
func (t *Tracker) Name() schemas.Service { return schemas.CapacityTracker }

// Observe implements engine.Observer.
func (t *Tracker) Observe(before, after *state.Delegation) { t.queues.applyChange(before, after) }

// Decide implements engine.Service.
func (t *Tracker) Decide(v *engine.ReadTx, d *state.Delegation) engine.Decision {
	if d.IsFinal() {
		return engine.Decision{}
	}
	if decision := checkTermination(v, d); decision.Data != nil {
		return decision
	}
	decision := t.decideByStep(v, d)
	decision.WakeAt = state.EarliestTime(decision.WakeAt, d.Request.Deadline)
	return decision
}

func (t *Tracker) decideByStep(v *engine.ReadTx, d *state.Delegation) engine.Decision {
	if d.AwaitsVerdict(v.OrgVersion()) {
		return engine.Decision{}
	}
	if d.Job.LateResultUnseen && (d.Step == state.StepCleared || d.Step == state.StepQueued) {
		return requestApproval(v, d, schemas.CauseStuck, engine.NewReason(schemas.ReasonLateResult,
			"%s sent the result of attempt %d before the job ran again.", d.Workers[d.Attempt()-1], d.Attempt()))
	}
	switch d.Step {
	case state.StepCleared, state.StepQueued:
		return t.decideStart(v, d)
	case state.StepRunning:
		return checkRunning(v, d)
	case state.StepReturned:
		return handleReturnedJob(v, d)
	case state.StepAsking:
		if q := &d.Approval; q.IsOutdated(v.OrgVersion()) && q.Spec().RenewedBy == t.Name() || hasStaleChildren(v, d) {
			return requestApproval(v, d, q.Cause, schemas.Reason{Code: q.Reason, Message: q.Message})
		}
	}
	return engine.Decision{}
}

// checkTermination ends d, at any step, if its deadline has passed, its parent has ended, or its requester or worker
// has been removed. Otherwise it returns the zero Decision.
func checkTermination(v *engine.ReadTx, d *state.Delegation) engine.Decision {
	r := d.Request
	switch {
	case v.IsDue(r.Deadline):
		return emitTerminal(schemas.Expired, engine.NewReason(schemas.ReasonDeadline,
			"Its deadline, %s, passed while it was %s.", r.Deadline.Format(timeLayout), d.State()))
	case v.State.IsParentClosed(d):
		return emitTerminal(schemas.Cancelled, engine.NewReason(schemas.ReasonParentClosed,
			"The job that it was a part of, %s, has ended.", r.Parent))
	case v.ResponsiblePerson(r.From) == "":
		return emitTerminal(schemas.Cancelled, engine.NewReason(schemas.ReasonRemoved, "%s has left the organisation.", r.From))
	case d.Step != state.StepJudging && v.Org.Agent(r.To) == nil:
		return emitTerminal(schemas.Failed, engine.NewReason(schemas.ReasonRemoved, "%s has left the organisation. Ask another agent.", r.To))
	}
	return engine.Decision{}
}

const timeLayout = "2006-01-02 15:04:05 MST"

var terminalKinds = map[schemas.State]schemas.Kind{
	schemas.Denied:    schemas.RequestDenied,
	schemas.Declined:  schemas.RequestDeclined,
	schemas.Failed:    schemas.RequestFailed,
	schemas.Cancelled: schemas.RequestCancelled,
	schemas.Expired:   schemas.RequestExpired,
}

func emitTerminal(finalState schemas.State, reason schemas.Reason) engine.Decision {
	return engine.Emit(terminalKinds[finalState], engine.NewTerminalData(finalState, reason))
}
