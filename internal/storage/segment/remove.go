package segment

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/devir-dev/devir/internal/storage/trail"
)

// RemoveContent replaces the events at seqs, which are ascending, by their leaf form. It seals them if needed, and replaces each
// affected file atomically. When it returns nil, no file holds that content, even after a crash. It is idempotent.
func (l *Log) RemoveContent(seqs []uint64) error {
	if len(seqs) == 0 {
		return nil
	}
	err := l.removeContent(seqs)
	if err != nil {
		return fmt.Errorf("removing content from the trail %s: %w", l.directory, err)
	}
	return nil
}

// RemoveContentWhere is RemoveContent for the events from firstSeq to lastSeq inclusive for which shouldRemove returns true.
// It calls that once for each event, in order, with the leaf form, and with no lock held.
func (l *Log) RemoveContentWhere(firstSeq, lastSeq uint64, shouldRemove func(seq uint64, leaf []byte) bool) error {
	err := checkRange(firstSeq, lastSeq, 1, l.LastSeq())
	for err == nil && firstSeq <= lastSeq {
		var seqs []uint64
		endSeq := min(lastSeq, l.findSegmentEnd(firstSeq))
		err = l.Scan(firstSeq, endSeq, false, func(seq uint64, leaf []byte) error {
			if shouldRemove(seq, leaf) {
				seqs = append(seqs, seq)
			}
			return nil
		})
		if err == nil {
			err = l.RemoveContent(seqs)
		}
		firstSeq = endSeq + 1
	}
	return err
}

func (l *Log) removeContent(seqs []uint64) error {
	if !slices.IsSorted(seqs) {
		return errors.New("seqs is not ascending")
	}
	err := checkRange(seqs[0], seqs[len(seqs)-1], 1, l.LastSeq())
	for err == nil && len(seqs) > 0 {
		count, _ := slices.BinarySearch(seqs, l.findSegmentEnd(seqs[0])+1)
		err = l.runWithRecovery(func() error { return l.removeFromSegment(seqs[:count]) })
		seqs = seqs[count:]
	}
	if err != nil {
		return err
	}
	// A failed write may have left a temporary file with the content, or a rename that is not durable.
	l.sealMutex.Lock()
	defer l.sealMutex.Unlock()
	if l.isClosed.Load() {
		return ErrClosed
	}
	l.syncMutex.Lock()
	_, err = l.removeTemporaryFiles()
	l.syncMutex.Unlock()
	return cmp.Or(err, l.fs.SyncDirectory(l.directory))
}

// removeFromSegment removes the content at seqs, which are in one segment.
func (l *Log) removeFromSegment(seqs []uint64) error {
	if s, events := l.findSegment(seqs[0]); s == nil {
		if !slices.ContainsFunc(seqs, func(seq uint64) bool { return hasContent(events[seq-seqs[0]]) }) {
			return nil
		}
		err := l.Seal()
		if err != nil {
			return err
		}
	}
	l.sealMutex.Lock()
	defer l.sealMutex.Unlock()
	if l.isClosed.Load() {
		return ErrClosed
	}
	current, _ := l.findSegment(seqs[0])
	s, err := l.readSealed(current.FirstSeq, current.LastSeq)
	if err != nil {
		return err
	}
	sections, isChanged, err := s.buildWithoutContent(seqs)
	if err != nil || !isChanged {
		return err
	}
	return l.replaceSealed(s.FirstSeq, sections.encodeFile())
}

func hasContent(event []byte) bool {
	_, _, form := trail.FindContent(event)
	return form == trail.PlainContent
}

// buildWithoutContent returns the sections of s without the content at seqs. It checks all that it copies, so that
// damage never gets a valid checksum, and compresses only the blocks that change.
func (s *Sealed) buildWithoutContent(seqs []uint64) (sections *sealedSections, isChanged bool, err error) {
	index, indexErr := s.loadIndex()
	tree, treeErr := s.readSection(s.header.Tree)
	subjects, subjectsErr := s.readSection(s.header.Subjects)
	err = cmp.Or(indexErr, treeErr, subjectsErr)
	if err != nil {
		return nil, false, err
	}
	sections = &sealedSections{firstSeq: s.FirstSeq, lastSeq: s.LastSeq, removed: slices.Clone(index.removed), tree: tree, subjects: subjects}
	for _, entry := range index.blocks {
		envelopes, envelopesErr := s.readExtent(entry.envelopes, entry.firstSeq, entry.getLastSeq())
		storedContents, contentsErr := s.readExtent(entry.contents, entry.firstSeq, entry.getLastSeq())
		err = cmp.Or(envelopesErr, contentsErr)
		count, _ := slices.BinarySearch(seqs, entry.getLastSeq()+1)
		var contents [][]byte
		if err == nil && count > 0 {
			contents, err = decodeExtent(s, entry, entry.contents, decodeContents)
		}
		if err != nil {
			return nil, false, err
		}
		isBlockChanged := false
		for _, seq := range seqs[:count] {
			if len(contents[seq-entry.firstSeq]) > 0 {
				contents[seq-entry.firstSeq], isBlockChanged = nil, true
				sections.removed.setBit(seq - s.FirstSeq)
			}
		}
		if isBlockChanged {
			storedContents, isChanged = encodeContents(contents), true
		}
		sections.blocks, seqs = append(sections.blocks, storedBlock{entry.eventCount, envelopes, storedContents}), seqs[count:]
	}
	return sections, isChanged, nil
}
