package state

import (
	"slices"

	"github.com/devir-dev/devir/schemas"
)

// LookupRef is one entry of Delegation.Lookups.
type LookupRef struct {
	ID string `json:"id"`
}

// ListPendingLookups returns the lookups that were made for the next verdict on d.
func (d *Delegation) ListPendingLookups() []LookupRef { return d.Lookups[d.UsedLookupCount:] }

// IsRefreshing reports whether a take has deferred d, and its new verdict is still pending.
func (d *Delegation) IsRefreshing() bool {
	return d.Step == StepCleared && d.Policy.StartPending
}

// CountRefreshingJobs returns the number of agent's jobs for which IsRefreshing is true.
func (s *State) CountRefreshingJobs(agent string) int {
	if w := s.index.workers[agent]; w != nil {
		return w.refreshingCount
	}
	return 0
}

// ListOpenLookups returns the lookups of d that are not final, oldest first.
func (s *State) ListOpenLookups(d *Delegation) []*Delegation {
	return slices.DeleteFunc(s.ListOpenChildren(d.ID), func(child *Delegation) bool { return !child.Request.IsLookup })
}

// isStaleLookup reports whether the request.submitted event e is a lookup that was decided on another state of its parent.
// Its number is a revision of Delegation.Lookups, so no lookup is made twice.
func (s *State) isStaleLookup(e *schemas.Event) bool {
	p := e.Data.(*schemas.RequestSubmittedData)
	if p.Lookup == 0 {
		return false
	}
	parent := s.GetUnsettled(p.Parent)
	return parent == nil || parent.IsFinal() || p.Lookup != len(parent.Lookups)+1 || p.Org != s.global.Org.Version || s.checkCommitNotAborted(e) != ""
}

// attachLookup adds the new delegation d to the Lookups of its parent. It gets no entry in the root's Tree, and a pause
// of its requester does not deny it, since that agent only waits for the parent job.
func (s *State) attachLookup(c *Change, d draft, parentID string) {
	parent, request := s.GetUnsettled(parentID), d.mutableRequest()
	request.Parent, request.Root, request.IsLookup, request.WhilePaused = parent.ID, parent.Request.Root, true, false
	if request.Root == "" {
		request.Root = parent.ID
	}
	next := *parent
	next.Lookups = appendCopy(parent.Lookups, LookupRef{ID: d.ID})
	s.replaceAncestor(c, parent, &next)
}
