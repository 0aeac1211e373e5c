package stream

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/core/commit"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/natstest"
	"github.com/devir-dev/devir/schemas"
)

// connectToJetStream starts a NATS server with JetStream and no stream.
func connectToJetStream(t *testing.T) *nats.Conn {
	t.Helper()
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir()})
	expect.NoError(t, err)
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	expect.Equal(t, "server is ready", s.ReadyForConnections(time.Minute), true)
	return natstest.Connect(t, s)
}

func openTestLog(t *testing.T) *Log {
	t.Helper()
	t.Parallel()
	log, err := Open(t.Context(), connectToJetStream(t), 1)
	expect.NoError(t, err)
	return log
}

// newMessages returns the events with the IDs first to last, each of which expects its ID as its sequence.
func newMessages(t *testing.T, first, last uint64) (messages []commit.Message) {
	for seq := first; seq <= last; seq++ {
		event := schemas.Event{ID: strconv.FormatUint(seq, 10), Source: schemas.Gateway, Kind: schemas.PauseStarted, Time: time.Unix(1, 0), Data: &schemas.PauseData{}}
		data, err := event.Encode()
		expect.NoError(t, err)
		messages = append(messages, commit.Message{Subject: event.Subject(), Data: data, ID: event.ID, ExpectedSeq: seq})
	}
	return messages
}

func appendEvents(t *testing.T, log *Log, first, last uint64) {
	t.Helper()
	lastSeq, err := log.Append(t.Context(), newMessages(t, first, last))
	expect.NoError(t, err)
	expect.Equal(t, "sequence returned by Append", lastSeq, last)
}

// expectEvents checks that the stream holds exactly the events with the IDs 1 to count.
func expectEvents(t *testing.T, log *Log, count uint64) {
	t.Helper()
	lastSeq, err := log.GetLastSeq(t.Context())
	expect.NoError(t, err)
	expect.Equal(t, "last sequence", lastSeq, count)
	for seq := uint64(1); seq <= count; seq++ {
		data, err := log.GetEvent(t.Context(), seq)
		expect.NoError(t, err)
		expect.Equal(t, "event", string(data), string(newMessages(t, seq, seq)[0].Data))
	}
}

func expectErrorIs(t *testing.T, err, expected error) {
	t.Helper()
	if !errors.Is(err, expected) {
		t.Fatalf("got error %v, expected %v", err, expected)
	}
}

func TestAppendStoresMessagesInOrder(t *testing.T) {
	log := openTestLog(t)
	var lastSeq uint64
	for _, count := range []uint64{1, minBatchSize - 1, minBatchSize, maxBatchSize + 2} {
		appendEvents(t, log, lastSeq+1, lastSeq+count)
		lastSeq += count
	}
	expectEvents(t, log, lastSeq)
}

func TestAppendStoresNothingAfterConflict(t *testing.T) {
	for name, addConflict := range map[string]func(*commit.Message){
		"duplicate ID":       func(m *commit.Message) { m.ID = "1" },
		"wrong ExpectedSeq":  func(m *commit.Message) { m.ExpectedSeq = 2 },
		"stale commit.Fence": func(m *commit.Message) { m.Fence = commit.Fence{Subject: m.Subject, Seq: 1} },
	} {
		t.Run(name, func(t *testing.T) {
			log := openTestLog(t)
			appendEvents(t, log, 1, 2)
			for _, count := range []uint64{1, 3, minBatchSize} {
				messages := newMessages(t, 3, 2+count)
				addConflict(&messages[0])
				_, err := log.Append(t.Context(), messages)
				expectErrorIs(t, err, commit.ErrConflict)
				expectEvents(t, log, 2)
			}
		})
	}
}

func TestPublishStoresNothingAtAnotherSequence(t *testing.T) {
	log := openTestLog(t)
	expect.NoError(t, log.Publish(t.Context(), 1, newMessages(t, 1, 3)))
	expectErrorIs(t, log.Publish(t.Context(), 5, newMessages(t, 5, 7)), commit.ErrConflict)
	expectEvents(t, log, 3)
}

func TestPurgedTermAllowsOnlyANewTerm(t *testing.T) {
	log := openTestLog(t)
	termSubject := schemas.PolicyChecker.TermSubject()
	appendFenced := func(subject string, termSeq uint64) error {
		_, err := log.Append(t.Context(), []commit.Message{{Subject: subject, Fence: commit.Fence{Subject: termSubject, Seq: termSeq}}})
		return err
	}
	eventSubject := newMessages(t, 1, 1)[0].Subject
	expect.NoError(t, appendFenced(termSubject, 0))
	expect.NoError(t, appendFenced(eventSubject, 1))
	expect.NoError(t, log.stream.Purge(t.Context(), jetstream.WithPurgeSequence(2)))
	expectErrorIs(t, appendFenced(eventSubject, 1), commit.ErrConflict)
	_, err := log.GetLastSeq(t.Context())
	expect.NoError(t, err)
	expect.Contains(t, fmt.Sprint(appendFenced(eventSubject, 1)), "must be renewed")
	expect.NoError(t, appendFenced(termSubject, 1))
	expectErrorIs(t, appendFenced(termSubject, 1), commit.ErrConflict)
	expect.NoError(t, appendFenced(eventSubject, 3))
}

func TestReaderStartsAtSequenceAndFollowsAppends(t *testing.T) {
	log := openTestLog(t)
	appendEvents(t, log, 1, 2)
	reader, err := log.NewReader(t.Context(), 2)
	expect.NoError(t, err)
	undecodable := newMessages(t, 3, 3)
	undecodable[0].Data = []byte("not an event")
	_, err = log.Append(t.Context(), undecodable)
	expect.NoError(t, err)

	for _, expectedSeq := range []uint64{2, 3} {
		stored, err := reader.Next(t.Context())
		expect.NoError(t, err)
		expect.Equal(t, "sequence", stored.Seq, expectedSeq)
		expect.Equal(t, "decoding failed", stored.Err != nil, expectedSeq == 3)
	}
	reader.Close()
	_, err = reader.Next(t.Context())
	expectErrorIs(t, err, ErrStalled)
}

func TestGetEventReturnsNilPastLastSequence(t *testing.T) {
	log := openTestLog(t)
	appendEvents(t, log, 1, 1)
	for seq, expected := range map[uint64][]byte{1: newMessages(t, 1, 1)[0].Data, 2: nil} {
		data, err := log.GetEvent(t.Context(), seq)
		expect.NoError(t, err)
		expect.Equal(t, fmt.Sprint("event ", seq), string(data), string(expected))
	}
}

func TestSnapshotRestoresSameEventsAfterActivate(t *testing.T) {
	source := openTestLog(t)
	appendEvents(t, source, 1, 20)
	var snapshot bytes.Buffer
	expect.NoError(t, WriteSnapshot(&snapshot, func(visit func(Record) error) error {
		return ScanSnapshot(t.Context(), source.js.Conn(), false, visit)
	}))

	conn := connectToJetStream(t)
	expect.NoError(t, Rebuild(t.Context(), conn, RebuildPlan{
		Config: NewConfig(1), LastSeq: 20,
		Records: func(visit func(Record) error) error { return ReadSnapshot(&snapshot, 20, visit) },
		BeforeActivate: func() error {
			_, err := Open(t.Context(), conn, 1)
			expectErrorIs(t, err, errRestoreUnfinished)
			return nil
		},
	}))
	restored, err := Open(t.Context(), conn, 1)
	expect.NoError(t, err)
	expectEvents(t, restored, 20)
}

func TestCheckConfigNamesEachUnsafeSetting(t *testing.T) {
	expect.NoError(t, checkConfig(NewConfig(3), 3))
	expect.NoError(t, checkConfig(NewConfig(Embedded), Embedded))
	expectErrorIs(t, checkConfig(jetstream.StreamConfig{DenyDelete: true}, 1), ErrFormat1)
	for setting, edit := range map[string]func(*jetstream.StreamConfig){
		"file storage":     func(c *jetstream.StreamConfig) { c.Storage = jetstream.MemoryStorage },
		"persist_mode":     func(c *jetstream.StreamConfig) { c.PersistMode = jetstream.AsyncPersistMode },
		"3 replicas":       func(c *jetstream.StreamConfig) { c.Replicas = 1 },
		"discard new":      func(c *jetstream.StreamConfig) { c.Discard = jetstream.DiscardOld },
		"max_age":          func(c *jetstream.StreamConfig) { c.MaxAge = time.Hour },
		"max_msgs_per":     func(c *jetstream.StreamConfig) { c.MaxMsgsPerSubject = 1000 },
		"deny_purge":       func(c *jetstream.StreamConfig) { c.DenyPurge = true },
		"rollups":          func(c *jetstream.StreamConfig) { c.AllowRollup = true },
		"duplicate_window": func(c *jetstream.StreamConfig) { c.Duplicates = time.Second },
	} {
		config := NewConfig(3)
		edit(&config)
		err := checkConfig(config, 3)
		expectErrorIs(t, err, ErrUnsafe)
		expect.Contains(t, err.Error(), setting)
	}
}

func TestIsFromQuorumLeaderRequiresActiveMajority(t *testing.T) {
	active, inactive, neverSeen := &jetstream.PeerInfo{Active: time.Second}, &jetstream.PeerInfo{Active: maxPeerInactivity}, &jetstream.PeerInfo{}
	newLeaderInfo := func(peers ...*jetstream.PeerInfo) *jetstream.ClusterInfo {
		return &jetstream.ClusterInfo{LeaderSince: new(time.Unix(1, 0)), Replicas: peers}
	}
	expect.Equal(t, "no cluster info", isFromQuorumLeader(nil), false)
	expect.Equal(t, "follower", isFromQuorumLeader(&jetstream.ClusterInfo{Replicas: []*jetstream.PeerInfo{active, active}}), false)
	expect.Equal(t, "2 of 3 nodes", isFromQuorumLeader(newLeaderInfo(active, inactive)), true)
	expect.Equal(t, "1 of 3 nodes", isFromQuorumLeader(newLeaderInfo(neverSeen, inactive)), false)
	expect.Equal(t, "2 of 5 nodes", isFromQuorumLeader(newLeaderInfo(active, inactive, inactive, inactive)), false)
}
