package client

import (
	"context"

	"github.com/devir-dev/devir/internal/connctx"
)

// lifetime has the contexts that end a Client's calls in flight, so that they need not run to their timeout.
type lifetime struct {
	// ctx is cancelled, by cancel, when the Client is closed.
	ctx    context.Context
	cancel context.CancelFunc
	// connection is interrupted whenever the replies to the calls sent so far may have been lost.
	connection *connctx.Source
}

func newLifetime() *lifetime {
	ctx, cancel := context.WithCancel(context.Background())
	return &lifetime{ctx: ctx, cancel: cancel, connection: connctx.New(ctx)}
}

func (l *lifetime) isClosed() bool { return l.ctx.Err() != nil }

// bindContext returns a context that ends with ctx, or when the Client is closed.
func (l *lifetime) bindContext(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(l.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}
