package access

import (
	"cmp"
	"slices"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// An Overview lists at most maxOverviewParents parents, with maxOverviewChildren children each.
const (
	maxOverviewParents  = 50
	maxOverviewChildren = 5
)

// ProjectOverview returns the open asks, loads and parent jobs, or false unless the caller is an admin or an auditor.
// It leaves InstanceList empty.
func (v Viewer) ProjectOverview(s *state.State) (schemas.Overview, bool) {
	if !v.IsAdmin() && !v.IsAuditor() {
		return schemas.Overview{}, false
	}
	overview := schemas.Overview{Time: v.Now, OrgVersion: v.OrgVersion(), Paused: v.Global.ListPauses(), Asks: s.ListAskLoads()}
	if v.Org == nil {
		return overview, true
	}
	overview.Suspension = v.describeSuspension()
	for i := range overview.Asks {
		overview.Asks[i].Deputy = v.ActiveDeputyOf(overview.Asks[i].Person)
	}
	for _, agent := range v.Org.AgentIDs() {
		if load := v.AgentLoad(s, agent); load.Running+load.Queued > 0 {
			overview.Workers = append(overview.Workers, schemas.WorkerLoad{Worker: agent, Load: *load})
		}
	}
	parents := s.ListOpenParents()
	slices.SortFunc(parents, func(a, b *state.Delegation) int { return cmp.Compare(a.Seq, b.Seq) })
	overview.ParentCount = len(parents)
	for _, job := range parents[:min(len(parents), maxOverviewParents)] {
		overview.Parents = append(overview.Parents, newParentJob(job, s.ListOpenChildren(job.ID)))
	}
	return overview, true
}

func newParentJob(job *state.Delegation, children []*state.Delegation) schemas.ParentJob {
	parent := schemas.ParentJob{ID: job.ID, Worker: job.Request.To, Open: len(children)}
	for _, d := range children[:min(len(children), maxOverviewChildren)] {
		parent.Children = append(parent.Children, schemas.Descendant{ID: d.ID, To: d.Request.To, Skill: d.Request.Skill, State: d.State()})
	}
	return parent
}

// describeSuspension returns nil if no policy in force is suspended.
func (v Viewer) describeSuspension() *schemas.Suspension {
	diagnostics := v.Org.Problems()
	if len(diagnostics) == 0 {
		return nil
	}
	agents := v.Org.ListSuspended()
	suspension := &schemas.Suspension{Agents: agents[:min(len(agents), schemas.MaxSuspensionEntries)]}
	for _, diagnostic := range diagnostics[:min(len(diagnostics), schemas.MaxSuspensionEntries)] {
		suspension.Diagnostics = append(suspension.Diagnostics, diagnostic.String())
	}
	return suspension
}
