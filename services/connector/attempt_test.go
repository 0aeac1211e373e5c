package connector

import (
	"context"
	"fmt"
	"log/slog"
	"testing"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

// verbRecorder is a client.Transport that accepts every command.
type verbRecorder struct {
	client.Transport
	verbs []schemas.Verb
}

func (v *verbRecorder) Send(_ context.Context, m client.Message) ([]byte, error) {
	v.verbs = append(v.verbs, m.Verb)
	return []byte("{}"), nil
}

func TestAttemptEscalatesJobAfterPanic(t *testing.T) {
	recorder, recoverer := &verbRecorder{}, recovery.New(slog.New(slog.DiscardHandler))
	worker := &agentWorker{gateway: client.NewWithTransport(recorder, "clerk", client.DefaultRetryTimeout), recoverer: recoverer}
	(&attempt{agentWorker: worker, job: &schemas.Delegation{ID: "job"}}).runRecovered(t.Context(), func() { panic("injected") })
	expect.Equal(t, "the commands", fmt.Sprint(recorder.verbs), fmt.Sprint([]schemas.Verb{schemas.VerbEscalate}))
	expect.Equal(t, "the panic count", recoverer.PanicCount(recovery.A2ASender), 1)
}
