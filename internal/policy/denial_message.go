package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/condition"
)

// maxNamedDenials is the maximum number of rules in one message. Verdict.Rules lists them all.
const maxNamedDenials = 8

// describeDenials returns the reason message for the deny rules that matched. For a request, it includes how to avoid each.
func describeDenials(denials []*rule) string {
	var sentences []string
	for i, r := range denials[:min(len(denials), maxNamedDenials)] {
		verb := "Denied"
		if i > 0 {
			verb = "Also denied"
		}
		sentence := fmt.Sprintf("%s by the rule %q (%s).", verb, r.Name, formatLocation(r.Rule))
		if !r.needsResult {
			sentence += describeInputs(r) + describeTotals(r)
		}
		sentences = append(sentences, sentence)
	}
	if omitted := len(denials) - maxNamedDenials; omitted > 0 {
		sentences = append(sentences, fmt.Sprintf("The verdict lists %d more.", omitted))
	}
	return strings.Join(sentences, " ")
}

// describeTotals returns a sentence that says whether the totals that r reads decrease over time, or "" if it reads none.
func describeTotals(r *rule) string {
	totals := r.when.Dependencies.ListTotals()
	isPermanent := func(t *condition.Total) bool { return t.Window.Word == keyword.Ever || t.Window.Word == keyword.Chain }
	switch {
	case len(totals) == 0:
		return ""
	case !slices.ContainsFunc(totals, func(t *condition.Total) bool { return t.Window.Word != keyword.Chain }):
		return " It counts the other requests of this chain too, so waiting does not help."
	case !slices.ContainsFunc(totals, isPermanent) && r.readsSpending():
		return " It counts what jobs have spent, so ask again once that no longer counts."
	case !slices.ContainsFunc(totals, isPermanent):
		return " It counts other requests too, so ask for less, or ask again once they no longer count."
	case slices.ContainsFunc(totals, func(t *condition.Total) bool { return !isPermanent(t) }):
		return " It counts other requests too, some of them permanently, so waiting may not help."
	}
	return " It counts all earlier requests permanently, so waiting does not help."
}
