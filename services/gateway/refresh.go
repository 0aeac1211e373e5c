package gateway

import (
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
)

// refreshWait is how long a take without a wait is held for the new verdict on a deferred job. Without it, a worker
// that takes infrequently would defer the job each time.
const refreshWait = 2 * time.Second

// peekUnreservedJob is peekStartableJob for a worker that has takeCount takes pending. A deferred job that awaits its
// verdict reserves one take and one slot. So one take refreshes one job, not the whole queue, and no later job overtakes it.
// A lookup needs no reservation, since the refreshing job may be waiting for it.
func peekUnreservedJob(v *engine.ReadTx, worker string, takeCount int) *state.Delegation {
	job := peekStartableJob(v, worker)
	if job == nil || job.Request.IsLookup {
		return job
	}
	running, _ := v.State.CountJobs(worker)
	if v.State.CountRefreshingJobs(worker) >= min(takeCount, job.Job.Scheduling.Slots-running) {
		return nil
	}
	return job
}

// countTakes returns the number of worker's queued takes.
func (polls *longPolls) countTakes(worker string) int {
	if queue := polls.takesByWorker[worker]; queue != nil {
		return queue.Len()
	}
	return 0
}
