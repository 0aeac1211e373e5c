package state

import "github.com/google/btree"

// liveItem is one delegation in memory, ordered by seq. Exactly one of the pointers is set.
type liveItem struct {
	seq          uint64
	uncompressed *Delegation
	compressed   *Entry
}

func newLiveTree() *btree.BTreeG[liveItem] {
	return btree.NewG(16, func(a, b liveItem) bool { return a.seq < b.seq })
}

func (item liveItem) toEntry() *Entry {
	if item.compressed != nil {
		return item.compressed
	}
	return newEntry(item.uncompressed)
}

// LiveSnapshot is a snapshot of what ListLive returns. Any goroutine may read it.
type LiveSnapshot struct{ tree *btree.BTreeG[liveItem] }

// SnapshotLive captures the delegations in memory in constant time, since the tree is copied on write.
func (s *State) SnapshotLive() LiveSnapshot { return LiveSnapshot{s.liveBySeq.Clone()} }

// CountLive returns the number of delegations in memory.
func (s *State) CountLive() int { return s.liveBySeq.Len() }

// OldestFirst yields every entry in ascending order of Seq.
func (l LiveSnapshot) OldestFirst(yield func(*Entry) bool) {
	l.tree.Ascend(func(item liveItem) bool { return yield(item.toEntry()) })
}

// VisitBefore visits the entries with Seq < before in descending order, until visit returns false.
func (l LiveSnapshot) VisitBefore(before uint64, visit func(*Entry) bool) {
	l.tree.DescendLessOrEqual(liveItem{seq: before - 1}, func(item liveItem) bool { return visit(item.toEntry()) })
}

// ListReported returns the delegations at StepReported, which are never compressed, in ascending order of Seq.
func (l LiveSnapshot) ListReported() (reported []*Delegation) {
	l.tree.Ascend(func(item liveItem) bool {
		if item.uncompressed != nil && item.uncompressed.Step == StepReported {
			reported = append(reported, item.uncompressed)
		}
		return true
	})
	return reported
}

// ListLive lists the delegations in memory, oldest first: every one that is not
// settled, and those that have changed since the archive was last written.
func (s *State) ListLive() []*Entry {
	entries := make([]*Entry, 0, s.CountLive())
	for e := range (LiveSnapshot{s.liveBySeq}).OldestFirst {
		entries = append(entries, e)
	}
	return entries
}

// Lookup reads a fixed set of delegations on any goroutine, so that the event loop decodes none of them.
type Lookup struct {
	inMemory map[string]*Entry
	archive  Archive
	global   *GlobalState
}

// PrepareLookup captures those of ids that are in memory. The Lookup reads the others from the archive.
func (s *State) PrepareLookup(ids []string) Lookup {
	lookup := Lookup{inMemory: map[string]*Entry{}, archive: s.archive, global: s.global}
	for _, id := range ids {
		if d := s.live[id]; d != nil {
			lookup.inMemory[id] = newEntry(d)
		} else if e := s.compressed.entries[id]; e != nil {
			lookup.inMemory[id] = e
		}
	}
	return lookup
}

// Get returns the delegation with one of the prepared ids, or nil if there is none.
func (l Lookup) Get(id string) (*Delegation, error) {
	if e := l.inMemory[id]; e != nil {
		return l.global.ApplyExpiry(e.ReadDelegation()), nil
	}
	d, err := l.archive.GetClosed(id)
	return l.global.ApplyExpiry(d), err
}
