package segment

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/devir-dev/devir/internal/storage/trail"
)

// readFunc returns an event from another copy of the log, possibly in leaf form.
type readFunc = func(seq uint64) ([]byte, error)

var errCopyDiffers = errors.New("the other copy holds different events")

// Repair rewrites the file that damaged names. It keeps every event that is intact, and calls read for the others. That returns
// an event from another copy, possibly in leaf form, and must not use l. If the result contradicts
// a surviving hash, Repair changes nothing. Its error then wraps damaged.
//
// Removed content stays removed, unless the file's header or index is lost. So repeat the removals in the segment after a repair.
func (l *Log) Repair(damaged *DamageError, read func(seq uint64) ([]byte, error)) error {
	l.sealMutex.Lock()
	defer l.sealMutex.Unlock()
	if l.isClosed.Load() {
		return ErrClosed
	}
	defer l.wakeSealer()
	sealed := l.getSealed()
	index := slices.IndexFunc(sealed, func(s *Sealed) bool { return s.Path == damaged.Path })
	if index < 0 {
		return wrapRepairError(damaged, l.rewriteUnsealed(damaged.Path))
	}
	var following *Sealed
	if index+1 < len(sealed) {
		following = sealed[index+1]
	}
	return l.repairSealed(damaged, sealed[index].FirstSeq, sealed[index].LastSeq, following, read)
}

// runWithRecovery calls operation, and once more if it finds damage from which Options.Recover recovers. The caller holds no lock.
func (l *Log) runWithRecovery(operation func() error) error {
	err := operation()
	damage, isDamage := errors.AsType[*DamageError](err)
	if !isDamage || l.recoverDamage == nil {
		return err
	}
	err = l.recoverDamage(damage)
	switch {
	case err == nil:
		return operation()
	case errors.Is(err, damage):
		return err
	}
	return wrapRepairError(damage, err)
}

func wrapRepairError(damaged *DamageError, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w. It cannot be repaired: %w", damaged, err)
}

// rewriteUnsealed writes the .wal file at path again from memory. If it has been sealed since, there is nothing to repair.
func (l *Log) rewriteUnsealed(path string) error {
	defer l.lockWriter()()
	for _, s := range l.getUnsealed() {
		if l.formatPath(s.firstSeq, activeExtension) != path {
			continue
		}
		if s.firstSeq != l.writer.firstSeq {
			_, err := l.writeUnsealedFile(s)
			return err
		}
		// Windows cannot replace an open file. After a failure it stays closed, so that no write goes to a replaced file.
		_ = l.writer.file.Close()
		size, err := l.writeUnsealedFile(s)
		if err != nil {
			return err
		}
		return l.openWriter(s.firstSeq, size)
	}
	return nil
}

// repairSealed rewrites the .seg file from firstSeq to lastSeq. following is the next sealed segment, or nil.
func (l *Log) repairSealed(damaged *DamageError, firstSeq, lastSeq uint64, following *Sealed, read readFunc) error {
	old, err := l.readSealed(firstSeq, lastSeq)
	if err != nil && !isDamage(err) {
		return wrapRepairError(damaged, err)
	}
	// A section that cannot be loaded is nil, and is neither used nor compared.
	var oldIndex *sealedIndex
	var oldTree, followingTree *sealedTree
	if old.LastSeq != 0 {
		oldIndex, _ = old.loadIndex()
		oldTree, _ = old.loadTree()
	}
	if following != nil && following.LastSeq != 0 {
		followingTree, err = following.loadTree()
		if err != nil && !isDamage(err) {
			return wrapRepairError(damaged, err)
		}
	}
	start, err := l.loadFrontier(firstSeq - 1)
	if err != nil {
		return err
	}
	b := newBuilder(start)
	for seq := firstSeq; seq <= lastSeq; seq++ {
		event, err := recoverEvent(old, oldIndex, seq, read)
		if err != nil {
			return wrapRepairError(damaged, err)
		}
		b.addEvent(event)
	}
	end := encodeFrontier(&b.tree.end)
	if oldTree != nil && !bytes.Equal(oldTree.end, end) || followingTree != nil && !bytes.Equal(followingTree.start, end) {
		return wrapRepairError(damaged, errCopyDiffers)
	}
	return wrapRepairError(damaged, l.replaceSealed(firstSeq, b.encodeFile()))
}

// recoverEvent returns the event at seq from old if it is intact there, and otherwise from read. index is that of old, or nil.
func recoverEvent(old *Sealed, index *sealedIndex, seq uint64, read readFunc) ([]byte, error) {
	if index == nil {
		return readCopy(read, seq)
	}
	event, err := old.ReadEvent(seq)
	if err == nil {
		return event, nil
	}
	event, err = readCopy(read, seq)
	if err == nil && index.removed.hasBit(seq-old.FirstSeq) {
		event = buildLeaf(event)
	}
	return event, err
}

func readCopy(read readFunc, seq uint64) ([]byte, error) {
	event, err := read(seq)
	if err == nil && (len(event) == 0 || len(event) > MaxEventBytes) {
		err = fmt.Errorf("it has %d bytes, expected 1 to %d", len(event), MaxEventBytes)
	}
	if err != nil {
		return nil, fmt.Errorf("reading event %d from the other copy: %w", seq, err)
	}
	return bytes.Clone(event), nil
}

// repairUnsealed rewrites a damaged .wal file from its complete frames, and from read.
func (l *Log) repairUnsealed(file *unsealedFile, read readFunc) error {
	s, frames := unsealedSegment{firstSeq: file.firstSeq}, file.frames
	for {
		seq := s.firstSeq + uint64(len(s.events))
		isKnown := seq <= file.damage.LastSeq
		if !isKnown && !file.damage.IsEndUnknown {
			break
		}
		for len(frames) > 0 && frames[0].firstSeq < seq {
			frames = frames[1:]
		}
		if len(frames) > 0 && frames[0].firstSeq == seq && frames[0].events != nil {
			s.events = append(s.events, frames[0].events...)
			continue
		}
		event, err := readCopy(read, seq)
		if !isKnown && errors.Is(err, ErrNoEvent) {
			break
		}
		if err != nil {
			return wrapRepairError(file.damage, err)
		}
		s.events = append(s.events, event)
	}
	for _, f := range file.frames {
		if f.events == nil && f.firstSeq >= s.firstSeq && f.getLastSeq() <= file.damage.LastSeq && !f.matchesEvents(s.events[f.firstSeq-s.firstSeq:][:f.eventCount]) {
			return wrapRepairError(file.damage, errCopyDiffers)
		}
	}
	_, err := l.writeUnsealedFile(s)
	return wrapRepairError(file.damage, err)
}

// matchesEvents reports whether events may be those of f. The checksum covers content, so it cannot refute events in leaf form.
func (f storedFrame) matchesEvents(events [][]byte) bool {
	rebuilt, _ := newFrame(f.firstSeq, events)
	return computeChecksum(rebuilt.payload) == f.checksum || slices.ContainsFunc(events, func(event []byte) bool {
		_, _, form := trail.FindContent(event)
		return form == trail.SealedContent
	})
}
