// Package connctx provides contexts that are cancelled when a connection is lost.
//
// The reply to a request is lost with the connection that carried it, but nats.go lets such a request
// run to its timeout. A request made under Source.Current fails at once, and can be retried.
package connctx

import (
	"context"
	"errors"
	"sync"

	"github.com/nats-io/nats.go"
)

// ErrDisconnected is the context.Cause of a context that Source.Interrupt cancelled.
var ErrDisconnected = errors.New("the connection to the server was lost")

// Source holds one context for each period between two disconnects. It is safe for concurrent use.
type Source struct {
	parent context.Context

	mu      sync.Mutex
	current context.Context
	cancel  context.CancelCauseFunc
}

// New returns a Source whose contexts derive from parent.
func New(parent context.Context) *Source {
	s := &Source{parent: parent}
	s.current, s.cancel = context.WithCancelCause(parent)
	return s
}

// Current returns a context that the next call to Interrupt cancels.
func (s *Source) Current() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

// Interrupt cancels the current context with ErrDisconnected, and replaces it.
func (s *Source) Interrupt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancel(ErrDisconnected)
	s.current, s.cancel = context.WithCancelCause(s.parent)
}

// WatchNATS calls Interrupt whenever conn starts to reconnect, until stop is called.
func (s *Source) WatchNATS(conn *nats.Conn) (stop func()) {
	disconnects := conn.StatusChanged(nats.RECONNECTING)
	go func() {
		for range disconnects {
			s.Interrupt()
		}
	}()
	return func() { conn.RemoveStatusListener(disconnects) }
}
