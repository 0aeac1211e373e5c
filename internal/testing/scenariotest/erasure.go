package scenariotest

import (
	"context"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

// scanStream implements gateway.Config.ScanStream.
func (s *system) scanStream(_ context.Context, from, to uint64, visit func(uint64, *schemas.Event)) error {
	for seq := from; seq <= to; seq++ {
		event, err := schemas.DecodeEvent(s.stream[seq-1])
		if err != nil {
			return err
		}
		visit(seq, event)
	}
	return nil
}

// checkReplayWithoutContent checks that the events in their leaf form give the WithoutContent version of each delegation.
func (s *system) checkReplayWithoutContent() {
	replayed := state.Restore(state.Snapshot{}, emptyArchive{})
	expect.NoError(s.t, s.scanStream(s.t.Context(), 1, uint64(len(s.stream)), func(_ uint64, event *schemas.Event) {
		if base := event.Data.Base(); event.Kind.HasErasableContent() && (base.Content != nil || event.Kind == schemas.RequestSubmitted) {
			base.Content, event.ContentRemoved = nil, true
		}
		replayed.Apply(event)
	}))
	expect.Equal(s.t, "global state after a replay without content", encodeJSON(s.t, replayed.Global()), encodeJSON(s.t, s.state.Global()))
	for _, id := range s.ids {
		if d := s.state.Get(id); d != nil {
			expect.Equal(s.t, s.getName(id)+" after a replay without content", encodeJSON(s.t, replayed.Get(id)), encodeJSON(s.t, d.WithoutContent()))
		}
	}
}
