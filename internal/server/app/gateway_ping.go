package app

import (
	"context"
	"time"

	"github.com/devir-dev/devir/internal/core/commit"
	"github.com/devir-dev/devir/internal/server/natsserver"
)

const (
	pingInterval = 100 * time.Millisecond
	// pingTimeout bounds the wait for a reply. The next ping may reach another gateway.
	pingTimeout = time.Second
)

// pingGateways reports to the event loop whether any gateway replies, until ctx is done. A capacity-tracker in its
// own process needs it, so that an outage or stall of the gateways or of NATS does not count against workers' leases.
func (a *App) pingGateways(ctx context.Context) {
	wasReachable := false
	setReachable := func(isReachable bool) {
		if isReachable != wasReachable {
			wasReachable = isReachable
			a.loop.SetReachable(isReachable)
		}
	}
	for ctx.Err() == nil {
		pingErr := make(chan error, 1)
		go func() {
			_, err := a.conn.Request(natsserver.PingSubject, nil, pingTimeout)
			pingErr <- err
		}()
		select {
		case err := <-pingErr:
			setReachable(err == nil)
		case <-time.After(commit.StallThreshold):
			setReachable(false)
			setReachable(<-pingErr == nil)
		}
		time.Sleep(pingInterval)
	}
}
