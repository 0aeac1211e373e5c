package segment_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/internal/storage/trail"
	"github.com/devir-dev/devir/internal/testing/eventtest"
	"github.com/devir-dev/devir/internal/testing/expect"
)

func openLog(t testing.TB, directory string, options segment.Options) *segment.Log {
	t.Helper()
	log, err := segment.Open(directory, options)
	expect.NoError(t, err)
	t.Cleanup(func() { _ = log.Close() })
	return log
}

func appendAndSync(t testing.TB, log *segment.Log, events [][]byte, frameEvents int) {
	t.Helper()
	for frame := range slices.Chunk(events, frameEvents) {
		expect.NoError(t, log.Append(frame))
		expect.NoError(t, log.Sync())
	}
}

func readAllEvents(log *segment.Log) (events [][]byte, err error) {
	err = log.Scan(1, log.LastSeq(), true, func(_ uint64, event []byte) error {
		events = append(events, event)
		return nil
	})
	return events, err
}

func expectEvents(t testing.TB, log *segment.Log, expected [][]byte) {
	t.Helper()
	actual, err := readAllEvents(log)
	expect.NoError(t, err)
	expect.Equal(t, "event count", len(actual), len(expected))
	for i := range expected {
		if !bytes.Equal(actual[i], expected[i]) {
			t.Fatalf("event %d:\n  actual: %.600s\nexpected: %.600s", i+1, actual[i], expected[i])
		}
	}
}

func buildLeaf(event []byte) []byte {
	leaf, _ := new(trail.LeafHasher).SealContent(event)
	return leaf
}

func computeRoot(events [][]byte) tlog.Hash {
	var frontier trail.Frontier
	for _, event := range events {
		frontier.AddLeaf(tlog.RecordHash(buildLeaf(event)))
	}
	return frontier.Tree().Hash
}

func expectRoot(t testing.TB, log *segment.Log, events [][]byte) {
	t.Helper()
	root, err := tlog.TreeHash(int64(len(events)), log)
	expect.NoError(t, err)
	expect.Equal(t, fmt.Sprintf("root of %d events", len(events)), root, computeRoot(events))
}

func TestReadsMatchAppendsAcrossSegmentsAndRestarts(t *testing.T) {
	t.Parallel()
	directory, options := filepath.Join(t.TempDir(), "trail"), segment.Options{SegmentBytes: 150 << 10}
	events := eventtest.NewGenerator(1).GenerateEvents(330, 600, 8)
	log := openLog(t, directory, options)
	appendAndSync(t, log, events, 97)
	for range 3 {
		expectEvents(t, log, events)
		for _, size := range []int{1, 255, 256, 257, 1024, 2047, 2048, len(events)} {
			expectRoot(t, log, events[:size])
		}
		expect.NoError(t, log.Scan(1, log.LastSeq(), false, func(seq uint64, leaf []byte) error {
			expect.Equal(t, "leaf", string(leaf), string(buildLeaf(events[seq-1])))
			return nil
		}))
		first, last := string(trail.ExtractSubject(events[0])), string(trail.ExtractSubject(events[len(events)-1]))
		sequences, err := log.FindSequencesOf([]string{last, first}, 2, log.LastSeq())
		expect.NoError(t, err)
		expect.Equal(t, "sequences", fmt.Sprint(sequences), "[2 3 4 33 34 35 2301 2302 2303 2304 2308 2309 2310]")
		expect.NoError(t, log.Verify())
		expect.NoError(t, log.Close())
		log = openLog(t, directory, options)
		expectEvents(t, log, events)
		expect.NoError(t, log.Seal())
	}
}

func TestUnusualEventsAreStoredExactly(t *testing.T) {
	t.Parallel()
	_, large := eventtest.NewGenerator(2).GenerateDelegation(3 << 20)
	events := append(slices.Clone(large), []byte("x"), []byte(`{"data":{"content":null}}`), []byte(`{"data":{"content":{"unterminated`),
		[]byte(`{"data":{"content":"sha256:`+strings.Repeat("AB", 32)+`"}}`), buildLeaf(large[0]), []byte(`{"data":{"content":{}}}`))
	directory := t.TempDir()
	log := openLog(t, directory, segment.Options{})
	expect.NoError(t, log.Append(events))
	expect.NoError(t, log.Close())
	log = openLog(t, directory, segment.Options{})
	expect.NoError(t, log.Seal())
	expectEvents(t, log, events)
	expectRoot(t, log, events)

	data, err := os.ReadFile(log.ListSealed()[0].Path)
	expect.NoError(t, err)
	sealed, err := segment.ParseSealed(data)
	expect.NoError(t, err)
	expect.Equal(t, "LastSeq", sealed.LastSeq, log.LastSeq())
	event, err := sealed.ReadEvent(1)
	expect.NoError(t, err)
	expect.Equal(t, "first event is equal", bytes.Equal(event, events[0]), true)
}

func TestInvalidArgumentsAreRefused(t *testing.T) {
	t.Parallel()
	log := openLog(t, t.TempDir(), segment.Options{})
	expect.NoError(t, log.Append([][]byte{[]byte("{}"), []byte("{}")}))
	for _, seq := range []uint64{0, 3} {
		_, err := log.ReadEvent(seq)
		expect.Equal(t, "ReadEvent returns ErrNoEvent", errors.Is(err, segment.ErrNoEvent), true)
		expect.Equal(t, "RemoveContent returns ErrNoEvent", errors.Is(log.RemoveContent([]uint64{seq}), segment.ErrNoEvent), true)
	}
	_, err := log.ReadHashes([]int64{3})
	expect.Equal(t, "ReadHashes returns ErrNoEvent", errors.Is(err, segment.ErrNoEvent), true)
	expect.Contains(t, fmt.Sprint(log.RemoveContent([]uint64{2, 1})), "not ascending")
	expect.Contains(t, fmt.Sprint(log.Append([][]byte{[]byte("{}"), nil})), "events[1] has 0 bytes")
	expect.NoError(t, log.Close())
	expect.Equal(t, "Append returns ErrClosed", errors.Is(log.Append([][]byte{[]byte("{}")}), segment.ErrClosed), true)
	expect.Equal(t, "LastSeq", log.LastSeq(), 2)
}

func TestReadsRunDuringAppendsSealingAndRemoval(t *testing.T) {
	t.Parallel()
	events := eventtest.NewGenerator(3).GenerateEvents(100, 600, 4)
	log := openLog(t, t.TempDir(), segment.Options{SegmentBytes: 32 << 10})
	appendAndSync(t, log, events[:7], 7)
	var workers sync.WaitGroup
	for _, operation := range []func(lastSeq uint64) error{
		func(uint64) error { return log.Sync() },
		func(uint64) error { return log.Verify() },
		func(lastSeq uint64) error { return log.RemoveContent([]uint64{lastSeq / 2, lastSeq - 6}) },
		func(lastSeq uint64) error {
			root, err := tlog.TreeHash(int64(lastSeq), log)
			if err == nil && root != computeRoot(events[:lastSeq]) {
				return fmt.Errorf("wrong root of %d events", lastSeq)
			}
			return err
		},
	} {
		workers.Go(func() {
			for range 20 {
				err := operation(log.LastSeq())
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	defer workers.Wait()
	appendAndSync(t, log, events[7:], 7)
	expectRoot(t, log, events)
}
