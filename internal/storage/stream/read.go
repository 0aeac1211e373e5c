package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/schemas"
)

const (
	// readBufferSize is the capacity of Reader.C.
	readBufferSize = 256
	// maxPullBytes bounds the bytes in flight from the server. It must exceed the largest message.
	maxPullBytes = 16 << 20
	// heartbeatInterval is the period of an idle consumer's heartbeats. A consumer that misses two is replaced.
	heartbeatInterval = 500 * time.Millisecond
)

// ErrStalled means that a Reader has failed, or delivered nothing for requestTimeout. Retry with a new Reader.
var ErrStalled = errors.New("the stream's reader stopped")

// StoredEvent is one event with its sequence and its payload as stored.
type StoredEvent struct {
	Seq   uint64
	Bytes []byte
	// Event is nil if decoding Bytes failed with Err.
	Event *schemas.Event
	Err   error
}

// DecodeStored returns the StoredEvent for a copy of data.
func DecodeStored(seq uint64, data []byte) StoredEvent { return decodeStored(seq, bytes.Clone(data)) }

func decodeStored(seq uint64, data []byte) StoredEvent {
	event, err := schemas.DecodeEvent(data)
	return StoredEvent{Seq: seq, Bytes: data, Event: event, Err: err}
}

// Reader delivers the stream's events in order.
type Reader struct {
	// C is closed when the reader has stopped, after Close or an error.
	C          <-chan StoredEvent
	cancel     func()
	stallTimer *time.Timer
}

// NewReader returns a Reader that starts at firstSeq and follows new events. ctx bounds only its creation.
func (l *Log) NewReader(ctx context.Context, firstSeq uint64) (*Reader, error) {
	messages, err := l.createConsumer(ctx, firstSeq)
	if err != nil {
		return nil, fmt.Errorf("reading the stream: %w", err)
	}
	out := make(chan StoredEvent, readBufferSize)
	readCtx, cancel := context.WithCancel(context.Background())
	go func() {
		defer close(out)
		// A consumer that misses heartbeats or skips a delivery is replaced. The reader stops if that fails.
		for nextSeq, readErr := firstSeq, error(nil); readErr == nil; {
			nextSeq = forwardMessages(readCtx, messages, nextSeq, out)
			readErr = readCtx.Err()
			if readErr == nil {
				messages, readErr = l.createConsumer(readCtx, nextSeq)
			}
		}
	}()
	return &Reader{C: out, cancel: cancel, stallTimer: time.NewTimer(requestTimeout)}, nil
}

// createConsumer creates an unreplicated in-memory consumer. The library's ordered consumer is
// equivalent, but it blocks for 10 s on an unreachable node, and cannot be cancelled.
func (l *Log) createConsumer(ctx context.Context, firstSeq uint64) (jetstream.MessagesContext, error) {
	ctx, cancel := l.withRequestTimeout(ctx)
	defer cancel()
	consumer, err := l.js.CreateConsumer(ctx, schemas.StreamName, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: firstSeq,
		AckPolicy: jetstream.AckNonePolicy, Replicas: 1, MemoryStorage: true, InactiveThreshold: 10 * time.Second,
	})
	if err != nil {
		return nil, err
	}
	return consumer.Messages(jetstream.PullMaxBytes(maxPullBytes), jetstream.PullHeartbeat(heartbeatInterval), jetstream.WithMessagesErrOnMissingHeartbeat(true))
}

// forwardMessages sends one consumer's events to out until it fails, and returns the sequence at which to resume.
func forwardMessages(ctx context.Context, messages jetstream.MessagesContext, nextSeq uint64, out chan<- StoredEvent) uint64 {
	defer messages.Stop()
	contextOption := jetstream.NextContext(ctx)
	for deliveryCount := uint64(1); ctx.Err() == nil; deliveryCount++ {
		msg, err := messages.Next(contextOption)
		if err != nil {
			break
		}
		meta, err := msg.Metadata()
		if err != nil || meta.Sequence.Consumer != deliveryCount {
			break
		}
		// A lagging node may start before the requested sequence.
		if meta.Sequence.Stream >= nextSeq {
			stored := decodeStored(meta.Sequence.Stream, msg.Data())
			out <- stored
			nextSeq = stored.Seq + 1
		}
	}
	return nextSeq
}

// Next returns the next event, which the caller must know to exist, or ErrStalled.
func (r *Reader) Next(ctx context.Context) (StoredEvent, error) {
	r.stallTimer.Reset(requestTimeout)
	select {
	case stored, isOpen := <-r.C:
		if isOpen {
			return stored, nil
		}
	case <-r.stallTimer.C:
	case <-ctx.Done():
		return StoredEvent{}, ctx.Err()
	}
	return StoredEvent{}, ErrStalled
}

// Close stops the reader and waits for its goroutine.
func (r *Reader) Close() {
	r.cancel()
	for range r.C { //nolint:revive // Draining unblocks forwardMessages.
	}
}
