package policy

import (
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// Result is the input to EvaluateResult: a worker's result, with its request.
type Result struct {
	// Request is the permitted request: its Input is Evaluation.Input, and its Now is its position in time.
	Request Request
	Value   jsontext.Value
	// Usage is the sum over the delegation's attempts.
	Usage schemas.Usage
	// MatchedRules is the request's Verdict.Rules. A review or sample rule that reads no result applies if it is named here.
	MatchedRules []schemas.Rule
	// ObservedRules is the request's ObservedVerdict.Rules, which are like MatchedRules once they are enforced.
	ObservedRules []schemas.Rule
	// OrgChanged is set if the organisation has changed since the request's verdict. Those rules are then re-evaluated too.
	OrgChanged bool
	// DropUndeclared removes undeclared members from Value, instead of rejecting it.
	DropUndeclared bool
	// Now is the time of the result's first evaluation.
	Now time.Time
	// Reevaluation and Totals are as in Request, for the rules that read the result.
	Reevaluation Reevaluation
	Totals       []schemas.RecordedTotal
}

// ResultEvaluation is the output of EvaluateResult.
type ResultEvaluation struct {
	// Reason.Code is set if the result must not be released. Reason.Message contains nothing from the result.
	Reason schemas.Reason
	// Value is the result, normalised like Evaluation.Input. It is nil if Reason is set.
	Value           jsontext.Value
	Rules           []schemas.Rule
	EvaluatedValues []schemas.EvaluatedValue
	// Reviews must all pass before the release.
	Reviews []schemas.ApproverGroup
	// Samples are the sampled reviews. The caller makes the random selection.
	Samples []Sample
	// Totals holds the contribution of other requests to each total that a rule on the result read.
	Totals []schemas.RecordedTotal
	// Notify lists the people to notify when the result is released.
	Notify []string
	// Observed is set if observe mode waived a matching rule or the Fields. It is nil if Reason is set.
	Observed *schemas.ObservedVerdict
}

// Sample is a review after the release, which occurs with the probability PerMillion / 1,000,000.
type Sample struct {
	PerMillion    int
	ApproverGroup schemas.ApproverGroup
}

// EvaluateResult checks a result against the Fields and the rules, and has no side effects. As for
// Evaluate, runningTotals must not include the request itself. It must include its spending, with this result.
func (o *Organisation) EvaluateResult(r Result, runningTotals *Totals) ResultEvaluation {
	ev := evaluator{org: o, request: r.Request, runningTotals: runningTotals, policy: o.Policy(r.Request.To)}
	var evaluation ResultEvaluation
	if ev.evaluateResult(r, &evaluation) {
		evaluation.Observed = ev.observeResult(r, &evaluation)
	} else {
		evaluation = ResultEvaluation{}
	}
	evaluation.Reason, evaluation.Rules, evaluation.EvaluatedValues = ev.Reason, ev.Rules, ev.EvaluatedValues
	return evaluation
}

func (ev *evaluator) evaluateResult(r Result, evaluation *ResultEvaluation) bool {
	if !ev.prepareResult(r) {
		return false
	}
	evaluation.Value = ev.readResult(r)
	if evaluation.Value == nil {
		return false
	}
	reviews, samples, ok := ev.evaluateResultRules(r)
	ev.reviewRules = reviews
	return ok && ev.excludeComputedPeople(true) && ev.checkPartiesKnown(len(reviews)+len(samples) > 0) && ev.resolveReviews(reviews, samples, evaluation)
}

// prepareResult finds the worker's policy and skill. It denies, and returns false, if the worker was removed or its policy is suspended.
func (ev *evaluator) prepareResult(r Result) bool {
	if ev.policy == nil {
		return ev.setDenied("", schemas.ReasonRemoved, "%s has left the organisation, so no policy can pass its result.", r.Request.To)
	}
	if ev.policy.isSuspended {
		return ev.denySuspended()
	}
	ev.To, ev.Skill, ev.skill = ev.policy.Agent, r.Request.Skill, ev.policy.getSkill(r.Request.Skill)
	ev.prepareEnv()
	ev.attachTotals()
	return true
}

// resolveReviews fills the Reviews, Samples and Notify of evaluation. It denies, and returns false, if nobody is eligible for a rule.
func (ev *evaluator) resolveReviews(reviews, samples []*rule, evaluation *ResultEvaluation) bool {
	groups, ok := ev.resolveApproverGroups(reviews, schemas.AskReview)
	for _, group := range groups {
		evaluation.Reviews = append(evaluation.Reviews, group.ApproverGroup)
	}
	for i := 0; ok && i < len(samples); i++ {
		groups, ok = ev.resolveApproverGroups(samples[i:i+1], schemas.AskReview)
		for _, group := range groups {
			evaluation.Samples = append(evaluation.Samples, Sample{PerMillion: samples[i].perMillion, ApproverGroup: group.ApproverGroup})
		}
	}
	evaluation.Notify = ev.Notify
	if ev.requestTotals != nil {
		evaluation.Totals = ev.requestTotals.recorded
	}
	return ok
}

// readResult returns the normalised result. It denies, and returns nil, if the result violates the Fields.
func (ev *evaluator) readResult(r Result) jsontext.Value {
	s := ev.skill
	reader := value.Reader{Hierarchy: ev.org.Hierarchy, AllowUndeclared: !s.isListed(), DropUndeclared: r.DropUndeclared, RedactNames: true, ComputedNames: s.computedNames}
	if ev.policy.hasImplicitMCPResult(s) {
		reader.ImplicitName = schemas.MCPResultField
	}
	result := reader.Read(r.Value, s.output)
	normalized, violations := ev.normalizeResult(result, r.Value)
	if len(violations) > 0 {
		ev.denyInvalidResult(violations)
		return nil
	}
	// The input may be large, so it is parsed only if a rule or an approver group can depend on it.
	if r.OrgChanged || len(s.personFormulas) > 0 || slices.ContainsFunc(s.rules, func(r *rule) bool { return r.needsResult || r.isReviewOrSample() }) {
		ev.bindResult(r, result)
	}
	return normalized
}

// normalizeResult returns result, which was read from sent, as JSON with its defaults, or else its violations.
// If the policy is only observed, a result that violates the Fields is returned as it was sent.
func (ev *evaluator) normalizeResult(result value.Record, sent jsontext.Value) (normalized jsontext.Value, violations []string) {
	violations = result.Violations
	if len(violations) == 0 {
		normalized = result.EncodeJSON(ev.skill.output, len(sent))
		if len(normalized) <= value.MaxJSONBytes {
			return normalized, nil
		}
		violations = []string{tooLargeWithDefaultsMessage}
	}
	if ev.waivesPolicy() {
		return ev.readUnchanged(sent, condition.FromResult)
	}
	return nil, violations
}

func (ev *evaluator) denyInvalidResult(violations []string) {
	ev.setDenied("", schemas.ReasonInvalidResult, "The result does not fit %s of %s: %s.", ev.Skill, ev.To, strings.Join(violations, "; "))
}

// bindResult sets the input and the result in ev.env, and excludes the people in their person fields.
func (ev *evaluator) bindResult(r Result, result value.Record) {
	s := ev.skill
	// A value that violates a changed Fields table is Invalid, so a rule that reads it fails.
	request := value.Reader{AllowUndeclared: true}.Read(r.Request.Input, s.input)
	ev.env.Request = invalidateChangedAmounts(request.Value, s.input, "", r.Request.Currencies, &ev.currencyChange).Items
	ev.env.Result = invalidateChangedAmounts(result.Value, s.output, "", r.Request.Currencies, &ev.currencyChange).Items
	ev.env.Facts, ev.env.Usage = s.readFacts(r.Request.Facts, &ev.currencyChange), r.Usage
	for _, f := range s.facts {
		ev.excludeFactPeople(f)
	}
	value.VisitPeople(request.Value, s.input, func(id string) {
		if p := ev.org.Person(id); p != nil {
			ev.excludePerson(p.ID)
		}
	})
	value.VisitPeople(result.Value, s.output, ev.excludePerson)
	ev.hasUnknownParty = ev.waivesPolicy() && hasInvalidPerson(result.Value, s.output)
}

func (ev *evaluator) evaluateResultRules(r Result) (reviews, samples []*rule, ok bool) {
	var matches ruleMatches
	// Rules on the request and rules on the result have different `now` and totals, so each needs its own Env.
	initialEnv := ev.env
	ev.useRequestTime()
	requestEnv := ev.env
	ev.env = initialEnv
	ev.usePosition(r.Now, &Request{Now: r.Now, Reevaluation: r.Reevaluation, Totals: r.Totals})
	resultEnv := ev.env
	for _, rule := range ev.listRules() {
		applies := false
		switch {
		case rule.needsResult:
			ev.env = resultEnv
			applies = ev.evaluateResultRule(rule, &matches)
			resultEnv = ev.env
		case !rule.isReviewOrSample():
		case ev.skill.isRuleMatched(rule, r.MatchedRules), ev.skill.isRuleMatched(rule, r.ObservedRules):
			applies, ev.Rules = true, append(ev.Rules, rule.Rule)
		case r.OrgChanged:
			ev.env = requestEnv
			applies = ev.evaluateResultRule(rule, &matches)
			requestEnv = ev.env
		}
		switch {
		case !applies:
		case rule.action == keyword.Review:
			reviews = append(reviews, rule)
		case rule.action == keyword.Sample:
			samples = append(samples, rule)
		case rule.action == keyword.Notify:
			ev.addNotifiedPeople(rule)
		}
	}
	ev.env = resultEnv
	for _, name := range ev.listPolicyChangeReviews(r) {
		review := ev.newResponsibleReview(name)
		reviews, ev.Rules = append(reviews, review), append(ev.Rules, review.Rule)
	}
	return reviews, samples, ev.checkRuleMatches(matches)
}

// evaluateResultRule is evaluateRule, except that after a currency change a condition that returns an error does not
// deny. The rule then applies, unless it is a deny rule, which is left to the responsible person's review.
func (ev *evaluator) evaluateResultRule(r *rule, matches *ruleMatches) bool {
	if ev.currencyChange.path == "" {
		return ev.evaluateRule(r, matches)
	}
	_, err := ev.evaluateCondition(r)
	switch {
	case err == nil:
		return ev.evaluateRule(r, matches)
	case r.isDenying():
		return false
	}
	ev.Rules = append(ev.Rules, r.Rule)
	return true
}

// isRuleMatched reports whether matched, which may come from another policy version, contains r. Rules
// with the same name are distinguished by their condition.
func (s *skill) isRuleMatched(r *rule, matched []schemas.Rule) bool {
	return slices.ContainsFunc(matched, func(m schemas.Rule) bool {
		return m.Name == r.Name && (m.When == r.When ||
			!slices.ContainsFunc(s.rules, func(other *rule) bool { return other != r && other.Name == r.Name }))
	})
}

// listPolicyChangeReviews returns a rule name for each change of policy that prevents a complete check of the result.
func (ev *evaluator) listPolicyChangeReviews(r Result) (names []string) {
	isException := slices.ContainsFunc(r.MatchedRules, func(m schemas.Rule) bool { return m.Name == keyword.WhenNotAllowed.English })
	if r.OrgChanged && (ev.skill.requesters.nobody || !ev.skill.isListed() && !isException && !ev.policy.IsObserved()) {
		// The fields and rules that would have checked the result may have been removed with the skill.
		names = append(names, "The skill was withdrawn while the job ran")
	}
	if change := ev.currencyChange; change.path != "" {
		names = append(names, fmt.Sprintf("The policy changed %s from %s to %s, so its rules cannot check that amount", change.path, change.requested, change.current))
	}
	return names
}

// newResponsibleReview returns a rule that requires a review by the worker's responsible person.
func (ev *evaluator) newResponsibleReview(name string) *rule {
	ref := schemas.Rule{Name: name, File: ev.policy.File, Line: max(ev.skill.line, 1), Then: "review: responsible"}
	responsible := &approverExpr{text: keyword.Responsible.English, terms: []approverTerm{{word: keyword.Responsible, slotCount: 1}}}
	return &rule{ruleRow: &ruleRow{Rule: ref, action: keyword.Review, approvers: responsible}}
}
