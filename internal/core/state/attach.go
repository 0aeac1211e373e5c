package state

import "github.com/devir-dev/devir/schemas"

// attachIndex holds the delegations whose AttachKey is set. They are never settled, so all of them are in memory.
type attachIndex struct {
	idsByKey map[string]string
	// finalCounts counts the final ones by requester.
	finalCounts map[string]int
}

func newAttachIndex() attachIndex {
	return attachIndex{idsByKey: map[string]string{}, finalCounts: map[string]int{}}
}

func (x attachIndex) add(d *Delegation) {
	if d.AttachKey == "" {
		return
	}
	x.idsByKey[d.AttachKey] = d.ID
	if d.IsFinal() {
		x.finalCounts[d.Request.From]++
	}
}

func (x attachIndex) remove(d *Delegation) {
	if d.AttachKey == "" {
		return
	}
	delete(x.idsByKey, d.AttachKey)
	if d.IsFinal() {
		x.finalCounts[d.Request.From]--
	}
}

// FindAttachable returns the id of the unacknowledged delegation with attachKey, or "". There is at most one.
func (s *State) FindAttachable(attachKey string) string {
	return s.index.attachable.idsByKey[attachKey]
}

// CountUnacknowledged returns the number of requester's final delegations that are still attachable.
func (s *State) CountUnacknowledged(requester string) int {
	return s.index.attachable.finalCounts[requester]
}

// isAttachKeyInUse reports whether the request.submitted event e lost a race with an identical request at another gateway.
func (s *State) isAttachKeyInUse(e *schemas.Event) bool {
	submission, ok := e.Data.(*schemas.RequestSubmittedData)
	return ok && s.FindAttachable(submission.AttachKey) != ""
}
