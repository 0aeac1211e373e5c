package gateway

import (
	"context"

	"github.com/devir-dev/devir/internal/core/engine"
)

// ReadState runs read on the event loop with committed state, and waits for it. All other calls wait for read too, so it must be quick.
func (g *Server) ReadState(read func(*engine.ReadTx)) error {
	done := make(chan error, 1)
	g.SubmitOp(engine.NewReadOp(func(err error) { done <- err }, func(v *engine.ReadTx) { read(v); done <- nil }))
	return <-done
}

// ReadStateAsync is ReadState without waiting, and the state may be behind the stream. read is skipped only if the process is stopping.
func (g *Server) ReadStateAsync(read func(*engine.ReadTx)) {
	g.SubmitOp(engine.NewStaleReadOp(func(error) {}, read))
}

// ReadGlobalState returns the committed global state.
func (g *Server) ReadGlobalState(ctx context.Context) (engine.GlobalSnapshot, error) {
	return g.commitAndReadGlobal(ctx, func(*engine.Tx) {})
}

// commitAndReadGlobal runs emit on the event loop, and returns the global state once its events are committed.
func (g *Server) commitAndReadGlobal(ctx context.Context, emit func(*engine.Tx)) (engine.GlobalSnapshot, error) {
	snapshots, failures := make(chan engine.GlobalSnapshot, 1), make(chan error, 1)
	g.SubmitOp(engine.Op{Fail: func(err error) { failures <- err }, Run: func(tx *engine.Tx) func(*engine.ReadTx) {
		emit(tx)
		return func(v *engine.ReadTx) { snapshots <- v.GlobalSnapshot }
	}})
	select {
	case snapshot := <-snapshots:
		return snapshot, nil
	case err := <-failures:
		return engine.GlobalSnapshot{}, err
	case <-ctx.Done():
		return engine.GlobalSnapshot{}, ctx.Err()
	}
}
