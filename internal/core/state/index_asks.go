package state

import (
	"cmp"
	"slices"

	"github.com/google/btree"

	"github.com/devir-dev/devir/schemas"
)

// askIndex holds the delegations that have an open ask.
type askIndex struct {
	// byPerson groups them by Ask.Recipients, oldest ask first.
	byPerson  map[string]*btree.BTreeG[*Entry]
	openCount int
}

func isAskedEarlier(a, b *Entry) bool {
	return cmp.Or(a.AskedAt.Compare(b.AskedAt), cmp.Compare(a.Seq, b.Seq)) < 0
}

func (x *askIndex) add(e *Entry) {
	x.openCount++
	for _, person := range e.Summary.Approval.Ask.Recipients() {
		if x.byPerson[person] == nil {
			x.byPerson[person] = btree.NewG(16, isAskedEarlier)
		}
		x.byPerson[person].ReplaceOrInsert(e)
	}
}

func (x *askIndex) remove(e *Entry) {
	x.openCount--
	for _, person := range e.Summary.Approval.Ask.Recipients() {
		x.byPerson[person].Delete(e)
	}
}

// Inbox is a snapshot of some people's open asks. Any goroutine may read it.
type Inbox []*btree.BTreeG[*Entry]

// SnapshotInbox captures the open asks to any of people, in time independent of the number of asks.
func (s *State) SnapshotInbox(people ...string) (inbox Inbox) {
	for _, person := range people {
		if asks := s.index.asks.byPerson[person]; asks != nil {
			inbox = append(inbox, asks.Clone())
		}
	}
	return inbox
}

// ListEntries returns each delegation once, in ascending order of Seq.
func (inbox Inbox) ListEntries() (asked []*Entry) {
	for _, asks := range inbox {
		asks.Ascend(func(e *Entry) bool { asked = append(asked, e); return true })
	}
	return slices.Compact(sortBySeq(asked))
}

// CountOpenAsks returns the number of open asks. An ask with several recipients counts once.
func (s *State) CountOpenAsks() int { return s.index.asks.openCount }

// ListAskLoads returns each person's number of open asks and the oldest of them, longest wait first. Its cost is
// independent of the number of asks.
func (s *State) ListAskLoads() (loads []schemas.AskLoad) {
	for person, asks := range s.index.asks.byPerson {
		if e, ok := asks.Min(); ok {
			loads = append(loads, schemas.AskLoad{Person: person, Open: asks.Len(), Oldest: e.ReadDelegation().Approval.Ask.ID, Since: e.AskedAt})
		}
	}
	slices.SortFunc(loads, func(a, b schemas.AskLoad) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Person, b.Person))
	})
	return loads
}
