package access

import (
	"slices"

	"github.com/devir-dev/devir/internal/core/projection"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// PrepareDetail returns a function that builds ProjectDelegation's result with d's timeline and descendants.
// That function may read schemas.MaxDescendants delegations from the archive, so it must not run on the event loop.
func (v Viewer) PrepareDetail(s *state.State, d *state.Delegation) func() (*schemas.Delegation, error) {
	var ids []string
	children := map[string][]string{}
	for _, ref := range d.Lookups {
		ids, children[d.ID] = append(ids, ref.ID), append(children[d.ID], ref.ID)
	}
	if root := s.FindRoot(d); root != nil {
		for _, ref := range root.Tree {
			ids, children[ref.Parent] = append(ids, ref.ID), append(children[ref.Parent], ref.ID)
		}
	}
	lookup := s.PrepareLookup(ids)
	return func() (*schemas.Delegation, error) { return v.buildDetail(d, lookup, children) }
}

func (v Viewer) buildDetail(d *state.Delegation, lookup state.Lookup, children map[string][]string) (_ *schemas.Delegation, err error) {
	detail := v.ProjectDelegation(d)
	if detail == nil {
		return nil, nil
	}
	level := v.AccessLevel(d)
	if level > LevelMetadata {
		detail.Timeline = slices.Clone(d.Timeline)
	}
	if level > LevelMetadata && d.TimelineOmitted != nil {
		detail.TimelineOmitted = d.TimelineOmitted.Count
	}
	v.redactNotes(d, level, len(detail.Timeline), func(index int) *schemas.TimelineEntry { return &detail.Timeline[index] })
	// For the descendants, a job token has its agent's access level.
	v.Job = ""
	detail.Children, err = v.listDescendants(lookup, children, d.ID)
	return detail, err
}

func (v Viewer) listDescendants(lookup state.Lookup, children map[string][]string, parent string) (descendants []schemas.Descendant, err error) {
	for _, id := range children[parent] {
		d, err := lookup.Get(id)
		if err != nil {
			return nil, err
		}
		if v.AccessLevel(d) == LevelNone {
			continue
		}
		descendant := schemas.Descendant{
			ID: id, To: d.Request.To, Skill: d.Request.Skill, State: d.State(), Lookup: d.Request.IsLookup,
			Waiting: projection.DescribeWaiting(v.Global, d, v.ListAnswerers(d)),
		}
		descendant.Children, err = v.listDescendants(lookup, children, id)
		if err != nil {
			return nil, err
		}
		descendants = append(descendants, descendant)
	}
	return descendants, nil
}
