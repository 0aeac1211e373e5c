package policy

import (
	"cmp"
	"slices"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/schemas"
)

// A request or a result under observe mode is evaluated twice. The actual evaluation skips what is observed, and a
// second one, with evaluator.enforcesAll set, gives the ObservedVerdict. Each has its own cost limit, so an observed
// rule cannot make an enforced one fail.

// waivesPolicy reports whether the file's Who may ask, Fields and required attributes take no effect in this evaluation.
func (ev *evaluator) waivesPolicy() bool { return !ev.enforcesAll && ev.policy.IsObserved() }

// waivesRule reports whether this evaluation skips r.
func (ev *evaluator) waivesRule(r *rule) bool { return !ev.enforcesAll && r.isObserved() }

// observeRequest sets ev.Observed after evaluateRequest, if any part of the skill's policy is observed. A requester
// that may not delegate to the worker does not learn its mode.
func (ev *evaluator) observeRequest() {
	if ev.policy == nil || ev.Reason.Code == schemas.ReasonNotInList || !ev.policy.observesSkill(ev.skill) {
		return
	}
	enforced := evaluator{org: ev.org, request: ev.request, runningTotals: ev.runningTotals, enforcesAll: true}
	if ev.trace != nil {
		enforced.trace = &schemas.Explanation{}
	}
	enforced.evaluateRequest()
	ev.Observed = enforced.newObservedVerdict()
	if ev.trace != nil && len(enforced.trace.Conditions) > 0 {
		ev.trace.Conditions = enforced.trace.Conditions
	}
	if ev.Input == nil {
		return
	}
	if enforced.Kind != ev.Kind || !slices.Equal(enforced.Approvals, ev.Approvals) {
		ev.Observed.Causes = enforced.listCauses(enforced.approvalRules, ev.Rules)
	}
	// After a switch to enforce, the request is re-evaluated with the totals that the observed rules read now.
	enforced.recordTotals()
	ev.Totals = mergeTotals(ev.Totals, enforced.Totals)
}

// observeResult returns the verdict of full enforcement on a result that passed as actual, or nil if that adds nothing.
func (ev *evaluator) observeResult(r Result, actual *ResultEvaluation) *schemas.ObservedVerdict {
	if !ev.policy.observesSkill(ev.skill) {
		return nil
	}
	enforced := evaluator{org: ev.org, request: ev.request, runningTotals: ev.runningTotals, policy: ev.policy, enforcesAll: true}
	enforced.Kind = schemas.VerdictAllow
	var evaluation ResultEvaluation
	passed := enforced.evaluateResult(r, &evaluation)
	if passed && slices.Equal(enforced.Rules, ev.Rules) {
		return nil
	}
	actual.Totals = mergeTotals(actual.Totals, evaluation.Totals)
	observed := enforced.newObservedVerdict()
	for _, review := range evaluation.Reviews {
		observed.Approvals = append(observed.Approvals, review.Who)
	}
	switch {
	case observed.Reason == schemas.ReasonInvalidResult:
		observed.Kind = schemas.VerdictInvalid
	case passed && len(evaluation.Reviews) > 0:
		observed.Kind = schemas.VerdictApprove
	}
	if !passed || len(evaluation.Reviews) > len(actual.Reviews) {
		observed.Causes = enforced.listCauses(enforced.reviewRules, ev.Rules)
	}
	return observed
}

func (ev *evaluator) newObservedVerdict() *schemas.ObservedVerdict {
	return &schemas.ObservedVerdict{
		Kind: ev.Kind, Approvals: append([]string{}, ev.Approvals...), Rules: append([]schemas.Rule{}, ev.Rules...),
		Risk: ev.Risk, Holds: ev.Holds, Redirect: ev.Redirect, Reason: ev.Reason.Code, Message: ev.Reason.Message,
	}
}

// listCauses returns ObservedVerdict.Causes for ev, which has enforcesAll set. askRules are its rules that ask people,
// and actualRules those that matched in the actual evaluation.
func (ev *evaluator) listCauses(askRules []*rule, actualRules []schemas.Rule) (names []string) {
	rules := askRules
	if ev.Kind == schemas.VerdictDeny {
		rules = ev.denyingRules
	}
	for _, r := range rules {
		if !slices.Contains(actualRules, r.Rule) && !slices.Contains(names, r.Name) {
			names = append(names, r.Name)
		}
	}
	switch {
	case len(names) > 0:
		return names
	case ev.Reason.Code == schemas.ReasonNotAllowed:
		return []string{keyword.WhenNotAllowed.English}
	}
	return []string{cmp.Or(string(ev.Reason.Code), string(ev.Kind))}
}

func mergeTotals(totals, added []schemas.RecordedTotal) []schemas.RecordedTotal {
	for _, total := range added {
		if !slices.ContainsFunc(totals, func(other schemas.RecordedTotal) bool { return other.Key == total.Key }) {
			totals = append(totals, total)
		}
	}
	return totals
}
