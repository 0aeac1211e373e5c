package gateway

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/schemas"
)

// CommittedEvent is an event that the stream has stored. It is immutable, so it may be kept.
type CommittedEvent struct {
	Seq   uint64
	Event *schemas.Event
	// Before and Delegation are the event's delegation before and after it. Both are nil for a no-op
	// event and for a global event. Before is also nil for a delegation's first event.
	Before, Delegation *state.Delegation
	// Global is the global state after the event's commit.
	Global engine.GlobalSnapshot
}

// EventHandler receives committed events on the event loop, so it must not block. v is the
// state after the event's whole commit, and is valid only until the handler returns.
type EventHandler func(v *engine.ReadTx, event CommittedEvent)

// Subscribe passes every event that is committed from now on to handler, in stream order, until ctx ends. It is the only way
// in which events leave the Server: long polls, pushes and the feed are subscribers too. A panic in handler loses that one event.
//
// To find where the subscription starts, read the position with ReadState afterwards: handler receives every later event.
func (g *Server) Subscribe(ctx context.Context, handler EventHandler) {
	g.subscribers.addSubscriber(ctx, handler, math.MaxInt)
}

// OnCommitted ends the sessions and connections that events invalidate, and passes the events to the subscribers.
func (g *Server) OnCommitted(v *engine.ReadTx, changes []engine.EncodedChange) {
	for _, change := range changes {
		g.endSessions(v, change.Change)
		event := CommittedEvent{Seq: change.Seq, Event: change.Event, Global: v.GlobalSnapshot}
		if change.NoOp == "" {
			event.Before, event.Delegation = change.Before, change.After
			g.syncTransport(v, change.Change)
		}
		for _, handler := range g.subscribers.listSubscribers() {
			_ = g.Recoverer.Run(recovery.EventLoop, func() { (*handler)(v, event) }) // Run logs the panic.
		}
	}
}

// SubscribeGlobalChanges returns a channel that receives a value after the organisation or a leader term
// changes, until ctx ends. Changes that occur before the value is received are coalesced.
func (g *Server) SubscribeGlobalChanges(ctx context.Context) <-chan struct{} {
	changed := make(chan struct{}, 1)
	g.Subscribe(ctx, func(_ *engine.ReadTx, event CommittedEvent) {
		if kind := event.Event.Kind; kind == schemas.OrgApplied || kind == schemas.TermStarted {
			sendOrDrop(changed, struct{}{})
		}
	})
	return changed
}

func sendOrDrop[T any](channel chan<- T, value T) {
	select {
	case channel <- value:
	default:
	}
}

// ReplayEvents reads the events that a subscriber has missed: those with a Seq in [from, to] that match filter, except
// a delegation's no-op events. In each, Delegation and Global are the current values, and Before is nil.
func (g *Server) ReplayEvents(ctx context.Context, from, to uint64, filter func(*schemas.Event) bool) ([]CommittedEvent, error) {
	var found []CommittedEvent
	err := g.ScanStream(ctx, from, to, func(seq uint64, e *schemas.Event) {
		if filter(e) {
			found = append(found, CommittedEvent{Seq: seq, Event: e})
		}
	})
	if err != nil {
		return nil, err
	}
	for chunk := range slices.Chunk(found, maxLookupsPerOp) {
		err := g.ReadState(func(v *engine.ReadTx) {
			for i := range chunk {
				chunk[i].Delegation, chunk[i].Global = v.State.Get(chunk[i].Event.Delegation), v.GlobalSnapshot
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(found, func(e CommittedEvent) bool {
		return e.Event.Delegation != "" && (e.Delegation == nil || e.Delegation.WasNoOp(e.Event.Kind, e.Event.Time))
	}), nil
}

// subscriberList is a copy-on-write list that is read without a lock. Its zero value is empty.
type subscriberList[T any] struct {
	writeMu sync.Mutex
	items   atomic.Pointer[[]*T]
}

// addSubscriber adds subscriber until ctx ends. It returns false, and adds nothing, if the list already has limit items.
func (l *subscriberList[T]) addSubscriber(ctx context.Context, subscriber T, limit int) bool {
	l.writeMu.Lock()
	defer l.writeMu.Unlock()
	items := l.listSubscribers()
	if len(items) >= limit {
		return false
	}
	l.items.Store(new(append(slices.Clip(items), &subscriber)))
	context.AfterFunc(ctx, func() {
		l.writeMu.Lock()
		defer l.writeMu.Unlock()
		l.items.Store(new(slices.DeleteFunc(slices.Clone(l.listSubscribers()), func(item *T) bool { return item == &subscriber })))
	})
	return true
}

// listSubscribers returns the items in the order in which they were added. The caller must not modify the slice.
func (l *subscriberList[T]) listSubscribers() []*T {
	if items := l.items.Load(); items != nil {
		return *items
	}
	return nil
}
