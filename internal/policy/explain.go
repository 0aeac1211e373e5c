package policy

import (
	"fmt"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/schemas"
)

// Explain is Evaluate, but also returns a trace of each check and rule.
func (o *Organisation) Explain(r Request, runningTotals *Totals) schemas.Explanation {
	e := schemas.Explanation{Checks: []schemas.ExplanationCheck{}, Conditions: []schemas.RuleEvaluation{}, Approvers: []schemas.ApproverExplanation{}}
	ev := evaluator{org: o, request: r, runningTotals: runningTotals, trace: &e}
	ev.evaluateRequest()
	ev.observeRequest()
	e.Verdict, e.Reason, e.Notify, e.Input = ev.Verdict, ev.Reason, ev.Notify, ev.Input
	e.Hold = ev.findTrialHold()
	return e
}

// traceCheck appends a check to ev.trace, unless that is nil, and returns passed.
func (ev *evaluator) traceCheck(check string, passed bool, detail func() string) bool {
	if ev.trace != nil {
		ev.trace.Checks = append(ev.trace.Checks, schemas.ExplanationCheck{Name: check, Passed: passed, Detail: detail()})
	}
	return passed
}

func (ev *evaluator) traceRule(r *rule, matched bool, err error) {
	if ev.trace == nil {
		return
	}
	e := schemas.RuleEvaluation{Rule: r.Rule, Outcome: schemas.RuleNotMatched, EvaluatedValues: []schemas.EvaluatedValue{}}
	switch {
	case r.needsResult:
		e.Outcome = schemas.RuleAfterWork
	case err != nil:
		e.Outcome, e.Error = schemas.RuleFailed, err.Error()
	case matched:
		e.Outcome = schemas.RuleMatched
	}
	if !r.needsResult {
		e.EvaluatedValues = ev.collectEvaluatedValues(r)
	}
	ev.trace.Conditions = append(ev.trace.Conditions, e)
}

func (ev *evaluator) describeRiskSource(matches ruleMatches) string {
	switch set, ok := ev.org.risk.skills[keyword.FoldCase(ev.Skill)]; {
	case matches.riskRule != nil:
		return fmt.Sprintf("It is %s, by the rule %q (%s).", ev.Risk, matches.riskRule.Name, formatLocation(matches.riskRule.Rule))
	case ok && set.level == matches.risk:
		return fmt.Sprintf("It is %s for this skill everywhere (%s:%d).", ev.Risk, orgFile, set.line)
	case matches.risk > 0:
		return fmt.Sprintf("It is %s, by the skill's row (%s:%d).", ev.Risk, ev.policy.File, ev.skill.line)
	}
	return "It is low, since nothing raises it."
}
