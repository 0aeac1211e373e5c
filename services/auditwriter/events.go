package auditwriter

import (
	"context"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// GetEventsPage returns the events after request.After. If there are none, it waits up to request.Wait for one.
func (s *Service) GetEventsPage(ctx context.Context, caller string, request schemas.EventsRequest) (*schemas.EventsPage, error) {
	head, err := s.readHeadAsAuditor(ctx, caller)
	if err != nil {
		return nil, err
	}
	if request.After > uint64(head.seq) {
		return nil, schemas.Errorf(schemas.CodeWrongState,
			"after is %d, and the last event is %d. Either this is another trail, or it was restored from a backup.", request.After, head.seq)
	}
	if request.After == uint64(head.seq) && request.Wait > 0 {
		s.waitForEvent(ctx, request.After, min(time.Duration(request.Wait), maxFollowWait))
		// The caller may have lost the role meanwhile.
		head, err = s.readHeadAsAuditor(ctx, caller)
		if err != nil {
			return nil, err
		}
	}
	events, err := s.readRange(int64(request.After)+1, head.seq, !request.NoContent)
	if err == nil && !request.NoContent && len(events) > 0 {
		_, err = s.applyAllRemovals(ctx, events)
	}
	if err != nil {
		return nil, err
	}
	page := &schemas.EventsPage{Events: make([]schemas.TrailEvent, len(events)), LastSeq: uint64(head.seq)}
	for i, e := range events {
		page.Events[i] = schemas.TrailEvent{Seq: uint64(e.seq), Event: e.data}
	}
	return page, nil
}

// readHeadAsAuditor checks the caller's access after it reads the head, so that the access is at least as recent as every event up to it.
func (s *Service) readHeadAsAuditor(ctx context.Context, caller string) (trailHead, error) {
	head, err := s.readHead(ctx)
	if err != nil {
		return head, err
	}
	snapshot, err := s.takeDelegationSnapshot(ctx, caller, "")
	if err != nil {
		return head, err
	}
	return head, snapshot.viewer.CheckReadEvents()
}

// waitForEvent returns once an event after seq is committed, timeout has elapsed, or ctx is done.
// It samples the position, so that under load a follower gets one page per followDebounce, and not one per commit.
func (s *Service) waitForEvent(ctx context.Context, seq uint64, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for ticks := time.Tick(followDebounce); s.Loop.Position() <= seq; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}
