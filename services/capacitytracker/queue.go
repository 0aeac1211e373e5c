package capacitytracker

import (
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// admitToQueue emits request.assigned for the cleared request d, or applies when_full if its worker's queue is full.
// If hold is not nil, it emits request.held instead.
func (t *Tracker) admitToQueue(v *engine.ReadTx, d *state.Delegation, hold *schemas.Hold) engine.Decision {
	worker := d.Request.To
	if d.Request.Execution.Once && d.Attempt() > 0 {
		return emitTerminal(schemas.Failed, engine.NewReason(schemas.ReasonFailed, "It has already run, and was requested with once, so it cannot run again."))
	}
	p := v.Org.Policy(worker)
	running, queued := v.State.CountJobs(worker)
	if hold == nil {
		// Held jobs must not fill the queue for a job that can start.
		queued -= v.State.CountHeldJobs(worker)
	}
	if !d.Job.Admitted && (p.Capacity == 0 || running+queued >= p.Capacity+p.Queue) {
		return applyFallback(v, d, schemas.CauseFull, p.WhenFull, engine.NewReason(schemas.ReasonQueueFull,
			"%s is full: %d running and %d waiting, with a capacity of %d and a queue of %d.",
			worker, running, queued, p.Capacity, p.Queue))
	}
	if hold != nil {
		return emitHeld(hold)
	}
	scheduling := schemas.SchedulingParams{
		Rank: d.Job.Scheduling.Rank, Slots: p.Capacity,
		StartWithin: schemas.Duration(p.StartWithin), Lease: schemas.Duration(p.Lease), RunLimit: schemas.Duration(p.RunLimit),
	}
	// A queued job that was only evaluated again keeps its rank.
	if d.Job.QueuedAt.IsZero() {
		scheduling.Rank = t.queues.computeRank(d, v.State.PeekQueue(worker))
	}
	return engine.Emit(schemas.RequestAssigned, &schemas.RequestAssignedData{SchedulingParams: scheduling})
}

// checkQueued ends the queued job d if it is deadlocked, and enforces its start_within timeout.
func checkQueued(v *engine.ReadTx, d *state.Delegation) engine.Decision {
	worker := d.Request.To
	if cycle := findDeadlock(v.State, d); cycle != "" {
		return emitTerminal(schemas.Failed, engine.NewReason(schemas.ReasonDeadlock,
			"It could never start: %s hold all their slots while waiting for each other. "+
				"Raise a capacity, or finish a job before asking.", cycle))
	}
	if v.Unreachable || v.Org.IsSuspended(worker) {
		return engine.Decision{}
	}
	startDeadline := v.Global.StartDeadline(d)
	if !v.IsDue(startDeadline) {
		return engine.Decision{WakeAt: startDeadline}
	}
	return applyFallback(v, d, schemas.CauseFull, v.Org.Policy(worker).WhenFull, engine.NewReason(schemas.ReasonNotStarted,
		"%s did not take it within %s.", d.Request.GetHolder(), d.Job.Scheduling.StartWithin))
}
