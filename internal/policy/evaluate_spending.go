package policy

import (
	"encoding/json/jsontext"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/schemas"
)

// isDenying reports whether a match of r denies the request or refuses the result.
func (r *ruleRow) isDenying() bool { return r.action == keyword.Deny || r.action == keyword.Pause }

// readsTotalOf reports whether r reads a total whose amounts come from one of sources.
func (r *rule) readsTotalOf(sources ...condition.AmountSource) bool {
	return slices.ContainsFunc(r.when.Dependencies.ListTotals(), func(t *condition.Total) bool { return slices.Contains(sources, t.Source) })
}

func (r *rule) readsSpending() bool {
	return r.readsTotalOf(condition.SourceUsage, condition.SourceResult)
}

// isCheckedInQueue reports whether spending that is reported while a job is queued can make r stop that job.
func (r *rule) isCheckedInQueue() bool {
	return r.readsSpending() && !r.needsResult && !r.isObserved() && (r.isDenying() || r.action == keyword.Approve || r.action == keyword.Risk)
}

// LimitsSpending reports whether a queued job for skill must be evaluated again when spending is reported. p may be nil.
func (p *Policy) LimitsSpending(skill string) bool {
	return p != nil && (p.hasTotals() || p.orgPolicy.hasTotals()) && slices.ContainsFunc(p.getSkill(skill).rules, (*rule).isCheckedInQueue)
}

// HasNewSpendingMatch reports whether a rule on spending is in current, the rules of a new verdict, and not in previous.
func (p *Policy) HasNewSpendingMatch(skill string, previous, current []schemas.Rule) bool {
	return slices.ContainsFunc(p.getSkill(skill).rules, func(r *rule) bool {
		return r.isCheckedInQueue() && slices.Contains(current, r.Rule) && !slices.Contains(previous, r.Rule)
	})
}

// isTrippedBy reports whether r is an enforced pause rule whose value a usage report, or a result, can change.
func (r *rule) isTrippedBy(trigger schemas.PauseTrigger) bool {
	switch dependencies := r.when.Dependencies; {
	case r.action != keyword.Pause || r.isObserved():
		return false
	case trigger == schemas.TriggerResult:
		return dependencies.Result || r.readsTotalOf(condition.SourceResult)
	default:
		return !dependencies.Result && (dependencies.Usage || r.readsTotalOf(condition.SourceUsage))
	}
}

// CanPauseOn reports whether a usage report, or a result, for skill can trip a pause rule. p may be nil.
func (p *Policy) CanPauseOn(skill string, trigger schemas.PauseTrigger) bool {
	return p != nil && slices.ContainsFunc(p.getSkill(skill).rules, func(r *rule) bool { return r.isTrippedBy(trigger) })
}

// Report is the input to FindTrippedRule: a usage report or a result, with its request.
type Report struct {
	// Request is as in Result, and Trigger is schemas.TriggerUsage or TriggerResult.
	Request Request
	Trigger schemas.PauseTrigger
	// Usage is the sum over the delegation's attempts. Result is set for schemas.TriggerResult.
	Usage  schemas.Usage
	Result jsontext.Value
	// Time is when the report arrived.
	Time time.Time
}

// FindTrippedRule returns the first pause rule that report makes true, or nil. A condition that returns an error trips
// nothing. runningTotals must include the report, and not its request.
func (o *Organisation) FindTrippedRule(report Report, runningTotals *Totals) *schemas.Rule {
	ev := evaluator{org: o, request: report.Request, runningTotals: runningTotals, policy: o.Policy(report.Request.To)}
	result := Result{Request: report.Request, Usage: report.Usage}
	if !ev.prepareResult(result) {
		return nil
	}
	ev.bindResult(result, readStoredRecord(report.Result, ev.skill.output))
	ev.usePosition(report.Time, &Request{Now: report.Time})
	for _, r := range ev.skill.rules {
		if !r.isTrippedBy(report.Trigger) {
			continue
		}
		matches, err := ev.evaluateCondition(r)
		if err == nil && matches.Bool {
			return &r.Rule
		}
	}
	return nil
}

// notePauseRule sets ev.Pause and ev.PauseRule if one of ev.denyingRules is a pause rule.
func (ev *evaluator) notePauseRule() {
	if index := slices.IndexFunc(ev.denyingRules, func(r *rule) bool { return r.action == keyword.Pause }); index >= 0 {
		ev.Pause, ev.PauseRule = true, &ev.denyingRules[index].Rule
	}
}
