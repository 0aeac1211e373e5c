package segment

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"
)

// sealRetryInterval is how long the sealer waits after a failure.
const sealRetryInterval = 5 * time.Second

// Seal moves every event that has been appended into a sealed segment, and waits for that.
func (l *Log) Seal() error {
	lastSeq := l.LastSeq()
	err := l.rotateSegment()
	if err == nil {
		err = l.sealThrough(lastSeq)
	}
	if err != nil {
		return fmt.Errorf("sealing the trail %s: %w", l.directory, err)
	}
	return nil
}

func (l *Log) wakeSealer() {
	select {
	case l.sealSignal <- struct{}{}:
	default:
	}
}

func (l *Log) runSealer() {
	var retry <-chan time.Time
	for {
		select {
		case <-l.stopSignal:
			return
		case <-l.sealSignal:
		case <-retry:
		}
		err := l.runWithRecovery(func() error { return l.sealThrough(l.LastSeq()) })
		if err != nil && !errors.Is(err, ErrClosed) {
			l.logger.Warn("cannot seal a trail segment", "directory", l.directory, "error", err)
			retry = time.After(sealRetryInterval)
		}
	}
}

// sealThrough seals the segments before the active one that start at or before lastSeq.
func (l *Log) sealThrough(lastSeq uint64) error {
	for {
		hasSealed, err := l.sealOldest(lastSeq)
		if !hasSealed {
			return err
		}
	}
}

// sealOldest seals the oldest unsealed segment, unless it is the active one or starts after lastSeq.
func (l *Log) sealOldest(lastSeq uint64) (hasSealed bool, err error) {
	l.sealMutex.Lock()
	defer l.sealMutex.Unlock()
	if l.isClosed.Load() {
		return false, ErrClosed
	}
	unsealed := l.getUnsealed()
	oldest := unsealed[0]
	if len(unsealed) == 1 || oldest.firstSeq > lastSeq {
		return false, nil
	}
	start, err := l.loadFrontier(oldest.firstSeq - 1)
	if err != nil {
		return false, err
	}
	b := newBuilder(start)
	for _, event := range oldest.events {
		b.addEvent(event)
	}
	s, data := l.newSealed(oldest.firstSeq), b.encodeFile()
	err = errors.Join(s.setHeader(data, int64(len(data))), l.writeFile(s.Path, data, l.fs.Rename))
	if err != nil {
		return false, err
	}
	// A failed attempt may have removed the file.
	err = l.fs.Remove(l.formatPath(oldest.firstSeq, activeExtension))
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = l.fs.SyncDirectory(l.directory)
	}
	if err != nil {
		return false, err
	}
	l.stateMutex.Lock()
	l.sealed, l.unsealed = append(l.sealed, s), slices.Delete(l.unsealed, 0, 1)
	l.stateMutex.Unlock()
	l.subtreeHashes.Clear()
	return true, nil
}

// replaceSealed writes data as the .seg file at firstSeq, and makes reads use it. The caller holds sealMutex.
func (l *Log) replaceSealed(firstSeq uint64, data []byte) error {
	s := l.newSealed(firstSeq)
	err := s.setHeader(data, int64(len(data)))
	if err != nil {
		return err
	}
	return l.writeFile(s.Path, data, func(oldPath, newPath string) error {
		l.renameMutex.Lock()
		defer l.renameMutex.Unlock()
		err := l.fs.Rename(oldPath, newPath)
		if err != nil {
			return err
		}
		sealed := slices.Clone(l.getSealed())
		if index := searchSealed(sealed, firstSeq); index < len(sealed) {
			l.cache.evictSegment(sealed[index])
			sealed[index] = s
		} else {
			sealed = append(sealed, s)
		}
		l.stateMutex.Lock()
		defer l.stateMutex.Unlock()
		l.sealed = sealed
		return nil
	})
}

// readSealed reads the .seg file of a range into memory, bypassing every cache. With a *DamageError the result is still
// usable, and its LastSeq is 0 unless its header is valid. The caller holds sealMutex.
func (l *Log) readSealed(firstSeq, lastSeq uint64) (*Sealed, error) {
	s := l.newSealed(firstSeq)
	data, err := l.readFile(s.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	s.fs, s.data, s.cache = nil, data, &blockCache{}
	if err == nil {
		err = s.setHeader(data, int64(len(data)))
	}
	if s.LastSeq != 0 && s.LastSeq != lastSeq {
		err, s.LastSeq = fmt.Errorf("it ends at event %d, expected %d", s.LastSeq, lastSeq), 0
	}
	return s, s.wrapRangeDamage(firstSeq, lastSeq, err)
}
