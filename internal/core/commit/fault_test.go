package commit

import (
	"testing"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/testing/expect"
)

func TestFaultAfterLostAckDoesNotWriteTwice(t *testing.T) {
	h := newLeader(t, harnessOptions{singleWriter: true})
	h.submitWrites("a")
	h.startCycle()
	h.storeAppend()
	h.advanceMachine(Result{Err: errTimeout})
	h.expectTrace("append a", "rolled back 1", "release lease", "faulted")
	h.startCycle()
	h.beginTerm()
	h.expectTrace("acquire lease", "read to end", "append term.started", "committed 1", "recovery ended")
	h.startCycle()
	h.expectTrace("committed 0", "finish a at 3")
}

func TestFaultOfSingleWriterServesReadsAndFailsWrites(t *testing.T) {
	h := newLeader(t, harnessOptions{singleWriter: true})
	h.machine.ReportFault(errTimeout)
	h.submitWrites("a")
	h.submitRead("r")
	h.startCycle()
	h.advanceMachine(Result{Err: errTimeout})
	h.expectTrace("release lease", "faulted", "acquire lease", "release lease", "recovery ended with error", "finish r at 1", "fail a")
	h.submitRead("later")
	h.startCycle()
	h.expectTrace("finish later at 1")
}

func TestFaultOfSharedGatewayServesOnlyStaleReads(t *testing.T) {
	h := newHarness(t, harnessOptions{})
	h.startCycle()
	h.advanceMachine(Result{Err: errTimeout})
	h.trace = nil
	staleRead := h.newOp("stale", func(*engine.Tx) {})
	staleRead.AllowStale = true
	h.machine.Submit(staleRead)
	h.submitRead("fresh")
	h.startCycle()
	h.expectTrace("fail fresh", "finish stale at 0")
}

func TestFaultKeepsFirstWriteErr(t *testing.T) {
	h := newLeader(t, harnessOptions{})
	h.machine.ReportFault(errTimeout)
	h.machine.ReportFault(errStandby)
	expect.Equal(t, "WriteErr", h.machine.WriteErr(), errTimeout)
}

// fillDisk makes the append of a write op fail with errDiskFull, so that the Machine requests the lease for the reserve.
func fillDisk(h *harness) {
	h.submitWrites("urgent")
	h.machine.Submit(h.newOp("ordinary", func(tx *engine.Tx) {
		if tx.DiskFullErr == nil {
			emitRequest(tx, "ordinary")
		}
	}))
	h.startCycle()
	h.advanceMachine(Result{Err: errDiskFull})
	h.expectTrace("append urgent ordinary", "rolled back 1", "release lease", "faulted", "finish ordinary at 1", "acquire lease from reserve")
}

func TestFullDiskCommitsFromReserveAndStepsDown(t *testing.T) {
	h := newLeader(t, harnessOptions{singleWriter: true})
	fillDisk(h)
	h.readyPolls = append(h.readyPolls, h.newWriteOp("poll"))
	h.beginTerm()
	h.expectTrace("read to end", "append term.started from reserve", "committed 1", "append urgent from reserve")
	h.completeAppend()
	h.expectTrace("committed 1", "finish urgent at 3", "release lease")
	expect.Equal(t, "WriteErr is a full disk", IsDiskFull(h.machine.WriteErr()), true)
}

func TestFullDiskFailsOpsWhenReserveIsExhausted(t *testing.T) {
	h := newLeader(t, harnessOptions{singleWriter: true})
	fillDisk(h)
	h.advanceMachine(Result{Err: errDiskFull})
	h.expectTrace("fail urgent", "release lease")
	expect.Equal(t, "IsIdle", h.machine.IsIdle(), true)
}

func TestFullDiskAcceptsOrdinaryWritesAfterRecovery(t *testing.T) {
	h := newLeader(t, harnessOptions{singleWriter: true})
	fillDisk(h)
	h.advanceMachine(Result{Err: errDiskFull})
	h.startCycle()
	h.beginTerm()
	h.machine.Submit(h.newOp("check", func(tx *engine.Tx) { expect.NoError(t, tx.DiskFullErr) }))
	h.trace = nil
	h.startCycle()
	h.expectTrace("committed 0", "finish check at 2")
}

func TestStopFailsQueuedOpsAndLongPolls(t *testing.T) {
	h := newLeader(t, harnessOptions{})
	h.submitWrites("a")
	h.machine.Stop(errTimeout)
	h.expectTrace("fail a", "fail long polls")
}
