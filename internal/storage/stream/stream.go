// Package stream creates, appends to, reads, snapshots and restores the JetStream stream that holds all events.
//
// # Format
//
// Each message is one event. Its subject is Event.Subject, its payload a structured CloudEvent, and its
// Content-Type header schemas.ContentType. A snapshot is an S2-compressed NATS archive: the entry
// state.json, one entry for each message, and an empty entry.
//
// # Invariants
//
//   - No message is replaced, and only erasure and retention remove one. Open returns ErrUnsafe for a configuration
//     that would allow more. Package eventlog tells those gaps from lost messages.
//   - Append stores a prefix of its messages, in order. A nil error means that all of them are on disk.
//   - After commit.ErrConflict no further message of that call is stored. After any other error the outcome is
//     unknown, and messages may still be stored later.
//   - A Reader delivers ascending sequences without duplicates, also when its consumer is replaced.
//   - On a cluster, the last sequence is accepted only from a stream leader that has a quorum.
//   - The stream cannot be opened until its Rebuild has succeeded.
package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/schemas"
)

const (
	// requestTimeout bounds each request to the server.
	requestTimeout = 5 * time.Second
	// clusterRequestTimeout replaces it for idempotent requests to a cluster, which drops requests during an election.
	clusterRequestTimeout = 2 * time.Second
)

// ErrDamaged means that events are missing, corrupt or different from those written. It is not retryable.
var ErrDamaged = errors.New("the stream is damaged")

// Log is an open handle on the stream. It is not safe for concurrent use.
type Log struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	// Replicated is set if the stream has more than one replica.
	Replicated bool

	// firstSeq is the stream's first sequence at the last call of GetState.
	firstSeq uint64
	// scratchMsg is reused by encodeMessage.
	scratchMsg nats.Msg
}

// Open creates the stream with the given number of replicas if it does not exist, and checks its configuration.
func Open(ctx context.Context, conn *nats.Conn, replicas int) (*Log, error) {
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout))
	if err != nil {
		return nil, err
	}
	s, err := js.Stream(ctx, schemas.StreamName)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		s, err = js.CreateStream(ctx, NewConfig(replicas))
	}
	if err != nil {
		return nil, fmt.Errorf("opening the stream %s: %w", schemas.StreamName, err)
	}
	return newLog(js, s), checkConfig(s.CachedInfo().Config, replicas)
}

// Attach opens the existing stream for reading, whatever its configuration. It first calls WaitForPublisher.
func Attach(ctx context.Context, conn *nats.Conn) (*Log, error) {
	err := WaitForPublisher(ctx, conn)
	if err != nil {
		return nil, err
	}
	return OpenExisting(ctx, conn)
}

// OpenExisting is Attach without WaitForPublisher.
func OpenExisting(ctx context.Context, conn *nats.Conn) (*Log, error) {
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout))
	if err != nil {
		return nil, err
	}
	s, err := js.Stream(ctx, schemas.StreamName)
	if err != nil {
		return nil, fmt.Errorf("opening the stream %s: %w", schemas.StreamName, err)
	}
	return newLog(js, s), nil
}

func newLog(js jetstream.JetStream, s jetstream.Stream) *Log {
	return &Log{js: js, stream: s, Replicated: s.CachedInfo().Config.Replicas > 1, scratchMsg: nats.Msg{Header: nats.Header{}}}
}

// Config returns the stream's configuration at the last request for its state.
func (l *Log) Config() jetstream.StreamConfig { return l.stream.CachedInfo().Config }

// GetState returns the stream's current state. options apply only to an unreplicated stream.
func (l *Log) GetState(ctx context.Context, options ...jetstream.StreamInfoOpt) (jetstream.StreamState, error) {
	ctx, cancel := l.withRequestTimeout(ctx)
	defer cancel()
	info, err := l.stream.Info(ctx, options...)
	if err == nil && l.Replicated && !isFromQuorumLeader(info.Cluster) {
		info, err = l.waitForLeaderInfo(ctx)
	}
	if err != nil {
		return jetstream.StreamState{}, fmt.Errorf("requesting the stream's last sequence: %w", err)
	}
	l.firstSeq = info.State.FirstSeq
	return info.State, nil
}

// GetLastSeq returns the sequence of the latest event, or 0.
func (l *Log) GetLastSeq(ctx context.Context) (uint64, error) {
	state, err := l.GetState(ctx)
	return state.LastSeq, err
}

// GetLastSeq is Log.GetLastSeq for monitoring. It is safe for concurrent use.
func GetLastSeq(ctx context.Context, conn *nats.Conn) (uint64, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return 0, err
	}
	s, err := js.Stream(ctx, schemas.StreamName)
	if err != nil {
		return 0, err
	}
	info := s.CachedInfo()
	if info.Config.Replicas > 1 && !isFromQuorumLeader(info.Cluster) {
		return 0, errNoLeader
	}
	return info.State.LastSeq, nil
}

func (l *Log) withRequestTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if l.Replicated {
		return context.WithTimeout(ctx, clusterRequestTimeout)
	}
	return context.WithTimeout(ctx, requestTimeout)
}

// GetEvent returns the payload of the event at seq, or nil if there is none. On a cluster, the replica that replies may lag.
func (l *Log) GetEvent(ctx context.Context, seq uint64) ([]byte, error) {
	msg, err := l.stream.GetMsg(ctx, seq)
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading event %d: %w", seq, err)
	}
	return msg.Data, nil
}

// contentTypeHeader is the Content-Type header of every stored event.
var contentTypeHeader = []string{schemas.ContentType}
