package capacitytracker

import (
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// checkRunning enforces the lease and the run_limit of the running job d.
func checkRunning(v *engine.ReadTx, d *state.Delegation) engine.Decision {
	worker, scheduling := d.Request.GetHolder(), &d.Job.Scheduling
	leaseDeadline, runDeadline := v.Global.LeaseDeadline(d), v.Global.RunDeadline(d)
	switch first := state.EarliestTime(leaseDeadline, runDeadline); {
	case v.Unreachable:
		return engine.Decision{}
	case !v.IsDue(first):
		return engine.Decision{WakeAt: first}
	case first.Equal(runDeadline):
		return handleUnknownOutcome(v, d, engine.NewReason(schemas.ReasonRunLimit,
			"%s has worked on it for longer than its run_limit of %s.", worker, scheduling.RunLimit))
	case mayRetry(v, d) && d.Job.Remote.URL == "":
		// A remote agent is not retried, since it may still be working after its lease has expired.
		return engine.Emit(schemas.RequestRetried, &schemas.RequestRetriedData{Reason: schemas.ReasonLeaseLost})
	}
	return handleUnknownOutcome(v, d, engine.NewReason(schemas.ReasonLeaseLost,
		"%s took it and was then silent for %s. The work may or may not have been done.", worker, scheduling.Lease))
}

// handleUnknownOutcome makes d stuck. A job with once fails instead, since a person could not have it run again.
func handleUnknownOutcome(v *engine.ReadTx, d *state.Delegation, reason schemas.Reason) engine.Decision {
	if d.Request.Execution.Once {
		return emitTerminal(schemas.Failed, reason)
	}
	return requestApproval(v, d, schemas.CauseStuck, reason)
}

// handleReturnedJob decides what follows when a worker declines, fails or escalates d. The reasons omit the worker's
// message, which a review may withhold.
func handleReturnedJob(v *engine.ReadTx, d *state.Delegation) engine.Decision {
	worker := d.Request.To
	switch {
	case d.Job.ReturnKind == schemas.ResultDeclined:
		return applyFallback(v, d, schemas.CauseDeclined, v.Org.Policy(worker).WhenDeclined,
			engine.NewReason(schemas.ReasonDeclined, "%s declined it.", worker))
	case d.Job.ReturnKind == schemas.ResultEscalated && d.Job.Remote.URL != "":
		// The connector escalated it, not the remote agent.
		return requestApproval(v, d, schemas.CauseStuck, engine.NewReason(schemas.ReasonEscalated,
			"The call to the remote agent %s ended without a usable result.", worker))
	case d.Job.ReturnKind == schemas.ResultEscalated:
		return requestApproval(v, d, schemas.CauseStuck, engine.NewReason(schemas.ReasonEscalated, "%s asked for a person's help.", worker))
	case mayRetry(v, d):
		return engine.Emit(schemas.RequestRetried, &schemas.RequestRetriedData{Reason: schemas.ReasonFailed})
	}
	return emitTerminal(schemas.Failed, engine.NewReason(schemas.ReasonFailed, "%s could not do it.", worker))
}

func mayRetry(v *engine.ReadTx, d *state.Delegation) bool {
	return !d.Request.Execution.Once && d.Job.RetryCount < v.Org.Policy(d.Request.To).MaxRetries(d.Request.Skill)
}
