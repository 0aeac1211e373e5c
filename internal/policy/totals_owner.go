package policy

import (
	"slices"

	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/tally"
)

// The owner of a total is the agent whose policy has it, or OrgPolicyFile. Each owner's totals are reset, loaded and
// summarised in subtotals separately.

// ListTotalOwners returns the owners of the totals that a request to agent for skill reads or counts toward.
func (o *Organisation) ListTotalOwners(agent, skill string) (owners []string) {
	for _, p := range []*Policy{o.Policy(agent), o.orgPolicy} {
		if p != nil && len(p.getSkill(skill).seriesInputs) > 0 {
			owners = append(owners, p.Agent)
		}
	}
	return owners
}

// MayReadTotalsForResult reports whether the evaluation of a result of skill can read a total. p may be nil.
func (p *Policy) MayReadTotalsForResult(skill string) bool {
	if p == nil {
		return false
	}
	s := p.getSkill(skill)
	return len(s.personFormulas) > 0 || slices.ContainsFunc(s.rules, func(r *rule) bool {
		return r.when.Dependencies.Totals && (r.needsResult || r.isReviewOrSample())
	})
}

// listOwnerPolicies returns the policy of each agent, and then the organisation's.
func (o *Organisation) listOwnerPolicies() (policies []*Policy) {
	for _, agent := range o.Agents() {
		policies = append(policies, o.policies[agent.ID])
	}
	return append(policies, o.orgPolicy)
}

// ListOwners returns the distinct owners whose totals can count a request to agent that was earlier addressed to previousAgents.
func (t *Totals) ListOwners(agent string, previousAgents []string) (owners []string) {
	for _, candidate := range append([]string{OrgPolicyFile, agent}, previousAgents...) {
		if agentSums := t.getAgentTotals(candidate); agentSums != nil && !slices.Contains(owners, agentSums.policy.Agent) {
			owners = append(owners, agentSums.policy.Agent)
		}
	}
	return owners
}

// DropOwner discards the totals of owner, so that the next SetOrganisation resets them.
func (t *Totals) DropOwner(owner string) { delete(t.byAgent, owner) }

// SelectOwner returns a view of t in which an update changes only the totals of owner, which must have totals.
func (t *Totals) SelectOwner(owner string) *Totals {
	return &Totals{org: t.org, retainFrom: t.retainFrom, byAgent: map[string]*agentTotals{owner: t.byAgent[owner]}}
}

// NewEmptyCopy returns a Totals with the definitions of owner's totals and no entries. It shares no mutable state
// with t, so another goroutine may fill it. owner must have totals.
func (t *Totals) NewEmptyCopy(owner string) *Totals {
	return &Totals{org: t.org, retainFrom: t.retainFrom, byAgent: map[string]*agentTotals{owner: newAgentTotals(t.byAgent[owner].policy)}}
}

// MergeLoaded adds the entries of loaded, which came from NewEmptyCopy(owner) and must not be used
// again. The totals of owner must not have been reset since. Its cost depends on the size of t, and not on that of loaded.
func (t *Totals) MergeLoaded(owner string, loaded *Totals) {
	current, archived := t.byAgent[owner], loaded.byAgent[owner]
	for key, sums := range archived.sums {
		sums.MergeSeries(current.sums[key])
		archived.outdatedSums[key].MergeSeries(current.outdatedSums[key])
		current.sums[key], current.outdatedSums[key] = sums, archived.outdatedSums[key]
	}
	current.addResidueKeys(archived.residueKeys...)
	if archived.latestEntryAt.After(current.latestEntryAt) {
		current.latestEntryAt = archived.latestEntryAt
	}
}

func newAgentTotals(p *Policy) *agentTotals {
	agentSums := &agentTotals{policy: p, sums: map[string]*tally.Series{}, outdatedSums: map[string]*tally.Series{}}
	for _, s := range p.series {
		agentSums.sums[s.key], agentSums.outdatedSums[s.key] = new(tally.Series), new(tally.Series)
	}
	return agentSums
}

// hasTotals reports whether p, which may be nil, has a total or a count.
func (p *Policy) hasTotals() bool { return p != nil && len(p.series) > 0 }

// findCurrentTotals returns the entries for p, or nil if it has no totals. isCurrent is false if they were counted
// under other definitions.
func (t *Totals) findCurrentTotals(p *Policy) (agentSums *agentTotals, isCurrent bool) {
	if !p.hasTotals() {
		return nil, true
	}
	agentSums = t.byAgent[p.Agent]
	return agentSums, agentSums != nil && agentSums.policy.totalsSignature == p.totalsSignature
}

// selectOwner returns the view that has t.
func (v totalsView) selectOwner(t *condition.Total) totalsView {
	if t.IsShared && !v.policy.isOrgPolicy() {
		v.totals, v.policy = v.orgTotals, v.policy.orgPolicy
	}
	return v
}
