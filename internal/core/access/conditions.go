package access

import (
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// MayReadPolicy reports whether the caller may read the conditions of agent's rules, which can list customers and limits.
func (v Viewer) MayReadPolicy(agent string) bool {
	return v.IsAdmin() || v.IsAuditor() || v.IsOverseerOf(agent)
}

// MayReadConditions reports whether the caller may read the conditions of the rules that matched d, at any of its workers.
func (v Viewer) MayReadConditions(d *state.Delegation) bool {
	isHidden := func(agent string) bool { return !v.MayReadPolicy(agent) }
	return v.AccessLevel(d) == LevelFull || !isHidden(d.Request.To) && !slices.ContainsFunc(d.PreviousWorkers, isHidden)
}

// RedactExplanation removes the rules' conditions from e, and the values that they evaluated.
func RedactExplanation(e *schemas.Explanation) {
	e.Rules, e.Observed = removeConditions(e.Rules), redactObserved(e.Observed)
	for i := range e.Conditions {
		e.Conditions[i].When, e.Conditions[i].EvaluatedValues = "", nil
	}
	for i := range e.Approvers {
		e.Approvers[i].Rules = removeConditions(e.Approvers[i].Rules)
	}
}

// removeConditions returns a copy of rules without When.
func removeConditions(rules []schemas.Rule) []schemas.Rule {
	rules = slices.Clone(rules)
	for i := range rules {
		rules[i].When = ""
	}
	return rules
}

// removeQuotedCondition cuts the rule's condition from a denial's message as format 1 stored it.
func removeQuotedCondition(message string) string {
	head, _, found := strings.Cut(message, ", which applies when: ")
	if found {
		return head + "."
	}
	return message
}
