package commit

import (
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

// newLeaderWithQueuedJob returns an idle leader with one queued job, since stalls are recorded only while there are jobs.
func newLeaderWithQueuedJob(t *testing.T) *harness {
	h := newLeader(t, harnessOptions{singleWriter: true})
	h.machine.Submit(h.newOp("job", func(tx *engine.Tx) {
		emitRequest(tx, "job")
		tx.Emit(schemas.PolicyChecker, schemas.RequestAllowed, "job", schemas.RequestAllowed.NewPayload())
		tx.Emit(schemas.CapacityTracker, schemas.RequestAssigned, "job", schemas.RequestAssigned.NewPayload())
	}))
	h.startCycle()
	h.completeAppend()
	h.expectTrace("append job job job", "committed 3", "finish job at 4")
	return h
}

// measureDowntime runs a cycle, and returns the downtime that it added to the global state, in whole tenths of a second.
func measureDowntime(h *harness) time.Duration {
	before := h.state.Global().Downtime
	h.startCycle()
	if !h.machine.IsIdle() {
		h.completeAppend()
	}
	return time.Duration(h.state.Global().Downtime - before).Round(100 * time.Millisecond)
}

func TestStallIsCreditedExceptForCheckInterval(t *testing.T) {
	h := newLeaderWithQueuedJob(t)
	h.now.System = h.now.System.Add(time.Minute)
	expect.Equal(t, "downtime", measureDowntime(h), time.Minute-StallCheckInterval)
}

func TestStallIsNotDetectedBetweenTimelyCycles(t *testing.T) {
	h := newLeaderWithQueuedJob(t)
	for range 100 {
		h.now.System = h.machine.NextStallCheck()
		expect.Equal(t, "downtime", measureDowntime(h), 0)
	}
}

func TestStallIsNotDetectedWhenOnlyOffsetAdvances(t *testing.T) {
	h := newLeaderWithQueuedJob(t)
	h.now.Offset = time.Hour
	expect.Equal(t, "downtime", measureDowntime(h), 0)
}

func TestStallCoversWholeOutageOfGateway(t *testing.T) {
	h := newLeaderWithQueuedJob(t)
	h.machine.SetReachable(false, h.now)
	h.now.System = h.now.System.Add(time.Minute - StallThreshold)
	expect.Equal(t, "downtime during the outage", measureDowntime(h), 0)
	h.machine.SetReachable(true, h.now)
	expect.Equal(t, "downtime after the outage", measureDowntime(h), time.Minute)
}
