package checkpoint

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"iter"
	"slices"
	"sort"

	bolt "go.etcd.io/bbolt"
)

// IDs are random, so as bbolt keys each new one would dirty a separate page.
// They are kept in a log-structured index of sorted runs instead.
//
// A run is one value in idBucket: a sorted array of idPointer. Its key is two bytes: its level, and
// its shard, which is the first byte of its hashes. New pointers are merged into level 0. A run that
// exceeds its level's capacity is merged into the next level, whose capacity is levelGrowthFactor times larger.
const (
	baseLevelCapacity = 256
	levelGrowthFactor = 16
)

// idPointer is the FNV-1a hash of an ID followed by the key of its record, both as big-endian uint64.
type idPointer [pointerSize]byte

const (
	hashSize    = 8
	pointerSize = hashSize + 8
)

func newIDPointer(id string, key uint64) (p idPointer) {
	hash := fnv.New64a()
	hash.Write([]byte(id))
	binary.BigEndian.PutUint64(p[:], hash.Sum64())
	binary.BigEndian.PutUint64(p[hashSize:], key)
	return p
}

// findCandidateKeys yields the record key of each pointer with the hash of id. Hashes can collide, so the caller must check each record.
func findCandidateKeys(runs *bolt.Bucket, id string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		p := newIDPointer(id, 0)
		for key := []byte{0, p[0]}; ; key[0]++ {
			run := runs.Get(key)
			if run == nil {
				return
			}
			for run = run[searchRun(run, p):]; len(run) >= pointerSize && bytes.HasPrefix(run, p[:hashSize]); run = run[pointerSize:] {
				if !yield(run[hashSize:pointerSize]) {
					return
				}
			}
		}
	}
}

// searchRun returns the byte offset of the first pointer in run whose hash is not below p's.
func searchRun(run []byte, p idPointer) int {
	hash := binary.BigEndian.Uint64(p[:])
	return pointerSize * sort.Search(len(run)/pointerSize, func(i int) bool { return binary.BigEndian.Uint64(run[i*pointerSize:]) >= hash })
}

func addPointers(runs *bolt.Bucket, pointers []idPointer) error {
	slices.SortFunc(pointers, func(a, b idPointer) int { return bytes.Compare(a[:], b[:]) })
	var shards [256][]byte
	for _, p := range pointers {
		shards[p[0]] = append(shards[p[0]], p[:]...)
	}
	for shard, run := range shards {
		// Capacities differ by shard, so that large merges occur in different transactions.
		for level, capacity := byte(0), baseLevelCapacity+shard; len(run) > 0; level, capacity = level+1, capacity*levelGrowthFactor {
			key, storedRun := []byte{level, byte(shard)}, []byte{}
			run = mergeRuns(runs.Get(key), run)
			if len(run) <= capacity*pointerSize {
				storedRun, run = run, nil
			}
			if err := runs.Put(key, storedRun); err != nil {
				return err
			}
		}
	}
	return nil
}

func mergeRuns(large, small []byte) []byte {
	merged := make([]byte, 0, len(large)+len(small))
	for ; len(small) >= pointerSize; small = small[pointerSize:] {
		offset := searchRun(large, idPointer(small))
		merged, large = append(append(merged, large[:offset]...), small[:pointerSize]...), large[offset:]
	}
	return append(merged, large...)
}
