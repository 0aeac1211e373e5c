// Package inprocess provides a client.Client that calls a gateway.Server in the same process.
// The console, A2A and MCP interfaces are built on it.
package inprocess

import (
	"context"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

// retryTimeout is short, because the remote caller retries too.
const retryTimeout = time.Second

// LongPollTimeout is the maximum wait, since an in-process call has no connection that could fail undetected.
const LongPollTimeout = schemas.Duration(schemas.MaxWait)

// NewClient returns a client that calls server as session's caller, within that caller's limits.
// It is cheap enough to create for each request, and need not be closed.
func NewClient(server *gateway.Server, session *gateway.Session) *client.Client {
	return client.NewWithTransport(transport{server, session}, session.For, retryTimeout)
}

type transport struct {
	server  *gateway.Server
	session *gateway.Session
}

func (t transport) Send(ctx context.Context, m client.Message) ([]byte, error) {
	call := t.session.NewCall(m.Verb)
	call.Traceparent = m.Traceparent
	return t.server.CallSync(ctx, call, len(m.Data), func() error { return call.ParseData(m.Key, m.Data) })
}

func (t transport) Listen(ctx context.Context, handler func(push []byte)) error {
	pushes, err := t.server.SubscribePushes(ctx, t.session)
	if err != nil {
		return err
	}
	go func() {
		for {
			select {
			case push := <-pushes:
				_ = t.server.Recoverer.Run(recovery.Call, func() { handler(push()) }) // Run logs the panic, and pushes are best-effort.
			case <-ctx.Done():
				return
			}
		}
	}()
	return nil
}

func (transport) Close() {}
