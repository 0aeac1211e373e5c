package eventlog

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/core/commit"
	"github.com/devir-dev/devir/internal/storage/stream"
)

const (
	// maxLagBytes is the size of unpublished events from which commits wait, each for up to lagTimeout.
	maxLagBytes = 16 << 20
	lagTimeout  = 2 * time.Second
	// maxPublishCount bounds the messages that are sent before an acknowledgement. The server drops what exceeds its buffer.
	maxPublishCount = 1000
	// probeInterval is the period at which an idle Publisher checks that the stream still has its last event.
	probeInterval = 5 * time.Second
	// flushTimeout bounds the wait for a request on stream.PublisherSubject.
	flushTimeout = 30 * time.Second
	// repairRetryInterval is the first delay between attempts to repair the stream, and maxRepairRetryInterval the longest.
	repairRetryInterval    = 100 * time.Millisecond
	maxRepairRetryInterval = 2 * time.Second
)

// Publisher copies the events that the trail has synced to the embedded stream, off the path of a commit.
// After any failure it repairs the stream from the trail. It is safe for concurrent use.
type Publisher struct {
	log *Log
	// restartServer restarts the embedded server if it is unhealthy. Only Run calls it.
	restartServer func() error
	wake          chan struct{}

	mu sync.Mutex
	// queue holds the unpublished events, which end at durableSeq and have lagBytes bytes.
	queue      []commit.Message
	durableSeq uint64
	lagBytes   int
	// expiredSeq is the sequence up to which retention may have purged the stream.
	expiredSeq uint64
	// failure is the reason why the stream must be repaired, or nil.
	failure error
	// progress is closed and replaced whenever events leave queue or failure is cleared.
	progress chan struct{}
}

// NewPublisher returns a Publisher for l, whose Replicas must be stream.Embedded. The caller must call Start, and then Run.
func (l *Log) NewPublisher(restartServer func() error) *Publisher {
	return &Publisher{log: l, restartServer: restartServer, wake: make(chan struct{}, 1), progress: make(chan struct{})}
}

// Start repairs the stream from the trail's events up to lastSeq, which must be synced. Retention has expired those up to expiredSeq.
func (p *Publisher) Start(ctx context.Context, lastSeq, expiredSeq uint64) error {
	p.mu.Lock()
	p.durableSeq, p.expiredSeq = lastSeq, expiredSeq
	p.mu.Unlock()
	_, err := p.log.repairStream(ctx, lastSeq, expiredSeq, nil)
	if err != nil {
		return err
	}
	_, err = p.log.Conn.Subscribe(stream.PublisherSubject, func(request *nats.Msg) {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		if p.Flush(ctx) == nil {
			_ = request.Respond(nil) // Without a reply, the requester times out.
		}
	})
	return err
}

// Enqueue adds the next events of the trail, which must be synced. expiredSeq is as for Start. It does not block.
func (p *Publisher) Enqueue(messages []commit.Message, expiredSeq uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queue, p.durableSeq, p.expiredSeq = append(p.queue, messages...), p.durableSeq+uint64(len(messages)), expiredSeq
	p.lagBytes += countBytes(messages)
	p.wakeUp()
}

func (p *Publisher) wakeUp() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

func countBytes(messages []commit.Message) (byteCount int) {
	for _, m := range messages {
		byteCount += len(m.Data)
	}
	return byteCount
}

// LagBytes returns the size of the unpublished events.
func (p *Publisher) LagBytes() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lagBytes
}

// CheckLag returns an error if the unpublished events have reached maxLagBytes.
func (p *Publisher) CheckLag() error {
	if lagBytes := p.LagBytes(); lagBytes >= maxLagBytes {
		return fmt.Errorf("the stream lags the trail by %d bytes, and the limit is %d", lagBytes, maxLagBytes)
	}
	return nil
}

// WaitForCapacity is CheckLag, but first waits up to lagTimeout for the lag to fall.
func (p *Publisher) WaitForCapacity(ctx context.Context) error {
	if p.LagBytes() < maxLagBytes {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lagTimeout)
	defer cancel()
	if p.waitUntil(ctx, func() bool { return p.lagBytes < maxLagBytes }) == nil {
		return nil
	}
	return p.CheckLag()
}

// Flush returns once the stream holds every event that was enqueued before the call, and no repair is pending.
func (p *Publisher) Flush(ctx context.Context) error {
	p.mu.Lock()
	seq := p.durableSeq
	p.mu.Unlock()
	return p.waitUntil(ctx, func() bool { return p.failure == nil && p.getPublishedSeq() >= seq })
}

// getPublishedSeq requires mu.
func (p *Publisher) getPublishedSeq() uint64 { return p.durableSeq - uint64(len(p.queue)) }

// waitUntil calls isSatisfied with mu held.
func (p *Publisher) waitUntil(ctx context.Context, isSatisfied func() bool) error {
	for {
		p.mu.Lock()
		isDone, progress := isSatisfied(), p.progress
		p.mu.Unlock()
		if isDone {
			return nil
		}
		select {
		case <-progress:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
