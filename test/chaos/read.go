//go:build unix

package chaos

import (
	"context"
	"errors"
	"fmt"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/internal/storage/trail"
	"github.com/devir-dev/devir/internal/testing/subprocess"
	"github.com/devir-dev/devir/schemas"
)

// readStream records the stream from firstSeq to its head, which must reach minLastSeq. It retries while the stream is unavailable.
func (r *chaosRun) readStream(ctx context.Context, firstSeq, minLastSeq uint64) error {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	var readErr error
	nextSeq := firstSeq
	waitErr := subprocess.WaitUntil(ctx, fmt.Sprintf("the stream is readable through sequence %d", minLastSeq), func() bool {
		nextSeq, readErr = r.readMessages(ctx, nextSeq)
		return errors.Is(readErr, stream.ErrDamaged) || readErr == nil && nextSeq > minLastSeq
	})
	return errors.Join(waitErr, readErr)
}

// readMessages records the stream from nextSeq to its head, and returns the sequence at which to resume.
func (r *chaosRun) readMessages(ctx context.Context, nextSeq uint64) (uint64, error) {
	log, err := stream.Attach(ctx, r.cluster.InternalConn)
	if err != nil {
		return nextSeq, err
	}
	lastSeq, err := log.GetLastSeq(ctx)
	if err != nil || lastSeq < nextSeq {
		return nextSeq, err
	}
	reader, err := log.NewReader(ctx, nextSeq)
	if err != nil {
		return nextSeq, err
	}
	defer reader.Close()
	var hasher trail.LeafHasher
	for nextSeq <= lastSeq {
		stored, err := reader.Next(ctx)
		if err != nil {
			return nextSeq, err
		}
		for ; nextSeq <= stored.Seq; nextSeq++ {
			message := Message{Seq: nextSeq}
			if nextSeq == stored.Seq {
				message.LeafHash, _ = hasher.HashEvent(stored.Bytes)
			}
			r.evidence.Messages = append(r.evidence.Messages, message)
		}
	}
	return nextSeq, nil
}

// trailFollower replays the trail from its start, to find the void events.
type trailFollower struct {
	evidence        *Evidence
	auditor         *client.Client
	state           *state.State
	hasher          trail.LeafHasher
	unreportedCount int
}

func newTrailFollower(evidence *Evidence, auditor *client.Client) *trailFollower {
	return &trailFollower{evidence: evidence, auditor: auditor, state: state.Restore(state.Snapshot{}, noArchive{})}
}

// readUntilIdle reads until every delegation is reported and retention, if it is configured, has run, or until waitTimeout passes.
func (f *trailFollower) readUntilIdle(ctx context.Context) (err error) {
	waiting, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	hasRetention := f.evidence.Rules[len(f.evidence.Rules)-1].ContentRetention > 0
	// The checks report what is still missing after a timeout.
	_ = subprocess.WaitUntil(waiting, "everything is reported", func() bool {
		err = f.readNewEvents(ctx)
		return err != nil || f.unreportedCount == 0 && (!hasRetention || f.state.Global().Expiry.Seq > 0)
	})
	return err
}

func (f *trailFollower) readNewEvents(ctx context.Context) error {
	for stored, err := range f.auditor.ReadEvents(ctx, client.EventsOptions{After: uint64(len(f.evidence.Events))}) {
		if err == nil {
			err = f.addEvent(stored.Event)
		}
		if err != nil {
			return fmt.Errorf("reading event %d of the trail: %w", len(f.evidence.Events)+1, err)
		}
	}
	return nil
}

func (f *trailFollower) addEvent(data []byte) error {
	decoded, err := schemas.DecodeEvent(data)
	if err != nil {
		return err
	}
	event := Event{Event: decoded, Void: f.state.Apply(decoded).NoOp != ""}
	event.LeafHash, _ = f.hasher.HashEvent(data)
	f.evidence.Events = append(f.evidence.Events, event)
	switch {
	case event.Void:
	case event.Kind == schemas.RequestSubmitted:
		f.unreportedCount++
	case event.Kind == schemas.ReportFiled:
		f.unreportedCount--
	}
	return nil
}

// noArchive is the archive of a State that evicts nothing.
type noArchive struct{}

func (noArchive) GetClosed(string) (*state.Delegation, error) { return nil, nil }
func (noArchive) GetReceipt(string) (*state.Receipt, error)   { return nil, nil }
