package segment

import (
	"errors"
	"fmt"
	"os"
	"slices"
)

const (
	// MaxEventBytes is the size limit of one event.
	MaxEventBytes = 64 << 20
	// preallocationStep is how far the active file is extended past the frame that needs more space.
	preallocationStep = 1 << 20
	// maxUnsealedSegments bounds memory: past it, Sync seals a segment itself.
	maxUnsealedSegments = 4
	// rewrittenFrameEvents is the number of events in a frame of a .wal file that is written whole.
	rewrittenFrameEvents = 64
)

var (
	preallocationZeros [preallocationStep]byte
	errRotationPending = errors.New("the next segment has not been created")
)

// activeWriter is the open file of the active segment. syncedSize <= reservedSize <= allocatedSize.
type activeWriter struct {
	file     File
	firstSeq uint64
	// syncedSize is the offset of unsyncedFrames[0]. Log.syncMutex guards it.
	syncedSize int64
	// reservedSize is the offset of the next frame, and allocatedSize the end of the zeros. Log.appendMutex guards them.
	reservedSize, allocatedSize int64
	unsyncedFrames              []frame
}

// Append copies events to the next sequences. They are readable at once, and durable after Sync. After a crash, either
// all or none of them exist. It allocates their disk space, so a full disk fails here. After an error, none was appended.
func (l *Log) Append(events [][]byte) error {
	for i, event := range events {
		if len(event) == 0 || len(event) > MaxEventBytes {
			return fmt.Errorf("appending to the trail %s: events[%d] has %d bytes, expected 1 to %d", l.directory, i, len(event), MaxEventBytes)
		}
	}
	if len(events) == 0 {
		return nil
	}
	f, copies := newFrame(0, events)
	err := l.appendFrame(f, copies)
	if errors.Is(err, errRotationPending) {
		err = l.rotateSegment()
		if err == nil {
			err = l.appendFrame(f, copies)
		}
	}
	if err != nil {
		return fmt.Errorf("appending to the trail %s: %w", l.directory, err)
	}
	return nil
}

func (l *Log) appendFrame(f frame, events [][]byte) error {
	l.appendMutex.Lock()
	defer l.appendMutex.Unlock()
	switch {
	case l.isClosed.Load():
		return ErrClosed
	case l.isRotationPending:
		return errRotationPending
	}
	w := l.writer
	end := w.reservedSize + int64(f.countSectors())*sectorSize
	if end > w.allocatedSize && w.allocateSpace(end+min(preallocationStep, l.segmentBytes/sectorSize*sectorSize)) != nil {
		// On a nearly full disk, the frame may fit without the space ahead of it.
		err := w.allocateSpace(end)
		if err != nil {
			return err
		}
	}
	w.reservedSize, f.firstSeq = end, l.LastSeq()+1
	l.stateMutex.Lock()
	defer l.stateMutex.Unlock()
	active := l.unsealed[len(l.unsealed)-1]
	active.events, w.unsyncedFrames = append(active.events, events...), append(w.unsyncedFrames, f)
	l.lastSeq.Add(uint64(len(events)))
	return nil
}

// allocateSpace extends the file with zeros to size. After a failure, it releases what it has written.
func (w *activeWriter) allocateSpace(size int64) error {
	for offset := w.allocatedSize; offset < size; offset += preallocationStep {
		_, err := w.file.WriteAt(preallocationZeros[:min(preallocationStep, size-offset)], offset)
		if err != nil {
			return errors.Join(err, w.file.Truncate(w.allocatedSize))
		}
	}
	w.allocatedSize = size
	return nil
}

// Sync makes every appended event durable, with one write and one fdatasync. If the active segment is full, it then starts
// the next. After an error the events are still in the log, and may or may not survive a crash. The next Sync writes them again.
func (l *Log) Sync() error {
	isFull, err := l.syncActive()
	if err != nil {
		return fmt.Errorf("syncing the trail %s: %w", l.directory, err)
	}
	if isFull {
		l.retireFullSegment()
	}
	return nil
}

func (l *Log) syncActive() (isFull bool, err error) {
	l.syncMutex.Lock()
	defer l.syncMutex.Unlock()
	if l.isClosed.Load() {
		return false, ErrClosed
	}
	err = l.flushFrames()
	return l.writer.syncedSize >= l.segmentBytes, err
}

// retireFullSegment only logs a failure, since the events are durable. Append and the sealer retry.
func (l *Log) retireFullSegment() {
	err := l.rotateSegment()
	if err == nil && len(l.getUnsealed()) > maxUnsealedSegments {
		_, err = l.sealOldest(l.LastSeq())
	}
	if err != nil {
		l.logger.Warn("cannot retire a full trail segment", "directory", l.directory, "error", err)
	}
}

// flushFrames writes and syncs the unsynced frames. A failed fdatasync may mark their pages clean, so a retry must write them too.
// The caller holds syncMutex.
func (l *Log) flushFrames() error {
	w := l.writer
	l.stateMutex.Lock()
	frames := w.unsyncedFrames
	l.stateMutex.Unlock()
	if len(frames) == 0 {
		return nil
	}
	l.sectorBuffer = l.sectorBuffer[:0]
	for _, f := range frames {
		l.sectorBuffer = f.appendSectors(l.sectorBuffer)
	}
	_, err := w.file.WriteAt(l.sectorBuffer, w.syncedSize)
	if err == nil {
		err = w.file.SyncData()
	}
	if err != nil {
		return err
	}
	w.syncedSize += int64(len(l.sectorBuffer))
	last := frames[len(frames)-1]
	l.stateMutex.Lock()
	w.unsyncedFrames = slices.Delete(w.unsyncedFrames, 0, len(frames))
	l.stateMutex.Unlock()
	_, err = w.file.WriteAt(encodeActiveHeader(w.firstSeq, last.firstSeq+uint64(last.eventCount)-1), 0)
	return err
}

// rotateSegment syncs the active segment and starts the next, unless it is empty.
func (l *Log) rotateSegment() error {
	defer l.lockWriter()()
	if l.isClosed.Load() {
		return ErrClosed
	}
	next := unsealedSegment{firstSeq: l.LastSeq() + 1}
	if next.firstSeq == l.writer.firstSeq {
		return nil
	}
	err := l.flushFrames()
	if err != nil {
		return err
	}
	l.isRotationPending = true
	size, err := l.writeUnsealedFile(next)
	if err != nil {
		return err
	}
	previous := l.writer
	err = l.openWriter(next.firstSeq, size)
	if err != nil {
		return err
	}
	l.isRotationPending = false
	l.stateMutex.Lock()
	l.unsealed = append(l.unsealed, &next)
	l.stateMutex.Unlock()
	err = previous.file.Close()
	l.wakeSealer()
	return err
}

// writeUnsealedFile atomically creates or replaces the .wal file of s, and returns its size.
func (l *Log) writeUnsealedFile(s unsealedSegment) (size int64, err error) {
	data, seq := encodeActiveHeader(s.firstSeq, s.firstSeq+uint64(len(s.events))-1), s.firstSeq
	for events := range slices.Chunk(s.events, rewrittenFrameEvents) {
		f, _ := newFrame(seq, events)
		data, seq = f.appendSectors(data), seq+uint64(len(events))
	}
	return int64(len(data)), l.writeFile(l.formatPath(s.firstSeq, activeExtension), data, l.fs.Rename)
}

// openWriter makes the .wal file at firstSeq, whose frames end at size, the active file.
func (l *Log) openWriter(firstSeq uint64, size int64) error {
	file, err := l.fs.OpenFile(l.formatPath(firstSeq, activeExtension), os.O_WRONLY)
	if err != nil {
		return err
	}
	l.writer = &activeWriter{file: file, firstSeq: firstSeq, syncedSize: size, reservedSize: size, allocatedSize: size}
	return nil
}
