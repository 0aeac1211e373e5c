package policy

import (
	"maps"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/schemas"
)

func (d *differ) diffPolicy(previous, current *Policy) {
	d.diffMode(previous, current)
	d.diffSettings(previous, current)
	d.diffExceptionApprover(previous, current)
	d.diffMembers(current.RequiredAttributes(), previous.RequiredAttributes(), "%s no longer requires %s", "%s now requires %s")
	d.diffFields(previous.unlistedSkill, current.unlistedSkill, "all skills")
	for _, name := range mergeNames(previous.skillNames(), current.skillNames()) {
		d.diffSkill(previous.getSkill(name), current.getSkill(name))
	}
	d.diffRules(previous.rules, current.rules)
	if previous.Guidance != current.Guidance {
		d.addDifference(neutral, "The guidance of %s is reworded", current.Agent)
	}
}

func (d *differ) diffSettings(previous, current *Policy) {
	of := " of " + current.Agent
	d.diffSetting("capacity"+of, previous.Capacity, current.Capacity, classifyLimitChange(previous.Capacity, current.Capacity))
	d.diffSetting("queue"+of, previous.Queue, current.Queue, classifyLimitChange(previous.Queue, current.Queue))
	d.diffSetting("review_rounds"+of, previous.ReviewRounds, current.ReviewRounds, changed)
	d.diffSetting("observer"+of, previous.Observer, current.Observer, changed)
	d.diffSetting("plain_text"+of, previous.formatPlainText(), current.formatPlainText(), changed)
	d.diffSetting("extra_fields"+of, previous.ExtraFields, current.ExtraFields, classifyLimitChange(previous.ExtraFields, current.ExtraFields))
	fallback := func(name string, before, after Fallback) {
		d.diffSetting(name+of, before, after, chooseIf(before.Action == Reject, looser, chooseIf(after.Action == Reject, stricter, changed)))
	}
	fallback("when_not_allowed", previous.WhenNotAllowed, current.WhenNotAllowed)
	fallback("when_full", previous.WhenFull, current.WhenFull)
	fallback("when_declined", previous.WhenDeclined, current.WhenDeclined)
	d.diffSetting("approval_timeout"+of, schemas.Duration(previous.ApprovalTimeout), schemas.Duration(current.ApprovalTimeout), changed)
	d.diffSetting("start_within"+of, schemas.Duration(previous.StartWithin), schemas.Duration(current.StartWithin), classifyLimitChange(previous.StartWithin, current.StartWithin))
	d.diffSetting("lookup_timeout"+of, schemas.Duration(previous.LookupTimeout), schemas.Duration(current.LookupTimeout), changed)
	d.diffSetting("fact_max_age"+of, schemas.Duration(previous.FactMaxAge), schemas.Duration(current.FactMaxAge), classifyLimitChange(previous.FactMaxAge, current.FactMaxAge))
	d.diffSetting("lease"+of, schemas.Duration(previous.Lease), schemas.Duration(current.Lease), classifyLimitChange(previous.Lease, current.Lease))
	d.diffSetting("run_limit"+of, schemas.Duration(previous.RunLimit), schemas.Duration(current.RunLimit), classifyLimitChange(previous.RunLimit, current.RunLimit))
}

func (d *differ) diffSkill(previous, current *skill) {
	switch {
	case !previous.isListed():
		d.addDifference(chooseIf(current.requesters.nobody, stricter, looser), "%s gains the skill %s, for which %s may ask", d.subject, current.name, current.requesters)
		return
	case !current.isListed() && previous.requesters.nobody:
		d.addDifference(looser, "%s no longer prohibits %s, which now follows when_not_allowed", d.subject, previous.name)
		return
	case !current.isListed():
		// Unless when_not_allowed is reject, an exception can now allow a request that the skill's rules denied.
		rejected := d.to.Policy(d.subject).WhenNotAllowed.Action == Reject
		d.addDifference(chooseIf(rejected, stricter, changed), "%s loses the skill %s, which now follows when_not_allowed", d.subject, previous.name)
		return
	}
	of := current.name + " of " + d.subject
	if wider, narrower := current.requesters.allowsMoreThan(previous.requesters), previous.requesters.allowsMoreThan(current.requesters); wider || narrower {
		d.addDifference(chooseIf(wider == narrower, changed, chooseIf(wider, looser, stricter)), "Who may ask for %s goes from %s to %s", of, previous.requesters, current.requesters)
	}
	d.diffSetting("The risk of "+of, previous.risk.toRisk(), current.risk.toRisk(), classifyLimitChange(current.risk, previous.risk))
	d.diffSetting("The number of retries of "+of, previous.retries, current.retries, classifyLimitChange(previous.retries, current.retries))
	if previous.description != current.description {
		d.addDifference(neutral, "The description of %s is reworded", of)
	}
	d.diffFields(previous, current, current.name)
}

// allowsMoreThan reports whether a allows a requester that b does not.
func (a requesterList) allowsMoreThan(b requesterList) bool {
	return !a.nobody && !b.anyone && (a.anyone || len(subtractNames(a.ids, b.ids)) > 0)
}

func (d *differ) diffFields(previous, current *skill, skills string) {
	of := skills + " of " + d.subject
	inherited := func(row *fieldRow) bool { return row == nil || (current.isListed() && row.skills.selectsAll()) }
	for _, key := range mergeNames(slices.Sorted(maps.Keys(previous.fields)), slices.Sorted(maps.Keys(current.fields))) {
		switch before, after := previous.fields[key], current.fields[key]; {
		case inherited(before) && inherited(after):
		case before == nil:
			d.addDifference(changed, "The field %s (%s) is added to %s", after.name, after.sourceText, of)
		case after == nil:
			d.addDifference(changed, "The field %s is removed from %s", before.name, of)
		case before.definition != after.definition && before.getTrustLevel() != after.getTrustLevel():
			d.addDifference(classifyLimitChange(after.getTrustLevel(), before.getTrustLevel()), "The field %s in %s goes from %s to %s", after.name, of, source.QuoteText(before.sourceText), source.QuoteText(after.sourceText))
		case before.definition != after.definition:
			d.addDifference(chooseIf(before.isJSON() == after.isJSON(), changed, chooseIf(after.isJSON(), looser, stricter)), "The field %s in %s goes from %s to %s", after.name, of, source.QuoteText(before.sourceText), source.QuoteText(after.sourceText))
		case before.name != after.name || before.description != after.description:
			d.addDifference(chooseIf(before.name == after.name, neutral, changed), "The field %s in %s is reworded", after.name, of)
		}
	}
}

// diffRules pairs old and new rules: first the unchanged, then those with the same name, then those with the same definition,
// and then those that were renamed and tightened.
func (d *differ) diffRules(before, after []*ruleRow) {
	canonicalForms := map[*ruleRow]string{}
	for _, r := range slices.Concat(before, after) {
		canonicalForms[r] = strings.Join(r.skills.sortedNames(), ",") + "\n" + r.syntax.CanonicalText() + "\n" + r.canonicalOutcome()
	}
	sameName := func(a, b *ruleRow) bool { return a.Name == b.Name }
	sameMeaning := func(a, b *ruleRow) bool { return canonicalForms[a] == canonicalForms[b] }
	unmatched, earlier := slices.Clone(before), map[*ruleRow]*ruleRow{}
	for _, isMatch := range []func(a, b *ruleRow) bool{func(a, b *ruleRow) bool { return sameName(a, b) && sameMeaning(a, b) }, sameName, sameMeaning, differsOnlyInWiderCondition} {
		for _, current := range after {
			if i := slices.IndexFunc(unmatched, func(previous *ruleRow) bool { return isMatch(previous, current) }); i >= 0 && earlier[current] == nil {
				earlier[current], unmatched = unmatched[i], slices.Delete(slices.Clone(unmatched), i, i+1)
			}
		}
	}
	var order []int
	for _, current := range after {
		previous := earlier[current]
		if previous == nil {
			d.addDifference(chooseIf(current.isObserved(), neutral, stricter), "%s gains the %s %q: when %s, %s", d.subject, describeRuleKind(current), current.Name, current.When, current.Then)
			continue
		}
		d.diffRuleMode(previous, current)
		d.diffRule(previous, current)
		if current.action == keyword.Approve || current.action == keyword.Review {
			order = append(order, previous.Line)
		}
	}
	for _, previous := range unmatched {
		d.addDifference(chooseIf(previous.isObserved(), neutral, looser), "%s loses the %s %q: when %s, %s", d.subject, describeRuleKind(previous), previous.Name, previous.When, previous.Then)
	}
	if !slices.IsSorted(order) {
		d.addDifference(changed, "The rules of %s ask people in another order", d.subject)
	}
}

func differsOnlyInWiderCondition(previous, current *ruleRow) bool {
	return previous.Mode == current.Mode && slices.Equal(previous.skills.sortedNames(), current.skills.sortedNames()) &&
		previous.canonicalOutcome() == current.canonicalOutcome() && condition.Compare(previous.syntax, current.syntax) == condition.Wider
}

func (d *differ) diffRule(previous, current *ruleRow) {
	name := "The rule \"" + current.Name + "\" of " + d.subject
	if previous.Name != current.Name {
		d.addDifference(neutral, "%s was called %q", name, previous.Name)
	}
	if before, after := previous.skills.sortedNames(), current.skills.sortedNames(); !slices.Equal(before, after) {
		wider := current.skills.selectsAll() || (!previous.skills.selectsAll() && len(subtractNames(before, after)) == 0)
		narrower := previous.skills.selectsAll() || (!current.skills.selectsAll() && len(subtractNames(after, before)) == 0)
		// A total over a different set of skills can increase or decrease.
		effect := chooseIf(wider == narrower || current.readsTotals, changed, chooseIf(wider, stricter, looser))
		d.addDifference(effect, "%s goes from covering %s to %s", name, previous.skills, current.skills)
	}
	if previous.syntax.CanonicalText() != current.syntax.CanonicalText() {
		effect := map[condition.Relation]schemas.DifferenceEffect{condition.Wider: stricter, condition.Narrower: looser, condition.Unrelated: changed}
		d.addDifference(effect[condition.Compare(previous.syntax, current.syntax)], "%s applied when `%s`, and now when `%s`", name, previous.When, current.When)
	}
	if previous.canonicalOutcome() != current.canonicalOutcome() {
		d.addDifference(classifyOutcomeChange(previous, current), "%s goes from `%s` to `%s`", name, previous.Then, current.Then)
	}
}

func classifyOutcomeChange(previous, current *ruleRow) schemas.DifferenceEffect {
	switch {
	case previous.isDenying() && current.isDenying():
		return chooseIf(current.action == keyword.Pause, stricter, looser)
	case previous.isDenying() || current.isDenying():
		return chooseIf(current.isDenying(), stricter, looser)
	case previous.action == keyword.Risk && current.action == keyword.Risk:
		return classifyLimitChange(current.risk, previous.risk)
	case previous.action != current.action && (previous.action == keyword.Notify || current.action == keyword.Notify):
		return chooseIf(previous.action == keyword.Notify, stricter, looser)
	case previous.action != current.action && previous.isReviewOrSample() && current.isReviewOrSample():
		return chooseIf(current.action == keyword.Review, stricter, looser)
	case previous.action == current.action && previous.perMillion == current.perMillion && previous.approvers.differsOnlyInQuorum(current.approvers):
		return classifyLimitChange(current.approvers.terms[0].slotCount, previous.approvers.terms[0].slotCount)
	case previous.action != current.action || previous.approvers.canonicalKey() != current.approvers.canonicalKey():
		return changed
	case previous.approvers.inPerson == current.approvers.inPerson:
		return classifyLimitChange(current.perMillion, previous.perMillion)
	case previous.perMillion == current.perMillion:
		return chooseIf(current.approvers.inPerson, stricter, looser)
	}
	return changed
}

func (selector skillSelector) String() string {
	if selector.selectsAll() {
		return "all skills"
	}
	return source.JoinNames(selector.sortedNames())
}
