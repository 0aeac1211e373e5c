package eventlog

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/storage/stream"
)

// ScanRemote visits the events firstSeq to lastSeq inclusive, which must be in the stream or have been removed from it.
// It reads the removed ones from the uploaded segments.
func ScanRemote(ctx context.Context, conn *nats.Conn, firstSeq, lastSeq uint64, visit Visitor) error {
	return ScanStream(ctx, conn, NewRemovedReader(conn).ReadEvent, firstSeq, lastSeq, visit)
}

// ReadRemovedFunc returns the event at seq, which the stream lacks.
type ReadRemovedFunc = func(ctx context.Context, seq uint64) ([]byte, error)

// ScanStream is ScanRemote with another source of the removed events.
func ScanStream(ctx context.Context, conn *nats.Conn, readRemoved ReadRemovedFunc, firstSeq, lastSeq uint64, visit Visitor) error {
	if firstSeq > lastSeq {
		return nil
	}
	log, err := stream.OpenExisting(ctx, conn)
	if err != nil {
		return err
	}
	return scanStream(ctx, log, firstSeq, lastSeq, func(seq uint64, stored *stream.StoredEvent) error {
		if stored != nil {
			return visit(seq, stored.Bytes)
		}
		event, err := readRemoved(ctx, seq)
		if err != nil {
			return err
		}
		return visit(seq, event)
	})
}

// scanStream calls visit for each sequence from firstSeq to lastSeq inclusive. stored is nil if the stream has no message there.
func scanStream(ctx context.Context, log *stream.Log, firstSeq, lastSeq uint64, visit func(seq uint64, stored *stream.StoredEvent) error) error {
	if firstSeq > lastSeq {
		return nil
	}
	reader, err := log.NewReader(ctx, firstSeq)
	if err != nil {
		return err
	}
	defer reader.Close()
	var next stream.StoredEvent
	for seq := firstSeq; seq <= lastSeq && err == nil; seq++ {
		if next.Seq < seq {
			next, err = reader.Next(ctx)
		}
		switch {
		case errors.Is(err, stream.ErrStalled):
			err = fmt.Errorf("reading event %d: %w", seq, err)
		case err != nil:
		case next.Seq == seq:
			err = visit(seq, &next)
		default:
			err = visit(seq, nil)
		}
	}
	return err
}

func newLostError(seq uint64) error {
	return fmt.Errorf("%w: event %d is missing, and no uploaded segment holds it", stream.ErrDamaged, seq)
}
