package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/core/commit"
)

// conflictCodes lists the JetStream errors that mean commit.ErrConflict.
var conflictCodes = []jetstream.ErrorCode{
	10071, // the last sequence, of the stream or of a Fence's subject, is not the expected one
	10158, // a message with the same ID is being stored
	10164, // a message with the same Fence is being stored
	10201, // a batch contains an ID that is already stored
}

// Append stores messages in order, and returns the sequence of the last one once all are on disk.
// After an error a prefix of them may be stored, and after any error but commit.ErrConflict more may be stored later.
func (l *Log) Append(ctx context.Context, messages []commit.Message) (lastSeq uint64, err error) {
	err = l.checkFences(messages)
	for len(messages) > 0 && err == nil {
		n := AtomicGroupSize(messages)
		if l.Replicated {
			// On a replicated stream a batch has no fixed cost.
			n = batchLength(messages)
		}
		if n == 1 {
			lastSeq, err = l.appendMessage(ctx, messages[0])
		} else {
			lastSeq, err = l.appendBatch(ctx, messages[:n])
		}
		messages = messages[n:]
	}
	return lastSeq, wrapConflict(err)
}

// checkFences fails if retention has purged the start of a term in which one of messages was decided. The error is no
// commit.ErrConflict, so the writer begins a new term. Only the event that begins one may follow a purged term: a deposed
// writer could pass a fence on an empty subject.
func (l *Log) checkFences(messages []commit.Message) error {
	for _, m := range messages {
		if l.isPurged(m.Fence) && m.Subject != m.Fence.Subject {
			return fmt.Errorf("the term that began at sequence %d must be renewed, because the stream now starts at %d", m.Fence.Seq, l.firstSeq)
		}
	}
	return nil
}

func (l *Log) isPurged(fence commit.Fence) bool { return fence.Seq != 0 && fence.Seq < l.firstSeq }

func wrapConflict(err error) error {
	if apiErr, ok := errors.AsType[*jetstream.APIError](err); ok && slices.Contains(conflictCodes, apiErr.ErrorCode) {
		return fmt.Errorf("%w: %w", commit.ErrConflict, err)
	}
	return err
}

// AtomicGroupSize returns the length of the prefix of messages that Append stores atomically on an unreplicated stream.
func AtomicGroupSize(messages []commit.Message) int {
	if n := batchLength(messages); n >= minBatchSize {
		return n
	}
	return 1
}

func (l *Log) appendMessage(ctx context.Context, m commit.Message) (seq uint64, err error) {
	ack, err := l.js.PublishMsg(ctx, l.encodeMessage(m, true, true))
	switch {
	case err != nil:
		return 0, err
	case ack.Duplicate:
		return 0, fmt.Errorf("%w: message ID %q is already stored at sequence %d", commit.ErrConflict, m.ID, ack.Sequence)
	}
	return ack.Sequence, nil
}

// encodeMessage returns l.scratchMsg, which is valid until the next call.
func (l *Log) encodeMessage(m commit.Message, withExpectedSeq, withFence bool) *nats.Msg {
	msg := &l.scratchMsg
	clear(msg.Header)
	msg.Subject, msg.Data, msg.Header["Content-Type"] = m.Subject, m.Data, contentTypeHeader
	if m.ID != "" {
		msg.Header.Set(jetstream.MsgIDHeader, m.ID)
	}
	if withExpectedSeq && m.ExpectedSeq != 0 {
		msg.Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(m.ExpectedSeq-1, 10))
	}
	if withFence && m.Fence.Subject != "" {
		if l.isPurged(m.Fence) {
			m.Fence.Seq = 0
		}
		msg.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, m.Fence.Subject)
		msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(m.Fence.Seq, 10))
	}
	return msg
}
