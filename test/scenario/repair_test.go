package scenario

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
)

// These paths are relative to the data directory of `devir up`.
const (
	trailDir         = "trail-all"
	trailFiles       = trailDir + "/0*"
	streamDir        = "jetstream/DEVIR/streams/DELEGATION"
	firstStreamBlock = streamDir + "/msgs/1.blk"
	streamIndex      = streamDir + "/msgs/index.db"
)

// copyDataDir omits the content of the reserve, which is sparse.
func copyDataDir(t *testing.T, dataDir string) string {
	copied := t.TempDir()
	expect.NoError(t, os.Truncate(filepath.Join(dataDir, "reserve"), 0))
	expect.NoError(t, os.CopyFS(copied, os.DirFS(dataDir)))
	for _, dir := range []string{dataDir, copied} {
		expect.NoError(t, os.Truncate(filepath.Join(dir, "reserve"), 8<<20))
	}
	return copied
}

func readStreamEvents(e *servertest.Env) (events []string) {
	for index, stored := range e.ReadEvents() {
		expect.Equal(e.T, "sequence", stored.Seq, uint64(index+1))
		events = append(events, string(stored.Bytes))
	}
	return events
}

// startAndCompareCopies starts and stops a server, checks that its trail is intact and equals its stream, and returns their events.
func startAndCompareCopies(t *testing.T, dataDir string) []string {
	e := servertest.Open(t, nil, dataDir)
	events := readStreamEvents(e)
	e.Stop()
	trail, err := segment.Open(filepath.Join(dataDir, trailDir), segment.Options{})
	expect.NoError(t, err)
	defer trail.Close()
	expect.NoError(t, trail.Scan(1, uint64(len(events)), true, func(seq uint64, event []byte) error {
		expect.Equal(t, fmt.Sprint("the trail's event ", seq), string(event), events[seq-1])
		return nil
	}))
	return events
}

// stoppedData is the directory of a stopped server, whose trail has a sealed and an active segment.
type stoppedData struct {
	dataDir string
	events  []string
}

func createStoppedData(t *testing.T) stoppedData {
	e, _ := startInFlightWork(t)
	e.Stop()
	trail, err := segment.Open(filepath.Join(e.DataDir, trailDir), segment.Options{})
	expect.NoError(t, err)
	expect.NoError(t, trail.Seal())
	expect.NoError(t, trail.Close())
	e.Start()
	submitRequest(e, "1")
	events := readStreamEvents(e)
	e.Stop()
	return stoppedData{e.DataDir, events}
}

// requireRepair damages a copy of the directory, and checks that a start restores every event in both copies.
func (s stoppedData) requireRepair(t *testing.T, name string, damage func(dataDir string) error) {
	t.Run(name, func(t *testing.T) {
		dataDir := copyDataDir(t, s.dataDir)
		expect.NoError(t, damage(dataDir))
		events := startAndCompareCopies(t, dataDir)
		expect.Equal(t, "the history is kept", slices.Equal(events[:min(len(events), len(s.events))], s.events), true)
	})
}

func flipBit(path string, offset int) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	data[offset] ^= 1 << (offset % 8)
	return os.WriteFile(path, data, 0o600)
}

func removePaths(dataDir string, patterns ...string) error {
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(dataDir, pattern))
		if err != nil || len(paths) == 0 {
			return fmt.Errorf("no file matches %s: %w", pattern, err)
		}
		err = os.RemoveAll(paths[0])
		if err != nil {
			return err
		}
	}
	return nil
}

// sampleOffsets returns the first and the last offset of a file, and random ones.
func sampleOffsets(size int) []int {
	offsets, random, count := []int{0, size - 1}, rand.New(rand.NewPCG(1, 2)), 12
	if testing.Short() {
		count = 2
	}
	for range count {
		offsets = append(offsets, random.IntN(size))
	}
	return offsets
}

func TestStartRepairsChangedByteInTrail(t *testing.T) {
	s := createStoppedData(t)
	for name, data := range readTrailFiles(t, s.dataDir) {
		// An active segment ends with preallocated zeros.
		usedSize := len(data)
		for data[usedSize-1] == 0 {
			usedSize--
		}
		for _, offset := range append(sampleOffsets(usedSize), len(data)-1) {
			s.requireRepair(t, fmt.Sprint(name, " at ", offset), func(dataDir string) error { return flipBit(filepath.Join(dataDir, trailDir, name), offset) })
		}
	}
}

func TestStartRepairsChangedByteInStream(t *testing.T) {
	s := createStoppedData(t)
	block := readFile(t, filepath.Join(s.dataDir, firstStreamBlock))
	// A record has its length, sequence, time, subject length, subject, and header length. Its checksum omits both other lengths.
	headerLengthOffset := 22 + int(block[20])
	for _, offset := range append(sampleOffsets(len(block)), 4, 12, 20, 22, headerLengthOffset) {
		s.requireRepair(t, fmt.Sprint("after a stop, at ", offset), func(dataDir string) error {
			return flipBit(filepath.Join(dataDir, firstStreamBlock), offset)
		})
		s.requireRepair(t, fmt.Sprint("after a kill, at ", offset), func(dataDir string) error {
			return errors.Join(removePaths(dataDir, streamIndex), flipBit(filepath.Join(dataDir, firstStreamBlock), offset))
		})
	}
	for _, name := range []string{streamIndex, streamDir + "/meta.inf", streamDir + "/meta.sum"} {
		s.requireRepair(t, filepath.Base(name), func(dataDir string) error { return flipBit(filepath.Join(dataDir, name), 10) })
	}
}

func TestStartRepairsEitherLostCopy(t *testing.T) {
	s := createStoppedData(t)
	for _, patterns := range [][]string{
		{"jetstream"}, {firstStreamBlock}, {"jetstream", "checkpoint-all.db", "watermark-all"},
		{trailDir}, {trailDir + "/*.seg"}, {trailDir + "/*.wal"}, {trailDir, "checkpoint-all.db", "watermark-all"},
	} {
		s.requireRepair(t, fmt.Sprint("without ", patterns), func(dataDir string) error { return removePaths(dataDir, patterns...) })
	}
	for _, pattern := range []string{firstStreamBlock, trailDir + "/*.seg", trailDir + "/*.wal"} {
		s.requireRepair(t, "truncated "+pattern, func(dataDir string) error {
			paths, err := filepath.Glob(filepath.Join(dataDir, pattern))
			expect.NoError(t, err)
			return os.Truncate(paths[0], 1000)
		})
	}
}

func TestStartFailsIfBothCopiesLackAnAcknowledgedEvent(t *testing.T) {
	s := createStoppedData(t)
	for _, patterns := range [][]string{
		{"jetstream", trailDir}, {"jetstream", trailDir + "/*.seg"}, {"jetstream", trailDir + "/*.wal"},
		{"jetstream", trailDir, "checkpoint-all.db"}, {"jetstream", trailDir, "watermark-all"},
	} {
		t.Run(fmt.Sprint("without ", patterns), func(t *testing.T) {
			dataDir := copyDataDir(t, s.dataDir)
			expect.NoError(t, removePaths(dataDir, patterns...))
			for range 2 {
				expect.Contains(t, getStartError(t, dataDir), "the stream is damaged", "devir restore")
			}
		})
	}
}

func TestBackupFailsWhileStreamLacksAcknowledgedEvents(t *testing.T) {
	s := createStoppedData(t)
	blockPath := filepath.Join(s.dataDir, firstStreamBlock)
	expect.NoError(t, os.Truncate(blockPath, int64(len(readFile(t, blockPath))-1)))
	serveStreamOnly(t, s.dataDir, 0)
	expect.Contains(t, getBackupError(t, s.dataDir), "no backup was written", "was acknowledged")
}
