package auditwriter

import (
	"context"
	"log/slog"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/schemas"
)

// EventLoop is the subset of *eventloop.Loop that a Service uses.
type EventLoop interface {
	Submit(engine.Op)
	RunTx(context.Context, func(*engine.Tx) error) error
	Flush(context.Context) error
	Position() uint64
}

// Service is a Reporter that also serves the audit queries. Each query method takes
// the caller's ID, may block, and is safe for concurrent use.
type Service struct {
	Reporter
	Loop        EventLoop
	Archive     query.Archive
	Trail       *segment.Log
	IssuedSizes *IssuedSizes
	Keys        *KeyStore
	Logger      *slog.Logger
	// FetchSpend queries the policy-checker. It returns nil if viewer may see no limit on agent.
	FetchSpend func(ctx context.Context, viewer access.Viewer, agent string) *schemas.Spend

	// reportFiled is closed at the next report. Only the event loop's goroutine uses it. It is nil until a snapshot needs it.
	reportFiled chan struct{}
	erasures    erasureCache
}

// readState calls fn on the event loop with committed state, and returns its results. fn must not block.
func (s *Service) readState[T any](ctx context.Context, fn func(*engine.ReadTx) (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	s.Loop.Submit(engine.NewReadOp(func(err error) { done <- result{err: err} }, func(tx *engine.ReadTx) {
		value, err := fn(tx)
		done <- result{value, err}
	}))
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}

// querySnapshot holds a caller's viewer and all delegations as of seq. Any goroutine may search it.
type querySnapshot struct {
	viewer      access.Viewer
	seq         uint64
	delegations query.Snapshot
	// reportFiled is closed at the first report after seq.
	reportFiled <-chan struct{}
}

func (s *Service) takeQuerySnapshot(ctx context.Context, caller string) (querySnapshot, error) {
	return s.readState(ctx, func(tx *engine.ReadTx) (querySnapshot, error) {
		if s.reportFiled == nil {
			s.reportFiled = make(chan struct{})
		}
		viewer, err := access.IdentifyCaller(tx, caller)
		return querySnapshot{viewer, tx.State.Position().Seq, query.NewSnapshot(tx.State, s.Archive), s.reportFiled}, err
	})
}

// Observe implements engine.Observer.
func (s *Service) Observe(_, after *state.Delegation) {
	if s.reportFiled != nil && after != nil && after.Step == state.StepReported {
		close(s.reportFiled)
		s.reportFiled = nil
	}
}

// delegationSnapshot holds a caller's viewer and one delegation as of seq. delegation is nil if the ID is unknown.
type delegationSnapshot struct {
	viewer     access.Viewer
	seq        int64
	delegation *state.Delegation
}

func (s *Service) takeDelegationSnapshot(ctx context.Context, caller, id string) (delegationSnapshot, error) {
	return s.readState(ctx, func(tx *engine.ReadTx) (delegationSnapshot, error) {
		viewer, err := access.IdentifyCaller(tx, caller)
		return delegationSnapshot{viewer, int64(tx.State.Position().Seq), tx.State.Get(id)}, err
	})
}
