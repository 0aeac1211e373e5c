package policy

import (
	"slices"

	"github.com/devir-dev/devir/schemas"
)

// CompileStored compiles a version from the event stream, which an earlier release may have accepted with
// problems that this release rejects. The affected policies are suspended, and the hierarchy stays usable. It
// returns Problems only if there is no hierarchy, or an agent has no policy.
func CompileStored(files Files) (*Organisation, error) {
	o, problems := compileFiles(files, false)
	if o == nil || o.Hierarchy == nil || len(o.policies) < len(o.Agents()) {
		return nil, problems
	}
	o.problems = problems
	filesWithProblems := map[string]bool{}
	for _, problem := range problems {
		// Any policy may read a data table, so its problems count as those of org.yaml. So do those of the organisation's policy.
		filesWithProblems[chooseIf(IsTablePath(problem.File) || problem.File == OrgPolicyFile, orgFile, problem.File)] = true
	}
	for _, p := range o.listOwnerPolicies() {
		p.isSuspended = filesWithProblems[orgFile] || filesWithProblems[p.File]
		p.rules = slices.DeleteFunc(p.rules, func(r *ruleRow) bool { return r.action == nil })
	}
	return o, nil
}

// Problems returns the errors for which policies are suspended. It is empty unless o came from CompileStored.
func (o *Organisation) Problems() Problems { return o.problems }

// IsSuspended reports whether the policy of agent has errors. Such a policy allows no request and passes no result.
func (o *Organisation) IsSuspended(agent string) bool {
	if len(o.problems) == 0 {
		return false
	}
	p := o.Policy(agent)
	return p != nil && p.isSuspended
}

// ListSuspended returns the agents whose policies are suspended.
func (o *Organisation) ListSuspended() []string {
	return slices.DeleteFunc(slices.Clone(o.AgentIDs()), func(agent string) bool { return !o.IsSuspended(agent) })
}

// denySuspended denies a request or a result under a suspended policy. The message quotes nothing from the policy.
func (ev *evaluator) denySuspended() bool {
	return ev.setDenied("skill", schemas.ReasonRuleError, "The policy of %s is suspended, because this release of Devir finds mistakes in the "+
		"stored files. Ask again with a new key once an admin has corrected and applied them; `devir status` lists the mistakes.", ev.policy.Agent)
}
