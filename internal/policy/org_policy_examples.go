package policy

import (
	"maps"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/markdown"
	"github.com/devir-dev/devir/internal/policy/value"
)

// checkOrgExamples runs the Examples of the organisation's policy.md against that file alone: for each, the file
// replaces the policy of an agent that lists the skill.
func (oc *orgPolicyCompiler) checkOrgExamples(agents []*policyCompiler, requesters map[string]string, now time.Time) {
	skillNames := slices.Concat(oc.skillNames, oc.resolveSkillNames(agents, examplesTable))
	if len(oc.Problems) > 0 || len(oc.org.policies) < max(len(oc.org.Agents()), 1) {
		return
	}
	rowsByWorker := map[string][]markdown.Row{oc.org.Agents()[0].ID: nil}
	for _, row := range oc.doc.Rows[examplesTable] {
		worker := oc.selectExampleWorker(row, requesters)
		rowsByWorker[worker] = append(rowsByWorker[worker], row)
	}
	var notes Problems
	for i, worker := range slices.Sorted(maps.Keys(rowsByWorker)) {
		trial := *oc.org
		pc := oc.newCopyCompiler(&trial, newPolicy(trial.Agent(worker), OrgPolicyFile))
		trial.policies, trial.orgPolicy = maps.Clone(trial.policies), newOrgPolicy()
		trial.policies[worker], pc.policy.ExtraFields, pc.doc.Rows[examplesTable] = pc.policy, value.KeepExtra, rowsByWorker[worker]
		pc.compileOrgTables(skillNames)
		pc.policy.totalsSignature, pc.Notes = pc.policy.computeTotalsSignature(&trial), nil
		pc.checkExamples(requesters, now, true)
		oc.Problems, oc.policy.exampleCount = append(oc.Problems, pc.Problems...), oc.policy.exampleCount+pc.policy.exampleCount
		// A rule is unexercised only if it is so for every worker.
		notes = slices.DeleteFunc(pc.Notes, func(note Problem) bool { return i > 0 && !slices.Contains(notes, note) })
	}
	oc.Notes = append(oc.Notes, notes...)
}

// selectExampleWorker returns the first agent that lists the skill of row, and to which its requester may delegate. If
// there is none, it returns the first agent.
func (oc *orgPolicyCompiler) selectExampleWorker(row markdown.Row, requesters map[string]string) string {
	from, hasFrom := oc.org.ResolveID(row.PlainCell(keyword.From))
	for _, agent := range oc.org.Agents() {
		isReachable := chooseIf(hasFrom, slices.Contains(oc.org.DelegatesTo(from), agent.ID), requesters[agent.ID] != "")
		if isReachable && oc.org.policies[agent.ID].getSkill(row.PlainCell(keyword.Skill)).isListed() {
			return agent.ID
		}
	}
	return oc.org.Agents()[0].ID
}
