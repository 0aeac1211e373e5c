package segment_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/internal/testing/crashfs"
	"github.com/devir-dev/devir/internal/testing/eventtest"
	"github.com/devir-dev/devir/internal/testing/expect"
)

// fixture is a log with sealed segments from 1 and 5, and an active one from 8 whose frames start at 8, 11 and 14.
type fixture struct {
	events [][]byte
	// files is the state after the last Sync, and powerLossFiles the same without the header's record of that Sync.
	files, powerLossFiles map[string][]byte
}

var (
	firstSealedPath  = filepath.Join(memoryDirectory, "00000000000000000001.seg")
	secondSealedPath = filepath.Join(memoryDirectory, "00000000000000000005.seg")
	activePath       = filepath.Join(memoryDirectory, "00000000000000000008.wal")
)

func newFixture(t *testing.T) *fixture {
	disk, f := crashfs.New(), &fixture{events: eventtest.NewGenerator(1).GenerateEvents(2, 40, 1)}
	log := openLog(t, memoryDirectory, segment.Options{FS: disk})
	for _, events := range [][][]byte{f.events[:4], f.events[4:7]} {
		expect.NoError(t, log.Append(events))
		expect.NoError(t, log.Seal())
	}
	appendAndSync(t, log, f.events[7:13], 3)
	previousHeader := disk.ReadFiles()[activePath][:512]
	appendAndSync(t, log, f.events[13:], 1)
	f.files = disk.ReadFiles()
	// Keep one sector of the preallocated space.
	f.files[activePath] = f.files[activePath][:len(bytes.TrimRight(f.files[activePath], "\x00"))+512]
	f.powerLossFiles = replaceFile(f.files, activePath, slices.Concat(previousHeader, f.files[activePath][512:]))
	return f
}

// replaceFile returns a copy of files in which path holds data, or is missing if that is nil.
func replaceFile(files map[string][]byte, path string, data []byte) map[string][]byte {
	files = maps.Clone(files)
	files[path] = data
	if data == nil {
		delete(files, path)
	}
	return files
}

func changeByte(data []byte, offset int, mask byte) []byte {
	data = slices.Clone(data)
	data[offset] ^= mask
	return data
}

func newCopyReader(events [][]byte) func(uint64) ([]byte, error) {
	return func(seq uint64) ([]byte, error) {
		if seq > uint64(len(events)) {
			return nil, segment.ErrNoEvent
		}
		return events[seq-1], nil
	}
}

func requireDamage(t *testing.T, err error, path string) *segment.DamageError {
	t.Helper()
	damage, isDamage := errors.AsType[*segment.DamageError](err)
	if !isDamage {
		t.Fatalf("expected a DamageError for %s, got %v", path, err)
	}
	expect.Equal(t, "damaged path", damage.Path, path)
	return damage
}

// checkDetectionAndRepair requires the same events or a DamageError for path, and then the same events after a repair.
func (f *fixture) checkDetectionAndRepair(t *testing.T, files map[string][]byte, path string) (isDetected bool) {
	t.Helper()
	options := segment.Options{FS: crashfs.NewWithFiles(files)}
	log, err := segment.Open(memoryDirectory, options)
	if isDetected = err != nil; isDetected {
		_ = requireDamage(t, err, path)
		log, err = segment.OpenAndRepair(memoryDirectory, options, newCopyReader(f.events))
		expect.NoError(t, err)
	}
	defer log.Close()
	_, err = readAllEvents(log)
	if err == nil {
		expectEvents(t, log, f.events)
		err = log.Verify()
	}
	if err != nil {
		isDetected = true
		expect.NoError(t, log.Repair(requireDamage(t, err, path), newCopyReader(f.events)))
		expect.NoError(t, log.Verify())
		expectEvents(t, log, f.events)
	}
	return isDetected
}

func TestChangedByteIsDetectedAndRepaired(t *testing.T) {
	t.Parallel()
	f, random := newFixture(t), rand.New(rand.NewPCG(1, 1))
	// powerLossFiles is the harder case: only its own sectors show that the last frame was written.
	for _, path := range []string{firstSealedPath, secondSealedPath, activePath} {
		data := f.powerLossFiles[path]
		for offset := 0; offset < len(data); offset += 4 / expect.ScaleCount(4) {
			changed := changeByte(data, offset, byte(1+random.IntN(255)))
			isDetected := f.checkDetectionAndRepair(t, replaceFile(f.powerLossFiles, path, changed), path)
			expect.Equal(t, fmt.Sprintf("change at offset %d of %s is detected", offset, path), isDetected, path != activePath || offset < len(data)-512)
			if path != activePath {
				_, err := segment.ParseSealed(changed)
				_ = requireDamage(t, err, "in memory")
			}
		}
	}
}

func TestMissingTruncatedOrZeroedFileIsDamage(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for path, data := range f.files {
		variants, usedSize := [][]byte{nil}, len(bytes.TrimRight(data, "\x00"))
		for size := 0; size < usedSize; size += 128 {
			variants = append(variants, data[:size], slices.Concat(data[:size], make([]byte, len(data)-size)))
		}
		for start := 0; start+512 <= usedSize; start += 512 {
			variants = append(variants, slices.Concat(data[:start], make([]byte, 512), data[start+512:]))
		}
		for i, variant := range variants {
			expect.Equal(t, fmt.Sprintf("variant %d of %s is detected", i, path), f.checkDetectionAndRepair(t, replaceFile(f.files, path, variant), path), true)
		}
	}
}

func TestRepairRefusesShorterOrDifferentCopy(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	active, different := f.powerLossFiles[activePath], eventtest.NewGenerator(2).GenerateEvents(2, 40, 1)
	damagedTail := changeByte(active, len(active)-600, 1)
	for name, c := range map[string]struct {
		path, message string
		data          []byte
		otherCopy     [][]byte
	}{
		"last frame, shorter copy":     {activePath, "reading event 14", damagedTail, f.events[:13]},
		"last frame, different copy":   {activePath, "different events", damagedTail, different},
		"missing file, different copy": {firstSealedPath, "different events", nil, different},
		"truncated, different copy":    {secondSealedPath, "different events", f.files[secondSealedPath][:len(f.files[secondSealedPath])-1], different},
	} {
		t.Run(name, func(t *testing.T) {
			files := replaceFile(f.powerLossFiles, c.path, c.data)
			disk := crashfs.NewWithFiles(files)
			_, err := segment.OpenAndRepair(memoryDirectory, segment.Options{FS: disk}, newCopyReader(c.otherCopy))
			expect.Contains(t, fmt.Sprint(err), c.message)
			_ = requireDamage(t, err, c.path)
			expect.Equal(t, "files are unchanged", maps.EqualFunc(disk.ReadFiles(), files, bytes.Equal), true)
		})
	}
}

func TestRepairKeepsFramesThatTheCopyLacks(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	disk := crashfs.NewWithFiles(replaceFile(f.powerLossFiles, activePath, changeByte(f.powerLossFiles[activePath], 600, 1)))
	log, err := segment.OpenAndRepair(memoryDirectory, segment.Options{FS: disk}, newCopyReader(f.events[:10]))
	expect.NoError(t, err)
	defer log.Close()
	expectEvents(t, log, f.events)
}

func TestRepairRewritesActiveSegmentFromMemory(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	disk := crashfs.NewWithFiles(f.files)
	log := openLog(t, memoryDirectory, segment.Options{FS: disk})
	expect.NoError(t, disk.Remove(activePath))
	expect.NoError(t, log.Repair(requireDamage(t, log.Verify(), activePath), newCopyReader(nil)))
	appendAndSync(t, log, f.events[:1], 1)
	expect.NoError(t, log.Close())
	expectEvents(t, openLog(t, memoryDirectory, segment.Options{FS: disk}), append(f.events, f.events[0]))
}

func TestRecoverRepairsDuringReadAndKeepsContentRemoved(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	disk := crashfs.NewWithFiles(f.files)
	log := openLog(t, memoryDirectory, segment.Options{FS: disk})
	expect.NoError(t, log.RemoveContent([]uint64{1}))
	files := disk.ReadFiles()
	disk = crashfs.NewWithFiles(replaceFile(files, firstSealedPath, changeByte(files[firstSealedPath], len(files[firstSealedPath])-1, 1)))
	var damaged *segment.Log
	damaged = openLog(t, memoryDirectory, segment.Options{FS: disk, Recover: func(damage *segment.DamageError) error {
		return damaged.Repair(damage, newCopyReader(f.events))
	}})
	expectEvents(t, damaged, slices.Concat([][]byte{buildLeaf(f.events[0])}, f.events[1:]))
}
