package notifier

import (
	"context"
	"slices"
	"sync"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

const (
	// maxPendingNotifications bounds collector.pending. Above it they are dropped, and readNotifications replays their events from the stream.
	maxPendingNotifications = 1 << 15
	// maxReplayEvents is how many events one call of readNotifications replays.
	maxReplayEvents = 1 << 14
)

// collector converts committed events to one channel's notifications. It is the only code of a channel that runs on the event loop.
type collector struct {
	channel       *Channel
	gatewayServer *gateway.Server

	mu sync.Mutex
	// pending holds every notification for the events in (afterSeq, throughSeq].
	pending              []notification
	afterSeq, throughSeq uint64
}

// subscribeToEvents starts collecting until ctx is done, and returns the current stream position.
func (c *collector) subscribeToEvents(ctx context.Context) (position uint64, err error) {
	c.gatewayServer.Subscribe(ctx, func(_ *engine.ReadTx, event gateway.CommittedEvent) {
		if event.Before != nil || event.Event.Kind == schemas.PauseStarted {
			c.handleEvent(event)
		}
	})
	err = c.gatewayServer.ReadState(func(v *engine.ReadTx) { position = v.State.Position().Seq })
	c.mu.Lock()
	defer c.mu.Unlock()
	c.afterSeq = max(c.afterSeq, position)
	return position, err
}

func (c *collector) handleEvent(committed gateway.CommittedEvent) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.throughSeq = committed.Seq
	if mayNotify(committed.Event) {
		c.pending = c.channel.appendNotifications(c.pending, committed)
	}
	if len(c.pending) > maxPendingNotifications {
		c.pending, c.afterSeq = nil, committed.Seq
	}
}

// readNotifications returns the notifications of the events in (at, reached].
func (c *collector) readNotifications(ctx context.Context, position uint64) (notifications []notification, reached uint64, err error) {
	c.mu.Lock()
	after, through := c.afterSeq, c.throughSeq
	if position >= after {
		notifications, c.pending = c.pending, nil
	}
	c.mu.Unlock()
	if position >= after {
		return slices.DeleteFunc(notifications, func(n notification) bool { return n.Seq <= position }), max(position, through), nil
	}
	reached = min(after, position+maxReplayEvents)
	events, err := c.gatewayServer.ReplayEvents(ctx, position+1, reached, mayNotify)
	if err != nil {
		return nil, position, err
	}
	for _, committed := range events {
		notifications = c.channel.appendNotifications(notifications, committed)
	}
	return notifications, reached, nil
}
