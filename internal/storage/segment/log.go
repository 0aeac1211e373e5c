package segment

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
)

// DefaultSegmentBytes is the default of Options.SegmentBytes.
const DefaultSegmentBytes = 16 << 20

// Options configures a Log. The zero value is the defaults.
type Options struct {
	// FS defaults to OSFS.
	FS FS
	// SegmentBytes is the size of the active segment from which Sync starts a new one. It defaults to DefaultSegmentBytes.
	SegmentBytes int64
	// Logger receives failures of background work, and discarded torn tails. By default they are not logged.
	Logger *slog.Logger
	// Recover, if set, is called with no lock held when a read, a removal or the sealer finds damage, possibly concurrently.
	// If it returns nil, as after a Repair, the operation is retried once. Open and Verify do not call it.
	Recover func(*DamageError) error
}

// Log is the trail in one directory. Its methods are safe for concurrent use. The events that it returns stay
// valid, and must not be modified. The caller ensures that only one Log has a directory open.
type Log struct {
	directory     string
	fs            FS
	segmentBytes  int64
	logger        *slog.Logger
	recoverDamage func(*DamageError) error

	// The mutexes are declared in lock order.

	// sealMutex serialises the writing of .seg files.
	sealMutex sync.Mutex
	// syncMutex serialises syncing and replacing the active file, and guards sectorBuffer.
	syncMutex    sync.Mutex
	sectorBuffer []byte
	// appendMutex serialises appends, and guards isRotationPending. It is not held during the fdatasync of Sync.
	appendMutex sync.Mutex
	// isRotationPending is set while the next .wal file may exist, so that the active one must not grow.
	isRotationPending bool
	// writer is replaced with both syncMutex and appendMutex held.
	writer *activeWriter
	// renameMutex is held for reading while a .seg file is open, and for writing while one is replaced.
	renameMutex sync.RWMutex
	// stateMutex guards sealed, unsealed with their events, and writer.unsyncedFrames. It is never held during I/O.
	stateMutex sync.Mutex
	// sealed is followed by unsealed, whose last is the active segment. An element is replaced only in a copy of the slice.
	sealed   []*Sealed
	unsealed []*unsealedSegment

	lastSeq  atomic.Uint64
	isClosed atomic.Bool
	cache    blockCache
	// subtreeHashes memoises the large subtrees that end in an unsealed segment, by tlog.StoredHashIndex.
	subtreeHashes sync.Map

	sealSignal, stopSignal chan struct{}
	sealer                 sync.WaitGroup
}

// unsealedSegment is the events of a .wal file. events is only appended to.
type unsealedSegment struct {
	firstSeq uint64
	events   [][]byte
}

// LastSeq is the sequence of the last appended event, synced or not, or 0.
func (l *Log) LastSeq() uint64 { return l.lastSeq.Load() }

// ListSealed describes the sealed segments, in order.
func (l *Log) ListSealed() []Info {
	sealed := l.getSealed()
	infos := make([]Info, len(sealed))
	for i, s := range sealed {
		infos[i] = s.Info
	}
	return infos
}

func (l *Log) getSealed() []*Sealed {
	l.stateMutex.Lock()
	defer l.stateMutex.Unlock()
	return l.sealed
}

// getUnsealed returns a snapshot of the unsealed segments.
func (l *Log) getUnsealed() []unsealedSegment {
	l.stateMutex.Lock()
	defer l.stateMutex.Unlock()
	segments := make([]unsealedSegment, len(l.unsealed))
	for i, s := range l.unsealed {
		segments[i] = *s
	}
	return segments
}

// findSegment returns the sealed segment that holds seq or else the events from seq to the end of its
// unsealed segment. seq must be from 1 to LastSeq.
func (l *Log) findSegment(seq uint64) (*Sealed, [][]byte) {
	l.stateMutex.Lock()
	defer l.stateMutex.Unlock()
	for _, s := range slices.Backward(l.unsealed) {
		if seq >= s.firstSeq {
			return nil, s.events[seq-s.firstSeq:]
		}
	}
	return l.sealed[searchSealed(l.sealed, seq)], nil
}

// findSegmentEnd returns the last sequence of the segment that holds seq.
func (l *Log) findSegmentEnd(seq uint64) uint64 {
	sealed, events := l.findSegment(seq)
	if sealed != nil {
		return sealed.LastSeq
	}
	return seq + uint64(len(events)) - 1
}

// searchSealed returns the index of the first segment that ends at or after seq, or len(sealed).
func searchSealed(sealed []*Sealed, seq uint64) int {
	index, _ := slices.BinarySearchFunc(sealed, seq, func(s *Sealed, seq uint64) int { return cmp.Compare(s.LastSeq, seq) })
	return index
}

// Close syncs the log and releases its file. The next Open seals any segment that still awaits that.
func (l *Log) Close() error {
	if l.isClosed.Swap(true) {
		return nil
	}
	close(l.stopSignal)
	l.sealer.Wait()
	l.sealMutex.Lock()
	defer l.sealMutex.Unlock()
	defer l.lockWriter()()
	// The second sync makes the header's record of the first durable.
	return errors.Join(l.flushFrames(), l.writer.file.SyncData(), l.writer.file.Close())
}

// lockWriter excludes Append and Sync until the result is called.
func (l *Log) lockWriter() (unlock func()) {
	l.syncMutex.Lock()
	l.appendMutex.Lock()
	return func() {
		l.appendMutex.Unlock()
		l.syncMutex.Unlock()
	}
}
