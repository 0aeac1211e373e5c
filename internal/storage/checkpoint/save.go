package checkpoint

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// Save applies delta to the checkpoint in one transaction. hash is the SHA-256 of delta's last event.
func (s *Store) Save(delta *state.Delta, hash []byte) error {
	err := s.db.Update(func(tx *bolt.Tx) error {
		w := txWriter{tx: tx, pendingPuts: map[string][]keyValue{}, postings: map[postingKey][]uint16{}}
		if err := decodeRecord(tx.Bucket(metaBucket).Get(metaKey), &w.meta); err != nil {
			return err
		}
		w.meta.Position, w.meta.Hash, w.meta.Version = delta.Position, hash, formatVersion
		w.stageDelta(delta)
		return w.flushPuts()
	})
	if err != nil {
		return fmt.Errorf("writing the checkpoint %s: %w", s.db.Path(), err)
	}
	if delta.Global != nil {
		s.expiry.Store(new(delta.Global.Expiry))
	}
	return nil
}

// txWriter buffers a transaction's puts, because bbolt is much faster when keys are inserted in order.
type txWriter struct {
	tx          *bolt.Tx
	meta        Meta
	pendingPuts map[string][]keyValue
	// pointers are the pending additions to idBucket.
	pointers []idPointer
	// postings are the pending additions to tagBucket.
	postings map[postingKey][]uint16
	// err is the first error of an encode, a put or a delete.
	err error
}

type keyValue struct{ key, value []byte }

func (w *txWriter) stagePut(bucket, key, value []byte) {
	w.pendingPuts[string(bucket)] = append(w.pendingPuts[string(bucket)], keyValue{key, value})
}

// stageEntry stages a binary value with its checksum.
func (w *txWriter) stageEntry(bucket, key, payload []byte) {
	w.stagePut(bucket, key, sealEntry(key, payload))
}

func (w *txWriter) encodeRecord[T any](value T) []byte {
	data, err := schemas.Marshal(value)
	w.err = cmp.Or(w.err, err)
	return appendChecksum(data, data)
}

func (w *txWriter) stageDelta(delta *state.Delta) {
	byReport := func(a, b *state.Delegation) int { return cmp.Compare(a.Outcome.ReportSeq, b.Outcome.ReportSeq) }
	for _, d := range slices.SortedFunc(maps.Values(delta.Delegations), byReport) {
		w.stageDelegation(d)
	}
	for commandID, receipt := range delta.Receipts {
		w.stageEntry(receiptBucket, encodeUint64(receipt.Seq), receipt.AppendRecord(nil))
		w.pointers = append(w.pointers, newIDPointer(commandID+receiptSuffix, receipt.Seq))
	}
	w.stagePostings()
	for _, org := range delta.Orgs {
		w.meta.OrgVersion = org.Version
		w.stagePut(orgBucket, encodeUint64(uint64(org.Version)), w.encodeRecord(org.OrgVersion))
		w.stagePut(filesBucket, encodeUint64(uint64(org.Version)), w.encodeRecord(org.Files))
	}
	if delta.Global != nil {
		w.meta.HasGlobalState = true
		w.stagePut(metaBucket, globalStateKey, w.encodeRecord(delta.Global))
	}
	for i := range w.pointers {
		w.meta.IDDigest += hashEntry(w.pointers[i][:])
	}
	w.stagePut(metaBucket, metaKey, w.encodeRecord(w.meta))
}

func (w *txWriter) stageDelegation(d *state.Delegation) {
	key, open := encodeUint64(d.Seq), w.tx.Bucket(openBucket)
	switch wasOpen := open.Get(key) != nil; {
	case !d.IsSettled():
		record, err := d.EncodeOpenRecord()
		w.err = cmp.Or(w.err, err)
		w.stageEntry(openBucket, key, record)
		if !wasOpen {
			w.meta.OpenDigest += hashEntry(key)
		}
	case wasOpen:
		w.err = cmp.Or(w.err, open.Delete(key))
		w.meta.OpenDigest -= hashEntry(key)
	}
	if d.Step == state.StepReported {
		w.stageClosed(d)
		w.addPostings(d)
	}
}

// stageClosed stages the reported delegation d. If closedBucket has an earlier version, it keeps that one's closing times.
func (w *txWriter) stageClosed(d *state.Delegation) {
	key := encodeUint64(d.Outcome.ReportSeq)
	var entry closedEntry
	if stored := w.tx.Bucket(closedBucket).Get(key); stored != nil {
		var err error
		entry, err = decodeClosedEntry(key, stored)
		w.err = cmp.Or(w.err, err)
	} else {
		entry.closeTime = query.GetFilterTime(d).UnixMicro()
		entry.maxCloseTime = max(w.meta.MaxCloseTime, entry.closeTime)
		w.meta.MaxCloseTime, w.meta.MaxCloseTimeSkew = entry.maxCloseTime, max(w.meta.MaxCloseTimeSkew, entry.maxCloseTime-entry.closeTime)
		w.pointers = append(w.pointers, newIDPointer(d.ID+closedSuffix, d.Outcome.ReportSeq))
	}
	w.stageEntry(closedBucket, key, d.AppendRecord(entry.encodeTimes()))
}

func (w *txWriter) flushPuts() error {
	// Keys are appended to these buckets in order, so their pages need little free space.
	for _, name := range [][]byte{closedBucket, receiptBucket} {
		w.tx.Bucket(name).FillPercent = 0.95
	}
	for name, entries := range w.pendingPuts {
		slices.SortFunc(entries, func(a, b keyValue) int { return bytes.Compare(a.key, b.key) })
		bucket := w.tx.Bucket([]byte(name))
		for _, e := range entries {
			w.err = cmp.Or(w.err, bucket.Put(e.key, e.value))
		}
	}
	return cmp.Or(w.err, addPointers(w.tx.Bucket(idBucket), w.pointers))
}
