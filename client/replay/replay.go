// Package replay reads Devir's events as an auditor, and applies them to delegations with the server's
// own state machine. It is separate from package client, so that agents do not link the state machine.
package replay

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/schemas"
)

// Options selects the changes that Changes yields. The replay always starts at the first event, since an event's effect depends on
// all earlier ones.
type Options struct {
	// After skips the changes up to this Seq, which resumes an earlier replay.
	After uint64
	// Since skips the changes before this time.
	Since time.Time
	// Filter keeps only the changes whose delegation matches it after the event.
	Filter schemas.Filter
	// Follow waits for new events. By default the replay ends at the event that was last when it started.
	Follow bool
}

// Change is one event and its effect.
type Change struct {
	// Seq is the event's sequence number in the stream.
	Seq   uint64
	Event *schemas.Event
	// Void is the reason why the event had no effect, or "" if it had one.
	Void string
	// Delegation is the event's delegation just after it, as an auditor sees it. It is nil for a global event.
	Delegation *schemas.Delegation
}

// Changes replays every event through c, which must have an auditor's token or a replay token. An error ends the iteration.
// An event whose content is erased has ContentRemoved set, and its delegation has Erased. Closed delegations are kept
// in a temporary file, so memory grows only with the open ones.
func Changes(ctx context.Context, c *client.Client, options Options) iter.Seq2[*Change, error] {
	return func(yield func(*Change, error) bool) {
		if err := replayEvents(ctx, c, options, func(change *Change) bool { return yield(change, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

func replayEvents(ctx context.Context, c *client.Client, options Options, yield func(*Change) bool) error {
	archive, err := newFileArchive(archiveBucketCount)
	if err != nil {
		return err
	}
	defer archive.removeFile()
	r := newReplayer(archive)
	filter := query.New(options.Filter)
	// The audit-writer's trail has every event. The stream lacks those that erasure and retention have removed from it.
	for stored, err := range c.ReadEvents(ctx, client.EventsOptions{Follow: options.Follow}) {
		if err != nil {
			return fmt.Errorf("replaying the events after event %d: %w", r.lastSeq(), err)
		}
		change, err := r.applyEvent(stored)
		if err != nil {
			return err
		}
		matches := options.Filter == schemas.Filter{} || change.After != nil && filter.Matches(change.After)
		if matches && change.Seq > options.After && !change.Event.Time.Before(options.Since) && !yield(r.projectChange(change)) {
			break
		}
	}
	return nil
}
