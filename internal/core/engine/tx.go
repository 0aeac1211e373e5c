package engine

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// A Tx is full at these sizes. They leave space for one more Op under the
// 1,000 messages of an atomic batch and the write buffer of a NATS connection. With more events, two commits
// would hold every op at 256 in flight, and the callers, the services and the stream would not work concurrently.
const (
	defaultMaxTxEvents = 600
	maxTxBytes         = 4 << 20
)

// EncodedChange is an applied event with its encoding.
type EncodedChange struct {
	*state.Change
	// Bytes is the event as the stream stores it.
	Bytes []byte
}

// Tx is a sequence of events that are applied to the state before they are stored. It has no commit
// method: it ends with Rollback, or is dropped once the stream has stored its events at their sequences.
type Tx struct {
	ReadTx
	// DiskFullErr is the error for an ordinary write while only the disk's reserve can be used, and otherwise nil.
	DiskFullErr error
	engine      *Engine
	pending     []EncodedChange
	byteCount   int
	// applying is set while Emit has changed the state and has not yet recorded the change in pending.
	applying bool
}

// Begin opens a Tx whose decisions and events have the time now.
func (e *Engine) Begin(now time.Time) *Tx {
	tx := &Tx{engine: e, State: e.State, Rand: e.Rand, Unreachable: e.unreachable, DiskFullErr: e.diskFullErr}
	tx.Now = now.UTC().Truncate(time.Microsecond)
	// A commit is identified by its time, and a coarse clock may repeat an aborted commit's.
	for e.State.Global().IsCommitAborted(tx.Now) {
		tx.Now = tx.Now.Add(time.Microsecond)
	}
	tx.refreshSnapshot()
	return tx
}

func (tx *Tx) refreshSnapshot() {
	old := tx.Global
	tx.Global = tx.State.Global()
	if old == nil || old.Org != tx.Global.Org {
		tx.Org = tx.engine.compileCurrentOrg()
	}
}

// Pending returns the emitted events, in the order in which they must be stored.
func (tx *Tx) Pending() []EncodedChange { return tx.pending }

// ByteCount returns the encoded size of the pending events.
func (tx *Tx) ByteCount() int { return tx.byteCount }

// IsFull reports whether the Tx must run no more ops.
func (tx *Tx) IsFull() bool { return tx.exceedsFraction(1) }

func (tx *Tx) exceedsFraction(divisor int) bool {
	return len(tx.pending) >= tx.engine.MaxTxEvents/divisor || tx.byteCount >= maxTxBytes/divisor
}

// Emit applies an event and adds it to the Tx. delegation is "" for a global event.
// If the event would be a no-op, Emit changes nothing and returns the reason.
func (tx *Tx) Emit(source schemas.Service, kind schemas.Kind, delegation string, data schemas.Payload) state.NoOpReason {
	event := tx.completeEvent(&schemas.Event{Source: source, Kind: kind, Time: tx.Now, Delegation: delegation, Data: data})
	tx.applying = true
	c := tx.State.Apply(event)
	if c.NoOp != "" {
		tx.State.Undo(c)
		tx.applying = false
		return c.NoOp
	}
	encoded, err := event.Encode()
	if err != nil {
		tx.State.Fail(fmt.Errorf("encoding a %s event: %w", kind, err))
	}
	tx.pending, tx.byteCount = append(tx.pending, EncodedChange{c, encoded}), tx.byteCount+len(encoded)
	tx.engine.propagateChange(c, c.Before, c.After)
	tx.refreshSnapshot()
	tx.applying = false
	return ""
}

// completeEvent fills in the members of e that follow from the state.
func (tx *Tx) completeEvent(e *schemas.Event) *schemas.Event {
	base := e.Data.Base()
	base.Org = tx.OrgVersion()
	if base.Content != nil {
		base.Content.Salt = tx.newRandomID()
	}
	if e.Kind == schemas.RequestSubmitted {
		e.Revision = 1
	} else if d := tx.State.Get(e.Delegation); d != nil {
		base.From, base.To, base.UnknownTo = d.Request.From, d.Request.To, d.Request.UnknownTo
		if terminal, isTerminal := e.Data.(*schemas.TerminalData); isTerminal {
			terminal.Inspect = d.HoldsResult() && !d.Request.IsLookup
		}
		if d.RefusesContent() && e.Kind.HasErasableContent() {
			dropContent(e.Data)
		}
		if e.Kind.HasRevision() {
			e.Revision, e.After = d.Revision+1, d.EffectiveRevision
		}
	}
	if e.Revision == 0 {
		e.ID = tx.newRandomID()
	} else {
		e.ID = e.Delegation + ":" + strconv.Itoa(e.Revision)
	}
	return e
}

// dropContent removes the content of data, and its requests to check that content.
func dropContent(data schemas.Payload) {
	data.Base().Content = nil
	if attempt, isAttempt := data.(*schemas.AttemptData); isAttempt {
		attempt.Inspect, attempt.CheckUsage, attempt.CheckResult = false, false, false
	}
}

func (tx *Tx) newRandomID() string {
	var b [16]byte
	binary.BigEndian.PutUint64(b[:8], tx.Rand.Uint64())
	binary.BigEndian.PutUint64(b[8:], tx.Rand.Uint64())
	return base64.RawURLEncoding.EncodeToString(b[:])
}

// Suspend undoes the pending events until Resume, without notifying observers or services.
// The state may only be read in between.
func (tx *Tx) Suspend() {
	for _, change := range slices.Backward(tx.pending) {
		tx.State.Undo(change.Change)
	}
}

// Resume applies the events that Suspend undid.
func (tx *Tx) Resume() {
	for _, change := range tx.pending {
		tx.State.Redo(change.Change)
	}
}

// Rollback undoes every pending event, and queues their delegations for evaluation.
func (tx *Tx) Rollback() {
	tx.rollbackTo(0)
	tx.pending = nil
}

// rollbackTo undoes the pending events from index savepoint onwards.
func (tx *Tx) rollbackTo(savepoint int) {
	for _, change := range slices.Backward(tx.pending[savepoint:]) {
		tx.byteCount -= len(change.Bytes)
		tx.State.Undo(change.Change)
		tx.engine.propagateChange(change.Change, change.After, change.Before)
		if stall, ok := change.Event.Data.(*schemas.StallRecordedData); ok {
			tx.engine.unrecordedStall += time.Duration(stall.Duration)
		}
	}
	tx.pending = tx.pending[:savepoint]
	tx.refreshSnapshot()
}
