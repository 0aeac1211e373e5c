package trail

import (
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"
)

// Frontier holds the part of a Merkle tree that appending needs: the hash of the latest
// complete subtree at each level. The zero value is the empty tree, and a copy is independent.
type Frontier struct {
	size          int64
	subtreeHashes [63]tlog.Hash
}

// LoadFrontier reads the frontier of a stored tree.
func LoadFrontier(size int64, stored tlog.HashReader) (Frontier, error) {
	f := Frontier{size: size}
	for level := range f.subtreeHashes {
		if size>>level&1 == 1 {
			hashes, err := stored.ReadHashes([]int64{tlog.StoredHashIndex(level, size>>level-1)})
			if err != nil {
				return Frontier{}, err
			}
			f.subtreeHashes[level] = hashes[0]
		}
	}
	return f, nil
}

// Size is the number of leaves.
func (f *Frontier) Size() int64 { return f.size }

// AddLeaf appends a leaf. It returns the hash of each subtree that this completes,
// by level, from the leaf itself up. They are valid until the next call.
func (f *Frontier) AddLeaf(hash tlog.Hash) []tlog.Hash {
	top := bits.TrailingZeros64(^uint64(f.size))
	for level := range top {
		f.subtreeHashes[level], hash = hash, tlog.NodeHash(f.subtreeHashes[level], hash)
	}
	f.subtreeHashes[top] = hash
	f.size++
	return f.subtreeHashes[:top+1]
}

// ReadHashes implements tlog.HashReader, for the subtrees that make up the root.
func (f *Frontier) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		level, _ := tlog.SplitStoredHashIndex(index)
		hashes[i] = f.subtreeHashes[level]
	}
	return hashes, nil
}

// Tree is the size and the root hash.
func (f *Frontier) Tree() tlog.Tree {
	root, _ := tlog.TreeHash(f.size, f) // It fails only if ReadHashes does.
	return tlog.Tree{N: f.size, Hash: root}
}
