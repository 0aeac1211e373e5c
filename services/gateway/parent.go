package gateway

import (
	"cmp"
	"maps"
	"slices"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// linkParent sets the parent, chain and inherited members of s from the caller's running jobs.
func linkParent(cc *commandContext, s *schemas.RequestSubmittedData) error {
	if s.Parent == schemas.InheritParent {
		held := listHeldJobs(cc)
		s.Parent = ""
		if len(held) != 1 {
			inheritChain(s, held)
			return nil
		}
		s.Parent = held[0].ID
	}
	if s.Parent == schemas.NoParent {
		running, _ := cc.State.CountJobs(cc.viewer.ID)
		s.Inherited = schemas.Inheritance{Detached: running > 0, Excluded: listHeldOriginators(cc)}
		return nil
	}
	parent, err := findParent(cc, s.Parent)
	if parent != nil {
		s.Chain, s.Inherited = slices.Concat(parent.Request.Chain, s.Chain), parent.Request.Inherited
		s.Deadline = state.EarliestTime(s.Deadline, parent.Request.Deadline)
		s.Traceparent = cmp.Or(s.Traceparent, parent.Request.Traceparent)
		// A job token has no choice of parent.
		if cc.viewer.Job == "" {
			s.Inherited.Excluded = uniqueExcept(listHeldOriginators(cc), s.Chain[:1])
		}
	}
	return err
}

// listHeldOriginators returns the people who originated the caller's jobs, or whom those jobs exclude. They may not
// approve the caller's request, which could be part of any of those jobs, whichever parent it names.
func listHeldOriginators(cc *commandContext) []string {
	ids := map[string]bool{}
	for job := range cc.State.RunningJobs(cc.viewer.ID) {
		r := job.Request
		for _, group := range [...][]string{r.Chain[:1], r.Inherited.Originators, r.Inherited.Excluded} {
			for _, id := range group {
				ids[id] = true
			}
		}
	}
	maps.DeleteFunc(ids, func(id string, _ bool) bool { return cc.Org.Person(id) == nil })
	return slices.Sorted(maps.Keys(ids))
}

// listHeldJobs lists the caller's running jobs by descending chain length, and then oldest first.
func listHeldJobs(cc *commandContext) []*state.Delegation {
	held := slices.DeleteFunc(slices.Collect(cc.State.RunningJobs(cc.viewer.ID)), func(d *state.Delegation) bool { return !access.IsRunningJob(cc.viewer.ID, d) })
	slices.SortFunc(held, func(a, b *state.Delegation) int {
		return cmp.Or(cmp.Compare(len(b.Request.Chain), len(a.Request.Chain)), cmp.Compare(a.Seq, b.Seq))
	})
	return held
}

// inheritChain extends the chain of held[0], and merges the originators, requesters and exclusions of all of held.
func inheritChain(s *schemas.RequestSubmittedData, held []*state.Delegation) {
	if len(held) == 0 {
		return
	}
	s.Chain = slices.Concat(held[0].Request.Chain, s.Chain)
	var originators, requesters, excluded []string
	detached := false
	for _, job := range held {
		r := job.Request
		originators = append(append(originators, r.Chain[0]), r.Inherited.Originators...)
		requesters = append(append(requesters, r.Chain...), r.Inherited.Requesters...)
		excluded, detached = append(excluded, r.Inherited.Excluded...), detached || r.Inherited.Detached
	}
	s.Inherited = schemas.Inheritance{
		Originators: uniqueExcept(originators, s.Chain[:1]), Requesters: uniqueExcept(requesters, s.Chain),
		Detached: detached, Excluded: uniqueExcept(excluded, nil),
	}
}

// uniqueExcept sorts ids in place, and returns them without duplicates and without excluded. An empty result is nil.
func uniqueExcept(ids, excluded []string) []string {
	slices.Sort(ids)
	ids = slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return slices.Contains(excluded, id) })
	return append([]string(nil), ids...)
}

// findParent returns the job id, which the caller must hold. An empty id is an error while the caller holds
// any job, so that an agent cannot leave its chain by omitting parent.
func findParent(cc *commandContext, id string) (*state.Delegation, error) {
	callerID := cc.viewer.ID
	if id == "" {
		for job := range cc.State.RunningJobs(callerID) {
			if access.IsRunningJob(callerID, job) {
				return nil, schemas.Errorf(schemas.CodeParentRequired,
					"You are working on a job. Give its id as parent, or %q if this request is part of none.", schemas.NoParent)
			}
		}
		return nil, nil
	}
	parent, err := getVisibleDelegation(cc.viewer, cc.State, id)
	switch {
	case err != nil:
		return nil, err
	case parent.Request.GetHolder() != callerID:
		return nil, newForbiddenError("Only the worker that holds job %s can name it as parent.", id)
	case !access.IsRunningJob(callerID, parent):
		return nil, newWrongStateError("Job %s is %s, and only a running job can be a parent.", id, parent.State())
	}
	return parent, nil
}
