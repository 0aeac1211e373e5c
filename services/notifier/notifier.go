// Package notifier delivers asks, reminders, reports and the notices of notify rules to people, by Slack, e-mail and webhook.
//
// Each channel has a channelWorker and an outboxState, which is stored in a key-value bucket beside the stream. A
// collector converts committed events to notifications. The worker buffers them in a recipientQueue for each person,
// flushes them to outbox messages at the channel's rate, saves the outbox, and then sends. A message is removed after
// it was sent, so delivery is at least once, under a stable message id.
//
// Every save is a compare-and-set, which fences off a previous leader. An outbox holds ids and counts only.
// The text is composed at each attempt, from what the recipient may see at that time.
package notifier

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/devir-dev/devir/internal/server/leader"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

// Notifier delivers on every channel while it is the leader, and is a standby otherwise.
type Notifier struct {
	Gateway  *gateway.Server
	Channels []*Channel
	// Conn is a connection to the services' NATS account. Replicas is the replica count of Bucket, if that must be created.
	Conn     *nats.Conn
	Replicas int
	// Lease decides when this instance tries to claim the outboxes.
	Lease  *leader.Lease
	Logger *slog.Logger

	// workers is nil unless this instance is delivering. standbyFault then holds the cause.
	workers      atomic.Pointer[[]*channelWorker]
	standbyFault atomic.Pointer[schemas.ChannelFault]
}

// Start returns after its first attempt to become the leader, so that a new channel misses no later event. Links start
// with publicURL, and are omitted if that is empty. stop waits for the final save of each outbox.
func (n *Notifier) Start(ctx context.Context, publicURL string) (stop func()) {
	if publicURL == "" && len(n.Channels) > 0 {
		n.Logger.Warn("notifications from this gateway have no links, since it serves no HTTP")
	}
	ctx, cancel := context.WithCancel(ctx)
	started := make(chan struct{})
	markStarted := sync.OnceFunc(func() { close(started) })
	var running sync.WaitGroup
	running.Go(func() {
		leader.Election{
			Lease: n.Lease,
			Lead:  func(ctx context.Context) error { return n.deliverAsLeader(ctx, linkBuilder(publicURL), markStarted) },
			OnStop: func(err error) {
				n.recordStandby(err)
				markStarted()
			},
		}.Run(ctx)
		markStarted()
	})
	<-started
	return func() { cancel(); running.Wait() }
}

// deliverAsLeader claims every outbox, calls markStarted, and delivers until ctx is done or another gateway claims one.
func (n *Notifier) deliverAsLeader(ctx context.Context, links linkBuilder, markStarted func()) error {
	kv, err := openBucket(ctx, n.Conn, n.Replicas, n.Channels)
	if err != nil {
		return err
	}
	workers := make([]*channelWorker, len(n.Channels))
	for i, channel := range n.Channels {
		workers[i] = newChannelWorker(channel, n.Gateway, links, n.Logger)
		if err := workers[i].claimOutbox(ctx, kv); err != nil {
			return err
		}
	}
	n.Logger.Info("delivering notifications", "channels", len(workers))
	n.workers.Store(&workers)
	n.standbyFault.Store(nil)
	defer n.workers.Store(nil)
	markStarted()
	group, ctx := errgroup.WithContext(ctx)
	for _, worker := range workers {
		group.Go(func() error { return worker.run(ctx) })
	}
	<-ctx.Done()
	return group.Wait()
}

// recordStandby stores why this instance is not delivering, and logs each new cause once.
func (n *Notifier) recordStandby(cause error) {
	fault := &schemas.ChannelFault{Since: time.Now(), Cause: noLeaderCause}
	standby := errors.Is(cause, leader.ErrStandby) || errors.Is(cause, leader.ErrLeadershipLost)
	if !standby {
		fault.Cause += ": " + cause.Error()
	}
	switch old := n.standbyFault.Load(); {
	case old != nil && old.Cause == fault.Cause:
		return
	case standby:
		n.Logger.Info("another gateway delivers notifications")
	default:
		n.Logger.Warn("notification delivery is suspended", "cause", cause)
	}
	n.standbyFault.Store(fault)
}

const noLeaderCause = "no gateway is delivering"

// ListOwnedChannels returns each channel's status if this instance is delivering, and otherwise nil. n may be nil.
func (n *Notifier) ListOwnedChannels() (channels []schemas.ChannelStatus) {
	if n == nil {
		return nil
	}
	if workers := n.workers.Load(); workers != nil {
		for _, worker := range *workers {
			channels = append(channels, *worker.status.Load())
		}
	}
	return channels
}

// ListChannels is for when no other gateway is delivering. It is ListOwnedChannels, but a standby reports every channel as failing.
func (n *Notifier) ListChannels() []schemas.ChannelStatus {
	channels := n.ListOwnedChannels()
	if n == nil || channels != nil {
		return channels
	}
	fault := schemas.ChannelFault{Since: time.Now(), Cause: noLeaderCause}
	if idle := n.standbyFault.Load(); idle != nil && idle.Cause != noLeaderCause {
		fault = *idle
	}
	for _, c := range n.Channels {
		channels = append(channels, schemas.ChannelStatus{Name: c.Name, Type: c.Type, Failing: &fault})
	}
	return channels
}
