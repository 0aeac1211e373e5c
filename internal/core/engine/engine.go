// Package engine runs the services and the gateway's ops on the state machine. It tracks which delegations
// have changed or are due, and applies the events that are decided in a [Tx] before they are stored, so that
// all the events that follow from one op share its commit. Package commit stores each Tx or rolls it back.
//
// It has no clock or goroutine, and time and randomness are inputs, so a simulator seed reproduces any run.
// Its only I/O is a lookup in state.Archive.
package engine

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/schemas"
)

// Service is a governance service: a function from state and time to the next event of a delegation.
type Service interface {
	// Name is the source of the service's events.
	Name() schemas.Service
	// Decide returns the next event of d, if there is one. It is called again when d, its
	// parent, a child, the organisation or a pause changes, and at Decision.WakeAt.
	Decide(v *ReadTx, d *state.Delegation) Decision
}

// Decision is one event for a delegation, or a time to evaluate it again, or neither.
type Decision struct {
	// Kind and Data are the event. There is none if Data is nil.
	Kind schemas.Kind
	Data schemas.Payload
	// Delegation, if not empty, is the id of a new delegation that the event submits.
	Delegation string
	// IsGlobal is set if the event belongs to no delegation. Decide is called again after it.
	IsGlobal bool
	// WakeAt, if not zero, is the time at which to call Decide again.
	WakeAt time.Time
}

// Observer maintains a projection of the delegations. Observe is called for each change, committed
// or not, and with the arguments swapped when the change is rolled back. Either argument may be nil.
type Observer interface {
	Observe(before, after *state.Delegation)
}

// Propagator is a Service whose decision on one delegation depends on others that are neither its parent nor its children.
type Propagator interface {
	// FindAffected returns the ids of the delegations to evaluate again now that changed has a new version.
	FindAffected(s *state.State, changed *state.Delegation) (ids []string)
}

// Config holds the parameters of an Engine.
type Config struct {
	State *state.State
	// Services are evaluated in this order. One that implements Observer need not be in Observers.
	Services  []Service
	Observers []Observer
	Orgs      *OrgCache
	// Rand draws event IDs, salts and samples, so outside tests it must be cryptographically secure.
	Rand *rand.Rand
	// Recoverer handles a panic in an Op or a Service. If it is nil, the panic propagates.
	Recoverer *recovery.Recoverer
	// MaxTxEvents is the number of events at which a Tx is full. It defaults to 600; tests lower it.
	MaxTxEvents int
}

// Engine schedules the services and opens transactions. It is not safe for concurrent use.
type Engine struct {
	Config
	queue              workQueue
	propagators        []Propagator
	backgroundServices []BackgroundService
	// rescanActive is set when global state changed, so every uncompressed delegation must be re-evaluated.
	// rescanAll extends that to the compressed ones, which only wait for an answer.
	rescanActive, rescanAll bool
	// unreachable, standby and diskFullErr hold the values last passed to their setters.
	unreachable bool
	standby     bool
	diskFullErr error
	// unrecordedStall is the time passed to AddStall that no stall.recorded event covers yet.
	unrecordedStall time.Duration
}

// New returns an Engine whose first Tx evaluates every open delegation.
func New(c Config) *Engine {
	c.MaxTxEvents = cmp.Or(c.MaxTxEvents, defaultMaxTxEvents)
	e := &Engine{Config: c, queue: newWorkQueue(), rescanActive: true, rescanAll: true}
	for _, s := range c.Services {
		if o, ok := s.(Observer); ok {
			e.Observers = append(e.Observers, o)
		}
		if b, ok := s.(BackgroundService); ok {
			e.backgroundServices = append(e.backgroundServices, b)
		}
		if p, ok := s.(Propagator); ok {
			e.propagators = append(e.propagators, p)
		}
	}
	return e
}

// ApplyCommitted applies the stream's next event. No Tx may have pending events.
func (e *Engine) ApplyCommitted(event *schemas.Event) *state.Change {
	c := e.State.Apply(event)
	e.propagateChange(c, c.Before, c.After)
	return c
}

// SetUnreachable sets whether callers cannot reach a gateway. While they cannot, no lease expires.
func (e *Engine) SetUnreachable(unreachable bool) {
	e.rescanActive = e.rescanActive || e.unreachable && !unreachable
	e.unreachable = unreachable
}

// SetDiskFull sets Tx.DiskFullErr for the transactions that begin from now on.
func (e *Engine) SetDiskFull(err error) { e.diskFullErr = err }

// SetStandby stops or resumes the tracking of changes for the services. Afterwards they evaluate every open delegation.
func (e *Engine) SetStandby(standby bool) {
	e.standby, e.rescanActive, e.rescanAll = standby, true, true
}

// HasBacklog reports whether a delegation is waiting to be evaluated.
func (e *Engine) HasBacklog() bool { return e.hasUrgentBacklog() || len(e.queue.deferred) > 0 }

// hasUrgentBacklog is HasBacklog without the deferred delegations, behind which nothing else waits.
func (e *Engine) hasUrgentBacklog() bool {
	return len(e.Services) > 0 && (e.rescanActive || e.queue.hasReady() || e.hasBackgroundResults())
}

// NextWakeTime returns the earliest Decision.WakeAt that is pending, or zero.
func (e *Engine) NextWakeTime() time.Time { return e.queue.nextDueTime() }

// propagateChange notifies the observers, and queues the delegations that c affects.
// from and to are c.Before and c.After, swapped for a rollback.
func (e *Engine) propagateChange(c *state.Change, from, to *state.Delegation) {
	if from != to {
		for _, o := range e.Observers {
			o.Observe(from, to)
		}
	}
	if len(e.Services) == 0 || e.standby {
		return
	}
	switch c.Event.Kind {
	case schemas.OrgApplied:
		e.rescanActive, e.rescanAll = true, true
	case schemas.PauseStarted, schemas.PauseEnded:
		e.rescanActive = true
	}
	if c.After == nil {
		return
	}
	if from != nil && to != nil && from.State() == schemas.Running && to.State() != schemas.Running {
		e.rescanActive = e.rescanActive || e.mayBeDeadlocked(from.Request.To)
	}
	e.queue.enqueue(c.After.ID)
	e.enqueueAffected(c.After)
	// An ask about the parent lists its children's states.
	if parent := c.After.Request.Parent; parent != "" && (c.Before == nil || c.Before.State() != c.After.State()) {
		e.queue.enqueue(parent)
	}
	if c.Before != nil && c.Before.Step != c.After.Step {
		for _, child := range e.State.ListOpenChildren(c.After.ID) {
			e.queue.enqueue(child.ID)
		}
	}
}

func (e *Engine) enqueueAffected(changed *state.Delegation) {
	for _, p := range e.propagators {
		for _, id := range p.FindAffected(e.State, changed) {
			e.queue.enqueue(id)
		}
	}
}

// mayBeDeadlocked reports whether worker has no free slot, and all its jobs have open children. After its capacity
// was lowered, the end of a job can leave it so, and complete a deadlock among delegations that did not change.
func (e *Engine) mayBeDeadlocked(worker string) bool {
	running, _ := e.State.CountJobs(worker)
	if head := e.State.PeekQueue(worker); head == nil || running == 0 || running < head.Job.Scheduling.Slots {
		return false
	}
	for job := range e.State.RunningJobs(worker) {
		if !e.State.HasOpenChildren(job.ID) {
			return false
		}
	}
	return true
}

// compileCurrentOrg returns the current organisation, or nil if none has been applied. A compile error fails the state.
func (e *Engine) compileCurrentOrg() *policy.Organisation {
	current := e.State.Global().Org
	if current.Version == 0 {
		return nil
	}
	o, err := e.Orgs.GetOrCompile(current)
	if err != nil {
		e.State.Fail(fmt.Errorf("version %d of the organisation no longer compiles: %w", current.Version, err))
	}
	return o
}
