package policy

import (
	"slices"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/schemas"
)

// verdictReview is the kind with which an example's outcome says that its result is held for review.
const verdictReview schemas.VerdictKind = "review"

// runExample evaluates e, reports an outcome that it does not expect, and returns the rules that matched.
func (pc *policyCompiler) runExample(e example) []schemas.Rule {
	totals := pc.org.countHistory(e)
	outcome := pc.org.evaluateExample(e.request, totals)
	if outcome.Input != nil && e.hasWork() {
		outcome = pc.org.evaluateExampleWork(e, outcome, totals)
	}
	var names []string
	for _, r := range outcome.Rules {
		names = append(names, r.Name)
	}
	isExpectedRule := func(name string) bool { return keyword.FoldCase(name) == keyword.FoldCase(e.expectedRule) }
	switch {
	case outcome.Reason.Code == schemas.ReasonFactPending:
		pc.Errorf(e.line, "add the value to Given, under the field's name; `null` stands for a failed lookup", "an example makes no lookup. %s", outcome.Reason.Message)
	case !e.expectsHold && !pc.matchesExample(e, outcome.Verdict) || !pc.matchesHold(e, outcome):
		pc.Errorf(e.line, "correct the example or the rules; `devir explain` shows each step",
			"the example expects %s, but gets `%s`%s", source.QuoteText(e.expectedText), formatVerdict(outcome.Verdict), formatHoldSuffix(outcome.Hold)+formatReasonSuffix(outcome))
	case e.expectedRule == "":
	case outcome.Reason.Code == schemas.ReasonRuleError:
		pc.Errorf(e.line, "correct the example or the rules", "the example expects the rule %s to match, but a condition fails%s", source.QuoteText(e.expectedRule), formatReasonSuffix(outcome))
	case !slices.ContainsFunc(names, isExpectedRule):
		pc.Errorf(e.line, "correct the Rule cell or the rules; `devir explain` shows each step", "the example expects the rule %s to match, but the matching rules are: %s%s",
			source.QuoteText(e.expectedRule), chooseIf(len(names) > 0, source.JoinNames(names), "none"), formatReasonSuffix(outcome))
	}
	return outcome.Rules
}

// hasWork reports whether e states a result or usage.
func (e example) hasWork() bool { return e.result != nil || e.usage != schemas.Usage{} }

// buildSpending returns the usage and the result of e, as those of request.
func (e example) buildSpending(request Request) Spending {
	spending := Spending{Request: request, Usage: []UsageSample{{Time: request.Now, Usage: e.usage}}}
	if e.result != nil {
		spending.Results = []ResultSample{{Time: request.Now, Value: e.result, IsReleased: true}}
	}
	return spending
}

// countHistory returns the totals of e.history, whose requests count as completed. It returns nil if e needs no totals.
func (o *Organisation) countHistory(e example) *Totals {
	if len(e.history) == 0 && !e.hasWork() {
		return nil
	}
	totals := NewTotals()
	totals.SetOrganisation(o)
	for _, entry := range e.history {
		totals.Add(entry.request, EntryCompleted)
		totals.AddSpending(entry.buildSpending(entry.request))
	}
	return totals
}

// evaluateExampleWork returns verdict, which permits e.request, amended by the evaluation of e.result and e.usage.
func (o *Organisation) evaluateExampleWork(e example, verdict Evaluation, totals *Totals) Evaluation {
	request := e.request
	request.Skill, request.Input, request.Currencies, request.Facts = verdict.Skill, verdict.Input, verdict.Currencies, verdict.Facts
	spending := e.buildSpending(request)
	spending.IsOpen = true
	totals.AddSpending(spending)
	if e.result != nil {
		o.evaluateExampleResult(e, request, &verdict, totals)
	}
	for _, trigger := range []schemas.PauseTrigger{schemas.TriggerUsage, schemas.TriggerResult} {
		if trigger == schemas.TriggerResult && e.result == nil {
			continue
		}
		tripped := o.FindTrippedRule(Report{Request: request, Trigger: trigger, Usage: e.usage, Result: e.result, Time: request.Now}, totals)
		if tripped != nil {
			verdict.Kind, verdict.Approvals, verdict.Pause, verdict.Rules = schemas.VerdictDeny, nil, true, append(verdict.Rules, *tripped)
		}
	}
	return verdict
}

// evaluateExampleResult amends verdict. If the request needs approval and the result a review, e may expect either.
func (o *Organisation) evaluateExampleResult(e example, request Request, verdict *Evaluation, totals *Totals) {
	ev := evaluator{org: o, request: request, runningTotals: totals, policy: o.Policy(request.To), isExample: true, enforcesAll: true}
	var evaluation ResultEvaluation
	isReleasable := ev.evaluateResult(Result{Request: request, Value: e.result, Usage: e.usage, MatchedRules: verdict.Rules, Now: request.Now}, &evaluation)
	verdict.Rules, verdict.Pause = append(verdict.Rules, ev.Rules...), ev.Pause
	switch {
	case !isReleasable && ev.Reason.Code == schemas.ReasonInvalidResult:
		verdict.Kind, verdict.Approvals, verdict.Reason = schemas.VerdictInvalid, nil, ev.Reason
	case !isReleasable:
		verdict.Kind, verdict.Approvals, verdict.Reason = schemas.VerdictDeny, nil, ev.Reason
	case len(evaluation.Reviews) > 0 && (verdict.Kind == schemas.VerdictAllow || e.expectedKind == verdictReview):
		verdict.Kind, verdict.Approvals = verdictReview, nil
		for _, group := range evaluation.Reviews {
			verdict.Approvals = append(verdict.Approvals, group.Who)
		}
	}
}
