package eventlog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/internal/storage/stream"
)

// BucketName is the JetStream object store to which the audit-writer uploads sealed segments. It exists only with outside servers.
const BucketName = "DEVIR_TRAIL"

const objectNameFormat = "%020d-%020d"

// downloadTimeout bounds the download of the segments that cover one event.
const downloadTimeout = time.Minute

// FormatObjectName returns how the name of an uploaded segment with the events firstSeq to lastSeq begins. Ranges may overlap.
func FormatObjectName(firstSeq, lastSeq uint64) string {
	return fmt.Sprintf(objectNameFormat, firstSeq, lastSeq)
}

// ParseObjectName is the inverse of FormatObjectName, and ignores the rest of name.
func ParseObjectName(name string) (firstSeq, lastSeq uint64, err error) {
	_, err = fmt.Sscanf(name, objectNameFormat, &firstSeq, &lastSeq)
	return firstSeq, lastSeq, err
}

// RemovedReader reads events that have left the stream from the uploaded segments. It is not safe for concurrent use.
type RemovedReader struct {
	conn *nats.Conn
	// segments holds those of the last download.
	segments []*segment.Sealed
}

// NewRemovedReader returns a RemovedReader, which keeps the segments that it read last in memory.
func NewRemovedReader(conn *nats.Conn) *RemovedReader { return &RemovedReader{conn: conn} }

// ReadEvent returns the event at seq, which the stream lacks. It returns stream.ErrDamaged if no uploaded
// segment holds it: nothing is removed from the stream before its upload, so the message is lost.
func (r *RemovedReader) ReadEvent(ctx context.Context, seq uint64) ([]byte, error) {
	event, err := r.findEvent(seq)
	if event != nil || err != nil {
		return event, err
	}
	err = r.downloadSegments(ctx, seq)
	if err != nil {
		return nil, fmt.Errorf("reading event %d from the object store %s: %w", seq, BucketName, err)
	}
	event, err = r.findEvent(seq)
	if event == nil && err == nil {
		return nil, newLostError(seq)
	}
	return event, err
}

// findEvent returns nil unless r.segments hold the event at seq. It prefers a copy without content.
func (r *RemovedReader) findEvent(seq uint64) (found []byte, err error) {
	for _, sealed := range r.segments {
		if seq < sealed.FirstSeq || seq > sealed.LastSeq {
			continue
		}
		event, err := sealed.ReadEvent(seq)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%w: the uploaded copy of event %d: %w", stream.ErrDamaged, seq, err)
		case isContentRemoved(event):
			return event, nil
		default:
			found = event
		}
	}
	return found, nil
}

// downloadSegments replaces r.segments by those that cover seq.
func (r *RemovedReader) downloadSegments(ctx context.Context, seq uint64) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	r.segments = nil
	bucket, objects, err := listObjects(ctx, r.conn)
	if err != nil {
		return err
	}
	for _, object := range objects {
		firstSeq, lastSeq, err := ParseObjectName(object.Name)
		if err != nil || seq < firstSeq || seq > lastSeq {
			continue
		}
		data, err := bucket.GetBytes(ctx, object.Name)
		if err != nil {
			return err
		}
		sealed, err := segment.ParseSealed(data)
		if err != nil {
			return fmt.Errorf("%w: the object %s: %w", stream.ErrDamaged, object.Name, err)
		}
		r.segments = append(r.segments, sealed)
	}
	return nil
}

// listObjects returns no objects if the bucket does not exist.
func listObjects(ctx context.Context, conn *nats.Conn) (bucket jetstream.ObjectStore, objects []*jetstream.ObjectInfo, err error) {
	js, err := jetstream.New(conn)
	if err == nil {
		bucket, err = js.ObjectStore(ctx, BucketName)
	}
	if err == nil {
		objects, err = bucket.List(ctx)
	}
	if errors.Is(err, jetstream.ErrBucketNotFound) || errors.Is(err, jetstream.ErrNoObjectsFound) {
		return nil, nil, nil
	}
	return bucket, objects, err
}
