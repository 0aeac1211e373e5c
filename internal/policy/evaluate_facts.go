package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// factStatus is the progress of one fact field in an evaluation.
type factStatus int

const (
	factUnresolved factStatus = iota
	factPending
	factResolved
)

// checkFacts sets ev.env.Facts and ev.Facts. It denies if a required fact has no value, or if one is pending.
func (ev *evaluator) checkFacts() bool {
	const check = "facts"
	fields := ev.skill.facts
	if len(fields) == 0 {
		return true
	}
	ev.env.Facts, ev.factStatuses = make([]value.Value, len(fields)), make([]factStatus, len(fields))
	var pendingNames []string
	for _, f := range fields {
		if ev.bindFact(f) == factPending {
			pendingNames = append(pendingNames, "`"+f.field.Name+"`")
		}
	}
	for _, fact := range ev.Facts {
		f := fields[slices.Index(ev.skill.factNames, fact.Field)]
		if ev.env.Facts[f.field.Index].State == value.Invalid && !ev.waivesFact(f) {
			return ev.setDenied(check, schemas.ReasonFactUnavailable, "The field `%s` (%s:%d) could not be verified, which denies. %s", f.getDeclaredName(), ev.policy.File, f.row.line, fact.Failure)
		}
	}
	if len(pendingNames) > 0 {
		return ev.checkKnownDenials() && ev.setDenied(check, schemas.ReasonFactPending, "The verdict depends on %s, which must first be looked up.", strings.Join(pendingNames, " and "))
	}
	return ev.traceCheck(check, true, func() string {
		return fmt.Sprintf("The verified fields are %s.", strings.Join(ev.skill.factNames, ", "))
	})
}

// getDeclaredName returns the name in f's row of the Fields table. That of "trip.input" is "trip".
func (f *factField) getDeclaredName() string {
	if earlier, ok := f.resolver.(*earlierResolver); ok {
		return earlier.idField.Name
	}
	return f.field.Name
}

// waivesFact reports whether observe mode lets the request pass without a value for f: no enforced rule reads it.
func (ev *evaluator) waivesFact(f *factField) bool {
	return ev.waivesPolicy() && !slices.ContainsFunc(ev.skill.rules, func(r *rule) bool {
		return !r.isObserved() && slices.Contains(r.listFields(condition.FromFact), f.field)
	})
}

// bindFact resolves f once, after the facts that it depends on.
func (ev *evaluator) bindFact(f *factField) factStatus {
	index := f.field.Index
	if ev.factStatuses[index] != factUnresolved {
		return ev.factStatuses[index]
	}
	ev.factStatuses[index], ev.env.Facts[index] = factPending, value.Value{State: value.Invalid}
	var fact schemas.Fact
	if assumed := findFact(ev.request.AssumedFacts, f.field.Name); assumed != nil {
		fact = *assumed
	} else {
		isPending := slices.ContainsFunc(f.field.Inputs, func(input *condition.Field) bool {
			return input.Origin == condition.FromFact && ev.bindFact(ev.skill.facts[input.Index]) == factPending
		})
		if !isPending {
			fact, isPending = f.resolver.resolveFact(ev, f)
		}
		if isPending {
			return factPending
		}
	}
	ev.env.Facts[index], ev.factStatuses[index] = ev.normalizeFact(f, &fact), factResolved
	ev.Facts = append(ev.Facts, fact)
	ev.excludeFactPeople(f)
	ev.hasUnknownParty = ev.hasUnknownParty || hasInvalidPerson(ev.env.Facts[index], f.field.Type)
	return factResolved
}

// excludeFactPeople excludes the people in the value of f, unless a rule names f as its approver.
func (ev *evaluator) excludeFactPeople(f *factField) {
	if !ev.isApproverField(func(other *condition.Field) bool { return other == f.field }) {
		value.VisitPeople(ev.env.Facts[f.field.Index], f.field.Type, ev.excludePerson)
	}
}

// normalizeFact validates fact against f, completes it, and returns its value. A value that does not fit is Invalid even if f is optional.
func (ev *evaluator) normalizeFact(f *factField, fact *schemas.Fact) value.Value {
	record := f.readValue(value.Reader{Hierarchy: ev.org.Hierarchy}, fact.Value)
	var change currencyChange
	v := invalidateChangedAmounts(record.Value, f.holder, "", fact.Currencies, &change).Items[0]
	hasValue := fact.Value != nil
	fact.Field, fact.Value, fact.Currencies = f.field.Name, nil, nil
	switch {
	case fact.IsInvalid:
	case change.path != "":
		fact.Failure = fmt.Sprintf("`%s` is in %s at its source and in %s here, and Devir converts no amount.", change.path, change.requested, change.current)
	case len(record.Violations) > 0 && hasValue:
		fact.Failure = "Its value does not fit: " + strings.Join(record.Violations, "; ") + "."
	case v.State == value.Present:
		fact.Value, fact.Currencies = value.EncodeJSON(v, f.field.Type), listCurrencies(nil, f.field.Name, f.field.Type)
		return v
	default:
		return v
	}
	return value.Value{State: value.Invalid}
}

// checkKnownDenials evaluates the deny rules that read no pending fact, so that nothing is fetched for a request that they deny.
func (ev *evaluator) checkKnownDenials() bool {
	ev.attachTotals()
	ev.useRequestTime()
	isPending := func(f *condition.Field) bool { return ev.factStatuses[f.Index] == factPending }
	matches := ruleMatches{risk: ev.org.getBaseRisk(ev.skill, ev.Skill)}
	for _, r := range ev.listRules() {
		if r.isDenying() && !r.needsResult && !slices.ContainsFunc(r.listFields(condition.FromFact), isPending) {
			ev.evaluateRule(r, &matches)
		}
	}
	ev.Risk = matches.risk.toRisk()
	return ev.checkRuleMatches(matches)
}
