package checkpoint

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/devir-dev/devir/internal/core/state"
)

// formatVersion is the version of the checkpoint's content. Increment it when a record, a summary or the set of tags changes.
const formatVersion = 3

// IsOutdated reports whether the checkpoint is from an older release, and must be Reset and rebuilt from the stream.
func (m Meta) IsOutdated() bool { return m.Seq > 0 && m.Version < formatVersion }

// Reset deletes the file and opens a new one, since an emptied file would keep content of an older format in its free
// pages. No other call may be in progress.
func (s *Store) Reset() error {
	path := s.db.Path()
	err := s.db.Close()
	if err == nil {
		err = os.Remove(path)
	}
	if err != nil {
		return fmt.Errorf("deleting the checkpoint %s: %w", path, err)
	}
	empty, err := Open(path)
	if err != nil {
		return err
	}
	s.db = empty.db
	s.expiry.Store(&state.Expiry{})
	return nil
}

// hashEntry is the contribution of a key or a pointer to Meta.OpenDigest or Meta.IDDigest. A digest
// is the sum of these, so a transaction updates it without reading the unchanged entries.
func hashEntry(entry []byte) uint64 { return uint64(crc32.ChecksumIEEE(entry)) }

// checkIntegrity detects corruption that the records' checksums cannot. bbolt has no checksum for keys or pages,
// and a corrupt key or pointer would hide an open delegation, or the receipt that makes a retry idempotent.
func checkIntegrity(tx *bolt.Tx, meta Meta, org *state.Org) error {
	err := tx.ForEach(func(name []byte, _ *bolt.Bucket) error {
		if !slices.ContainsFunc(allBuckets, func(known []byte) bool { return string(known) == string(name) }) {
			return fmt.Errorf("it has the unknown bucket %q", name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	firstMetaKey, _ := tx.Bucket(metaBucket).Cursor().First()
	switch {
	case meta.Seq == 0 && firstMetaKey != nil:
		return errors.New("its stream position is missing")
	case meta.HasGlobalState && tx.Bucket(metaBucket).Get(globalStateKey) == nil:
		return errors.New("its global state record is missing")
	case org.Version != meta.OrgVersion || meta.OrgVersion > 0 && org.Files == nil:
		return fmt.Errorf("version %d of the organisation is missing", meta.OrgVersion)
	case digestKeys(tx.Bucket(openBucket)) != meta.OpenDigest:
		return errors.New("its open delegations do not match their checksum")
	case digestPointers(tx.Bucket(idBucket)) != meta.IDDigest:
		return errors.New("its index of ids does not match its checksum")
	}
	return nil
}

func digestKeys(bucket *bolt.Bucket) (digest uint64) {
	cursor := bucket.Cursor()
	for key, _ := cursor.First(); key != nil; key, _ = cursor.Next() {
		digest += hashEntry(key)
	}
	return digest
}

// digestPointers traverses the runs as findCandidateKeys does, so that it misses any run that a lookup would miss.
func digestPointers(runs *bolt.Bucket) (digest uint64) {
	for shard := range 256 {
		for key := []byte{0, byte(shard)}; runs.Get(key) != nil; key[0]++ {
			for p := range slices.Chunk(runs.Get(key), pointerSize) {
				digest += hashEntry(p)
			}
		}
	}
	return digest
}
