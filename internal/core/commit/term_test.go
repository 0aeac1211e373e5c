package commit

import (
	"errors"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestTermIsFencedOnPreviousTerm(t *testing.T) {
	h := newHarness(t, harnessOptions{})
	h.storeForeignRequest("x")
	h.storeForeignTerm()
	h.startCycle()
	h.beginTerm()
	h.expectTrace("acquire lease", "read to end", "append term.started", "committed 1", "recovery ended")
	expect.Equal(t, "fence", h.lastAppend.Messages[0].Fence, Fence{Subject: schemas.CapacityTracker.TermSubject(), Seq: 2})
	expect.NoError(t, h.machine.WriteErr())
}

func TestTermIsNotBegunWithoutLease(t *testing.T) {
	h := newHarness(t, harnessOptions{})
	h.startCycle()
	h.advanceMachine(Result{Err: errStandby})
	h.expectTrace("acquire lease", "release lease", "recovery ended with error")
	expect.Equal(t, "WriteErr", h.machine.WriteErr(), errStandby)
	expect.Equal(t, "HasWork before ScheduleRecovery", h.machine.HasWork(), false)
	h.machine.ScheduleRecovery()
	h.startCycle()
	h.expectTrace("acquire lease")
}

func TestTermAtUnexpectedSeqIsReadBack(t *testing.T) {
	h := newHarness(t, harnessOptions{})
	h.startCycle()
	h.advanceMachine(Result{})
	h.completeRead()
	h.storeForeignRequest("x")
	h.completeAppend()
	h.completeRead()
	h.expectTrace("acquire lease", "read to end", "append term.started", "rolled back 1", "read through 2", "recovery ended")
}

func TestTermLosesRaceToOtherInstance(t *testing.T) {
	h := newHarness(t, harnessOptions{})
	h.startCycle()
	h.advanceMachine(Result{})
	h.completeRead()
	h.storeForeignTerm()
	h.advanceMachine(Result{Err: ErrConflict})
	h.completeRead()
	h.expectTrace("acquire lease", "read to end", "append term.started", "rolled back 1", "read to end", "release lease", "recovery ended with error")
	expect.Equal(t, "WriteErr is ErrTermLost", errors.Is(h.machine.WriteErr(), ErrTermLost), true)
}

func TestTermRejectedByStreamDoesNotReuseOwnEarlierTerm(t *testing.T) {
	h := newLeader(t, harnessOptions{singleWriter: true})
	h.machine.ReportFault(errTimeout)
	h.startCycle()
	h.advanceMachine(Result{})
	h.completeRead()
	h.advanceMachine(Result{Err: ErrConflict})
	h.completeRead()
	expect.Contains(t, h.machine.WriteErr().Error(), "rejected term.started")
}

func TestTermOfOtherInstanceStopsWrites(t *testing.T) {
	h := newLeader(t, harnessOptions{})
	h.storeForeignTerm()
	h.submitWrites("a")
	h.startCycle()
	h.completeRead()
	h.expectTrace("read to end", "fail long polls", "release lease", "faulted")
	expect.Equal(t, "WriteErr is ErrTermLost", errors.Is(h.machine.WriteErr(), ErrTermLost), true)
}
