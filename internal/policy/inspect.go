package policy

import (
	"slices"

	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// Inspection is the complete evaluation of a result, whether or not it could be released.
type Inspection struct {
	// ResultEvaluation has no Value, and keeps Reviews, Samples and Notify even if Reason is set. Reason
	// may contain the result's member names, so the requester must not see it.
	ResultEvaluation
	// FitsWithoutUndeclared is set if undeclared members are the only violations in the result.
	FitsWithoutUndeclared bool
	// Excluded lists the people who may not review the result.
	Excluded []string
}

// InspectResult is EvaluateResult without an early exit: every rule is evaluated, even if the result is invalid or denied.
func (o *Organisation) InspectResult(r Result, runningTotals *Totals) (found Inspection) {
	ev := evaluator{org: o, request: r.Request, runningTotals: runningTotals, policy: o.Policy(r.Request.To)}
	if !ev.prepareResult(r) {
		ev.prepareEnv()
		found.Reason, found.Excluded = ev.Reason, ev.Excluded
		return found
	}
	s := ev.skill
	reader := value.Reader{Hierarchy: o.Hierarchy, AllowUndeclared: !s.isListed(), ComputedNames: s.computedNames, FactNames: s.factNames}
	result := reader.Read(r.Value, s.output)
	ev.bindResult(r, result)
	reviews, samples, _ := ev.evaluateResultRules(r)
	ev.excludeComputedPeople(true)
	// A rule with no eligible reviewer sets ev.Reason, and must not cancel the other reviews.
	reviews = slices.DeleteFunc(reviews, func(review *rule) bool {
		_, isEligible := ev.resolveApproverGroups([]*rule{review}, schemas.AskReview)
		return !isEligible
	})
	ev.resolveReviews(reviews, samples, &found.ResultEvaluation)

	_, violations := ev.normalizeResult(result, r.Value)
	if len(violations) > 0 {
		ev.denyInvalidResult(violations)
		reader.DropUndeclared = true
		_, violations = ev.normalizeResult(reader.Read(r.Value, s.output), r.Value)
		found.FitsWithoutUndeclared = len(violations) == 0
	}
	found.Reason, found.Rules, found.EvaluatedValues, found.Excluded = ev.Reason, ev.Rules, ev.EvaluatedValues, ev.Excluded
	return found
}
