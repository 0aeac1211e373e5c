package segment_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/internal/testing/crashfs"
	"github.com/devir-dev/devir/internal/testing/eventtest"
	"github.com/devir-dev/devir/internal/testing/expect"
)

const (
	memoryDirectory = "trail"
	// workloadFrameEvents is the size of every frame of a workload, so a LastSeq that it does not divide shows a partial frame.
	workloadFrameEvents = 3
)

// workload appends, syncs, seals, removes content and reopens, and checks a simulated power failure before every operation of disk.
type workload struct {
	disk   *crashfs.FS
	events [][]byte
	// faultRate is the probability with which an operation of disk fails.
	faultRate float64

	// mutex guards the remaining fields, which the sealer's goroutine reads in the hook.
	mutex     sync.Mutex
	random    *rand.Rand
	syncedSeq uint64
	// isRemoved has a key for each sequence whose removal was requested, and is true once that was acknowledged.
	isRemoved map[uint64]bool
	violation error
}

func newWorkload(seed uint64, faultRate float64) *workload {
	w := &workload{
		disk: crashfs.New(), events: eventtest.NewGenerator(seed).GenerateEvents(9, 300, 2), faultRate: faultRate,
		random: rand.New(rand.NewPCG(seed, 1)), isRemoved: map[uint64]bool{},
	}
	w.disk.SetHook(w.checkPowerLoss)
	return w
}

func (w *workload) checkPowerLoss(operation crashfs.Operation, path string) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.violation == nil {
		err := w.checkRecovery(w.disk.SimulatePowerLoss(w.random), w.random.IntN(16) == 0)
		if err != nil {
			w.violation = fmt.Errorf("power loss before %s of %s: %w", operation, path, err)
		}
	}
	if w.random.Float64() < w.faultRate {
		return syscall.ENOSPC
	}
	return nil
}

// checkRecovery opens files and checks them. With isRepeated it also checks a second power failure, after one more frame.
func (w *workload) checkRecovery(files map[string][]byte, isRepeated bool) error {
	disk := crashfs.NewWithFiles(files)
	log, err := segment.Open(memoryDirectory, segment.Options{FS: disk, SegmentBytes: 8 << 10})
	if err != nil {
		return err
	}
	defer log.Close()
	events, err := readAllEvents(log)
	if err != nil {
		return err
	}
	if log.LastSeq() < w.syncedSeq || len(events)%workloadFrameEvents != 0 {
		return fmt.Errorf("LastSeq is %d, expected whole frames through at least %d", log.LastSeq(), w.syncedSeq)
	}
	for i, event := range events {
		isRemoved, isRequested := w.isRemoved[uint64(i+1)]
		if isAllowed := !isRemoved && bytes.Equal(event, w.events[i]) || isRequested && bytes.Equal(event, buildLeaf(w.events[i])); !isAllowed {
			return fmt.Errorf("event %d is %s", i+1, event)
		}
	}
	if !isRepeated || len(events) == len(w.events) {
		return nil
	}
	err = errors.Join(log.Append(w.events[len(events):][:workloadFrameEvents]), log.Sync(), log.Verify())
	if err != nil {
		return err
	}
	next := workload{events: w.events, isRemoved: w.isRemoved, syncedSeq: log.LastSeq()}
	return next.checkRecovery(disk.SimulatePowerLoss(w.random), false)
}

func (w *workload) updateState(update func()) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	update()
}

// retryOperation repeats operation while it fails with an injected fault.
func retryOperation(t *testing.T, operation func() error) {
	t.Helper()
	err := operation()
	for attempt := 0; errors.Is(err, syscall.ENOSPC) && attempt < 200; attempt++ {
		err = operation()
	}
	expect.NoError(t, err)
}

// runSteps runs the workload on fs, which is w.disk or wraps it, and returns the first violation.
func (w *workload) runSteps(t *testing.T, fs segment.FS, seed uint64) error {
	var log *segment.Log
	open := func() (err error) {
		log, err = segment.Open(memoryDirectory, segment.Options{FS: fs, SegmentBytes: 8 << 10})
		return err
	}
	retryOperation(t, open)
	steps := rand.New(rand.NewPCG(seed, 2))
	for log.LastSeq() < uint64(len(w.events)) {
		lastSeq := log.LastSeq() + workloadFrameEvents
		retryOperation(t, func() error { return log.Append(w.events[lastSeq-workloadFrameEvents : lastSeq]) })
		expect.Equal(t, "LastSeq", log.LastSeq(), lastSeq)
		switch steps.IntN(10) {
		case 0, 1:
			continue
		case 2:
			retryOperation(t, log.Seal)
		case 3, 4:
			seqs := []uint64{1 + steps.Uint64N(lastSeq), 1 + steps.Uint64N(lastSeq), lastSeq}
			slices.Sort(seqs)
			w.markRemoved(seqs, false)
			retryOperation(t, func() error { return log.RemoveContent(seqs) })
			w.markRemoved(seqs, true)
		case 5:
			_ = log.Close() // After an injected fault, the unsynced frames may be lost.
			retryOperation(t, open)
		}
		retryOperation(t, log.Sync)
		w.updateState(func() { w.syncedSeq = log.LastSeq() })
	}
	_ = log.Close()
	return w.violation
}

func (w *workload) markRemoved(seqs []uint64, isAcknowledged bool) {
	w.updateState(func() {
		for _, seq := range seqs {
			w.isRemoved[seq] = w.isRemoved[seq] || isAcknowledged
		}
	})
}

func TestPowerLossAtEveryWriteLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	for _, faultRate := range []float64{0, 0.08} {
		for seed := range uint64(expect.ScaleCount(16)) {
			t.Run(fmt.Sprintf("faultRate=%v,seed=%d", faultRate, seed), func(t *testing.T) {
				w := newWorkload(seed, faultRate)
				expect.NoError(t, w.runSteps(t, w.disk, seed))
			})
		}
	}
}

// syncSkippingFS omits the syncs of the paths that end in suffix.
type syncSkippingFS struct {
	segment.FS
	suffix string
}

type syncSkippingFile struct{ segment.File }

func (syncSkippingFile) SyncData() error { return nil }

func (f syncSkippingFS) OpenFile(path string, flag int) (segment.File, error) {
	file, err := f.FS.OpenFile(path, flag)
	if err == nil && strings.HasSuffix(path, f.suffix) {
		return syncSkippingFile{file}, nil
	}
	return file, err
}

func (f syncSkippingFS) SyncDirectory(path string) error {
	if strings.HasSuffix(path, f.suffix) {
		return nil
	}
	return f.FS.SyncDirectory(path)
}

func TestPowerLossCheckFailsWithoutEachSync(t *testing.T) {
	t.Parallel()
	for _, suffix := range []string{".wal", ".wal.tmp", ".seg.tmp", memoryDirectory, "."} {
		w := newWorkload(1, 0)
		if w.runSteps(t, syncSkippingFS{w.disk, suffix}, 1) == nil {
			t.Errorf("no violation without the syncs of paths that end in %q", suffix)
		}
	}
}

func TestLogIsUsableAfterFullDiskAndFailedSync(t *testing.T) {
	t.Parallel()
	disk, events := crashfs.New(), eventtest.NewGenerator(1).GenerateEvents(2, 600, 1)
	log := openLog(t, memoryDirectory, segment.Options{FS: disk})
	var remainingFaults atomic.Int64
	injectFaults := func(failing crashfs.Operation, count int64) {
		remainingFaults.Store(count)
		disk.SetHook(func(operation crashfs.Operation, _ string) error {
			if operation == failing && remainingFaults.Add(-1) >= 0 {
				return syscall.ENOSPC
			}
			return nil
		})
	}
	injectFaults(crashfs.Write, 2)
	expect.Equal(t, "Append returns ENOSPC", errors.Is(log.Append(events[:7]), syscall.ENOSPC), true)
	expect.Equal(t, "LastSeq after a failed Append", log.LastSeq(), 0)

	// Only the allocation ahead of the frame fails.
	injectFaults(crashfs.Write, 1)
	expect.NoError(t, log.Append(events[:7]))

	injectFaults(crashfs.SyncData, 1)
	expect.Equal(t, "Sync returns ENOSPC", errors.Is(log.Sync(), syscall.ENOSPC), true)
	expect.Equal(t, "LastSeq after a failed Sync", log.LastSeq(), 7)
	appendAndSync(t, log, events[7:], 7)
	files := disk.SimulatePowerLoss(rand.New(rand.NewPCG(1, 1)))
	expectEvents(t, openLog(t, memoryDirectory, segment.Options{FS: crashfs.NewWithFiles(files)}), events)
}
