package eventloop

import (
	"context"
	"time"

	"github.com/devir-dev/devir/internal/core/commit"
	"github.com/devir-dev/devir/internal/core/engine"
)

// startAppend performs request on a new goroutine, which sends to appendResults.
func (l *Loop) startAppend(ctx context.Context, request commit.Append) {
	checkDiskSpace := l.newDiskSpaceCheck(request.ByteCount, request.UseReserve)
	go func() {
		result := commit.Result{Err: checkDiskSpace()}
		if result.Err == nil {
			startedAt := time.Now()
			result.LastSeq, result.Err = l.storeMessages(ctx, request)
			if l.Monitor != nil {
				l.Monitor.ObserveAppend(len(request.Messages), time.Since(startedAt), result.Err)
			}
		}
		l.appendResults <- result
	}()
}

// storeMessages makes the messages durable in the stream or, for a single writer, in the trail.
func (l *Loop) storeMessages(ctx context.Context, request commit.Append) (lastSeq uint64, err error) {
	if !l.isSingleWriter() {
		return l.log.Append(ctx, request.Messages)
	}
	// The size of the reserve bounds the lag that its commits add.
	if !request.UseReserve {
		err = l.Publisher.WaitForCapacity(ctx)
		if err != nil {
			return 0, err
		}
	}
	events := make([][]byte, len(request.Messages))
	for i, message := range request.Messages {
		events[i] = message.Data
	}
	err = l.Events.Trail.Append(events)
	if err != nil {
		return 0, err
	}
	// After a failed Sync the events stay in the trail, and the Read of the recovery finds them.
	return l.Events.Trail.LastSeq(), l.Events.Trail.Sync()
}

// enqueueForStream passes events, which the trail has synced, to the Publisher.
func (l *Loop) enqueueForStream(events []engine.EncodedChange) {
	messages := make([]commit.Message, len(events))
	for i, event := range events {
		messages[i] = commit.Message{Subject: event.Event.Subject(), Data: event.Bytes}
	}
	l.Publisher.Enqueue(messages, events[len(events)-1].Global.Expiry.Through)
}

// advanceWatermark must precede any reply that depends on last. The event is already durable, so a failure is only logged.
func (l *Loop) advanceWatermark(last engine.EncodedChange) {
	err := l.Watermark.RecordEvent(last.Seq, last.Bytes)
	if err != nil && !l.watermarkFailing {
		l.Logger.Error("writing the watermark failed", "cause", err)
	}
	l.watermarkFailing = err != nil
}
