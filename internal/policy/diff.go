package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/schemas"
)

const (
	looser   = schemas.EffectLooser
	stricter = schemas.EffectStricter
	changed  = schemas.EffectChanged
	// neutral is reported as changed, with OrgDifference.Neutral set.
	neutral schemas.DifferenceEffect = "neutral"
)

// Diff lists the differences between two versions of an organisation. It classifies a change as looser
// or stricter only if that is true for every request.
func Diff(from, to *Organisation) []schemas.OrgDifference {
	d := differ{from: from, to: to, differences: []schemas.OrgDifference{}}
	d.diffCalendar()
	d.diffSetting("max_depth", from.MaxDepth, to.MaxDepth, classifyLimitChange(from.MaxDepth, to.MaxDepth))
	d.diffRisk()
	d.diffTables()
	d.diffDeputyLimits()
	d.diffSetting("The retention of content", formatRetention(from.ContentRetention), formatRetention(to.ContentRetention), changed)
	d.diffOrgPolicy()
	for _, id := range mergeNames(from.PersonIDs(), to.PersonIDs()) {
		d.subject = id
		d.diffPerson(from.Person(id), to.Person(id))
	}
	for _, id := range mergeNames(from.AgentIDs(), to.AgentIDs()) {
		d.subject = id
		d.diffAgent(from.Agent(id), to.Agent(id))
	}
	return d.differences
}

type differ struct {
	from, to *Organisation
	// subject is the id of the person or agent being compared.
	subject     string
	differences []schemas.OrgDifference
}

func (d *differ) addDifference(effect schemas.DifferenceEffect, format string, args ...any) {
	d.differences = append(d.differences, schemas.OrgDifference{
		Effect: chooseIf(effect == neutral, changed, effect), Neutral: effect == neutral, Subject: d.subject, Message: fmt.Sprintf(format, args...) + ".",
	})
}

// diffSetting adds a difference if before and after format differently.
func (d *differ) diffSetting(name string, before, after any, effect schemas.DifferenceEffect) {
	if previous, current := fmt.Sprint(before), fmt.Sprint(after); previous != current {
		d.addDifference(effect, "%s goes from %s to %s", name, cmp.Or(previous, "none"), cmp.Or(current, "none"))
	}
}

// diffMembers adds a looser difference for each id added to a list, and a stricter one for each id
// removed. The arguments of both formats are d.subject and the id.
func (d *differ) diffMembers(before, after []string, addedFormat, removedFormat string) {
	for _, id := range subtractNames(after, before) {
		d.addDifference(looser, addedFormat, d.subject, id)
	}
	for _, id := range subtractNames(before, after) {
		d.addDifference(stricter, removedFormat, d.subject, id)
	}
}

func classifyLimitChange[T cmp.Ordered](before, after T) schemas.DifferenceEffect {
	return chooseIf(after > before, looser, stricter)
}

func chooseIf[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

// subtractNames returns the names that are not in others, ignoring case.
func subtractNames(names, others []string) []string {
	present := map[string]bool{}
	for _, name := range others {
		present[keyword.FoldCase(name)] = true
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return present[keyword.FoldCase(name)] })
}

// mergeNames returns after, followed by the names that are only in before.
func mergeNames(before, after []string) []string {
	return slices.Concat(after, subtractNames(before, after))
}

func (d *differ) diffRisk() {
	before, after := d.from.risk, d.to.risk
	for _, name := range mergeNames(slices.Sorted(maps.Keys(before.skills)), slices.Sorted(maps.Keys(after.skills))) {
		previous, current := before.skills[name].level, after.skills[name].level
		d.diffSetting("The least risk of "+name, previous.toRisk(), current.toRisk(), classifyLimitChange(current, previous))
	}
	for l, current := range after.approvalRules {
		switch previous, risk := before.approvalRules[l], riskLevel(l).toRisk(); {
		case previous == nil && current == nil:
		case previous == nil:
			d.addDifference(stricter, "Risk of %s and above now needs %s", risk, current.Then)
		case current == nil:
			d.addDifference(looser, "Risk of %s and above no longer needs %s", risk, previous.Then)
		case previous.canonicalOutcome() != current.canonicalOutcome():
			d.addDifference(classifyOutcomeChange(previous.ruleRow, current.ruleRow), "Risk of %s and above goes from %s to %s", risk, source.QuoteText(previous.Then), source.QuoteText(current.Then))
		}
	}
}

const (
	delegationAddedFormat   = "%s may now delegate to %s"
	delegationRemovedFormat = "%s may no longer delegate to %s"
)

func (d *differ) diffPerson(previous, current *org.Person) {
	switch {
	case previous == nil:
		d.addDifference(changed, "%s joins the organisation", current.ID)
		previous = &org.Person{Name: current.Name, Email: current.Email, Responsible: current.Responsible}
	case current == nil:
		d.addDifference(changed, "%s leaves the organisation", previous.ID)
		return
	}
	d.diffSetting("The name of "+current.ID, previous.Name, current.Name, neutral)
	d.diffSetting("The email address of "+current.ID, previous.Email, current.Email, changed)
	d.diffSetting("The manager of "+current.ID, previous.Responsible, current.Responsible, changed)
	d.diffRoles(previous.Roles, current.Roles)
	d.diffMembers(previous.DelegatesTo, current.DelegatesTo, delegationAddedFormat, delegationRemovedFormat)
	d.diffSetting("The deputy of "+current.ID, describeDeputy(previous.Deputy), describeDeputy(current.Deputy),
		chooseIf(previous.Deputy == nil, looser, chooseIf(current.Deputy == nil, stricter, changed)))
}

func describeDeputy(deputy *org.Deputy) string {
	if deputy == nil {
		return ""
	}
	text := deputy.ID
	if !deputy.From.IsZero() {
		text += " from " + deputy.From.Format(time.RFC3339)
	}
	if !deputy.Until.IsZero() {
		text += " until " + deputy.Until.Format(time.RFC3339)
	}
	return text
}

func (d *differ) diffAgent(previous, current *org.Agent) {
	switch {
	case previous == nil:
		d.addDifference(looser, "The agent %s is added, with the skills: %s", current.ID, cmp.Or(source.JoinNames(d.to.Policy(current.ID).skillNames()), "none"))
		d.diffRemote(&org.Agent{}, current)
		d.diffSetting("in_process of "+current.ID, false, current.InProcess, looser)
		d.diffMembers(nil, current.DelegatesTo, delegationAddedFormat, delegationRemovedFormat)
		return
	case current == nil:
		d.addDifference(stricter, "The agent %s is removed", previous.ID)
		return
	}
	d.diffSetting("The name of "+current.ID, previous.Name, current.Name, neutral)
	d.diffSetting("The person responsible for "+current.ID, previous.Responsible, current.Responsible, changed)
	d.diffSetting("needs_parent of "+current.ID, previous.NeedsParent, current.NeedsParent, chooseIf(current.NeedsParent, stricter, looser))
	d.diffSetting("in_process of "+current.ID, previous.InProcess, current.InProcess, chooseIf(current.InProcess, looser, changed))
	d.diffRemote(previous, current)
	d.diffMembers(previous.DelegatesTo, current.DelegatesTo, delegationAddedFormat, delegationRemovedFormat)
	d.diffPolicy(d.from.Policy(current.ID), d.to.Policy(current.ID))
}
