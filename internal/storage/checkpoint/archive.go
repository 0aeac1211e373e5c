package checkpoint

import (
	"encoding/binary"
	"sync"

	bolt "go.etcd.io/bbolt"

	"github.com/devir-dev/devir/internal/core/state"
)

// GetClosed implements state.Archive.
func (s *Store) GetClosed(id string) (found *state.Delegation, err error) {
	err = s.runReadTx(func(tx *bolt.Tx) error {
		for key := range findCandidateKeys(tx.Bucket(idBucket), id+closedSuffix) {
			entry, err := decodeClosedEntry(key, tx.Bucket(closedBucket).Get(key))
			if err != nil {
				return err
			}
			d, err := s.refoldClosed(entry.record)
			if err != nil || d.ID == id {
				found = d
				return err
			}
		}
		return nil
	})
	return found, err
}

// GetReceipt implements state.Archive.
func (s *Store) GetReceipt(commandID string) (found *state.Receipt, err error) {
	err = s.runReadTx(func(tx *bolt.Tx) error {
		for key := range findCandidateKeys(tx.Bucket(idBucket), commandID+receiptSuffix) {
			record, err := verifyEntry(key, tx.Bucket(receiptBucket).Get(key))
			if err != nil {
				return err
			}
			receipt, command, err := state.ReadReceipt(binary.BigEndian.Uint64(key), record, s.events)
			if err != nil || command == commandID {
				found = receipt
				return err
			}
		}
		return nil
	})
	return found, err
}

// refoldClosed returns the delegation of record, without content if that has expired.
func (s *Store) refoldClosed(record []byte) (d *state.Delegation, err error) {
	d = s.cache.getDelegation(record)
	if d == nil {
		d, err = state.Refold(record, s.events)
		if err != nil {
			return nil, err
		}
		s.cache.putDelegation(record, d)
	}
	if !d.Erased && s.expiry.Load().Covers(d.ID, d.Seq) {
		return d.WithoutContent(), nil
	}
	return d, nil
}

// A record of minCachedRecordBytes has about 200 events, or a few descendants.
const (
	minCachedRecordBytes = 256
	maxCachedRecords     = 64
)

// refoldCache keeps the delegations of large records, so that repeated reads of one do not each decode all its events.
// It is keyed by the record, which changes with every version of the delegation.
type refoldCache struct {
	mutex       sync.Mutex
	delegations map[string]*state.Delegation
}

func (c *refoldCache) getDelegation(record []byte) *state.Delegation {
	if len(record) < minCachedRecordBytes {
		return nil
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.delegations[string(record)]
}

func (c *refoldCache) putDelegation(record []byte, d *state.Delegation) {
	if len(record) < minCachedRecordBytes {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.delegations == nil || len(c.delegations) == maxCachedRecords {
		c.delegations = map[string]*state.Delegation{}
	}
	c.delegations[string(record)] = d
}
