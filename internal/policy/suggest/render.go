package suggest

import (
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/draft"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// RenderPolicy returns the policy.md, and notes on what it does not cover. files must be those of the Drafter's organisation.
func (d *Drafter) RenderPolicy(files policy.Files) (text string, notes []string, err error) {
	p := draft.Policy{Settings: d.org.ListLimitSettings(d.current), Title: d.current.Agent, Guidance: []string{
		fmt.Sprintf("Drafted from recorded requests (%d in all). The rules and guidance of the previous policy are not included.", d.RequestCount),
	}}
	extraFields := d.current.ExtraFields
	for _, traffic := range d.listTraffic() {
		d.addSkill(&p, traffic)
		if extraFields == value.RejectExtra && (traffic.input.hasUndeclarable || traffic.result.hasUndeclarable) {
			extraFields = value.KeepExtra
		}
		if traffic.result.valueCount == 0 {
			notes = append(notes, fmt.Sprintf("No result of %s was recorded, so the draft declares none. Add its result fields.", traffic.name))
		}
	}
	if extraFields != value.RejectExtra {
		p.Settings = append(p.Settings, "extra_fields: "+extraFields.String())
	}
	if target := d.current.PlainText; target != nil && fitsPlainText(p.Fields, target) {
		p.Settings = append(p.Settings, fmt.Sprintf("plain_text: %q", target.Skill+"."+target.Field))
	}
	notes = append(notes, d.addUnusedSkills(&p)...)
	if d.skippedCount > 0 {
		notes = append(notes, fmt.Sprintf("%d requests were left out, because their skill is prohibited or cannot be listed, or their requester may no longer delegate to %s.", d.skippedCount, d.current.Agent))
	}
	compiled, err := policy.CompileWithPolicy(files, d.current, p.Render())
	if err != nil {
		return "", nil, err
	}
	for _, traffic := range d.listTraffic() {
		p.Examples = append(p.Examples, d.listExamples(compiled, traffic)...)
	}
	return p.Render(), notes, nil
}

func (d *Drafter) listTraffic() (all []*skillTraffic) {
	for _, key := range slices.Sorted(maps.Keys(d.skills)) {
		all = append(all, d.skills[key])
	}
	return all
}

// addSkill adds the rows of one skill to p, except for its examples.
func (d *Drafter) addSkill(p *draft.Policy, traffic *skillTraffic) {
	skill := traffic.name
	traffic.input.requireRouteFields(d.current.FindRoute(skill).ListFields())
	p.Skills = append(p.Skills, draft.Skill{Name: skill, Who: strings.Join(traffic.requesters, ", "), Description: d.listed[keyword.FoldCase(skill)].Description})
	p.Fields = slices.Concat(p.Fields, listFields(&traffic.input, draft.Field{Skill: skill}), listFields(&traffic.result, draft.Field{Skill: skill, IsResult: true}))
	if risk := d.current.GetDeclaredRisk(skill); risk != schemas.RiskLow {
		p.Rules = append(p.Rules, draft.Rule{Name: "Risk of " + skill, Skill: skill, Then: "risk: " + string(risk)})
	}
	// An approval that nobody is eligible to give would deny.
	action := "approve: responsible"
	if traffic.involvesResponsible && d.org.Responsible(d.org.Responsible(d.current.Agent)) == "" {
		action = "notify: responsible"
	}
	for _, t := range listThresholds(&traffic.input) {
		field := condition.FormatRequestField(t.field.name)
		if traffic.result.members[keyword.FoldCase(t.field.name)] != nil && field == t.field.name {
			field = "request." + field
		}
		when := field + " > " + t.limit.Text('f')
		if t.field.isOptionalIn(&traffic.input) {
			when = "given(" + field + ") and " + when
		}
		p.Rules = append(p.Rules, draft.Rule{
			Name: fmt.Sprintf("Large %s in %s", t.field.name, skill), Skill: skill, When: when, Then: action,
			Notes: fmt.Sprintf("The %dth percentile of %d values, rounded up", thresholdPercentile, t.field.valueCount),
		})
	}
}

// listFields returns the rows for the members of object, whose own row is parent. The fields of a result are all optional,
// since a result that does not fit is held after the work has been done.
func listFields(object *shape, parent draft.Field) (fields []draft.Field) {
	for _, member := range object.listMembers() {
		field := parent
		field.Name = strings.TrimPrefix(parent.Name+"."+member.name, ".")
		field.Type, field.Optional = member.buildType().String(), parent.IsResult || member.isOptionalIn(object)
		fields = append(fields, field)
		leaf := member
		for leaf.getKind() == value.List {
			leaf = leaf.item
		}
		if leaf.getKind() == value.Object {
			fields = append(fields, listFields(leaf, field)...)
		}
	}
	return fields
}

// fitsPlainText reports whether target is a text field of fields, and its skill requires no other.
func fitsPlainText(fields []draft.Field, target *schemas.PlainTextTarget) (found bool) {
	for _, f := range fields {
		switch {
		case f.Skill != target.Skill || f.IsResult || strings.Contains(f.Name, "."):
		case f.Name == target.Field:
			found = f.Type == keyword.Text.English
		case !f.Optional:
			return false
		}
	}
	return found
}

// addUnusedSkills keeps the prohibitions of the current policy. It also prohibits each skill without requests that
// org.yaml names, since that must stay listed.
func (d *Drafter) addUnusedSkills(p *draft.Policy) (notes []string) {
	for _, key := range slices.Sorted(maps.Keys(d.listed)) {
		s := d.listed[key]
		row := draft.Skill{Name: s.Name, Who: keyword.Nobody.English, Description: s.Description}
		route := d.current.FindRoute(s.Name)
		switch {
		case d.skills[key] != nil:
			continue
		case s.Who == row.Who:
		case d.org.HasRiskEntry(s.Name) || route.Skill != "":
			notes = append(notes, fmt.Sprintf("No request for %s was recorded, and org.yaml names it, so the draft lists it for nobody.", s.Name))
		default:
			notes = append(notes, fmt.Sprintf("No request for %s was recorded, so the draft does not list it.", s.Name))
			continue
		}
		var input shape
		input.requireRouteFields(route.ListFields())
		p.Skills, p.Fields = append(p.Skills, row), append(p.Fields, listFields(&input, draft.Field{Skill: s.Name})...)
	}
	return notes
}

// listExamples returns an example at all the thresholds of a skill, and one above each. compiled gives their verdicts.
func (d *Drafter) listExamples(compiled *policy.Organisation, traffic *skillTraffic) []draft.Example {
	newExample := func(values map[*shape]string) draft.Example {
		e := draft.Example{Skill: traffic.name, Given: traffic.input.formatMembers(values), From: traffic.requesters[0]}
		e.Expect = compiled.FormatExpectation(policy.Request{From: e.From, To: d.current.Agent, Skill: e.Skill, Input: jsontext.Value("{" + e.Given + "}")})
		return e
	}
	thresholds, limits := listThresholds(&traffic.input), map[*shape]string{}
	for _, t := range thresholds {
		limits[t.field] = t.limit.Text('f')
	}
	examples := []draft.Example{newExample(limits)}
	for _, t := range thresholds {
		values := maps.Clone(limits)
		values[t.field] = t.formatExceedingValue()
		examples = append(examples, newExample(values))
	}
	return examples
}
