package eventlog

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/core/commit"
	"github.com/devir-dev/devir/internal/storage/stream"
)

// maxListedHoles is the number of holes up to which the server lists them in one reply. Past it, only Verify checks them.
const maxListedHoles = 100_000

// errNeedsRebuild means that the embedded stream lacks events that a publish cannot add.
var errNeedsRebuild = errors.New("the stream has lost events")

func requiresRebuild(err error) bool {
	return errors.Is(err, errNeedsRebuild) || errors.Is(err, stream.ErrWrongSequence)
}

// repairStream makes the embedded stream hold the trail's events up to lastSeq, and returns a handle on it.
// Retention may have purged the events up to expiredSeq. If knownDamage is set, it rebuilds the stream in any case.
func (l *Log) repairStream(ctx context.Context, lastSeq, expiredSeq uint64, knownDamage error) (*stream.Log, error) {
	log, err := l.openStream(ctx)
	if err != nil {
		return nil, err
	}
	err = knownDamage
	if err == nil {
		err = l.extendStream(ctx, log, lastSeq, expiredSeq)
	}
	if !requiresRebuild(err) {
		return log, err
	}
	l.Logger.Warn("rebuilding the stream from the trail", "cause", err, "events", lastSeq-expiredSeq)
	// This is the last chance to repair the trail from the stream.
	err = l.verifyTrail()
	if err != nil {
		return nil, err
	}
	err = stream.Rebuild(ctx, l.Conn, stream.RebuildPlan{
		Config: stream.NewConfig(stream.Embedded), LastSeq: lastSeq, ReplaceExisting: true,
		Records: stream.ConvertToRecords(func(visit func(uint64, []byte) error) error { return l.Scan(ctx, expiredSeq+1, lastSeq, visit) }),
	})
	if err != nil {
		return nil, fmt.Errorf("rebuilding the stream from the trail: %w", err)
	}
	return l.openStream(ctx)
}

// extendStream checks the stream's holes and recent events, and publishes those up to lastSeq that follow its end.
func (l *Log) extendStream(ctx context.Context, log *stream.Log, lastSeq, expiredSeq uint64) error {
	state, err := log.GetState(ctx)
	if err == nil && state.NumDeleted > 0 && state.NumDeleted <= maxListedHoles {
		state, err = log.GetState(ctx, jetstream.WithDeletedDetails(true))
	}
	switch {
	case err != nil:
		return err
	case stream.IsRebuildUnfinished(log.Config()):
		return fmt.Errorf("%w: a rebuild was interrupted", errNeedsRebuild)
	case state.LastSeq > lastSeq:
		return fmt.Errorf("%w: the stream has reached event %d, but the trail ends at %d", errNoValidCopy, state.LastSeq, lastSeq)
	}
	err = l.checkHoles(state, expiredSeq)
	if err == nil {
		err = l.compareEmbedded(ctx, log, max(state.FirstSeq, expiredSeq+1, getFirstRecentSeq(state.LastSeq)), state.LastSeq)
	}
	if err != nil {
		return err
	}
	err = l.publishTail(ctx, log, state.LastSeq+1, lastSeq)
	if errors.Is(err, commit.ErrConflict) && checkLastSeq(ctx, log, state.LastSeq) == nil {
		// No late publish explains the conflict. See stream.ErrWrongSequence.
		return fmt.Errorf("%w: %w", errNeedsRebuild, err)
	}
	return err
}

// checkHoles returns errNeedsRebuild unless erasure or retention explains each message that state lacks.
func (l *Log) checkHoles(state jetstream.StreamState, expiredSeq uint64) error {
	firstSeq := max(1, state.FirstSeq)
	if state.Msgs+uint64(state.NumDeleted) != state.LastSeq+1-firstSeq {
		return fmt.Errorf("%w: it has %d messages and %d holes from sequence %d to %d", errNeedsRebuild, state.Msgs, state.NumDeleted, firstSeq, state.LastSeq)
	}
	// Erasing the first message also moves the first sequence.
	for seq := expiredSeq + 1; seq < firstSeq; seq++ {
		err := l.checkErased(seq)
		if err != nil {
			return err
		}
	}
	for _, seq := range state.Deleted {
		if seq <= expiredSeq {
			continue
		}
		err := l.checkErased(seq)
		if err != nil {
			return err
		}
	}
	return nil
}

// checkErased returns errNeedsRebuild unless the trail has removed the content of the event at seq, which the stream lacks.
func (l *Log) checkErased(seq uint64) error {
	event, err := l.Trail.ReadEvent(seq)
	if err != nil || isContentRemoved(event) {
		return err
	}
	return fmt.Errorf("%w: event %d is missing", errNeedsRebuild, seq)
}

// compareEmbedded compares both copies of the events firstSeq to lastSeq. It returns errNeedsRebuild if the stream's is missing or corrupt.
func (l *Log) compareEmbedded(ctx context.Context, log *stream.Log, firstSeq, lastSeq uint64) error {
	err := scanStream(ctx, log, firstSeq, lastSeq, func(seq uint64, stored *stream.StoredEvent) error {
		switch {
		case stored == nil:
			return l.checkErased(seq)
		case stored.Err != nil:
			// The server's checksum omits the length of the headers.
			return fmt.Errorf("%w: event %d is corrupt: %w", errNeedsRebuild, seq, stored.Err)
		}
		return l.compareWithTrail(seq, stored.Bytes)
	})
	if errors.Is(err, stream.ErrStalled) {
		// The server silently skips a message whose checksum is wrong.
		return fmt.Errorf("%w: %w", errNeedsRebuild, err)
	}
	return err
}

// publishTail publishes the trail's events firstSeq to lastSeq. It leaves a long history to a rebuild, which keeps its times.
func (l *Log) publishTail(ctx context.Context, log *stream.Log, firstSeq, lastSeq uint64) error {
	if firstSeq == 1 && lastSeq > recentEventCount {
		return fmt.Errorf("%w: it is empty", errNeedsRebuild)
	}
	var batch []commit.Message
	byteCount := 0
	return l.Scan(ctx, firstSeq, lastSeq, func(seq uint64, event []byte) (err error) {
		stored := stream.DecodeStored(seq, event)
		if stored.Err != nil {
			return fmt.Errorf("decoding event %d: %w", seq, stored.Err)
		}
		batch, byteCount = append(batch, commit.Message{Subject: stored.Event.Subject(), Data: stored.Bytes}), byteCount+len(event)
		// The first goes alone, so that nothing is stored if the server disagrees about the stream's end.
		if seq == firstSeq || len(batch) == maxPublishCount || byteCount >= copyBatchBytes || seq == lastSeq {
			err = log.Publish(ctx, seq+1-uint64(len(batch)), batch)
			batch, byteCount = nil, 0
		}
		return err
	})
}
