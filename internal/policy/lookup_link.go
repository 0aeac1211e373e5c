package policy

import (
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
)

// linkLookups checks each lookup against the policy of the agent that it asks. A policy that has problems of its own
// is not compared, and denies the lookups to it if it is stored.
func (o *Organisation) linkLookups(compilers []*policyCompiler) {
	isValid := map[string]bool{}
	for _, pc := range compilers {
		if pc.policy != nil {
			isValid[pc.policy.Agent] = len(pc.Problems) == 0
		}
	}
	for _, pc := range compilers {
		for _, e := range pc.lookups {
			if resolver := e.fact.resolver.(*lookupResolver); isValid[resolver.agent] && isValid[pc.policy.Agent] {
				pc.ReportError(e.row.line, resolver.linkTarget(e))
			}
		}
	}
}

// linkTarget checks the lookup of the field e, and gives its names their declared spellings.
func (l *lookupResolver) linkTarget(e *fieldEntry) error {
	o := e.scope.org
	p := o.policies[l.agent]
	target := p.getSkill(l.skill)
	if !target.isListed() {
		return source.NewDiagnostic(source.SuggestName(l.skill, p.skillNames()), "%s has no skill %s to look up", l.agent, source.QuoteText(l.skill))
	}
	l.skill = target.name
	if cycle := o.findLookupPath(l, e.fact, map[*skill]bool{}); cycle != nil {
		return source.NewDiagnostic("remove one of these lookups", "the lookup is part of a cycle: %s", strings.Join(append(cycle, cycle[0]), " → "))
	}
	if err := l.checkUnattended(e, p, target); err != nil {
		return err
	}
	if err := l.linkArguments(e, target); err != nil {
		return err
	}
	return l.checkResultType(e, target)
}

// findLookupPath returns the skills through which l leads to a skill that has the field goal, or nil.
func (o *Organisation) findLookupPath(l *lookupResolver, goal *factField, visited map[*skill]bool) []string {
	p := o.policies[l.agent]
	if p == nil || visited[p.getSkill(l.skill)] {
		return nil
	}
	target := p.getSkill(l.skill)
	visited[target] = true
	if slices.Contains(target.facts, goal) {
		return []string{l.formatTarget()}
	}
	for _, f := range target.facts {
		if next, isLookup := f.resolver.(*lookupResolver); isLookup {
			if rest := o.findLookupPath(next, goal, visited); rest != nil {
				return append([]string{l.formatTarget()}, rest...)
			}
		}
	}
	return nil
}

// checkUnattended returns an error if every request for target, a skill of p, would be refused or would need a person.
func (l *lookupResolver) checkUnattended(e *fieldEntry, p *Policy, target *skill) error {
	const fix = "look up a skill that needs no person"
	o, asker, name := e.scope.org, e.scope.policy.Agent, l.formatTarget()
	switch {
	case !target.requesters.allowsRequester(o.Hierarchy, asker):
		return source.NewDiagnostic("add "+asker+" to its Who may ask in "+p.File, "%s may not ask for %s, and no person can approve an exception for a lookup", asker, name)
	case p.declaration.InProcess || p.Capacity == 0:
		return source.NewDiagnostic("look up an agent that takes jobs", "%s is in_process or has a capacity of 0, so it cannot answer a lookup", l.agent)
	case p.requiresAttribute(keyword.Estimate) || p.requiresAttribute(keyword.Resources):
		return source.NewDiagnostic("remove them from `require` in "+p.File, "%s requires an estimate or resources, which a lookup does not give", l.agent)
	case slices.ContainsFunc(o.risk.approvalRules[:o.getBaseRisk(target, target.name)+1], func(r *rule) bool { return r != nil }):
		return source.NewDiagnostic(fix, "the risk of %s needs a person's approval, and a lookup never waits for a person", name)
	}
	for _, r := range target.rules {
		needsPerson := r.action == keyword.Approve || r.action == keyword.Review ||
			r.action == keyword.Risk && slices.ContainsFunc(o.risk.approvalRules[:r.risk+1], func(r *rule) bool { return r != nil })
		switch {
		case !needsPerson || r.isObserved():
		case keyword.Find(strings.Trim(r.When, "` "), keyword.Always, keyword.True, keyword.Yes) != nil:
			return source.NewDiagnostic(fix, "the rule %q (%s) makes %s need a person, and a lookup never waits for one", r.Name, formatLocation(r.Rule), name)
		default:
			e.scope.Notef(e.row.line, fix, "the lookup fails whenever the rule %q (%s) matches, since that needs a person", r.Name, formatLocation(r.Rule))
		}
	}
	return nil
}

// linkArguments compiles each argument as the type of its field in target, and checks that none is missing.
func (l *lookupResolver) linkArguments(e *fieldEntry, target *skill) error {
	for i := range l.arguments {
		argument := &l.arguments[i]
		index, isDeclared := target.input.FindMember(argument.name)
		if !isDeclared {
			return source.NewDiagnostic(source.SuggestName(argument.name, target.input.MemberNames()), "%s has no request field %s", l.formatTarget(), source.QuoteText(argument.name))
		}
		member := target.input.Members[index]
		argument.name, argument.isOptional = member.Name, member.Optional || member.Default != nil
		expr, err := l.source.arguments[i].syntax.Compile(e.scope.newConditionScope(e.row.skills), member.Type)
		switch {
		case err == nil:
			argument.expr = expr
		case !isAssignable(argument.expr.Type, member.Type) || len(argument.expr.Dependencies.ListFields()) == 0 && argument.expr.Type.Kind == value.Text && member.Type.Kind != value.JSON:
			return source.NewDiagnostic("give it a value of that type", "the argument %s of %s takes `%s`, and this `%s` value does not fit", source.QuoteText(member.Name), l.formatTarget(), member.Type, argument.expr.Type)
		}
	}
	for _, member := range target.input.Members {
		if !member.Optional && member.Default == nil && !l.source.hasArgument(member.Name) {
			return source.NewDiagnostic("add `"+member.Name+": …` between the brackets", "%s needs the argument %s", l.formatTarget(), source.QuoteText(member.Name))
		}
	}
	return nil
}

// checkResultType checks that the member of target's result exists, and fits the field e.
func (l *lookupResolver) checkResultType(e *fieldEntry, target *skill) error {
	t := target.output
	for _, name := range l.source.path {
		index, isDeclared := t.FindMember(name)
		switch {
		case isDeclared:
			t = t.Members[index].Type
		case t.Kind == value.JSON || t.Kind == value.Object && t.ExtraFields == value.KeepExtra && len(t.Members) == 0:
			return nil // The member's type is known only from each result.
		default:
			return source.NewDiagnostic(source.SuggestName(name, t.MemberNames()), "the result of %s declares no member %s", l.formatTarget(), source.QuoteText(name))
		}
	}
	if !isAssignable(t, e.typ) {
		return source.NewDiagnostic("give both the same type and currency", "%s is `%s` here, but %s returns `%s`", source.QuoteText(e.row.name), e.typ, l.formatTarget(), t)
	}
	return nil
}

// isAssignable reports whether the JSON of a value of the type from can fit the type to, with the same meaning.
func isAssignable(from, to *value.Type) bool {
	switch {
	case from.Kind == value.JSON, to.Kind == value.JSON, from.IsTextual() && to.IsTextual(), from.Kind == value.Number && to.Kind == value.Money:
		return true
	case from.Kind != to.Kind || from.Currency != to.Currency:
		return false
	case to.Kind == value.List:
		return isAssignable(from.Elem, to.Elem)
	}
	return !slices.ContainsFunc(to.Members, func(member *value.Member) bool {
		index, isDeclared := from.FindMember(member.Name)
		if isDeclared {
			return !isAssignable(from.Members[index].Type, member.Type)
		}
		return !member.Optional && member.Default == nil && from.ExtraFields != value.KeepExtra
	})
}
