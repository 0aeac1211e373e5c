package access

import "slices"

// HasVisibleLimits reports whether a rule on agent has a limit whose total the caller may see. Totals
// are made of requesters' inputs, so the role of admin is not enough.
func (v Viewer) HasVisibleLimits(agent string) bool {
	return v.CheckReadAuditReport(agent) == nil && v.Org.Policy(agent).HasLimits()
}

// MayReadSharedGroups reports whether the caller may see the groups of a total across agents, which are values in requests to any agent.
func (v Viewer) MayReadSharedGroups() bool {
	return v.IsAuditor() || !slices.ContainsFunc(v.Org.AgentIDs(), func(agent string) bool { return !v.IsOverseerOf(agent) })
}
