package capacitytracker

import (
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// decideStart admits, holds, releases or times out the cleared or queued job d. A held job stays at StepCleared, outside
// its worker's queue, so it blocks no other job and has no start_within timeout.
func (t *Tracker) decideStart(v *engine.ReadTx, d *state.Delegation) engine.Decision {
	if hold := d.Job.Hold; hold != nil {
		if wakeAt := state.EarliestTime(hold.Until, hold.RecheckAt); !v.IsDue(wakeAt) {
			return engine.Decision{WakeAt: wakeAt}
		}
	}
	// A gateway whose clock is ahead may have deferred the job for a hold. It must not return to the queue meanwhile.
	status := v.CheckHold(d, d.Policy.StartAt)
	switch {
	case status.Reason.Code != "":
		return emitTerminal(schemas.Denied, status.Reason)
	case d.Step == state.StepCleared:
		return t.admitToQueue(v, d, status.Hold)
	case status.Hold != nil:
		return emitHeld(status.Hold)
	}
	decision := checkQueued(v, d)
	decision.WakeAt = state.EarliestTime(decision.WakeAt, status.NextChange)
	return decision
}

func emitHeld(hold *schemas.Hold) engine.Decision {
	return engine.Emit(schemas.RequestHeld, &schemas.RequestHeldData{Hold: *hold})
}
