package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/core/commit"
)

// PublisherSubject is where `devir up` replies once its stream holds every event that was acknowledged before the request.
const PublisherSubject = "devir.stream.flush"

// ErrWrongSequence means that Publish stored a message at another sequence than it named. After the server
// has truncated a corrupt block, it checks expected sequences against the old end, but assigns them from the new one.
var ErrWrongSequence = errors.New("the server stored a message at the wrong sequence")

// publisherTimeout bounds WaitForPublisher.
const publisherTimeout = 30 * time.Second

// WaitForPublisher returns once the stream holds every event that was acknowledged before the call.
// Only an Embedded stream can lag. For any other, nobody subscribes to PublisherSubject.
func WaitForPublisher(ctx context.Context, conn *nats.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, publisherTimeout)
	defer cancel()
	_, err := conn.RequestWithContext(ctx, PublisherSubject, nil)
	if err != nil && !errors.Is(err, nats.ErrNoResponders) {
		return fmt.Errorf("waiting for the stream to receive the trail's events: %w", err)
	}
	return nil
}

// Publish stores the Subject and Data of messages at consecutive sequences from firstSeq. It waits only for
// the last acknowledgement, since each message names its sequence. After an error a prefix may be stored.
func (l *Log) Publish(ctx context.Context, firstSeq uint64, messages []commit.Message) error {
	encode := func(index int) *nats.Msg {
		return l.encodeMessage(commit.Message{Subject: messages[index].Subject, Data: messages[index].Data, ExpectedSeq: firstSeq + uint64(index)}, true, false)
	}
	lastIndex := len(messages) - 1
	for index := range lastIndex {
		err := l.js.Conn().PublishMsg(encode(index))
		if err != nil {
			return err
		}
	}
	ack, err := l.js.PublishMsg(ctx, encode(lastIndex))
	if expectedSeq := firstSeq + uint64(lastIndex); err == nil && ack.Sequence != expectedSeq {
		return fmt.Errorf("%w: %d, expected %d", ErrWrongSequence, ack.Sequence, expectedSeq)
	}
	return wrapConflict(err)
}
