package migration

import (
	"encoding/binary"
	"fmt"
	"os"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/devir-dev/devir/internal/storage/boltfile"
	"github.com/devir-dev/devir/internal/storage/trail"
)

// A trail of format 1 is a bbolt file whose keys are big-endian uint64. chunkBucket has runs of events under the sequence
// of the first: their count as a big-endian uint32, a slot for each that starts with its leaf hash, and their bytes.
// The keys of issuedBucket are the sizes of the latest signed checkpoints.
var (
	chunkBucket  = []byte("chunks")
	issuedBucket = []byte("issued")
)

const (
	keySize   = 8
	countSize = 4
	slotSize  = tlog.HashSize + 8
)

const format1TrailHint = "Move that file away and start again. Then verify an export against a checkpoint that you kept"

// readFormat1Trail returns the tree of the trail at path, computed from its leaf hashes, and the sizes of its signed checkpoints.
func readFormat1Trail(path string) (tree tlog.Tree, issuedSizes []int64, err error) {
	_, err = os.Stat(path)
	if err != nil {
		return tree, nil, err
	}
	db, err := boltfile.Open(path, format1TrailHint, chunkBucket, issuedBucket)
	if err != nil {
		return tree, nil, err
	}
	defer db.Close()
	var frontier trail.Frontier
	err = boltfile.View(db, func(tx *bolt.Tx) error {
		issued := tx.Bucket(issuedBucket).Cursor()
		for key, _ := issued.First(); len(key) == keySize; key, _ = issued.Next() {
			issuedSizes = append(issuedSizes, int64(binary.BigEndian.Uint64(key)))
		}
		return tx.Bucket(chunkBucket).ForEach(func(key, chunk []byte) error { return addChunkLeaves(&frontier, key, chunk) })
	})
	if err != nil {
		return tree, nil, fmt.Errorf("%s is damaged: %w. %s", path, err, format1TrailHint)
	}
	return frontier.Tree(), issuedSizes, nil
}

func addChunkLeaves(frontier *trail.Frontier, key, chunk []byte) error {
	firstSeq := frontier.Size() + 1
	if len(key) != keySize || int64(binary.BigEndian.Uint64(key)) != firstSeq || len(chunk) < countSize {
		return fmt.Errorf("no chunk starts at event %d", firstSeq)
	}
	eventCount, slots := int(binary.BigEndian.Uint32(chunk)), chunk[countSize:]
	if eventCount > len(slots)/slotSize {
		return fmt.Errorf("the chunk at event %d has %d bytes for %d events", firstSeq, len(chunk), eventCount)
	}
	for index := range eventCount {
		frontier.AddLeaf(tlog.Hash(slots[index*slotSize:]))
	}
	return nil
}
