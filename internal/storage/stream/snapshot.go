package stream

import (
	"context"
	"encoding/json" // NATS's types have time.Duration fields, which only v1 encodes as NATS does.
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/schemas"
)

// nats.go has no client for JetStream's snapshot and restore API, so this file and restore.go implement it.
// Unlike appending the events again, it keeps the times at which they were stored.

const (
	// snapshotChunkBytes is small because the server abandons a snapshot if no chunk is acknowledged for 5 s.
	snapshotChunkBytes = 32 << 10
	// snapshotTimeout bounds the wait for the first reply, and for each chunk.
	snapshotTimeout = 30 * time.Second
)

// Manifest describes a snapshot.
type Manifest struct {
	Config jetstream.StreamConfig `json:"config"`
	State  jetstream.StreamState  `json:"state"`
}

// apiReply has the members of the snapshot and restore replies.
type apiReply struct {
	Manifest
	DeliverSubject string              `json:"deliver_subject"`
	Error          *jetstream.APIError `json:"error"`
}

func requestAPI(ctx context.Context, conn *nats.Conn, subject string, request []byte, timeout time.Duration) (reply apiReply, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	msg, err := conn.RequestWithContext(ctx, subject, request)
	if err == nil && len(msg.Data) > 0 {
		err = json.Unmarshal(msg.Data, &reply)
	}
	if err == nil && reply.Error != nil {
		err = reply.Error
	}
	return reply, err
}

// ScanSnapshot passes a snapshot of the stream, which must have no holes, to ReadSnapshot. It does not block appends.
func ScanSnapshot(ctx context.Context, conn *nats.Conn, withConsumers bool, visit func(Record) error) error {
	subscription, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return err
	}
	defer subscription.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	request := fmt.Appendf(nil, `{"deliver_subject":%q,"no_consumers":%t,"chunk_size":%d}`, subscription.Subject, !withConsumers, snapshotChunkBytes)
	reply, err := requestAPI(ctx, conn, "$JS.API.STREAM.SNAPSHOT."+schemas.StreamName, request, snapshotTimeout)
	if err != nil {
		return fmt.Errorf("requesting a snapshot: %w", err)
	}
	chunks := &chunkReader{ctx: ctx, subscription: subscription}
	err = ReadSnapshot(chunks, reply.State.LastSeq, visit)
	// The archive's reader replaces the errors of its input with its own.
	if chunks.err != nil && !errors.Is(chunks.err, io.EOF) {
		return chunks.err
	}
	return err
}

// chunkReader reads and acknowledges the chunks of a snapshot.
type chunkReader struct {
	ctx          context.Context
	subscription *nats.Subscription
	unread       []byte
	// err is io.EOF after the last chunk, or the first failure.
	err error
}

func (r *chunkReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 && r.err == nil {
		r.unread, r.err = r.receiveChunk()
	}
	if r.err != nil {
		return 0, r.err
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *chunkReader) receiveChunk() ([]byte, error) {
	ctx, cancel := context.WithTimeout(r.ctx, snapshotTimeout)
	defer cancel()
	msg, err := r.subscription.NextMsgWithContext(ctx)
	if err != nil {
		return nil, fmt.Errorf("waiting for the snapshot's next chunk: %w", err)
	}
	switch status := msg.Header.Get("Status"); {
	case status == "500":
		return nil, fmt.Errorf("%w: the server %s", ErrDamaged, msg.Header.Get("Description"))
	case status != "" && status != "204":
		return nil, fmt.Errorf("the server abandoned the snapshot: %s %s", status, msg.Header.Get("Description"))
	case len(msg.Data) == 0:
		return nil, io.EOF
	}
	if msg.Reply != "" {
		err = msg.Respond(nil)
	}
	return msg.Data, err
}
