package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/storage/eventlog"
	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/internal/storage/trail"
	"github.com/devir-dev/devir/schemas"
)

// eventReader reads the whole event log of a running server, whose scrubbers may lag the log or be at work.
type eventReader struct {
	conn        *nats.Conn
	readRemoved eventlog.ReadRemovedFunc
	progress    ProgressFunc

	// The remaining fields describe the events up to lastSeq.
	lastSeq   uint64
	erasures  trail.ErasureIndex
	expiry    state.Expiry
	handovers []schemas.KeyHandover
	// acknowledgedSeq is the watermark of `devir up`, or 0. While its NATS server restarts, stream.Attach cannot wait for the publisher.
	acknowledgedSeq uint64
	// eventsRead counts over both passes.
	eventsRead int64
}

func newEventReader(dir *datadir.Dir, conn *nats.Conn, progress ProgressFunc) *eventReader {
	r := &eventReader{conn: conn, readRemoved: eventlog.NewRemovedReader(conn).ReadEvent, progress: progress}
	if readReplicaCount(dir) == stream.Embedded {
		r.acknowledgedSeq = dir.ReadWatermarkSeq(datadir.AllServices)
		// `devir up` uploads no segments.
		sealed := segment.NewSealedReader(dir.TrailDirPath(datadir.AllServices))
		r.readRemoved = func(_ context.Context, seq uint64) ([]byte, error) {
			event, err := sealed.ReadEvent(seq)
			if err != nil {
				return nil, fmt.Errorf("%w: it lacks event %d: %w", stream.ErrDamaged, seq, err)
			}
			return event, nil
		}
	}
	return r
}

// scanEvents visits every event that was acknowledged before the call, in leaf form if its content was erased or had expired by then.
// If content is removed during the scan, it continues up to the event that records why, without which the log would not verify.
func (r *eventReader) scanEvents(ctx context.Context, visit eventlog.Visitor) error {
	var hasher trail.LeafHasher
	for hasUnrecordedRemoval := true; hasUnrecordedRemoval; {
		hasUnrecordedRemoval = false
		firstSeq := r.lastSeq + 1
		log, err := stream.Attach(ctx, r.conn)
		if err == nil {
			r.lastSeq, err = log.GetLastSeq(ctx)
		}
		if err == nil {
			err = log.CheckFinished()
		}
		if err == nil && r.lastSeq < r.acknowledgedSeq {
			err = fmt.Errorf("%w, or is being repaired: it ends at sequence %d, but event %d was acknowledged", stream.ErrDamaged, r.lastSeq, r.acknowledgedSeq)
		}
		if err == nil {
			err = r.scanFrom(ctx, firstSeq, r.indexEvent)
		}
		if err != nil {
			return err
		}
		err = r.scanFrom(ctx, firstSeq, func(seq uint64, event []byte) error {
			leaf, form := hasher.SealContent(event)
			if r.isRemovalRecorded(seq, event) {
				return visit(seq, leaf)
			}
			hasUnrecordedRemoval = hasUnrecordedRemoval || form == trail.SealedContent
			return visit(seq, event)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *eventReader) scanFrom(ctx context.Context, firstSeq uint64, visit eventlog.Visitor) error {
	err := eventlog.ScanStream(ctx, r.conn, r.readRemoved, firstSeq, r.lastSeq, func(seq uint64, event []byte) error {
		r.eventsRead++
		r.progress(r.eventsRead, 2*int64(r.lastSeq))
		return visit(seq, event)
	})
	if !errors.Is(err, stream.ErrStalled) {
		return err
	}
	// A single server that still replies has silently skipped messages whose checksums are wrong.
	log, openErr := stream.OpenExisting(ctx, r.conn)
	if openErr == nil && !log.Replicated {
		return fmt.Errorf("%w: %w", stream.ErrDamaged, err)
	}
	return err
}

// indexEvent records the event if it is an erasure, an expiry or a key rotation.
func (r *eventReader) indexEvent(seq uint64, event []byte) error {
	decoded, err := stream.DecodeEvent(seq, event)
	if err != nil {
		return err
	}
	switch data := decoded.Data.(type) {
	case *schemas.KeyRotatedData:
		r.handovers = append(r.handovers, data.KeyHandover)
	case *schemas.ContentExpiredData:
		r.expiry, err = trail.ParseExpiry(int64(seq), event)
	case *schemas.ContentErasedData:
		err = r.erasures.AddEvent(int64(seq), event)
	}
	return err
}

func (r *eventReader) isRemovalRecorded(seq uint64, event []byte) bool {
	owner := trail.FindErasableOwner(event)
	return owner != "" && (r.expiry.Covers(owner, seq) || r.erasures.FindErasure(int64(seq), owner) != 0)
}
