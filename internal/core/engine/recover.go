package engine

import (
	"errors"
	"time"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/recovery"
)

// panicRetryDelay is the time after which a delegation for which a service panicked is evaluated again.
const panicRetryDelay = time.Minute

var errPanicInApply = errors.New("a panic occurred while an event was being applied, so the state in memory may be inconsistent; the event was not stored")

// runOp calls op.Run. If that panics, it undoes the events that op emitted, fails op, and returns nil.
// The events of earlier Ops stay in the Tx.
func (tx *Tx) runOp(op Op) (finish func(*ReadTx)) {
	savepoint := len(tx.pending)
	err := tx.engine.Recoverer.Run(recovery.EventLoop, func() { finish = op.Run(tx) })
	if err == nil {
		return finish
	}
	if tx.applying {
		// The state and the observers may be partly updated, with no Change to undo, so only a restart restores them.
		tx.State.Fail(errPanicInApply)
	} else {
		tx.rollbackTo(savepoint)
	}
	op.Fail(err)
	return nil
}

// runService calls s.Decide. A panic leaves d unchanged until panicRetryDelay has passed.
// The other services still decide, so d can expire or be cancelled in the meantime.
func (tx *Tx) runService(s Service, d *state.Delegation) (decision Decision) {
	err := tx.engine.Recoverer.Run(recovery.Service, func() { decision = s.Decide(&tx.ReadTx, d) })
	if err != nil {
		return Decision{WakeAt: tx.Now.Add(panicRetryDelay)}
	}
	return decision
}

// Finish calls the function that Op.Run returned, with committed state. If that panics, it fails the Op.
func (e ExecutedOp) Finish(v *ReadTx) {
	err := e.recoverer.Run(recovery.EventLoop, func() { e.finish(v) })
	if err != nil {
		e.Op.Fail(err)
	}
}
