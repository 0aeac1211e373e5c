package scenario

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
)

func TestReconnectDuringRestartGetsNoAuthorizationError(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	var errorCount atomic.Int32
	conn := e.ConnectNATS(e.GetToken("a"), nats.MaxReconnects(-1), nats.ReconnectWait(time.Millisecond), nats.ReconnectJitter(0, 0),
		nats.Timeout(servertest.WaitTimeout), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) { errorCount.Add(1) }))
	e.Restart()
	servertest.WaitUntil(t, "the client has reconnected", func() bool { return conn.Stats().Reconnects > 0 && conn.IsConnected() })
	expect.Equal(t, "error count", errorCount.Load(), 0)
}

func TestConnectSucceedsWithSlowAuthCallout(t *testing.T) {
	// It exceeds the defaults of nats.go's connect timeout, and of the server's auth timeout and first PING.
	const stallDuration = 2800 * time.Millisecond
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	token, stalled := e.GetToken("a"), make(chan struct{})
	e.App.Gateway().ReadStateAsync(func(*engine.ReadTx) {
		close(stalled)
		time.Sleep(stallDuration)
	})
	<-stalled
	c, err := client.Connect(client.Config{URL: e.URL, Token: token})
	e.RequireNoError(err)
	c.Close()
}
