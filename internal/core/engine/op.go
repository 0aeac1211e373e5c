package engine

import (
	"time"

	"github.com/devir-dev/devir/internal/recovery"
)

// Op is one call that reads or writes the state. In the end, either Fail or the result of its last Run is called.
type Op struct {
	// Run may emit events. It returns the function to call once all that it read and emitted is
	// committed, or nil if the op has become a long poll. After a rollback it is called again.
	Run func(tx *Tx) (finish func(*ReadTx))
	// Fail receives the reason why the op cannot be completed.
	Fail func(error)
	// AfterServices, if set, is called by FillBatch once the services have handled what Run emitted.
	AfterServices func(tx *Tx)
	// AllowStale is set if the op may run on state that is behind the stream.
	AllowStale bool
}

// NewReadOp returns an Op that emits nothing, and calls read with committed state.
func NewReadOp(fail func(error), read func(*ReadTx)) Op {
	return Op{Fail: fail, Run: func(*Tx) func(*ReadTx) { return read }}
}

// NewStaleReadOp is NewReadOp with AllowStale set.
func NewStaleReadOp(fail func(error), read func(*ReadTx)) Op {
	op := NewReadOp(fail, read)
	op.AllowStale = true
	return op
}

// ServeReads runs each op in a Tx of its own, and finishes those that emit nothing. It rolls
// back the others, and returns them. The state must hold committed events only.
func (e *Engine) ServeReads(ops []Op, now time.Time) (writers []Op) {
	for _, op := range ops {
		tx := e.Begin(now)
		finish := tx.runOp(op)
		switch {
		case len(tx.pending) > 0:
			tx.Rollback()
			// An op that has become a long poll runs again through NextReadyOp, and must not also be queued.
			if finish != nil {
				writers = append(writers, op)
			}
		case e.State.Err() != nil:
			op.Fail(e.State.Err())
		case finish != nil:
			ExecutedOp{op, finish, e.Recoverer}.Finish(&tx.ReadTx)
		}
	}
	return writers
}

// LongPolls is the source of ops whose callers are waiting, such as a take without a job.
type LongPolls interface {
	// NextReadyOp removes and returns an op that can now make progress, if there is one.
	NextReadyOp(v *ReadTx) (Op, bool)
}

// ExecutedOp is an Op that has run, and waits for its Tx to be committed.
type ExecutedOp struct {
	Op        Op
	finish    func(*ReadTx)
	recoverer *recovery.Recoverer
}

// FillBatch fills one commit. It runs the backlog, and then the ready long polls and ops, each followed by the services,
// until the Tx is full. remaining holds the ops that did not run. longPolls may be nil.
func (tx *Tx) FillBatch(ops []Op, longPolls LongPolls) (executed []ExecutedOp, remaining []Op) {
	tx.RunBacklog()
	for !tx.IsFull() {
		var op Op
		isLongPoll := false
		if longPolls != nil {
			op, isLongPoll = longPolls.NextReadyOp(&tx.ReadTx)
		}
		if !isLongPoll {
			if len(ops) == 0 {
				break
			}
			op, ops = ops[0], ops[1:]
		}
		// If there is a backlog, the op's delegation joins it, and a later RunBacklog evaluates it.
		hadBacklog := tx.engine.hasUrgentBacklog()
		finish := tx.runOp(op)
		if finish != nil {
			executed = append(executed, ExecutedOp{op, finish, tx.engine.Recoverer})
		}
		if !hadBacklog {
			tx.RunServices()
		}
		if op.AfterServices != nil {
			op.AfterServices(tx)
		}
	}
	return executed, ops
}
