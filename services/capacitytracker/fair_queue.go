package capacitytracker

import (
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// fairQueues ranks each worker's jobs by self-clocked fair queueing, and is keyed by worker. The jobs of one requester
// at one urgency form a flow. A job's rank is its flow's stride plus the greater of the flow's lastRank and the queue's
// servedRank. A more urgent flow has a shorter stride, and so a larger share, but no flow starves.
type fairQueues map[string]*fairQueue

type fairQueue struct {
	// servedRank is the highest rank that has started. Undoing a start does not lower it, which only makes later ranks
	// higher.
	servedRank int64
	flows      map[flow]*flowState
}

type flow struct {
	requester string
	stride    int64
}

type flowState struct {
	lastRank int64
	jobCount int
}

const maxStride = 64

func getFlow(d *state.Delegation) flow {
	f := flow{requester: d.Request.From, stride: 16}
	switch d.Request.Urgency {
	case schemas.UrgencyCritical:
		f.stride = 1
	case schemas.UrgencyHigh:
		f.stride = 4
	case schemas.UrgencyLow:
		f.stride = maxStride
	}
	return f
}

func (queues fairQueues) getOrCreateQueue(worker string) *fairQueue {
	if queues[worker] == nil {
		queues[worker] = &fairQueue{flows: map[flow]*flowState{}}
	}
	return queues[worker]
}

// computeRank returns the rank for d. head is the first job in its worker's queue, or nil.
func (queues fairQueues) computeRank(d, head *state.Delegation) int64 {
	if d.Request.IsLookup {
		// A lookup has a short timeout, and the job at the head of the queue may be waiting for it.
		return 0
	}
	queue, f := queues.getOrCreateQueue(d.Request.To), getFlow(d)
	start := queue.servedRank
	if head != nil {
		// After a restart, or cancellations at the head of the queue, servedRank is too low.
		start = max(start, head.Job.Scheduling.Rank-maxStride)
	}
	if current := queue.flows[f]; current != nil && d.Job.Hold == nil {
		// Jobs that one hold releases skip this, and so get equal ranks and start in the order of their requests.
		start = max(start, current.lastRank)
	}
	return start + f.stride
}

func (queues fairQueues) applyChange(before, after *state.Delegation) {
	if after != nil && after.Step == state.StepRunning {
		queue := queues.getOrCreateQueue(after.Request.To)
		queue.servedRank = max(queue.servedRank, after.Job.Scheduling.Rank)
	}
	if hasRank(after) {
		flows, f := queues.getOrCreateQueue(after.Request.To).flows, getFlow(after)
		if flows[f] == nil {
			flows[f] = &flowState{}
		}
		flows[f].jobCount++
		flows[f].lastRank = max(flows[f].lastRank, after.Job.Scheduling.Rank)
	}
	if hasRank(before) {
		flows, f := queues.getOrCreateQueue(before.Request.To).flows, getFlow(before)
		flows[f].jobCount--
		if flows[f].jobCount == 0 {
			delete(flows, f)
		}
	}
}

func hasRank(d *state.Delegation) bool {
	return d != nil && !d.IsFinal() && !d.Job.QueuedAt.IsZero()
}
