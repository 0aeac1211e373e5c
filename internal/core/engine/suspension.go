package engine

import (
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// AwaitsCorrectedPolicy reports whether d was admitted under a policy that is now suspended. Its request and its result
// get no verdict until a corrected version is applied. A new request is not held: the policy-checker denies it.
func (s GlobalSnapshot) AwaitsCorrectedPolicy(d *state.Delegation) bool {
	return s.Org.IsSuspended(d.Request.To) && (d.Policy.OrgVersion != 0 || len(d.Policy.Approvals) > 0)
}

// MeasureSuspendedQueues returns the longest wait in the queue of each agent whose policy is suspended, or nil.
// The version that ends the suspension credits it, so that no held job expires at once.
func (v *ReadTx) MeasureSuspendedQueues() map[string]schemas.Duration {
	if v.Org == nil || len(v.Org.Problems()) == 0 {
		return nil
	}
	waits := map[string]schemas.Duration{}
	for _, entry := range v.State.ListLive() {
		worker := entry.Summary.Request.To
		if entry.Summary.Step == state.StepQueued && v.Org.IsSuspended(worker) {
			wait := v.Global.ToQueueTime(worker, v.Now).Sub(entry.ReadDelegation().Job.QueuedAt)
			waits[worker] = max(waits[worker], schemas.Duration(wait))
		}
	}
	return waits
}
