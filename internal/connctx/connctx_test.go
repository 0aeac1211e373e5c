package connctx

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/natstest"
)

func TestWatchNATSCancelsRequestOnDisconnect(t *testing.T) {
	server := natstest.StartServer(t)
	conn := natstest.Connect(t, server)
	source := New(t.Context())
	defer source.WatchNATS(conn)()
	_, err := conn.Subscribe("unanswered", func(*nats.Msg) { server.Shutdown() })
	expect.NoError(t, err)

	ctx, cancel := context.WithTimeout(source.Current(), time.Minute)
	defer cancel()
	_, err = conn.RequestWithContext(ctx, "unanswered", nil)
	expect.Equal(t, "request error", err, context.Canceled)
	expect.Equal(t, "cancellation cause", context.Cause(ctx), ErrDisconnected)
	expect.NoError(t, source.Current().Err())
}

func TestCurrentStaysCancelledAfterParentIsCancelled(t *testing.T) {
	parent, cancel := context.WithCancel(t.Context())
	source := New(parent)
	cancel()
	source.Interrupt()
	expect.Equal(t, "cancellation cause", context.Cause(source.Current()), context.Canceled)
}
