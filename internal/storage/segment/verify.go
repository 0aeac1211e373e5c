package segment

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/devir-dev/devir/internal/storage/trail"
)

// Verify reads every file, checks every checksum, and recomputes the tree of the sealed segments.
// It returns a *DamageError for the first damage that it finds.
func (l *Log) Verify() error {
	var frontier trail.Frontier
	for {
		isDone, err := l.verifyNextSegment(&frontier)
		if isDone || err != nil {
			return err
		}
	}
}

// verifyNextSegment verifies the sealed segment after frontier and advances that, or else verifies all unsealed segments.
func (l *Log) verifyNextSegment(frontier *trail.Frontier) (isDone bool, err error) {
	l.sealMutex.Lock()
	defer l.sealMutex.Unlock()
	sealed := l.getSealed()
	index := searchSealed(sealed, uint64(frontier.Size())+1)
	if index == len(sealed) {
		return true, l.verifyUnsealed()
	}
	s, err := l.readSealed(sealed[index].FirstSeq, sealed[index].LastSeq)
	if err != nil {
		return false, err
	}
	tree := newTreeBuilder(*frontier)
	var hasher trail.LeafHasher
	err = s.Scan(s.FirstSeq, s.LastSeq, true, func(_ uint64, event []byte) error {
		leaf, _ := hasher.SealContent(event)
		tree.addLeaf(leaf)
		return nil
	})
	if err != nil {
		return false, err
	}
	storedTree, err := s.readSection(s.header.Tree)
	switch {
	case err != nil:
		return false, err
	case sha256.Sum256(s.data[sealedHeaderSize:]) != sealed[index].Digest:
		return false, s.wrapDamage(fmt.Errorf("digest: %w", errChecksum))
	case !bytes.Equal(storedTree, tree.encodeSection()):
		return false, s.wrapDamage(errors.New("its stored hashes do not match the events up to its end"))
	}
	*frontier = tree.end
	return false, nil
}

// verifyUnsealed compares the synced part of each .wal file with the events in memory. The caller holds sealMutex.
// Writers wait only while the active file is copied.
func (l *Log) verifyUnsealed() error {
	unlock := l.lockWriter()
	syncedSeq, unsealed := l.LastSeq(), l.getUnsealed()
	if len(l.writer.unsyncedFrames) > 0 {
		syncedSeq = l.writer.unsyncedFrames[0].firstSeq - 1
	}
	activePath := l.formatPath(l.writer.firstSeq, activeExtension)
	activeData, activeErr := l.readFile(activePath)
	unlock()
	readFile := func(path string) ([]byte, error) {
		if path == activePath {
			return activeData, activeErr
		}
		return l.readFile(path)
	}
	for _, s := range unsealed {
		lastSeq := s.firstSeq + uint64(len(s.events)) - 1
		file, err := l.readUnsealedFile(s.firstSeq, min(lastSeq, syncedSeq), readFile)
		if err != nil {
			return err
		}
		if file.damage != nil {
			return file.damage
		}
		for _, f := range file.frames[:file.intactCount] {
			if f.getLastSeq() > lastSeq || !slices.EqualFunc(f.events, s.events[f.firstSeq-s.firstSeq:][:f.eventCount], bytes.Equal) {
				return &DamageError{Path: file.path, FirstSeq: f.firstSeq, LastSeq: f.getLastSeq(), Cause: errors.New("it holds other events than were appended")}
			}
		}
	}
	return nil
}
