package auditwriter

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/storage/trail"
	"github.com/devir-dev/devir/schemas"
)

// maxPageBytes is the size of events at which a page ends. JSON-quoting an export's page for the reply can double it.
const maxPageBytes = schemas.MaxReplyBytes / 4

// storedEvent is one event as read from the trail.
type storedEvent struct {
	seq  int64
	data []byte
}

// trailHead is a committed position that the trail holds. The trail may also hold later events, which may not be durable yet.
type trailHead struct {
	seq    int64
	expiry state.Expiry
}

// readHead returns the current committed position, once the trail holds it.
func (s *Service) readHead(ctx context.Context) (trailHead, error) {
	head, err := s.readState(ctx, func(tx *engine.ReadTx) (trailHead, error) {
		return trailHead{int64(tx.State.Position().Seq), tx.Global.Expiry}, nil
	})
	if err == nil && int64(s.Trail.LastSeq()) < head.seq {
		err = s.Loop.Flush(ctx)
	}
	return head, err
}

// readAcknowledgedHead is readHead that fails unless the position covers every event that any process acknowledged before the call.
func (s *Service) readAcknowledgedHead(ctx context.Context) (trailHead, error) {
	err := s.Loop.Flush(ctx)
	if err != nil {
		return trailHead{}, err
	}
	return s.readHead(ctx)
}

func (s *Service) getTree(size int64) (tlog.Tree, error) {
	root, err := tlog.TreeHash(size, s.Trail)
	return tlog.Tree{N: size, Hash: root}, err
}

var errPageFull = errors.New("the page is full")

// readRange reads the events from firstSeq to lastSeq inclusive, until they reach maxPageBytes.
func (s *Service) readRange(firstSeq, lastSeq int64, withContent bool) (events []storedEvent, err error) {
	if firstSeq > lastSeq {
		return nil, nil
	}
	byteCount := 0
	err = s.Trail.Scan(uint64(firstSeq), uint64(lastSeq), withContent, func(seq uint64, event []byte) error {
		events, byteCount = append(events, storedEvent{int64(seq), slices.Clone(event)}), byteCount+len(event)
		if byteCount >= maxPageBytes {
			return errPageFull
		}
		return nil
	})
	if errors.Is(err, errPageFull) {
		return events, nil
	}
	return events, err
}

// visitDelegationEvents calls visit for each event of the delegation id from firstSeq to lastSeq inclusive that viewer may know of.
// visit may return errPageFull to stop.
func (s *Service) visitDelegationEvents(viewer access.Viewer, id string, firstSeq, lastSeq int64, visit func(storedEvent) error) error {
	if firstSeq > lastSeq {
		return nil
	}
	sequences, err := s.Trail.FindSequences(id, uint64(firstSeq), uint64(lastSeq))
	if err != nil {
		return err
	}
	for _, seq := range sequences {
		event, err := s.Trail.ReadEvent(seq)
		if err == nil && viewer.MayReadEventKind(trail.ExtractKind(event)) {
			err = visit(storedEvent{int64(seq), event})
		}
		if errors.Is(err, errPageFull) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// removeContent replaces e.data with its leaf form, and reports whether the event ever had content.
func (e *storedEvent) removeContent() (hadContent bool) {
	leaf, form := new(trail.LeafHasher).SealContent(e.data)
	e.data = leaf
	return form != trail.NoContent
}
