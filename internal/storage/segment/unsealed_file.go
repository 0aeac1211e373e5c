package segment

import (
	"errors"
	"fmt"
	"io/fs"
)

// unsealedFile is the result of reading a .wal file.
type unsealedFile struct {
	path                string
	firstSeq, syncedSeq uint64
	// frames[:intactCount] are complete and consecutive from firstSeq.
	frames      []storedFrame
	intactCount int
	// damage is nil if the other frames are a torn tail. Otherwise its LastSeq is the last event that is known to have existed.
	damage *DamageError
}

// readUnsealedFile reads the .wal file at firstSeq with readFile. It is known to be durable through minLastSeq.
func (l *Log) readUnsealedFile(firstSeq, minLastSeq uint64, readFile func(path string) ([]byte, error)) (*unsealedFile, error) {
	file := &unsealedFile{path: l.formatPath(firstSeq, activeExtension), firstSeq: firstSeq}
	data, cause := readFile(file.path)
	if cause != nil && !errors.Is(cause, fs.ErrNotExist) {
		return nil, cause
	}
	syncedSeq, hasHeader := parseActiveHeader(data, firstSeq)
	frames, damagedSector := parseFrames(data)
	file.syncedSeq, file.frames = syncedSeq, frames
	intactSeq := firstSeq - 1
	for _, f := range frames {
		if f.events == nil || f.firstSeq != intactSeq+1 {
			break
		}
		intactSeq, file.intactCount = f.getLastSeq(), file.intactCount+1
	}
	lastSeq, isEndUnknown := findKnownEnd(frames, firstSeq, max(intactSeq, syncedSeq, minLastSeq), damagedSector)
	switch {
	case cause != nil:
	case !hasHeader:
		cause = fmt.Errorf("header: %w", errChecksum)
	case damagedSector != 0:
		cause = fmt.Errorf("offset %d: %w", damagedSector*sectorSize, errChecksum)
	case lastSeq > intactSeq:
		cause = errors.New("synced events are missing")
	default:
		return file, nil
	}
	if minLastSeq != 0 {
		isEndUnknown = false
	} else if !hasHeader {
		isEndUnknown = true
	}
	file.damage = &DamageError{Path: file.path, FirstSeq: intactSeq + 1, LastSeq: lastSeq, IsEndUnknown: isEndUnknown, Cause: cause}
	return file, nil
}

// findKnownEnd extends lastSeq over the frames up to damagedSector, which may have been acknowledged, and over the complete
// frames that follow. isEndUnknown is set if damagedSector is past every frame, so that at least one more event existed.
func findKnownEnd(frames []storedFrame, firstSeq, lastSeq uint64, damagedSector int) (knownSeq uint64, isEndUnknown bool) {
	previousEnd, previousSeq := 1, firstSeq-1
	for _, f := range frames {
		if previousEnd <= damagedSector {
			lastSeq = max(lastSeq, f.firstSeq-1)
		}
		if f.startSector <= damagedSector || f.events != nil && f.firstSeq <= lastSeq+1 {
			lastSeq = max(lastSeq, f.getLastSeq())
		}
		previousEnd, previousSeq = f.endSector, f.getLastSeq()
	}
	if previousEnd <= damagedSector {
		return max(lastSeq, previousSeq+1), true
	}
	return lastSeq, false
}
