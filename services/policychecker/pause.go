package policychecker

import (
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// A pause is stored before the request.denied or result.counted that ends the check. So if the policy-checker stops between the two,
// the next one repeats the check, and finds the agent paused or resumed since.

// decidePause returns the pause.started for cause, which the event at seq matched, or false if that may pause nobody.
func decidePause(v *engine.ReadTx, cause schemas.PauseCause, seq uint64) (engine.Decision, bool) {
	if v.Org.Agent(cause.Agent) == nil || !v.Global.CanPauseByRule(cause.Agent, seq) {
		return engine.Decision{}, false
	}
	cause.Rule.When, cause.Time = "", v.Now
	data := &schemas.PauseData{EventBase: engine.NewEventBase(cause.String()), Agent: cause.Agent, Cause: &cause}
	return engine.Decision{Kind: schemas.PauseStarted, Data: data, IsGlobal: true}, true
}

// pauseRequester returns the pause.started that must precede the denial of d. Only a request's first verdict pauses, so that
// a request which waited through a pause cannot undo the resume.
func pauseRequester(v *engine.ReadTx, d *state.Delegation, evaluation *policy.Evaluation) (engine.Decision, bool) {
	if evaluation.PauseRule == nil || !d.Policy.PositionTime.IsZero() {
		return engine.Decision{}, false
	}
	return decidePause(v, schemas.PauseCause{Agent: d.Request.From, Rule: *evaluation.PauseRule, Trigger: schemas.TriggerRequest, Delegation: d.ID}, d.Seq)
}

// describePause returns a sentence for the denial of d if that paused its requester, and otherwise "".
func describePause(v *engine.ReadTx, d *state.Delegation) string {
	if cause := v.Global.GetPauseCause(d.Request.From); cause == nil || cause.Delegation != d.ID {
		return ""
	}
	return " " + d.Request.From + " is now paused, until a person resumes it."
}

// checkReports evaluates the pause rules for the unchecked usage report and result of d.
func (c *Checker) checkReports(v *engine.ReadTx, d *state.Delegation) engine.Decision {
	check := d.PauseCheck
	for _, trigger := range []schemas.PauseTrigger{schemas.TriggerUsage, schemas.TriggerResult} {
		report, exists := buildReport(d, trigger)
		if !exists {
			continue
		}
		var rule *schemas.Rule
		c.totals.withTotalsExcluding(v, d, func(others *policy.Totals) { rule = v.Org.FindTrippedRule(report, others) })
		if rule == nil {
			continue
		}
		cause := schemas.PauseCause{Agent: d.Request.From, Rule: *rule, Trigger: trigger, Delegation: d.ID}
		if v.Org.Person(cause.Agent) != nil {
			// A person cannot be paused, so the worker is the only agent that can be stopped.
			cause.Agent = report.Request.To
		}
		if pause, isAllowed := decidePause(v, cause, check.Seq); isAllowed {
			return pause
		}
	}
	return engine.Emit(schemas.ResultCounted, &schemas.ResultCountedData{Through: check.Count})
}

// buildReport returns the latest unchecked report of d for trigger, or false if there is none.
func buildReport(d *state.Delegation, trigger schemas.PauseTrigger) (policy.Report, bool) {
	attempt := d.PauseCheck.UsageAttempt
	if trigger == schemas.TriggerResult {
		attempt = d.PauseCheck.ResultAttempt
	}
	spending := engine.BuildSpending(d, attempt, true)
	report := policy.Report{Request: spending.Request, Trigger: trigger, Usage: schemas.SumUsage(d.ListAttemptUsage())}
	switch {
	case trigger == schemas.TriggerUsage && len(spending.Usage) > 0:
		report.Time = spending.Usage[len(spending.Usage)-1].Time
	case trigger == schemas.TriggerResult && len(spending.Results) > 0:
		latest := spending.Results[len(spending.Results)-1]
		report.Time, report.Result = latest.Time, latest.Value
	default:
		return report, false
	}
	return report, true
}
