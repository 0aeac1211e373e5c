package notifier

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/devir-dev/devir/internal/server/leader"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

const (
	// tickInterval is how often a worker collects new notifications.
	tickInterval = 200 * time.Millisecond
	// saveInterval is how long a change may stay unsaved if losing it only causes events to be read again. No attempt
	// starts unless the outbox was saved within it, which is how a worker detects lost leadership.
	saveInterval = 2 * time.Second
	// stopTimeout is how long a stopping worker waits for its attempts in flight.
	stopTimeout = 3 * time.Second
	// maxStoredNotifications bounds the notifications that an outbox stores individually, over all recipients. The rest are only counted.
	maxStoredNotifications = 10_000
)

// channelWorker delivers the messages of one channel. Only status and socketFault may be used outside the goroutine of run.
type channelWorker struct {
	*Channel
	*outboxState
	composer
	log         *slog.Logger
	collector   collector
	queuesByKey map[queueKey]*recipientQueue

	// inFlight has a key for each person with an attempt in progress. The value is true for a retry.
	inFlight map[string]bool
	results  chan attemptResult
	// dirty is set if outboxState has unsaved changes, and mustSave if they must be saved before the next attempt.
	dirty, mustSave bool
	savedAt         time.Time
	// checkedPosition is the Position at which enqueueUpdates last checked InteractiveMessages.
	checkedPosition uint64
	// peopleChecked is set once referencedPeople have been checked, and cleared by a value from globalChanged.
	peopleChecked bool
	globalChanged <-chan struct{}
	sentCount     int

	// These faults affect the whole channel. Each is nil when absent.
	storageFault, goneFault, configFault *fault
	socketFault                          atomic.Pointer[fault]
	status                               atomic.Pointer[schemas.ChannelStatus]
}

type queueKey struct {
	person string
	class  priorityClass
}

func newChannelWorker(channel *Channel, gatewayServer *gateway.Server, links linkBuilder, log *slog.Logger) *channelWorker {
	return &channelWorker{
		Channel: channel, composer: composer{gatewayServer, links}, log: log.With("channel", channel.Name),
		collector: collector{channel: channel, gatewayServer: gatewayServer}, queuesByKey: map[queueKey]*recipientQueue{},
		inFlight: map[string]bool{}, results: make(chan attemptResult, channel.maxConcurrency),
	}
}

// claimOutbox subscribes to events until ctx is done, loads the channel's outbox, and
// saves it under a new Owner, which fences off the previous leader.
func (c *channelWorker) claimOutbox(ctx context.Context, kv jetstream.KeyValue) error {
	c.globalChanged = c.gatewayServer.SubscribeGlobalChanges(ctx)
	position, err := c.collector.subscribeToEvents(ctx)
	if err != nil {
		return err
	}
	if c.outboxState, err = loadOutbox(ctx, kv, formatOutboxKey(c.Channel), position); err != nil {
		return err
	}
	// ConfigFile may have changed since these queues were saved.
	c.Queues = slices.DeleteFunc(c.Queues, func(queue *recipientQueue) bool { return !c.servesPerson(queue.Person) })
	for _, queue := range c.Queues {
		c.registerQueue(queue)
	}
	if c.revision == 0 {
		if err := c.enqueueOpenAsks(); err != nil {
			return err
		}
	}
	c.publishStatus()
	return c.saveOutbox(ctx)
}

func (c *channelWorker) registerQueue(queue *recipientQueue) {
	every := c.Every
	if queue.Class == reportClass {
		every = c.ReportsEvery
	}
	queue.limiter = rate.NewLimiter(rate.Every(time.Duration(every)), c.Burst)
	c.queuesByKey[queueKey{queue.Person, queue.Class}] = queue
}

func (c *channelWorker) getOrCreateQueue(person string, class priorityClass) *recipientQueue {
	queue := c.queuesByKey[queueKey{person, class}]
	if queue == nil {
		queue = &recipientQueue{Person: person, Class: class}
		c.Queues = append(c.Queues, queue)
		c.registerQueue(queue)
	}
	return queue
}

// run delivers messages. It returns nil when ctx is done, or leader.ErrLeadershipLost.
func (c *channelWorker) run(ctx context.Context) error {
	var socketMode sync.WaitGroup
	defer socketMode.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if slackClient, ok := c.sender.(*slackSender); ok {
		socketMode.Go(func() { slackClient.runSocketMode(ctx, c.gatewayServer, c.setSocketFault) })
	}
	// Attempts outlive ctx by up to stopTimeout, since an interrupted one may cause a duplicate.
	attemptCtx, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			c.drainAttempts(context.WithoutCancel(ctx), abort)
			return nil
		case result := <-c.results:
			c.recordResult(result)
			err = c.startDueAttempts(attemptCtx)
		case <-ticker.C:
			err = errors.Join(c.collectNotifications(ctx), c.startDueAttempts(attemptCtx))
			c.setStorageFault(ctx, err)
			c.publishStatus()
		}
		if errors.Is(err, leader.ErrLeadershipLost) {
			return leader.ErrLeadershipLost
		}
	}
}

// collectNotifications buffers the notifications of new events, flushes the buffers that their rate limits allow, and drops idle queues.
func (c *channelWorker) collectNotifications(ctx context.Context) error {
	notifications, reached, err := c.collector.readNotifications(ctx, c.Position)
	c.bufferNotifications(notifications)
	c.dirty, c.Position = c.dirty || reached != c.Position, reached
	now := time.Now()
	c.Queues = slices.DeleteFunc(c.Queues, func(queue *recipientQueue) bool {
		c.mustSave = queue.flushBuffer(now, c.Salt) || c.mustSave
		if !queue.isIdle(now) {
			return false
		}
		delete(c.queuesByKey, queueKey{queue.Person, queue.Class})
		return true
	})
	if err != nil {
		return err
	}
	return errors.Join(c.enqueueUpdates(), c.checkReferencedPeople(ctx))
}

func (c *channelWorker) bufferNotifications(notifications []notification) {
	if len(notifications) == 0 {
		return
	}
	keptCount := 0
	for _, queue := range c.Queues {
		keptCount += len(queue.Buffer.Notifications)
		for _, pending := range queue.Messages {
			keptCount += len(pending.Notifications)
		}
	}
	for _, n := range notifications {
		b := &c.getOrCreateQueue(n.person, n.getClass()).Buffer
		keptCount -= len(b.Notifications)
		b.addNotification(n, keptCount+len(b.Notifications) < maxStoredNotifications)
		keptCount += len(b.Notifications)
	}
}

// drainAttempts waits for the attempts in flight, calling abort after stopTimeout, and saves the outbox.
func (c *channelWorker) drainAttempts(ctx context.Context, abort func()) {
	defer time.AfterFunc(stopTimeout, abort).Stop()
	for len(c.inFlight) > 0 {
		c.recordResult(<-c.results)
	}
	if !c.dirty && !c.mustSave {
		return
	}
	if err := c.saveOutbox(ctx); err != nil && !errors.Is(err, leader.ErrLeadershipLost) {
		c.log.Warn("saving the outbox failed, so the latest notifications may be sent again", "cause", err)
	}
}
