package client_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

// recordingTransport replies to every call with one running job that has a lease of 30 s, and records each call's verb and time.
type recordingTransport struct {
	client.Transport
	start time.Time

	mu    sync.Mutex
	calls []string
}

func (*recordingTransport) Listen(context.Context, func([]byte)) error { return nil }

func (r *recordingTransport) Send(_ context.Context, m client.Message) ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, fmt.Sprint(time.Since(r.start), " ", m.Verb))
	return schemas.Marshal(schemas.Delegation{ID: "d", State: schemas.Running, Attempt: 1, Lease: schemas.Duration(30 * time.Second)})
}

func TestWorkRenewsLeaseWhileHandlerRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := &recordingTransport{start: time.Now()}
		ctx, drain := context.WithCancel(t.Context())
		handler := func(context.Context, *client.Job) (any, error) {
			drain()
			time.Sleep(35 * time.Second)
			return nil, nil
		}
		expect.NoError(t, client.NewWithTransport(transport, "a", client.DefaultRetryTimeout).Work(ctx, handler, client.WorkConfig{Parallel: 1}))
		time.Sleep(time.Minute)

		transport.mu.Lock()
		defer transport.mu.Unlock()
		expect.Equal(t, "calls", fmt.Sprint(transport.calls),
			"[0s delegation.take 10s delegation.progress 20s delegation.progress 30s delegation.progress 35s delegation.result]")
	})
}
