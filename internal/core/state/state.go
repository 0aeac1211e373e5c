package state

import (
	"cmp"
	"time"

	"github.com/google/btree"

	"github.com/devir-dev/devir/schemas"
)

// Archive holds the delegations and receipts that a State has evicted. An error from it means damaged storage.
type Archive interface {
	// GetClosed returns a reported delegation, or nil.
	GetClosed(id string) (*Delegation, error)
	// GetReceipt returns the receipt of the command with this id, or nil.
	GetReceipt(command string) (*Receipt, error)
}

// Position identifies the latest event that was applied.
type Position struct {
	Seq uint64 `json:"seq"`
	// LastServedAt is the latest time at which callers are known to have been served.
	LastServedAt time.Time `json:"heard,omitzero"`
}

// State is the result of applying the stream's events up to a Position. It is not safe for concurrent use.
type State struct {
	position Position
	global   *GlobalState
	// live holds the uncompressed delegations in memory, by id.
	live map[string]*Delegation
	// receipts holds the receipts that are not archived yet, by command id.
	receipts   map[string]*Receipt
	index      index
	archive    Archive
	compressed compressedStore
	// liveBySeq orders the delegations of both live and compressed by Seq.
	liveBySeq *btree.BTreeG[liveItem]
	err       error
}

// Snapshot is the checkpointed part of a State other than its delegations. The zero value is the state of an empty stream.
type Snapshot struct {
	Position Position
	Global   *GlobalState
	// Events reads the events that the checkpoint covers. Only LoadDelegation and CompressWaiting need it.
	Events EventReader
}

// Restore returns a State at from.Position without delegations. archive must be from the same checkpoint. The caller
// then adds the unsettled delegations with LoadDelegation.
func Restore(from Snapshot, archive Archive) *State {
	return &State{
		position: from.Position, global: cmp.Or(from.Global, &GlobalState{Org: &Org{}}), archive: archive,
		live: map[string]*Delegation{}, receipts: map[string]*Receipt{}, index: newIndex(), liveBySeq: newLiveTree(),
		compressed: compressedStore{
			events: &eventSource{EventReader: from.Events}, entries: map[string]*Entry{}, summaries: map[string]*Delegation{}, lastCompressedSeq: from.Position.Seq,
		},
	}
}

// Fail marks s as damaged by err, unless err is nil or s is already damaged.
func (s *State) Fail(err error) { s.err = cmp.Or(s.err, err) }

// Err returns the first error passed to Fail, or else that of an Entry.ReadDelegation. If it is not nil, the state may be wrong and must not be acted on.
func (s *State) Err() error {
	if readErr := s.compressed.events.readErr.Load(); readErr != nil {
		return cmp.Or(s.err, *readErr)
	}
	return s.err
}

// Position returns the position of the latest event that was applied.
func (s *State) Position() Position { return s.position }

// Global returns the current version of the global state.
func (s *State) Global() *GlobalState { return s.global }

// Get returns the delegation with this id, or nil. It reads the archive if the delegation is not in memory.
func (s *State) Get(id string) *Delegation {
	if d := s.getInMemory(id); d != nil || id == "" {
		return s.global.ApplyExpiry(d)
	}
	d, err := s.archive.GetClosed(id)
	s.Fail(err)
	return s.global.ApplyExpiry(d)
}

func (s *State) getInMemory(id string) *Delegation {
	if d, ok := s.live[id]; ok {
		return d
	}
	d, err := s.compressed.readDelegation(id)
	s.Fail(err)
	return d
}

// GetUnsettled returns the delegation with this id, or nil if it is settled or unknown. It never reads the archive.
func (s *State) GetUnsettled(id string) *Delegation {
	if d := s.getInMemory(id); d != nil && !d.IsSettled() {
		return d
	}
	return nil
}

// IsInMemory reports whether ListLive includes id, in which case the archive may hold an older version.
func (s *State) IsInMemory(id string) bool {
	return s.live[id] != nil || s.compressed.entries[id] != nil
}

// GetReceipt returns the receipt of the command with this id, or nil. It reads the archive if the receipt is not in memory.
func (s *State) GetReceipt(command string) *Receipt {
	if r, ok := s.receipts[command]; ok {
		return r
	}
	r, err := s.archive.GetReceipt(command)
	s.Fail(err)
	return r
}

// IsParentClosed reports whether d has a parent that is final. It never reads the archive, since only final delegations
// are evicted.
func (s *State) IsParentClosed(d *Delegation) bool {
	if d.Request.Parent == "" {
		return false
	}
	parent := s.getInMemory(d.Request.Parent)
	return parent == nil || parent.IsFinal()
}

func (s *State) isDuplicateCommand(e *schemas.Event) bool {
	command := e.Data.Base().Command
	return command != "" && s.GetReceipt(command) != nil
}

// replaceVersion replaces the version old with next in s.live and the indexes. Either may be nil.
func (s *State) replaceVersion(old, next *Delegation) {
	if old != nil {
		s.index.remove(old)
		delete(s.live, old.ID)
	}
	if next != nil {
		s.index.add(next)
		s.live[next.ID] = next
		s.liveBySeq.ReplaceOrInsert(liveItem{seq: next.Seq, uncompressed: next})
	} else if old != nil {
		s.liveBySeq.Delete(liveItem{seq: old.Seq})
	}
}
