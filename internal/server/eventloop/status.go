package eventloop

import (
	"sync/atomic"
	"time"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// Monitor observes a Loop, for metrics and traces. Its methods must not block.
type Monitor interface {
	// ObserveEvent receives each committed event that is not a no-op, including those that Start replays.
	// It is called on the goroutine that owns the state.
	ObserveEvent(change *state.Change)
	// ObserveAppend receives the outcome of each append. It is called on another goroutine.
	ObserveAppend(eventCount int, duration time.Duration, err error)
}

// status is the part of a Loop that other goroutines can read without submitting an op, which would first read the stream.
type status struct {
	position atomic.Uint64
	// instanceState holds a schemas.InstanceState once the first attempt to begin terms has ended.
	instanceState atomic.Value
}

// IsInOwnTerm reports whether change falls in a term of service that this Loop began.
// That is true for at most one Loop, and for none that only replayed the event.
func (l *Loop) IsInOwnTerm(service schemas.Service, change *state.Change) bool {
	return change.Global.LeaderTerms[service].Instance == l.instanceID
}

// Position returns the sequence of the last committed event that this Loop has applied.
func (l *Loop) Position() uint64 { return l.status.position.Load() }

// InstanceState returns the state of this process as an instance of service.
func (l *Loop) InstanceState(service schemas.Service) schemas.InstanceState {
	instanceState, isSet := l.status.instanceState.Load().(schemas.InstanceState)
	switch {
	case !isSet:
		return schemas.InstanceStarting
	case instanceState == schemas.InstanceLeading && service == schemas.Gateway:
		return schemas.InstanceServing
	}
	return instanceState
}
