package commit

import (
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
)

// Effect is an output of Machine.Ready. AcquireLease, Read and Append are requests: the driver must pass
// the Result of each to Machine.Advance. The others have no result, and must be handled before the next call of Ready.
type Effect interface{ isEffect() }

// Result is the outcome of a request.
type Result struct {
	// LastSeq is the sequence at which an Append stored its last message.
	LastSeq uint64
	// Err must wrap ErrConflict if the stream rejected a message. After any other error of an Append, the outcome is unknown.
	Err error
}

// AcquireLease asks for the leader lease: whether this instance may begin terms now. The Result's error says why not.
type AcquireLease struct {
	// UseReserve is set if the terms and the commits that follow take their space from the disk's reserve.
	UseReserve bool
}

// Read asks the driver to pass the stream's next events to Machine.ApplyStored.
// The zero Read covers only the events that the driver has already received.
type Read struct {
	// ToEnd covers every event that the stream has acknowledged so far.
	ToEnd bool
	// ThroughSeq, if not 0, covers the events up to that sequence, which is known to exist.
	ThroughSeq uint64
}

// Append asks the driver to store Messages in order, each only if all before it were stored.
type Append struct {
	Messages []Message
	// ByteCount is the total size of the messages' Data.
	ByteCount int
	// UseReserve is set if the append takes its space from the disk's reserve.
	UseReserve bool
}

// Committed reports a group whose events are durable. The driver publishes Events, and then calls FinishOps.
type Committed struct {
	// ReadTx shows the state after the last of Events. It is valid until the next call of Ready.
	ReadTx *engine.ReadTx
	// Events is empty if the group's ops only read.
	Events []engine.EncodedChange
	Ops    []engine.ExecutedOp
	// Pipelined is set if the group was opened while the previous one was being stored.
	Pipelined bool
}

// FinishOps lets each of Ops reply to its caller.
func (c Committed) FinishOps() {
	for _, op := range c.Ops {
		op.Finish(c.ReadTx)
	}
}

// RolledBack reports that uncommitted groups were undone, and their ops requeued.
type RolledBack struct {
	// GroupCount is 2 if a pipelined group was undone with the one before it, and otherwise 1.
	GroupCount int
}

// Backoff asks the driver to sleep, because the stream rejected an append although it has no new event.
type Backoff struct{ Delay time.Duration }

// ReleaseLease reports that this instance does not lead, so that another may.
type ReleaseLease struct{}

// Faulted reports that writes have stopped because of Err. The next cycle attempts recovery.
type Faulted struct {
	Err error
	// PreviousErr is Machine.WriteErr before the fault.
	PreviousErr error
}

// RecoveryEnded reports the outcome of an attempt to begin terms. After a
// failure, the driver chooses when to call Machine.ScheduleRecovery.
type RecoveryEnded struct {
	// Err is nil if this instance now leads.
	Err error
	// PreviousErr is Machine.WriteErr before the attempt.
	PreviousErr error
}

func (AcquireLease) isEffect()  {}
func (Read) isEffect()          {}
func (Append) isEffect()        {}
func (Committed) isEffect()     {}
func (RolledBack) isEffect()    {}
func (Backoff) isEffect()       {}
func (ReleaseLease) isEffect()  {}
func (Faulted) isEffect()       {}
func (RecoveryEnded) isEffect() {}
