package stream

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats-server/v2/server/archive"
	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/natstest"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/subprocess"
	"github.com/devir-dev/devir/schemas"
)

// The test mocks JetStream, and subscribes to the chunks only after the first has failed with ErrNoResponders.
func TestRestorerResendsChunkWithNoResponders(t *testing.T) {
	s := natstest.StartServer(t)
	restorer, jetStream := natstest.Connect(t, s), natstest.Connect(t, s)
	mockReply := func(subject, reply string) {
		_, err := jetStream.Subscribe(subject, func(m *nats.Msg) { _ = m.Respond([]byte(reply)) })
		expect.NoError(t, err)
		expect.NoError(t, jetStream.Flush())
	}
	mockReply("$JS.API.STREAM.RESTORE."+schemas.StreamName, `{"deliver_subject":"chunks"}`)

	restoreErr := make(chan error, 1)
	go func() {
		_, err := beginRestore(t.Context(), restorer, Manifest{})
		restoreErr <- err
	}()
	expect.NoError(t, subprocess.WaitUntil(proctest.NewWaitContext(t), "the first chunk has had no responders", func() bool { return restorer.Stats().InMsgs >= 2 }))
	mockReply("chunks", "")
	expect.NoError(t, <-restoreErr)
}

func TestNextBatchSizeShrinksToOneOnSlowDisk(t *testing.T) {
	for syncDuration, expected := range map[time.Duration]int{0: maxRestoreBatchRecords, time.Millisecond: 64, 100 * time.Millisecond: 1, 3 * time.Second: 1} {
		size, largest := 1, 1
		for range 100 {
			size = nextBatchSize(size, time.Duration(size)*syncDuration)
			largest = max(largest, size)
		}
		expect.Equal(t, fmt.Sprintf("the largest batch when fsync takes %s", syncDuration), largest, expected)
	}
}

func TestReadSnapshotReportsMissingSequence(t *testing.T) {
	for expected, seqs := range map[string][]uint64{
		"<nil>":                              {1, 2, 3, 0},
		"event 1 of 3 is corrupt or missing": {2, 3, 0},
		"event 2 of 3 is corrupt or missing": {1, 3, 0},
		"event 3 of 3 is corrupt or missing": {1, 2, 0},
		"reading event 3 of 3":               {1, 2},
	} {
		var snapshot bytes.Buffer
		entries := archive.NewWriter(s2.NewWriter(&snapshot, s2.WriterConcurrency(1)))
		expect.NoError(t, writeRecord(entries, Record{header: archive.Header{Name: stateEntry}}))
		for _, seq := range seqs {
			expect.NoError(t, writeRecord(entries, Record{header: archive.Header{Sequence: seq}}))
		}
		expect.NoError(t, entries.Flush())
		expect.Contains(t, fmt.Sprint(ReadSnapshot(&snapshot, 3, func(Record) error { return nil })), expected)
	}
}
