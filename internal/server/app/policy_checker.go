package app

import (
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/services/policychecker"
)

// minBackgroundLoadSeq is the stream sequence from which totals are loaded off the event loop. A smaller archive has
// a few hundred delegations at most.
const minBackgroundLoadSeq = 2048

// newPolicyChecker returns a Checker that loads totals on other goroutines. They end when a.checkpoints is closed.
func (a *App) newPolicyChecker() *policychecker.Checker {
	return policychecker.NewWithBackground(a.checkpoints, policychecker.Background{
		MinArchivedSeq: minBackgroundLoadSeq,
		ReadArchivedSeq: func() (uint64, error) {
			meta, err := a.checkpoints.ReadMeta()
			return meta.Seq, err
		},
		Start: func(load func()) {
			go func() {
				load()
				// The op only wakes the loop, so its failure needs no handling.
				a.loop.Submit(engine.NewStaleReadOp(func(error) {}, func(*engine.ReadTx) {}))
			}()
		},
	})
}
