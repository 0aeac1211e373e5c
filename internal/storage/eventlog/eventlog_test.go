package eventlog

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/core/commit"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/natstest"
	"github.com/devir-dev/devir/schemas"
)

// fixture is a Log on a real server and real files. events holds what was committed, from sequence 1.
type fixture struct {
	*Log
	t         *testing.T
	js        jetstream.JetStream
	events    [][]byte
	publisher *Publisher
	// isServerDown makes the publisher's attempts to restart the server fail.
	isServerDown atomic.Bool
}

func newFixture(t *testing.T, replicas int) *fixture {
	t.Parallel()
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir()})
	expect.NoError(t, err)
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	expect.Equal(t, "server is ready", s.ReadyForConnections(time.Minute), true)
	f := &fixture{t: t, Log: openLog(t, Config{Conn: natstest.Connect(t, s), Replicas: replicas, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})}
	f.js, err = jetstream.New(f.Conn)
	expect.NoError(t, err)
	expect.NoError(t, f.CompleteTrail(t.Context()))
	if replicas == stream.Embedded {
		f.startPublisher()
	}
	return f
}

// openLog opens a Log with an empty trail.
func openLog(t *testing.T, config Config) *Log {
	config.Directory = t.TempDir()
	l, err := Open(t.Context(), config)
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, l.Trail.Close()) })
	return l
}

func (f *fixture) startPublisher() {
	f.publisher = f.NewPublisher(func() error {
		if f.isServerDown.Load() {
			return errors.New("the server is down")
		}
		return nil
	})
	expect.NoError(f.t, f.publisher.Start(f.t.Context(), 0, 0))
	var running sync.WaitGroup
	running.Go(func() { f.publisher.Run(f.t.Context()) })
	f.t.Cleanup(running.Wait)
}

// commitEvents stores count events, each with content of at least size bytes, in both copies.
func (f *fixture) commitEvents(count, size int) {
	var messages []commit.Message
	for range count {
		id := fmt.Sprint(len(f.events) + 1)
		event := schemas.Event{
			ID: id, Source: schemas.Gateway, Kind: schemas.PauseStarted, Time: time.Unix(1, 0), Data: &schemas.PauseData{},
		}
		event.Data.Base().Content = &schemas.Content{Task: fmt.Sprintf("%0*s", size, id)}
		data, err := event.Encode()
		expect.NoError(f.t, err)
		expect.NoError(f.t, f.Trail.Append([][]byte{data}))
		f.events, messages = append(f.events, data), append(messages, commit.Message{Subject: event.Subject(), Data: data})
	}
	expect.NoError(f.t, f.Trail.Sync())
	if f.publisher != nil {
		f.publisher.Enqueue(messages, 0)
		return
	}
	log, err := stream.Open(f.t.Context(), f.Conn, f.Replicas)
	expect.NoError(f.t, err)
	_, err = log.Append(f.t.Context(), messages)
	expect.NoError(f.t, err)
}

// getStream returns the stream once it holds every committed event.
func (f *fixture) getStream() jetstream.Stream {
	expect.NoError(f.t, stream.WaitForPublisher(f.t.Context(), f.Conn))
	s, err := f.js.Stream(f.t.Context(), schemas.StreamName)
	expect.NoError(f.t, err)
	return s
}

func (f *fixture) eraseEvent(seq uint64) {
	expect.NoError(f.t, f.Trail.RemoveContent([]uint64{seq}))
	expect.NoError(f.t, f.getStream().SecureDeleteMsg(f.t.Context(), seq))
	f.events[seq-1] = toLeaf(f.events[seq-1])
}

func (f *fixture) uploadSegments() {
	bucket, err := f.js.CreateObjectStore(f.t.Context(), jetstream.ObjectStoreConfig{Bucket: BucketName})
	expect.NoError(f.t, err)
	for _, info := range f.Trail.ListSealed() {
		data, err := os.ReadFile(info.Path)
		expect.NoError(f.t, err)
		_, err = bucket.PutBytes(f.t.Context(), fmt.Sprintf("%s-%x", FormatObjectName(info.FirstSeq, info.LastSeq), info.Digest), data)
		expect.NoError(f.t, err)
	}
}

// compareEvents returns the error of scanning every event through l, and checks those that it visits.
func (f *fixture) compareEvents(l *Log) error {
	var count int
	err := l.Scan(f.t.Context(), 1, uint64(len(f.events)), func(seq uint64, event []byte) error {
		count++
		expect.Equal(f.t, "sequence", seq, uint64(count))
		expect.Equal(f.t, "event", string(event), string(f.events[seq-1]))
		return nil
	})
	if err == nil {
		expect.Equal(f.t, "visited events", count, len(f.events))
	}
	return err
}

// compareRemoteEvents is compareEvents for another process, whose trail is empty.
func (f *fixture) compareRemoteEvents() error { return f.compareEvents(openLog(f.t, f.Config)) }

func TestScanFillsHolesAndPurgedPrefixFromUploadedSegments(t *testing.T) {
	f := newFixture(t, 1)
	f.commitEvents(6, 1)
	expect.NoError(t, f.Trail.Seal())
	f.uploadSegments()
	f.eraseEvent(5)
	f.uploadSegments()
	expect.NoError(t, f.getStream().Purge(t.Context(), jetstream.WithPurgeSequence(3)))
	f.commitEvents(2, 1)
	expect.NoError(t, f.compareRemoteEvents())

	other := openLog(t, f.Config)
	hash := sha256.Sum256(f.events[5])
	expect.NoError(t, other.CompleteTrail(t.Context(), Anchor{Seq: 6, Hash: hash[:]}))
	expect.Equal(t, "the copied trail's last sequence", other.Trail.LastSeq(), 6)
	expect.NoError(t, f.compareEvents(other))
}

func TestScanReportsLostMessage(t *testing.T) {
	f := newFixture(t, 1)
	f.commitEvents(3, 1)
	expect.NoError(t, f.getStream().DeleteMsg(t.Context(), 2))
	other := openLog(t, f.Config)
	expect.Contains(t, fmt.Sprint(f.compareEvents(other)), "event 2 is missing")
	expect.Equal(t, "the failure is damage", errors.Is(<-other.Failures(), stream.ErrDamaged), true)
}

func TestPublisherRefillsDeletedStream(t *testing.T) {
	f := newFixture(t, stream.Embedded)
	f.commitEvents(3, 1)
	f.eraseEvent(2)
	expect.NoError(t, f.js.DeleteStream(t.Context(), schemas.StreamName))
	f.commitEvents(2, 1)
	f.getStream()
	expect.NoError(t, f.compareRemoteEvents())
}

func TestPublisherBoundsItsLag(t *testing.T) {
	const eventSize = 512 << 10
	f := newFixture(t, stream.Embedded)
	f.isServerDown.Store(true)
	expect.NoError(t, f.js.DeleteStream(t.Context(), schemas.StreamName))
	f.commitEvents(1, 1)
	expect.NoError(t, f.publisher.WaitForCapacity(t.Context()))
	f.commitEvents(maxLagBytes/eventSize, eventSize)
	expired, cancel := context.WithCancel(t.Context())
	cancel()
	expect.Contains(t, fmt.Sprint(f.publisher.WaitForCapacity(expired)), "lags the trail")

	f.isServerDown.Store(false)
	expect.Equal(t, "messages", f.getStream().CachedInfo().State.Msgs, uint64(len(f.events)))
	expect.Equal(t, "lag", f.publisher.LagBytes(), 0)
}

func TestVerifyStreamRebuildsOnlyForLostMessage(t *testing.T) {
	f := newFixture(t, stream.Embedded)
	f.commitEvents(5, 1)
	f.eraseEvent(1)
	f.eraseEvent(3)
	expect.NoError(t, f.publisher.VerifyStream(t.Context(), 0))
	_, err := f.repairStream(t.Context(), 5, 0, nil)
	expect.NoError(t, err)
	expect.Equal(t, "messages with erased holes", f.getStream().CachedInfo().State.Msgs, 3)

	expect.NoError(t, f.getStream().DeleteMsg(t.Context(), 4))
	expect.NoError(t, f.publisher.VerifyStream(t.Context(), 0))
	f.commitEvents(1, 1)
	f.getStream()
	expect.NoError(t, f.compareRemoteEvents())
}

func TestRepairStreamAcceptsOnlyExpiredPrefix(t *testing.T) {
	f := newFixture(t, stream.Embedded)
	f.commitEvents(5, 1)
	expect.NoError(t, f.getStream().Purge(t.Context(), jetstream.WithPurgeSequence(4)))
	for _, expiredSeq := range []uint64{3, 1} {
		_, err := f.repairStream(t.Context(), 5, expiredSeq, nil)
		expect.NoError(t, err)
		expect.Equal(t, "first sequence", f.getStream().CachedInfo().State.FirstSeq, expiredSeq+1)
	}
}

// damageSealedSegment changes the last byte of the first sealed segment, which is content.
func (f *fixture) damageSealedSegment() {
	expect.NoError(f.t, f.Trail.Seal())
	path := f.Trail.ListSealed()[0].Path
	data, err := os.ReadFile(path)
	expect.NoError(f.t, err)
	data[len(data)-1] ^= 1
	expect.NoError(f.t, os.WriteFile(path, data, 0o600))
}

func TestReadRepairsDamagedTrail(t *testing.T) {
	f := newFixture(t, 1)
	f.commitEvents(3, 1)
	f.damageSealedSegment()
	expect.NoError(t, f.compareEvents(f.Log))
	expect.NoError(t, f.Trail.Verify())
}

func TestVerifyTrailRepairsDamage(t *testing.T) {
	f := newFixture(t, 1)
	f.commitEvents(3, 1)
	f.damageSealedSegment()
	expect.NoError(t, f.verifyTrail())
	expect.NoError(t, f.Trail.Verify())
}

func TestReadReportsDamageInBothCopies(t *testing.T) {
	f := newFixture(t, 1)
	f.commitEvents(3, 1)
	f.damageSealedSegment()
	expect.NoError(t, f.getStream().DeleteMsg(t.Context(), 2))
	expect.Contains(t, fmt.Sprint(f.compareEvents(f.Log)), "is damaged")
	expect.Contains(t, (<-f.Failures()).Error(), "00000000000000000001.seg", "event 2 is missing")
}
