package policy

import (
	"encoding/json/jsontext"
	"fmt"
	"slices"

	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// This file has the checks that remain when evaluator.waivesPolicy is true. They keep an unlisted skill or an input
// that violates the Fields from bypassing `nobody`, org.yaml or an enforced rule.

// checkWaivedSkill passes a skill that the requester may not ask for, unless it is a likely misspelling of a skill
// to which something enforced applies.
func (ev *evaluator) checkWaivedSkill() bool {
	const check = "skill"
	var guardedNames []string
	for _, s := range ev.policy.skills {
		hasEnforcedRule := slices.ContainsFunc(s.rules, func(r *rule) bool { return !r.isObserved() && !r.skills.selectsAll() })
		if s.requesters.nobody || hasEnforcedRule || s.risk > 0 {
			guardedNames = append(guardedNames, s.name)
		}
	}
	if intended := ev.findSimilarSkill(guardedNames); intended != "" && !ev.skill.isListed() {
		return ev.setVerdict(check, schemas.VerdictInvalid, schemas.ReasonInvalid, "%s does not list the skill %s: did you mean %s? Observe mode does not waive what applies to that skill.",
			ev.To, source.QuoteText(ev.Skill), source.QuoteText(intended))
	}
	return ev.traceCheck(check, true, func() string {
		return fmt.Sprintf("%s is not open to %s, but the policy is only observed.", ev.Skill, ev.env.Requester)
	})
}

// readUnchanged returns data, an input or a result that violates the Fields, as it will be passed on. It returns violations
// instead if data is not an object within the limits, or if a receiver could read it differently from an enforced rule.
func (ev *evaluator) readUnchanged(data jsontext.Value, origin condition.Origin) (unchanged jsontext.Value, violations []string) {
	untyped := &value.Type{Kind: value.Object, ExtraFields: value.KeepExtra}
	for _, r := range ev.skill.rules {
		for _, field := range r.listFields(origin) {
			if _, isDeclared := untyped.FindMember(field.Name); !isDeclared && !r.isObserved() {
				untyped.AddMember(&value.Member{Name: field.Name, Type: &value.Type{Kind: value.JSON}, Optional: true})
			}
		}
	}
	violations = value.Reader{RedactNames: origin == condition.FromResult}.Read(data, untyped).Violations
	switch {
	case len(violations) > 0:
		return nil, violations
	case data.Kind() != '{':
		return jsontext.Value("{}"), nil
	}
	return data, nil
}

// listFields returns the fields from origin that r reads, directly or through computed fields.
func (r *rule) listFields(origin condition.Origin) []*condition.Field {
	fields := slices.Clone(r.when.Dependencies.ListFields())
	for _, expr := range r.personFields {
		fields = append(fields, expr.Dependencies.ListFields()...)
	}
	return slices.DeleteFunc(fields, func(f *condition.Field) bool { return f.Origin != origin })
}

// checkUnchangedInput denies an input that violates the Fields if an enforced rule would fail on it only after the
// work, or if an enforced total would omit it. Any other enforced rule that needs an invalid field fails in checkRules.
func (ev *evaluator) checkUnchangedInput(input value.Value) bool {
	ev.hasUnknownParty = hasInvalidPerson(input, ev.skill.input)
	isInvalid := func(f *condition.Field) bool { return containsInvalid(input.Items[f.Index]) }
	for _, r := range ev.skill.rules {
		if r.isObserved() || !r.needsResult && !r.when.Dependencies.Totals {
			continue
		}
		if slices.ContainsFunc(r.listFields(condition.FromRequest), isInvalid) {
			ev.Rules = append(ev.Rules, r.Rule)
			return ev.setDenied("fields", schemas.ReasonRuleError, "The rule %q (%s) is enforced and reads a field that does not fit the policy, which denies.", r.Name, formatLocation(r.Rule))
		}
	}
	return ev.traceCheck("fields", true, func() string {
		return "The request does not fit, but the policy is only observed, so the input passes unchanged."
	})
}

// checkPartiesKnown denies if people must be asked while ev.Excluded may be incomplete.
func (ev *evaluator) checkPartiesKnown(asksPeople bool) bool {
	if !asksPeople || !ev.hasUnknownParty {
		return true
	}
	return ev.setDenied("approvers", schemas.ReasonRuleError, "A person field of %s does not fit the policy, so it is unknown who may not answer for an enforced rule, which denies.", ev.Skill)
}

func containsInvalid(v value.Value) bool {
	return v.State == value.Invalid || slices.ContainsFunc(v.Items, containsInvalid)
}

// hasInvalidPerson reports whether v has an Invalid value whose type is, or contains, a person.
func hasInvalidPerson(v value.Value, t *value.Type) bool {
	if v.State == value.Invalid {
		return containsPersonType(t)
	}
	for i, item := range v.Items {
		itemType := t.Elem
		if t.Kind == value.Object {
			itemType = t.Members[i].Type
		}
		if hasInvalidPerson(item, itemType) {
			return true
		}
	}
	return false
}

func containsPersonType(t *value.Type) bool {
	leaf := t.LeafType()
	return leaf.Kind == value.Person || slices.ContainsFunc(leaf.Members, func(m *value.Member) bool { return containsPersonType(m.Type) })
}
