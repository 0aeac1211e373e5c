package stream

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/devir-dev/devir/internal/core/commit"
)

// minBatchSize is the number of messages from which an atomic batch is faster than an fsync for each.
// With one replica, the server creates, syncs and deletes a temporary store for every batch.
const minBatchSize = 16

const (
	maxBatchSize  = 1000
	maxBatchBytes = 8 << 20
)

// batchLength returns the length of the longest prefix of messages within maxBatchSize and maxBatchBytes.
func batchLength(messages []commit.Message) int {
	totalBytes := 0
	for i, m := range messages {
		totalBytes += len(m.Data)
		if i == maxBatchSize || totalBytes > maxBatchBytes {
			return i
		}
	}
	return len(messages)
}

// appendBatch stores two or more messages atomically.
func (l *Log) appendBatch(ctx context.Context, messages []commit.Message) (lastSeq uint64, err error) {
	publisher, err := jetstreamext.NewBatchPublisher(l.js, jetstreamext.BatchFlowControl{AckTimeout: requestTimeout})
	if err == nil {
		err = publisher.AddMsg(l.encodeMessage(messages[0], true, true))
	}
	if err != nil {
		return 0, err
	}
	// The batch is atomic, so each Fence needs to be on only one message.
	fenced := []commit.Fence{messages[0].Fence}
	encode := func(m commit.Message) *nats.Msg {
		isNewFence := !slices.Contains(fenced, m.Fence)
		if isNewFence {
			fenced = append(fenced, m.Fence)
		}
		return l.encodeMessage(m, false, isNewFence)
	}
	for _, m := range messages[1 : len(messages)-1] {
		if err := publisher.AddMsg(encode(m)); err != nil {
			return 0, err
		}
	}
	ack, err := publisher.CommitMsg(ctx, encode(messages[len(messages)-1]))
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}
