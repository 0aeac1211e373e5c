package admission

import (
	"sync"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
)

// timeSlice is how long one caller's ops may occupy the event loop before the ops of others run.
const timeSlice = 25 * time.Millisecond

// loopShare schedules one caller's ops on the event loop by their measured cost, in FIFO order.
//
// The loop's queue holds a ticket for each op, and a ticket runs the oldest op in queue. Once the caller
// has used its timeSlice, its tickets are skipped, and are submitted again behind all that is waiting then.
// Invariant: len(queue) == skippedTickets + the submitted tickets that have no op yet.
type loopShare struct {
	mu             sync.Mutex
	queue          []engine.Op
	skippedTickets int
	// used is the loop time consumed in the current slice.
	used time.Duration
	// txTime is Tx.Now of the last transaction that was charged, or zero. A new transaction starts a new slice.
	txTime time.Time
}

// SubmitCommand passes op to the event loop through submitOp, and charges the loop time that it uses to the Slot's caller.
// If s is nil, nobody is charged.
func (s *Slot) SubmitCommand(submitOp func(engine.Op), op engine.Op) {
	if s != nil {
		op = s.queue.account.commandShare.enqueueOp(op, &ticket{submitOp: submitOp})
	}
	submitOp(op)
}

// SubmitRead is SubmitCommand for an op that writes nothing, and does its work after the commit.
func (s *Slot) SubmitRead(submitOp func(engine.Op), op engine.Op) {
	if s != nil && !op.AllowStale {
		op = s.queue.account.readShare.enqueueOp(op, &ticket{submitOp: submitOp, isRead: true})
	}
	submitOp(op)
}

// enqueueOp appends op to the queue, binds t to s, and returns the op that represents t on the event loop.
func (s *loopShare) enqueueOp(op engine.Op, t *ticket) engine.Op {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, op)
	t.share = s
	return t.toOp()
}

// popOp requires s.mu.
func (s *loopShare) popOp() engine.Op {
	op := s.queue[0]
	s.queue[0], s.queue = engine.Op{}, s.queue[1:]
	return op
}

// chargeTime adds the time since start to the slice. txTime is zero outside a transaction.
func (s *loopShare) chargeTime(start, txTime time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used += time.Since(start)
	if !txTime.IsZero() {
		s.txTime = txTime
	}
}

// ticket is one entry of a loopShare in the event loop's queue.
type ticket struct {
	share    *loopShare
	submitOp func(engine.Op)
	isRead   bool
	// op is set at the first run, and kept for the reruns that follow a failed commit.
	op engine.Op
	// runEnded is the time at which op.Run last returned.
	runEnded time.Time
}

func (t *ticket) toOp() engine.Op {
	return engine.Op{Run: t.runOp, Fail: t.failOp, AfterServices: t.chargeServiceTime}
}

func (t *ticket) runOp(tx *engine.Tx) func(*engine.ReadTx) {
	if t.op.Run == nil && !t.acquireOp(tx.Now) {
		return nil
	}
	start := time.Now()
	finish := t.op.Run(tx)
	t.share.chargeTime(start, time.Time{})
	t.runEnded = time.Now()
	if finish == nil {
		return nil
	}
	return func(v *engine.ReadTx) {
		if t.isRead && t.requeueIfExhausted() {
			return
		}
		defer t.share.chargeTime(time.Now(), time.Time{})
		finish(v)
	}
}

// chargeServiceTime charges the services' work on what the op emitted.
func (t *ticket) chargeServiceTime(tx *engine.Tx) {
	if t.op.Run != nil {
		t.share.chargeTime(t.runEnded, tx.Now)
	}
}

func (t *ticket) failOp(err error) {
	if t.op.Run == nil {
		t.share.mu.Lock()
		t.op = t.share.popOp()
		t.share.mu.Unlock()
	}
	t.op.Fail(err)
}

// acquireOp takes the oldest op, or skips the ticket and returns false if the slice is used up.
func (t *ticket) acquireOp(txTime time.Time) bool {
	s := t.share
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.txTime.IsZero() && !s.txTime.Equal(txTime) {
		s.used, s.txTime = 0, time.Time{}
	}
	if s.used >= timeSlice {
		t.skipTicket()
		return false
	}
	t.op = s.popOp()
	return true
}

func (t *ticket) requeueIfExhausted() bool {
	s := t.share
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.used < timeSlice {
		return false
	}
	s.queue = append(s.queue, t.op)
	t.skipTicket()
	return true
}

// skipTicket requires share.mu. The first skipped ticket submits a marker, which reaches the loop after all that is queued now.
func (t *ticket) skipTicket() {
	t.share.skippedTickets++
	if t.share.skippedTickets > 1 {
		return
	}
	go t.submitOp(engine.Op{
		Run:  func(*engine.Tx) func(*engine.ReadTx) { t.startNextSlice(); return nil },
		Fail: func(error) { t.startNextSlice() },
	})
}

func (t *ticket) startNextSlice() {
	s := t.share
	s.mu.Lock()
	defer s.mu.Unlock()
	ticketCount := s.skippedTickets
	s.used, s.skippedTickets = 0, 0
	// submitOp blocks while the loop's queue is full, so the loop must not call it.
	go func() {
		for range ticketCount {
			t.submitOp((&ticket{share: s, submitOp: t.submitOp, isRead: t.isRead}).toOp())
		}
	}()
}
