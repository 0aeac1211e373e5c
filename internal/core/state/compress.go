package state

import (
	"crypto/sha256"
	"sync/atomic"

	"github.com/devir-dev/devir/schemas"
)

// compressedStore holds delegations that wait for an answer, which can take days, as their records. As structs each
// would be about 25 heap objects for the garbage collector to scan. A delegation is compressed once a checkpoint has
// stored it, and is refolded whenever it is read.
type compressedStore struct {
	events  *eventSource
	entries map[string]*Entry
	// candidates lists the archived versions that CompressWaiting will examine. lastCompressedSeq is the stream sequence at
	// its last call.
	candidates        []*Delegation
	lastCompressedSeq uint64
	// summaries interns Entry.Summary values by hashSummary. It is cleared when it reaches maxSummaries.
	summaries map[string]*Delegation
	// lastEntry and lastRead cache the latest refold, since one delegation is read several times in a row.
	lastEntry *Entry
	lastRead  *Delegation
}

// eventSource is the trail of one State, shared with its entries, which any goroutine may read.
type eventSource struct {
	EventReader
	// readErr is the first error of Entry.ReadDelegation.
	readErr atomic.Pointer[error]
}

const (
	maxSummaries        = 10_000
	minCompressionBatch = 64
	summaryHashSize     = 16
)

// isCompressible excludes child delegations, which index.children holds as structs.
func (d *Delegation) isCompressible() bool {
	return d.Step == StepAsking && d.Approval.Ask != nil && d.Request.Parent == ""
}

func (store *compressedStore) addCandidate(d *Delegation) {
	if store.events.EventReader != nil && d.isCompressible() {
		store.candidates = append(store.candidates, d)
	}
}

// readDelegation returns nil if the store has no entry for id.
func (store *compressedStore) readDelegation(id string) (*Delegation, error) {
	e := store.entries[id]
	if e == nil {
		return nil, nil
	}
	if e != store.lastEntry {
		d, err := Refold(e.record, e.events)
		if err != nil {
			return nil, err
		}
		store.lastEntry, store.lastRead = e, d
	}
	return store.lastRead, nil
}

// hashSummary identifies the value of d.buildSummary, which holds no content.
func (d *Delegation) hashSummary() (string, error) {
	encoded, err := schemas.Marshal(d.buildSummary())
	hash := sha256.Sum256(encoded)
	return string(hash[:summaryHashSize]), err
}

// internSummary returns the shared summary with this hash. If there is none, it builds that from d.
func (store *compressedStore) internSummary(hash string, d *Delegation) *Delegation {
	if store.summaries[hash] == nil {
		if len(store.summaries) == maxSummaries {
			clear(store.summaries)
		}
		store.summaries[hash] = d.buildSummary()
	}
	return store.summaries[hash]
}

// HasCompressionWork reports whether CompressWaiting has candidates.
func (s *State) HasCompressionWork() bool { return len(s.compressed.candidates) > 0 }

// CompressWaiting compresses up to minCompressionBatch candidates, plus one for each event since its last call. No
// change applied so far may be undone afterwards.
func (s *State) CompressWaiting() {
	store := &s.compressed
	count := min(len(store.candidates), minCompressionBatch+int(s.position.Seq-store.lastCompressedSeq))
	for _, d := range store.candidates[:count] {
		// A later version may have events that store.events cannot read yet.
		if s.live[d.ID] == d {
			s.compressDelegation(d)
		}
	}
	clear(store.candidates[:count])
	store.candidates, store.lastCompressedSeq = store.candidates[count:], s.position.Seq
}

func (s *State) compressDelegation(d *Delegation) {
	hash, err := d.hashSummary()
	s.Fail(err)
	if err == nil {
		e := newEntry(d)
		e.Summary, e.record = s.compressed.internSummary(hash, d), d.AppendRecord(nil)
		s.replaceVersion(d, nil)
		s.storeCompressed(e, d.AttachKey)
	}
}

// storeCompressed adds e, whose delegation must not be in s.live, to the compressed store.
func (s *State) storeCompressed(e *Entry, attachKey string) {
	e.events = s.compressed.events
	s.compressed.entries[e.ID] = e
	s.liveBySeq.ReplaceOrInsert(liveItem{seq: e.Seq, compressed: e})
	s.index.asks.add(e)
	s.index.askUsage.adjustUsage(e.Summary, e.contentSize, 1)
	if attachKey != "" {
		s.index.attachable.idsByKey[attachKey] = e.ID
	}
}

// decompressDelegation moves d, which is about to change, from the compressed store to s.live, if it is there.
func (s *State) decompressDelegation(d *Delegation) {
	if e := s.compressed.entries[d.ID]; e != nil {
		s.index.asks.remove(e)
		s.index.askUsage.adjustUsage(e.Summary, e.contentSize, -1)
		delete(s.compressed.entries, d.ID)
		s.replaceVersion(nil, d)
		s.compressed.addCandidate(d)
		s.compressed.lastEntry, s.compressed.lastRead = nil, nil
	}
}
