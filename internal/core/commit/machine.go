package commit

import (
	"errors"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
)

// errNotStarted is the writeErr of a Machine that has not yet attempted to begin terms.
var errNotStarted = errors.New("this instance has not begun its terms yet")

// LongPolls is the gateway's set of waiting calls.
type LongPolls interface {
	engine.LongPolls
	// FailLongPolls fails every waiting call with cause.
	FailLongPolls(cause error)
}

// Config holds the parameters of a Machine.
type Config struct {
	Engine *engine.Engine
	// InstanceID identifies this run of the process in term.started events.
	InstanceID string
	// LongPolls is nil unless the gateway runs in this process.
	LongPolls LongPolls
	// SingleWriter is set if no other process writes to the stream. The Machine
	// then pipelines, and reads only after an append that missed its expected sequence.
	SingleWriter bool
}

// Time is the driver's reading of its clock.
type Time struct {
	// System is the system time. Stalls are measured on it.
	System time.Time
	// Offset is added to System to give the time of decisions and events. It is 0 except in tests.
	Offset time.Duration
}

func (t Time) decisionTime() time.Time { return t.System.Add(t.Offset) }

// mode is the kind of a cycle. The package comment describes each.
type mode int

const (
	modeWrite mode = iota
	modeRecover
	modeFault
	modeReserve
)

// step is one transition of a cycle. It sets Machine.next, either directly or through Machine.awaitEffect.
type step func(*Machine, Time)

// Machine is the commit protocol of one process. It is not safe for concurrent use.
type Machine struct {
	config Config
	engine *engine.Engine

	// incoming holds the submitted ops that may not run yet, and queue those that the next group runs, oldest first.
	incoming, queue []engine.Op
	// needsFill is set if a long poll may be ready although queue is empty.
	needsFill bool

	mode mode
	// next is the step that Ready runs once no request is outstanding. It is nil between cycles.
	next step
	// effects holds the outputs that Ready has yet to return, oldest first.
	effects []Effect
	// awaiting is set from a request until Advance stores its result.
	awaiting bool
	result   Result

	// open takes more ops, inflight is being stored, and committed is stored but not yet reported. Each may be nil.
	open, inflight, committed *group
	// suspended is open or inflight while the driver handles Committed, and otherwise nil.
	suspended *group
	// groupCount is the number of groups that this cycle has opened.
	groupCount int
	// requeuedCount is the number of ops at the front of queue that the last rollback returned.
	requeuedCount int
	// conflictCount is the number of consecutive appends that were rejected although the stream had no new event.
	conflictCount int
	// seqBeforeRead is the state's sequence before the Read that follows a conflict.
	seqBeforeRead uint64

	// writeErr is the reason why writes are stopped, or nil. recoveryDue is set if the next cycle must try to clear it.
	writeErr    error
	recoveryDue bool
	// leading is set while the services' terms belong to this instance.
	leading bool
	// termIndex is the index in Engine.Services of the service whose term is being started. previousTermSeq identifies its old term.
	termIndex       int
	previousTermSeq uint64

	// lastStallCheck is the wall time up to which stalls have been reported to the engine.
	lastStallCheck time.Time
}

// New returns an idle Machine, and puts config.Engine on standby. The first cycle attempts to begin terms.
func New(config Config) *Machine {
	config.Engine.SetStandby(true)
	return &Machine{config: config, engine: config.Engine, writeErr: errNotStarted, recoveryDue: true}
}

// Submit queues op. It may be called at any time, also from the callbacks of an op.
func (m *Machine) Submit(op engine.Op) { m.incoming = append(m.incoming, op) }

// QueuedOpCount is the number of submitted ops that are waiting to run.
func (m *Machine) QueuedOpCount() int { return len(m.incoming) + len(m.queue) }

// IsIdle reports whether no cycle is in progress. The state then holds committed events only.
func (m *Machine) IsIdle() bool { return m.next == nil }

// WriteErr returns the reason why writes are stopped, or nil.
func (m *Machine) WriteErr() error { return m.writeErr }

// HasWork reports whether StartCycle, if the Machine is idle, or else Ready would make progress without further input.
// It does not cover the timers Engine.NextWakeTime and NextStallCheck.
func (m *Machine) HasWork() bool {
	switch {
	case m.awaiting:
		return m.AcceptsOps() && m.hasRunnableOps()
	case !m.IsIdle():
		return true
	case m.writeErr != nil:
		return m.recoveryDue || m.QueuedOpCount() > 0
	}
	return m.hasRunnableOps() || m.engine.HasBacklog()
}

func (m *Machine) hasRunnableOps() bool { return m.QueuedOpCount() > 0 || m.needsFill }

// StartCycle begins a cycle, whose effects Ready returns. The Machine must be idle.
func (m *Machine) StartCycle() {
	m.admitIncoming()
	m.groupCount = 0
	switch {
	case m.writeErr != nil && m.recoveryDue:
		m.mode, m.recoveryDue = modeRecover, false
		m.awaitEffect(AcquireLease{}, (*Machine).readBeforeTerms)
	case m.writeErr != nil:
		m.next = (*Machine).serveDuringFault
	case m.config.SingleWriter:
		m.mode, m.next = modeWrite, (*Machine).decideGroup
	default:
		m.mode = modeWrite
		m.awaitEffect(Read{ToEnd: len(m.queue) > 0}, (*Machine).decideGroup)
	}
}

// Ready runs the cycle up to its next Effect. It returns nil if the cycle has ended or waits for Advance.
// It calls the ops' Run and Fail functions, and finishes those ops that need no group.
func (m *Machine) Ready(now Time) Effect {
	if m.suspended != nil {
		m.suspended.tx.Resume()
		m.suspended = nil
	}
	for len(m.effects) == 0 {
		switch {
		case m.committed != nil:
			return m.reportCommitted()
		case m.IsIdle():
			return nil
		case m.awaiting:
			m.decideAhead(now)
			return nil
		}
		m.next(m, now)
	}
	effect := m.effects[0]
	m.effects = slices.Delete(m.effects, 0, 1)
	return effect
}

// Advance supplies the result of the outstanding request. The next call of Ready acts on it.
func (m *Machine) Advance(result Result) {
	m.awaiting, m.result = false, result
	if result.Err != nil {
		m.next = (*Machine).handleFailure
	}
}

// Stop fails every queued op with cause. It also fails the long polls, if another gateway can exist. There must be no group.
func (m *Machine) Stop(cause error) {
	m.admitIncoming()
	m.failQueuedOps(cause)
	m.failLongPolls(cause)
}

func (m *Machine) emitEffect(effect Effect) { m.effects = append(m.effects, effect) }

// awaitEffect emits effect, and continues with onSuccess, or with handleFailure if the Result has an error.
func (m *Machine) awaitEffect(effect Effect, onSuccess step) {
	m.emitEffect(effect)
	m.awaiting, m.next = true, onSuccess
}

func (m *Machine) admitIncoming() {
	m.queue = append(m.queue, m.incoming...)
	clear(m.incoming)
	m.incoming = m.incoming[:0]
}

func (m *Machine) endCycle() {
	m.next = nil
	m.engine.SetDiskFull(nil)
}
