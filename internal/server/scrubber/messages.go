package scrubber

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/schemas"
)

const (
	// maxBlockBytes is the largest size at which the server starts a new block file. It applies if an operator sets max_bytes or max_msgs.
	maxBlockBytes = 8 << 20
	// deletesPerReplicaCheck is the number of deletes after which the replicas must have caught up.
	deletesPerReplicaCheck = 16
	// pauseDivisor sets the pause after each delete to that fraction of its duration. A delete locks out appends.
	pauseDivisor = 4
)

// waitPolicy is for conditions that normally hold within milliseconds.
var waitPolicy = retry.Policy{Interval: 5 * time.Millisecond, MaxInterval: 100 * time.Millisecond, Timeout: requestTimeout}

// waitForLaterMessage waits until stream has a message after seq, and returns its state.
func waitForLaterMessage(ctx context.Context, stream jetstream.Stream, seq uint64) (jetstream.StreamState, error) {
	return retry.DoValue(ctx, waitPolicy, func() (jetstream.StreamState, error) {
		info, err := stream.Info(ctx)
		if err != nil {
			return jetstream.StreamState{}, err
		}
		if info.State.LastSeq <= seq {
			err = fmt.Errorf("it has no event after %d yet", seq)
		}
		return info.State, err
	})
}

// inspectMessage returns the payload size of the message at seq, which is 0 if there is none, and whether it has erasable content.
func inspectMessage(ctx context.Context, stream jetstream.Stream, seq uint64) (size int, hasContent bool, err error) {
	message, err := stream.GetMsg(ctx, seq)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, false, nil
	}
	if err != nil {
		return 0, false, fmt.Errorf("reading event %d: %w", seq, err)
	}
	event, err := schemas.DecodeEvent(message.Data)
	if err != nil {
		return 0, false, fmt.Errorf("event %d: %w", seq, err)
	}
	return len(message.Data), hadErasableContent(event) && !event.ContentRemoved, nil
}

// filterWithContent returns those of seqs at which stream has a message with erasable content.
func filterWithContent(ctx context.Context, stream jetstream.Stream, seqs []uint64) (remaining []uint64, err error) {
	for _, seq := range seqs {
		_, hasContent, err := inspectMessage(ctx, stream, seq)
		if err != nil {
			return nil, err
		}
		if hasContent {
			remaining = append(remaining, seq)
		}
	}
	return remaining, nil
}

// listBoundaryContent lists the messages from firstSeq to lastSeq that have erasable content, and may share a block file
// with the message after lastSeq. The API does not reveal where a block starts, so that is the last maxBlockBytes.
func listBoundaryContent(ctx context.Context, stream jetstream.Stream, firstSeq, lastSeq uint64) (seqs []uint64, err error) {
	for seq, totalBytes := lastSeq, 0; seq >= max(firstSeq, 1) && totalBytes < maxBlockBytes; seq-- {
		size, hasContent, err := inspectMessage(ctx, stream, seq)
		if err != nil {
			return nil, err
		}
		totalBytes += size
		if hasContent {
			seqs = append(seqs, seq)
		}
	}
	slices.Reverse(seqs)
	return seqs, nil
}

// deleteSecurely overwrites and deletes the messages at seqs. It returns nil once every replica has applied all deletes.
func deleteSecurely(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, seqs []uint64) error {
	for index, seq := range seqs {
		if index%deletesPerReplicaCheck == 0 {
			err := waitForReplicas(ctx, js.Conn(), stream)
			if err != nil {
				return err
			}
		}
		start := time.Now()
		err := stream.SecureDeleteMsg(ctx, seq)
		if errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) {
			// Another instance, or a purge, may have removed the message first.
			if _, readErr := stream.GetMsg(ctx, seq); errors.Is(readErr, jetstream.ErrMsgNotFound) {
				continue
			}
		}
		if err != nil {
			return fmt.Errorf("deleting message %d: %w", seq, err)
		}
		retry.Sleep(ctx, time.Since(start)/pauseDivisor)
	}
	return waitForReplicas(ctx, js.Conn(), stream)
}
