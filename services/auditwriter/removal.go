package auditwriter

import (
	"context"
	"sync"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/storage/trail"
)

// erasureScanEvents is the number of events that erasureCache scans between checks of its caller's context.
const erasureScanEvents = 1 << 16

// removal is an event whose content is erased or has expired.
type removal struct {
	seq   int64
	owner string
	// erasureSeq is the sequence of the content.erased event that covers it, or 0 if only retention does.
	erasureSeq int64
	// hasExpired is set if retention covers it.
	hasExpired bool
}

// hideRemovedContent converts to their leaf form the events whose content is erased or has expired, and returns those.
// The trail may still hold that content, since the scrubber removes it after the commit.
func hideRemovedContent(events []storedEvent, expiry state.Expiry, erasures *trail.ErasureIndex) (removals []removal) {
	for i := range events {
		e := &events[i]
		owner := trail.FindErasableOwner(e.data)
		if owner == "" {
			continue
		}
		erasureSeq, hasExpired := erasures.FindErasure(e.seq, owner), expiry.Covers(owner, uint64(e.seq))
		if erasureSeq == 0 && !hasExpired {
			continue
		}
		hadContent := e.removeContent()
		if hadContent {
			removals = append(removals, removal{e.seq, owner, erasureSeq, hasExpired})
		}
	}
	return removals
}

// erasureCache indexes the content.erased events up to scannedSeq. It is filled on demand.
type erasureCache struct {
	mu         sync.Mutex
	index      trail.ErasureIndex
	scannedSeq int64
}

// applyAllRemovals is hideRemovedContent with every removal that is committed now. Call it after reading
// events, so that the result also explains all content that the scrubber had already removed from them.
func (s *Service) applyAllRemovals(ctx context.Context, events []storedEvent) ([]removal, error) {
	head, err := s.readHead(ctx)
	if err != nil {
		return nil, err
	}
	c := &s.erasures
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.scannedSeq < head.seq {
		lastSeq := min(head.seq, c.scannedSeq+erasureScanEvents)
		err = s.Trail.Scan(uint64(c.scannedSeq+1), uint64(lastSeq), false, func(seq uint64, leaf []byte) error { return c.index.AddEvent(int64(seq), leaf) })
		if err == nil {
			c.scannedSeq, err = lastSeq, ctx.Err()
		}
		if err != nil {
			return nil, err
		}
	}
	return hideRemovedContent(events, head.expiry, &c.index), nil
}

// applyDelegationRemovals is applyAllRemovals for events of snapshot's delegation. It reads no other delegation's events.
func (s *Service) applyDelegationRemovals(ctx context.Context, snapshot delegationSnapshot, events []storedEvent) ([]removal, error) {
	head, err := s.readHead(ctx)
	if err != nil {
		return nil, err
	}
	var index trail.ErasureIndex
	d := snapshot.delegation
	err = s.visitDelegationEvents(snapshot.viewer, d.ID, int64(d.Seq), head.seq, func(e storedEvent) error { return index.AddEvent(e.seq, e.data) })
	if err != nil {
		return nil, err
	}
	return hideRemovedContent(events, head.expiry, &index), nil
}
