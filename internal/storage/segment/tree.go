package segment

import (
	"fmt"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/devir-dev/devir/internal/storage/trail"
)

// minStoredLevel is the level of subtrees with 256 leaves. The hashes of smaller ones are computed on demand.
const minStoredLevel = 8

// treeBuilder computes the tree section of a segment.
type treeBuilder struct {
	start, end    trail.Frontier
	subtreeHashes []byte
}

func newTreeBuilder(start trail.Frontier) *treeBuilder { return &treeBuilder{start: start, end: start} }

func (t *treeBuilder) addLeaf(leaf []byte) {
	completed := t.end.AddLeaf(tlog.RecordHash(leaf))
	for level := minStoredLevel; level < len(completed); level++ {
		t.subtreeHashes = append(t.subtreeHashes, completed[level][:]...)
	}
}

func (t *treeBuilder) encodeSection() []byte {
	return slices.Concat(encodeFrontier(&t.start), encodeFrontier(&t.end), t.subtreeHashes)
}

func encodeFrontier(f *trail.Frontier) (out []byte) {
	for level := range bits.Len64(uint64(f.Size())) {
		if f.Size()>>level&1 == 1 {
			hashes, _ := f.ReadHashes([]int64{tlog.StoredHashIndex(level, f.Size()>>level-1)}) // It never fails.
			out = append(out, hashes[0][:]...)
		}
	}
	return out
}

// decodeFrontier inverts encodeFrontier.
func decodeFrontier(size uint64, data []byte) trail.Frontier {
	f, _ := trail.LoadFrontier(int64(size), tlog.HashReaderFunc(func(indexes []int64) ([]tlog.Hash, error) {
		level, _ := tlog.SplitStoredHashIndex(indexes[0])
		return []tlog.Hash{tlog.Hash(data[bits.OnesCount64(size&(1<<level-1))*tlog.HashSize:])}, nil
	})) // It fails only if the reader does.
	return f
}

// sealedTree is the tree section, split into its parts.
type sealedTree struct{ start, end, subtreeHashes []byte }

func countStoredHashes(leafCount uint64) int64 {
	return tlog.StoredHashCount(int64(leafCount >> minStoredLevel))
}

func parseTree(data []byte, header sealedHeader) (*sealedTree, error) {
	startSize, endSize := bits.OnesCount64(header.FirstSeq-1)*tlog.HashSize, bits.OnesCount64(header.LastSeq)*tlog.HashSize
	if int64(len(data)-startSize-endSize) != (countStoredHashes(header.LastSeq)-countStoredHashes(header.FirstSeq-1))*tlog.HashSize {
		return nil, errMalformed
	}
	return &sealedTree{data[:startSize], data[startSize:][:endSize], data[startSize+endSize:]}, nil
}

// loadFrontier returns the frontier of the first size leaves. size is 0, or the end of a sealed segment.
func (l *Log) loadFrontier(size uint64) (trail.Frontier, error) {
	if size == 0 {
		return trail.Frontier{}, nil
	}
	_, tree, err := l.loadTree(size)
	if err != nil {
		return trail.Frontier{}, err
	}
	return decodeFrontier(size, tree.end), nil
}

// loadTree returns the sealed segment that holds seq and its tree section, or nils if seq is not sealed.
func (l *Log) loadTree(seq uint64) (*Sealed, *sealedTree, error) {
	l.renameMutex.RLock()
	defer l.renameMutex.RUnlock()
	s, _ := l.findSegment(seq)
	if s == nil {
		return nil, nil, nil
	}
	tree, err := s.loadTree()
	return s, tree, err
}

// ReadHashes implements tlog.HashReader for the Merkle tree of all events.
func (l *Log) ReadHashes(indexes []int64) (hashes []tlog.Hash, err error) {
	hashes = make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		if index < 0 || index >= tlog.StoredHashCount(int64(l.LastSeq())) {
			return nil, fmt.Errorf("%w: hash index %d is outside the tree of %d events", ErrNoEvent, index, l.LastSeq())
		}
		hashes[i], err = l.getSubtreeHash(tlog.SplitStoredHashIndex(index))
		if err != nil {
			return nil, err
		}
	}
	return hashes, nil
}

// getSubtreeHash returns the hash of the nth subtree at a level.
func (l *Log) getSubtreeHash(level int, n int64) (tlog.Hash, error) {
	if level < minStoredLevel {
		return l.computeSubtreeHash(level, n)
	}
	var s *Sealed
	var tree *sealedTree
	err := l.runWithRecovery(func() (err error) {
		s, tree, err = l.loadTree(uint64(n+1) << level)
		return err
	})
	if err != nil {
		return tlog.Hash{}, err
	}
	if s != nil {
		index := tlog.StoredHashIndex(level-minStoredLevel, n) - countStoredHashes(s.FirstSeq-1)
		return tlog.Hash(tree.subtreeHashes[index*tlog.HashSize:]), nil
	}
	key := tlog.StoredHashIndex(level, n)
	if memoised, isFound := l.subtreeHashes.Load(key); isFound {
		return memoised.(tlog.Hash), nil
	}
	hash, err := l.computeSubtreeHash(level, n)
	if err == nil {
		l.subtreeHashes.Store(key, hash)
	}
	return hash, err
}

func (l *Log) computeSubtreeHash(level int, n int64) (tlog.Hash, error) {
	if level > minStoredLevel {
		left, err := l.getSubtreeHash(level-1, 2*n)
		if err != nil {
			return tlog.Hash{}, err
		}
		right, err := l.getSubtreeHash(level-1, 2*n+1)
		return tlog.NodeHash(left, right), err
	}
	var subtree trail.Frontier
	err := l.Scan(uint64(n)<<level+1, uint64(n+1)<<level, false, func(_ uint64, leaf []byte) error {
		subtree.AddLeaf(tlog.RecordHash(leaf))
		return nil
	})
	return subtree.Tree().Hash, err
}
