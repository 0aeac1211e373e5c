package state

import (
	"maps"
	"slices"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// Expiry says which delegations retention has erased: those with Seq <= Through whose ids are not in Except, which is sorted.
type Expiry struct {
	// Seq is the sequence of the latest content.expired event, or 0 if there is none.
	Seq     uint64   `json:"seq"`
	Through uint64   `json:"through"`
	Except  []string `json:"except,omitempty"`
}

// LegalHold exempts a delegation and its descendants from erasure and retention.
type LegalHold struct {
	By     string    `json:"by"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
}

// Covers reports whether the delegation with this id, whose request.submitted event has the sequence seq, has expired.
func (x Expiry) Covers(id string, seq uint64) bool {
	if seq > x.Through {
		return false
	}
	_, isExcepted := slices.BinarySearch(x.Except, id)
	return !isExcepted
}

// HasExpired reports whether retention has erased d's content.
func (g *GlobalState) HasExpired(d *Delegation) bool { return g.Expiry.Covers(d.ID, d.Seq) }

// ApplyExpiry returns d, which may be nil, or its version without content if that has expired.
func (g *GlobalState) ApplyExpiry(d *Delegation) *Delegation {
	if d == nil || d.Erased || !g.HasExpired(d) {
		return d
	}
	return d.WithoutContent()
}

// applyLegalHold updates GlobalState.LegalHolds if e places or releases one.
func (s *State) applyLegalHold(e *schemas.Event) {
	if e.Kind != schemas.LegalHoldPlaced && e.Kind != schemas.LegalHoldReleased {
		return
	}
	g, base := *s.global, e.Data.Base()
	g.LegalHolds = copyWithKey(g.LegalHolds, e.Delegation, LegalHold{By: base.By, Time: e.Time, Reason: base.GetContent().Message})
	if e.Kind == schemas.LegalHoldReleased {
		delete(g.LegalHolds, e.Delegation)
	}
	if len(g.LegalHolds) == 0 {
		// A checkpoint restores an empty map as nil.
		g.LegalHolds = nil
	}
	s.global = &g
}

// recordErasedSeq updates GlobalState.LastErasedSeq if c.Event is a content.erased.
func (s *State) recordErasedSeq(c *Change) {
	if c.Event.Kind == schemas.ContentErased {
		g := *s.global
		g.LastErasedSeq = c.Seq
		s.global = &g
	}
}

// FindLegalHold returns the id of d or of its nearest ancestor that has a legal hold, or "". It may read the archive.
func (s *State) FindLegalHold(d *Delegation) string { return s.global.FindLegalHold(d, s.Get) }

// FindLegalHold is State.FindLegalHold for a caller that reads delegations through getDelegation.
func (g *GlobalState) FindLegalHold(d *Delegation, getDelegation func(id string) *Delegation) string {
	for ; d != nil && len(g.LegalHolds) > 0; d = getDelegation(d.Request.Parent) {
		if _, isHeld := g.LegalHolds[d.ID]; isHeld {
			return d.ID
		}
	}
	return ""
}

// ListChildIDs returns the ids of d's children and lookups. root is the first request of d's chain, and may be nil.
func (d *Delegation) ListChildIDs(root *Delegation) (ids []string) {
	for _, ref := range d.Lookups {
		ids = append(ids, ref.ID)
	}
	if root == nil {
		return ids
	}
	for _, ref := range root.Tree {
		if ref.Parent == d.ID {
			ids = append(ids, ref.ID)
		}
	}
	return ids
}

// ListExpiryExemptions returns, in ascending order, the ids that a content.expired event up to the sequence through must
// except: the unsettled delegations, and those under a legal hold. It omits those that have already expired.
func (s *State) ListExpiryExemptions(through uint64) []string {
	exempt := map[string]bool{}
	addIfCovered := func(id string, seq uint64) {
		if seq <= through && !s.global.Expiry.Covers(id, seq) {
			exempt[id] = true
		}
	}
	s.liveBySeq.AscendLessThan(liveItem{seq: through + 1}, func(item liveItem) bool {
		if entry := item.toEntry(); !entry.Summary.IsSettled() {
			addIfCovered(entry.ID, entry.Seq)
		}
		return true
	})
	for pending := slices.Collect(maps.Keys(s.global.LegalHolds)); len(pending) > 0; pending = pending[1:] {
		// A descendant has a higher Seq than its ancestor.
		if d := s.Get(pending[0]); d != nil && d.Seq <= through {
			addIfCovered(d.ID, d.Seq)
			pending = append(pending, d.ListChildIDs(s.FindRoot(d))...)
		}
	}
	return slices.Sorted(maps.Keys(exempt))
}

// checkExpiry returns why the content.expired event with the payload p is a no-op, or "".
func (s *State) checkExpiry(p *schemas.ContentExpiredData) NoOpReason {
	if p.Through < s.global.Expiry.Through || p.Through > s.position.Seq || !slices.IsSorted(p.Except) {
		return NoOpInvalidTransition
	}
	next := Expiry{Through: p.Through, Except: p.Except}
	if slices.ContainsFunc(s.ListExpiryExemptions(p.Through), func(id string) bool { return next.Covers(id, 0) }) {
		return NoOpExemptContent
	}
	return ""
}
