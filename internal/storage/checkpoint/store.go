// Package checkpoint stores a process's state at one stream sequence in a bbolt file: the global state, the unsettled
// delegations, and an indexed archive of reported delegations and receipts. The file holds no delegation's content, and no
// digest of it, since bbolt's free pages keep old bytes. Delegations and receipts are rebuilt from the trail's events.
//
// # Format
//
// Integers in keys are big-endian uint64. A JSON value is followed by its big-endian CRC-32, and a binary value by the
// CRC-32 of its key and itself. Package state defines the binary records of delegations and receipts.
//
//	Bucket     Key                          Value
//	meta       "anchor"                     JSON of Meta
//	meta       "world"                      JSON of state.GlobalState
//	open       sequence of the first event  state.Delegation.EncodeOpenRecord
//	closed     sequence of the report       closing times (see search.go), and state.Delegation.AppendRecord
//	receipts   sequence of the event        state.Receipt.AppendRecord
//	orgs       organisation version         JSON of its schemas.OrgVersion
//	files      organisation version         JSON of its files
//	ids        level, shard                 sorted run of pointers; see id_index.go
//	tags       tag, range of sequences      sequences of reports; see postings.go
//
// Subtotals are files beside it; see subtotals.go.
//
// # Invariants
//
//   - Save is one transaction, so every bucket reflects exactly the events 1 to Meta.Seq.
//   - The trail durably holds the events 1 to Meta.Seq. The caller syncs it before Save.
//   - Meta.Hash identifies the event at Meta.Seq, so a checkpoint of another stream is detected.
//   - Corruption is an error, never a missing record: values have checksums, and Load compares the
//     keys of open and the pointers of ids with the digests in Meta.
//   - A delegation that was erased or had expired at Meta.Seq is read without content, even if the trail still has that.
//   - The file derives from the event log, so deleting it costs only a replay.
package checkpoint

import (
	"bytes"
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"sync"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/storage/boltfile"
)

// The package comment specifies the content of each bucket.
var (
	metaBucket     = []byte("meta")
	metaKey        = []byte("anchor")
	globalStateKey = []byte("world")
	openBucket     = []byte("open")
	closedBucket   = []byte("closed")
	receiptBucket  = []byte("receipts")
	idBucket       = []byte("ids")
	tagBucket      = []byte("tags")
	orgBucket      = []byte("orgs")
	filesBucket    = []byte("files")
)

var allBuckets = [][]byte{metaBucket, openBucket, closedBucket, receiptBucket, idBucket, tagBucket, orgBucket, filesBucket}

// idBucket indexes a receipt by its command ID and receiptSuffix, and a reported delegation by its ID and closedSuffix.
const (
	receiptSuffix = "r"
	closedSuffix  = "c"
)

// Store is an open checkpoint file. It is safe for concurrent use.
type Store struct {
	db     *bolt.DB
	events state.EventReader
	// expiry is GlobalState.Expiry at the last Load or Save.
	expiry atomic.Pointer[state.Expiry]
	cache  refoldCache
	// subtotalMu serialises access to the subtotals' files.
	subtotalMu sync.Mutex
}

// Meta records the checkpoint's position in the stream, and totals over its buckets.
type Meta struct {
	state.Position
	// Hash is the SHA-256 of the event at Seq.
	Hash []byte `json:"hash"`
	// OrgVersion is the active version of the organisation, or 0.
	OrgVersion int `json:"org"`
	// MaxCloseTime is the latest closing time in the archive, in Unix microseconds.
	MaxCloseTime int64 `json:"latest_close"`
	// MaxCloseTimeSkew is the maximum by which a report's closing time was below MaxCloseTime, in microseconds.
	MaxCloseTimeSkew int64 `json:"disorder,omitzero"`
	// Version is the formatVersion of the last Save. It is 0 in a file of data format 1.
	Version int `json:"version"`
	// OpenDigest covers the keys of openBucket, and IDDigest the pointers in idBucket. See hashEntry.
	OpenDigest uint64 `json:"open_digest"`
	IDDigest   uint64 `json:"id_digest"`
	// HasGlobalState is set once globalStateKey has been written.
	HasGlobalState bool `json:"has_world"`
}

// Open opens the file at path, or creates it. It fails if another process has it open.
// Call AttachTrail before reading a delegation or a receipt.
func Open(path string) (*Store, error) {
	before, statErr := os.Stat(path)
	db, err := boltfile.Open(path, recoveryHint, allBuckets...)
	if err != nil {
		return nil, err
	}
	// The process that held the lock may have replaced the file in Reset.
	if after, err := os.Stat(path); statErr == nil && (err != nil || !os.SameFile(before, after)) {
		return nil, errors.Join(fmt.Errorf("%s was replaced by another devir process: stop that one", path), db.Close())
	}
	s := &Store{db: db}
	s.expiry.Store(&state.Expiry{})
	return s, nil
}

// AttachTrail sets the reader of the events that the checkpoint refers to. No other call may be in progress.
func (s *Store) AttachTrail(events state.EventReader) { s.events = events }

// Close closes the file.
func (s *Store) Close() error { return s.db.Close() }

// Path is the file's path.
func (s *Store) Path() string { return s.db.Path() }

// Load checks the file's integrity and returns its state, with s as the archive. A new file has the state of an empty stream.
func (s *Store) Load() (loaded *state.State, meta Meta, err error) {
	err = s.runReadTx(func(tx *bolt.Tx) error {
		bucket := tx.Bucket(metaBucket)
		if err := decodeRecord(bucket.Get(metaKey), &meta); err != nil {
			return err
		}
		snapshot := state.Snapshot{Position: meta.Position, Global: &state.GlobalState{}, Events: s.events}
		if err := decodeRecord(bucket.Get(globalStateKey), snapshot.Global); err != nil {
			return err
		}
		if snapshot.Global.Org, err = readOrg(tx, meta.OrgVersion); err != nil {
			return err
		}
		if err := checkIntegrity(tx, meta, snapshot.Global.Org); err != nil {
			return err
		}
		s.expiry.Store(&snapshot.Global.Expiry)
		loaded = state.Restore(snapshot, s)
		return tx.Bucket(openBucket).ForEach(func(key, value []byte) error {
			payload, err := verifyEntry(key, value)
			if err != nil {
				return err
			}
			return loaded.LoadDelegation(payload)
		})
	})
	return loaded, meta, err
}

// ReadMeta returns the Meta of the last Save, or the zero value.
func (s *Store) ReadMeta() (meta Meta, err error) {
	err = s.runReadTx(func(tx *bolt.Tx) error { return decodeRecord(tx.Bucket(metaBucket).Get(metaKey), &meta) })
	return meta, err
}

// runReadTx calls read in a read transaction, and reports any error from it as corruption, unless it is the trail's.
func (s *Store) runReadTx(read func(*bolt.Tx) error) error {
	err := boltfile.View(s.db, read)
	_, isTrailError := errors.AsType[*state.EventReadError](err)
	if err == nil || isTrailError || errors.Is(err, bolterrors.ErrDatabaseNotOpen) {
		return err
	}
	return fmt.Errorf("the checkpoint %s is damaged: %w. %s", s.db.Path(), err, recoveryHint)
}

const recoveryHint = "Stop Devir and delete that file, and it will be rebuilt from the stream"

// decodeRecord verifies and unmarshals value. It leaves target unchanged if value is nil.
func decodeRecord[T any](value []byte, target *T) error {
	if value == nil {
		return nil
	}
	payload, err := verifyChecksum(value)
	if err != nil {
		return err
	}
	return json.Unmarshal(payload, target)
}

// verifyChecksum returns value without its trailing CRC-32, or an error if that does not match.
func verifyChecksum(value []byte) ([]byte, error) {
	payload := value[:max(0, len(value)-crc32.Size)]
	if !bytes.Equal(value[len(payload):], appendChecksum(nil, payload)) {
		return nil, errors.New("a record does not match its checksum")
	}
	return payload, nil
}

func appendChecksum(out, payload []byte) []byte {
	return binary.BigEndian.AppendUint32(out, crc32.ChecksumIEEE(payload))
}

// sealEntry appends to payload the CRC-32 of key and payload.
func sealEntry(key, payload []byte) []byte {
	return binary.BigEndian.AppendUint32(payload, computeEntryChecksum(key, payload))
}

// verifyEntry inverts sealEntry. A nil value, which bbolt returns for a missing key, is an error.
func verifyEntry(key, value []byte) ([]byte, error) {
	if value == nil {
		return nil, fmt.Errorf("an index names the record %x, which is missing", key)
	}
	size := len(value) - crc32.Size
	if size < 0 || binary.BigEndian.Uint32(value[size:]) != computeEntryChecksum(key, value[:size]) {
		return nil, fmt.Errorf("the record %x does not match its checksum", key)
	}
	return value[:size:size], nil
}

func computeEntryChecksum(key, payload []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, payload)
}

func encodeUint64(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }
