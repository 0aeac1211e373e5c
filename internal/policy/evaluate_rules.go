package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// maxEvaluatedValues is the number of EvaluatedValues after which a verdict records those of no further rule.
const maxEvaluatedValues = 100

// ruleMatches accumulates the outcome of the rules for one request or result.
type ruleMatches struct {
	// denyRules lists the deny rules that match.
	denyRules []*rule
	// failedRule is the first rule whose condition returned an error, and err is that error.
	failedRule *rule
	err        error
	// risk is the highest level so far, and riskRule the rule that set it, or nil for the skill's base risk.
	risk     riskLevel
	riskRule *rule
}

var errStaleTotals = errors.New("the running totals belong to another version of the policy")

// attachTotals sets ev.env.Totals, unless ev.runningTotals was counted under another totalsSignature.
func (ev *evaluator) attachTotals() {
	if ev.runningTotals == nil {
		return
	}
	own, isOwnCurrent := ev.runningTotals.findCurrentTotals(ev.policy)
	shared, isSharedCurrent := ev.runningTotals.findCurrentTotals(ev.policy.orgPolicy)
	if isOwnCurrent && isSharedCurrent && (own != nil || shared != nil) {
		ev.env.Totals = totalsView{totals: own, policy: ev.policy, zone: ev.org.Location, orgTotals: shared}
	}
}

// evaluateRule reports whether r matches. It adds r to ev.Rules if it matches or its condition returns an error.
func (ev *evaluator) evaluateRule(r *rule, matches *ruleMatches) bool {
	v, err := ev.evaluateCondition(r)
	if r.when.Dependencies.Totals && ev.runningTotals != nil && ev.env.Totals == nil {
		err = errStaleTotals
	}
	ev.traceRule(r, v.Bool, err)
	switch {
	case err != nil && matches.failedRule == nil:
		matches.failedRule, matches.err = r, err
	case err == nil && !v.Bool:
		return false
	case err == nil && r.isDenying():
		matches.denyRules = append(matches.denyRules, r)
	}
	ev.Rules = append(ev.Rules, r.Rule)
	if len(ev.EvaluatedValues) < maxEvaluatedValues && r.action != keyword.Notify && (r.needsResult || !r.isReviewOrSample()) {
		ev.EvaluatedValues = append(ev.EvaluatedValues, ev.collectEvaluatedValues(r)...)
	}
	return err == nil
}

// evaluateCondition evaluates r.when for each originator, and stops at the first true value or error.
func (ev *evaluator) evaluateCondition(r *rule) (v value.Value, err error) {
	for range ev.iterateOriginators() {
		v, err = r.when.Eval(&ev.env)
		if err != nil || v.Bool {
			break
		}
	}
	return v, err
}

func (r *ruleRow) isReviewOrSample() bool {
	return r.action == keyword.Review || r.action == keyword.Sample
}

func (ev *evaluator) collectEvaluatedValues(r *rule) []schemas.EvaluatedValue {
	values := []schemas.EvaluatedValue{}
	r.when.VisitEvaluatedValues(&ev.env, ev.org.Location, func(name, displayText string) {
		values = append(values, schemas.EvaluatedValue{Rule: r.Name, Name: name, Value: displayText})
		ev.setProvenance(&values[len(values)-1], r)
	})
	return values
}

// checkRuleMatches denies, and returns false, if a deny rule matched or a condition returned an error.
func (ev *evaluator) checkRuleMatches(matches ruleMatches) bool {
	const check = "rules"
	switch {
	case len(matches.denyRules) > 0:
		ev.denyingRules = matches.denyRules
		ev.notePauseRule()
		return ev.setDenied(check, schemas.ReasonRule, "%s", describeDenials(matches.denyRules))
	case matches.failedRule != nil:
		ev.denyingRules = []*rule{matches.failedRule}
		return ev.setDenied(check, schemas.ReasonRuleError, "The rule %q (%s) could not be checked, which denies: %v.", matches.failedRule.Name, formatLocation(matches.failedRule.Rule), matches.err)
	}
	return true
}

// describeInputs returns a sentence that lists the inputs that r reads. It does not quote the condition,
// which may contain data that the requester must not see, such as a list of customers.
func describeInputs(r *rule) string {
	names := r.when.ListRequestInputs()
	if len(names) == 0 {
		return " No change to the input avoids it."
	}
	return " To avoid it, change " + strings.Join(names, " or ") + "."
}

// checkRules evaluates the rules that do not read the result, and sets ev.Risk and ev.approvalRules.
func (ev *evaluator) checkRules() bool {
	ev.attachTotals()
	ev.useRequestTime()
	startEnv := ev.env
	startEnv.SetNow(ev.request.StartAt)
	matches := ruleMatches{risk: ev.org.getBaseRisk(ev.skill, ev.Skill)}
	previousRuleCount := len(ev.Rules)
	for _, r := range ev.listRules() {
		if r.needsResult {
			ev.traceRule(r, false, nil)
			ev.MayHoldResult = ev.MayHoldResult || r.action == keyword.Review || r.isDenying()
			continue
		}
		restoreEnv := ev.selectEnv(r, &startEnv)
		matched := ev.evaluateRule(r, &matches)
		restoreEnv()
		if !matched {
			continue
		}
		switch r.action {
		case keyword.Approve:
			ev.approvalRules = append(ev.approvalRules, r)
		case keyword.Hold:
			ev.Holds = append(ev.Holds, r.Name)
		case keyword.Review:
			ev.MayHoldResult = true
		case keyword.Notify:
			ev.addNotifiedPeople(r)
		case keyword.Risk:
			if r.risk > matches.risk {
				matches.risk, matches.riskRule = r.risk, r
			}
		}
	}
	ev.Risk = matches.risk.toRisk()
	if !ev.checkRuleMatches(matches) || !ev.excludeComputedPeople(false) {
		return false
	}
	ev.traceCheck("rules", true, func() string {
		return fmt.Sprintf("%d of %d matched, and none denies.", len(ev.Rules)-previousRuleCount, len(ev.listRules()))
	})
	for _, r := range ev.org.risk.approvalRules[:matches.risk+1] {
		if r != nil {
			ev.approvalRules, ev.Rules = append(ev.approvalRules, r), append(ev.Rules, r.Rule)
		}
	}
	return ev.traceCheck("risk", true, func() string { return ev.describeRiskSource(matches) })
}

// listRules returns the skill's rules, without those that this evaluation waives.
func (ev *evaluator) listRules() []*rule {
	if !slices.ContainsFunc(ev.skill.rules, ev.waivesRule) {
		return ev.skill.rules
	}
	return slices.DeleteFunc(slices.Clone(ev.skill.rules), ev.waivesRule)
}

// excludePerson adds id to ev.Excluded, the people who may not answer an ask about this request.
func (ev *evaluator) excludePerson(id string) {
	if !slices.Contains(ev.Excluded, id) {
		ev.Excluded = append(ev.Excluded, id)
	}
}

// excludeComputedPeople excludes the people in computed person fields, skipping those that read the result
// unless hasResult is set. It denies, and returns false, if a formula returns an error.
func (ev *evaluator) excludeComputedPeople(hasResult bool) bool {
	for _, field := range ev.skill.personFormulas {
		if field.Dependencies.Result && !hasResult || ev.isApproverField(func(f *condition.Field) bool { return f.Formula == field }) {
			continue
		}
		for range ev.iterateOriginators() {
			v, err := field.Eval(&ev.env)
			if err != nil && ev.waivesPolicy() {
				ev.hasUnknownParty = true
				continue
			}
			if err != nil {
				return ev.setDenied("rules", schemas.ReasonRuleError, "A computed person field of %s could not be evaluated, which denies: %v.", ev.Skill, err)
			}
			value.VisitPeople(v, field.Type, ev.excludePerson)
		}
	}
	return true
}

// addNotifiedPeople adds the people in r.approvers to ev.Notify. ev.Excluded does not apply to notifications.
func (ev *evaluator) addNotifiedPeople(r *rule) {
	for _, t := range r.approvers.terms {
		for range ev.iterateOriginators() {
			people, _ := ev.resolveTerm(t, r)
			ev.Notify = append(ev.Notify, subtractIDs(people, ev.Notify)...)
		}
	}
}
