package policychecker

import (
	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// Explain evaluates a request against the running totals, and changes nothing.
// The gateway has checked that the caller may ask on q.From's behalf.
func (c *Checker) Explain(v *engine.ReadTx, who access.Viewer, q schemas.ExplainRequest) schemas.LiveExplanation {
	live := schemas.LiveExplanation{OrgVersion: v.OrgVersion(), Load: v.AgentLoad(v.State, q.To)}
	request := policy.Request{
		From: q.From, To: q.To, Skill: q.Skill, Input: q.Input, Chain: q.Chain, Now: v.Now,
		Urgency: q.Urgency, Estimate: q.Estimate, Resources: q.Resources, Task: q.Task,
	}
	request.ReadDelegation = who.NewExplainReader(v, q.From)
	if access.IsRunningJob(q.From, v.State.GetUnsettled(q.Parent)) {
		request.Parent = q.Parent
	}
	request.SetTrialTimes(q.RequestedAt, q.At)
	c.totals.withTotalsExcluding(v, nil, func(all *policy.Totals) { live.Explanation = v.Org.Explain(request, all) })
	if !who.MayReadPolicy(q.To) {
		access.RedactExplanation(&live.Explanation)
	}
	for i, condition := range live.Conditions {
		// Totals are made of other requesters' inputs.
		if !who.IsAuditor() && !who.IsOverseerOf(q.To) && v.Org.Policy(q.To).ReadsTotals(condition.Rule) {
			live.Conditions[i].EvaluatedValues = nil
		}
		// Trial requests could otherwise list a table's cells, one key at a time.
		if !who.IsAuditor() && !who.IsAdmin() && v.Org.Policy(q.To).ReadsTables(condition.Rule) {
			live.Conditions[i].EvaluatedValues = nil
		}
	}
	return live
}
