package commit

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/testing/expect"
)

func TestGroupFinishesOpsOnlyAfterAppend(t *testing.T) {
	h := newLeader(t, harnessOptions{singleWriter: true})
	h.submitWrites("a", "b")
	h.submitRead("r")
	h.startCycle()
	h.expectTrace("append a b")
	h.completeAppend()
	h.expectTrace("committed 2", "finish a at 3", "finish b at 3", "finish r at 3")
	expect.Equal(t, "IsIdle", h.machine.IsIdle(), true)
	expect.Equal(t, "HasWork", h.machine.HasWork(), false)
}

func TestGroupWithoutEventsNeedsNoAppend(t *testing.T) {
	h := newLeader(t, harnessOptions{singleWriter: true})
	h.submitRead("r")
	h.startCycle()
	h.expectTrace("committed 0", "finish r at 1")
}

func TestGroupRunsReadyLongPollsBeforeQueuedOps(t *testing.T) {
	h := newLeader(t, harnessOptions{singleWriter: true})
	h.submitWrites("a")
	h.readyPolls = append(h.readyPolls, h.newWriteOp("poll"))
	h.startCycle()
	h.expectTrace("append poll a")
}

func TestGroupIsNotAppendedFromDamagedState(t *testing.T) {
	h := newLeader(t, harnessOptions{singleWriter: true})
	errDamaged := errors.New("damaged")
	h.machine.Submit(h.newOp("a", func(tx *engine.Tx) {
		emitRequest(tx, "a")
		tx.State.Fail(errDamaged)
	}))
	h.startCycle()
	h.expectTrace("rolled back 1", "release lease", "faulted")
	expect.Equal(t, "WriteErr", h.machine.WriteErr(), errDamaged)
}

func TestPipeliningDecidesNextGroupDuringAppend(t *testing.T) {
	h := newLeader(t, harnessOptions{singleWriter: true})
	h.submitWrites("a")
	h.startCycle()
	h.submitWrites("b")
	h.runUntilBlocked()
	h.expectTrace("append a")
	expect.Equal(t, "sequence of the uncommitted state", h.state.Position().Seq, 3)
	h.completeAppend()
	h.expectTrace("committed 1", "finish a at 2", "append b")
	h.completeAppend()
	h.expectTrace("committed 1 pipelined", "finish b at 3")
}

func TestPipeliningDelaysReadOfUncommittedState(t *testing.T) {
	h := newLeader(t, harnessOptions{singleWriter: true})
	h.submitWrites("a")
	h.startCycle()
	h.submitRead("r")
	h.runUntilBlocked()
	h.expectTrace("append a")
	h.completeAppend()
	h.expectTrace("committed 1", "finish a at 2", "committed 0 pipelined", "finish r at 2")
}

func TestPipeliningAcceptsNoOpIntoFullGroup(t *testing.T) {
	h := newLeader(t, harnessOptions{singleWriter: true, maxTxEvents: 2})
	h.submitWrites("a")
	h.startCycle()
	h.submitWrites("b", "c", "d")
	h.runUntilBlocked()
	expect.Equal(t, "AcceptsOps with a full group", h.machine.AcceptsOps(), false)
	h.completeAppend()
	h.expectTrace("append a", "committed 1", "finish a at 2", "append b c")
	h.completeAppend()
	h.expectTrace("committed 2 pipelined", "finish b at 4", "finish c at 4", "append d")
}

func TestPipeliningEndsCycleAfterMaxGroups(t *testing.T) {
	h := newLeader(t, harnessOptions{singleWriter: true})
	h.submitWrites("first")
	h.startCycle()
	for i := range maxGroupsPerCycle {
		expect.Equal(t, "IsIdle before the last commit", h.machine.IsIdle(), false)
		h.submitWrites(fmt.Sprint("op", i))
		h.runUntilBlocked()
		h.completeAppend()
	}
	expect.Equal(t, "IsIdle", h.machine.IsIdle(), true)
	expect.Equal(t, "QueuedOpCount", h.machine.QueuedOpCount(), 1)
	expect.Equal(t, "HasWork", h.machine.HasWork(), true)
}

func TestPipeliningRollsBackBothGroupsInOrder(t *testing.T) {
	h := newLeader(t, harnessOptions{singleWriter: true})
	h.submitWrites("a", "b")
	h.startCycle()
	h.submitWrites("c")
	h.runUntilBlocked()
	h.submitWrites("d")
	h.advanceMachine(Result{Err: errTimeout})
	h.expectTrace("append a b", "rolled back 2", "release lease", "faulted")
	expect.Equal(t, "sequence after the rollback", h.state.Position().Seq, 1)
	h.startCycle()
	h.beginTerm()
	h.trace = nil
	h.startCycle()
	h.expectTrace("append a b c d")
}

func TestPipeliningIsOffBesideOtherWriters(t *testing.T) {
	h := newLeader(t, harnessOptions{})
	h.submitWrites("a", "b")
	h.startCycle()
	h.completeRead()
	h.submitWrites("c")
	h.runUntilBlocked()
	h.completeAppend()
	h.expectTrace("read to end", "append a b", "committed 2", "finish a at 3", "finish b at 3")
	expect.Equal(t, "QueuedOpCount", h.machine.QueuedOpCount(), 1)
}

func TestReadExcludesOpsSubmittedAfterItBegan(t *testing.T) {
	h := newLeader(t, harnessOptions{})
	h.storeForeignRequest("x")
	h.submitRead("early")
	h.startCycle()
	h.submitRead("late")
	h.completeRead()
	h.expectTrace("read to end", "committed 0", "finish early at 2")
	h.storeForeignRequest("y")
	h.startCycle()
	h.completeRead()
	h.expectTrace("read to end", "committed 0", "finish late at 3")
}

func TestReadWithoutOpsCoversOnlyReceivedEvents(t *testing.T) {
	h := newLeader(t, harnessOptions{})
	h.startCycle()
	h.expectTrace("read")
}

func TestAppendAtUnexpectedSeqIsReadBack(t *testing.T) {
	h := newLeader(t, harnessOptions{})
	h.submitWrites("a")
	h.startCycle()
	h.completeRead()
	h.storeForeignRequest("x")
	h.completeAppend()
	h.expectTrace("read to end", "append a", "rolled back 1", "read through 3")
	h.completeRead()
	h.expectTrace("finish a at 3")
	expect.Equal(t, "QueuedOpCount", h.machine.QueuedOpCount(), 0)
}

func TestConflictRequeuesOnlyOpsThatStillWrite(t *testing.T) {
	h := newLeader(t, harnessOptions{})
	h.submitWrites("a", "b")
	h.startCycle()
	h.completeRead()
	h.storeForeignRequest("a")
	h.advanceMachine(Result{Err: ErrConflict})
	h.completeRead()
	h.expectTrace("read to end", "append a b", "rolled back 1", "read to end", "finish a at 2")
	expect.NoError(t, h.machine.WriteErr())
	h.startCycle()
	h.completeRead()
	h.expectTrace("read to end", "append b")
}

func TestConflictWithoutNewEventsBacksOffAndDropsMessageID(t *testing.T) {
	h := newLeader(t, harnessOptions{singleWriter: true})
	h.submitWrites("a")
	for i := range maxConflicts {
		h.startCycle()
		expect.Equal(t, "message ID", h.lastAppend.Messages[0].ID, "a:1")
		h.advanceMachine(Result{Err: ErrConflict})
		h.completeRead()
		h.expectTrace("append a", "rolled back 1", "read to end", fmt.Sprint("back off ", 2*time.Millisecond<<i))
	}
	h.startCycle()
	expect.Equal(t, "ID of the blocked message", h.lastAppend.Messages[0].ID, "")
	expect.Equal(t, "ExpectedSeq of the blocked message", h.lastAppend.Messages[0].ExpectedSeq, 2)
	h.completeAppend()
	h.submitWrites("b")
	h.startCycle()
	expect.Equal(t, "message ID after a commit", h.lastAppend.Messages[0].ID, "b:1")
}
