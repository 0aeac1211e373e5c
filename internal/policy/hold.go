package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/schemas"
)

// maxHoldEvaluations bounds the times that are examined to find the end of one hold. A rule on `today` takes one for each day.
const maxHoldEvaluations = 1500

// checkHoldRule returns a diagnostic if r is a hold rule whose changes cannot be computed from the request and the clock.
func checkHoldRule(r *rule) error {
	switch {
	case r.action != keyword.Hold:
	case r.needsResult:
		return source.NewDiagnostic("write `review:` to hold the result, or read only the request", "`hold` cannot be used in a rule that reads the result, since the work would already be done")
	case r.when.Dependencies.Totals:
		return source.NewDiagnostic("write `deny` or `approve:` for a limit, and set `capacity` for the number of jobs at once",
			"`hold` cannot read a total or a count, since the end of the hold could not be computed")
	case !r.when.Dependencies.Now && slices.ContainsFunc(r.when.Dependencies.ListFields(), func(f *condition.Field) bool { return f.IsLookedUp }):
		return source.NewDiagnostic("look up the time at which it ends, as in `now < frozen_until`, or write `deny` or `approve:`",
			"a `hold` that reads a lookup and no time would never end, since a lookup is not repeated while the job is held")
	case !r.when.HasPredictableChanges():
		return source.NewDiagnostic("compare `now` with a time, add or subtract a duration, or pass it to `during` or a getter; `today` can be used anywhere",
			"`hold` cannot read `now` in this way, since the end of the hold could not be computed")
	}
	return nil
}

// HoldStatus is the outcome of the hold rules for one request at one time.
type HoldStatus struct {
	// Hold is nil if no rule holds the job.
	Hold *schemas.Hold
	// NextChange is the earliest time at which a job that is not held can become held, or zero.
	NextChange time.Time
	// Reason.Code is set if a condition returned an error, which denies.
	Reason schemas.Reason
}

// PreventsStart reports whether the job is held or must be denied.
func (s HoldStatus) PreventsStart() bool { return s.Hold != nil || s.Reason.Code != "" }

// HasHoldRules reports whether any enforced rule can hold a job of this agent and skill.
func (o *Organisation) HasHoldRules(agent, skill string) bool {
	p := o.Policy(agent)
	return p != nil && p.hasHoldRules && slices.ContainsFunc(p.getSkill(skill).rules, func(r *rule) bool { return r.action == keyword.Hold && !r.isObserved() })
}

// CheckHold evaluates the enforced hold rules for the permitted request r at now. r.To must be an agent.
func (o *Organisation) CheckHold(r Request, now time.Time) HoldStatus {
	ev := o.newStartEvaluator(r)
	return ev.findHold(now)
}

// findHold evaluates the hold rules at now and, if one is true, at each later time at which they can change, until none is.
func (ev *evaluator) findHold(now time.Time) HoldStatus {
	rules := slices.DeleteFunc(slices.Clone(ev.listRules()), func(r *rule) bool { return r.action != keyword.Hold })
	holding, next, err := ev.evaluateHoldRules(rules, now)
	switch {
	case err != nil:
		ev.checkRuleMatches(ruleMatches{failedRule: holding, err: err})
		return HoldStatus{Reason: ev.Reason}
	case holding == nil:
		return HoldStatus{NextChange: next}
	}
	hold := &schemas.Hold{Rule: holding.Name, File: holding.File, Line: holding.Line, RecheckAt: next}
	for count := 0; count < maxHoldEvaluations && !hold.RecheckAt.IsZero(); count++ {
		holding, next, err = ev.evaluateHoldRules(rules, hold.RecheckAt)
		if err != nil {
			// The error, which may be the cost limit of this search, has effect only if it recurs at RecheckAt.
			break
		}
		if holding == nil {
			hold.Until, next = hold.RecheckAt, time.Time{}
		} else if !holding.when.Dependencies.Now {
			// A rule that reads no time is also true at now, and is the cause of the unknown end.
			hold.Rule, hold.File, hold.Line = holding.Name, holding.File, holding.Line
		}
		hold.RecheckAt = next
	}
	return HoldStatus{Hold: hold}
}

// evaluateHoldRules returns the first rule that is true or fails at the time at, and when its value can next change.
// If there is none, next is the earliest change of any rule. next is zero if no change is possible.
func (ev *evaluator) evaluateHoldRules(rules []*rule, at time.Time) (holding *rule, next time.Time, err error) {
	for _, r := range rules {
		for range ev.iterateOriginators() {
			v, change, err := r.when.EvalWithNextChange(&ev.env, at)
			if err != nil || v.Bool {
				return r, change.UTC(), err
			}
			if !change.IsZero() && (next.IsZero() || change.Before(next)) {
				next = change.UTC()
			}
		}
	}
	return nil, next, nil
}

// findTrialHold returns the hold on the job of an example or an explanation at its start, or nil. It follows evaluateRequest.
func (ev *evaluator) findTrialHold() *schemas.Hold {
	if ev.Input == nil || !ev.policy.hasHoldRules {
		return nil
	}
	request := ev.request
	request.Input = ev.Input
	start := ev.org.newStartEvaluator(request)
	start.enforcesAll, start.env.Facts = ev.enforcesAll, ev.env.Facts
	return start.findHold(cmp.Or(request.StartAt, request.RequestedAt, request.Now)).Hold
}

// matchesHold reports whether evaluation is held as e expects. `allow` excludes a hold, unless that depends on the time
// at which the example runs. Any other verdict matches with or without a hold.
func (pc *policyCompiler) matchesHold(e example, evaluation Evaluation) bool {
	if e.expectsHold || evaluation.Hold == nil {
		return e.expectsHold == (evaluation.Hold != nil)
	}
	readsTime := slices.ContainsFunc(pc.policy.getSkill(e.request.Skill).rules, func(r *rule) bool {
		return r.File == evaluation.Hold.File && r.Line == evaluation.Hold.Line && r.when.Dependencies.Now
	})
	return e.expectedKind != schemas.VerdictAllow || readsTime && e.now.IsZero() && e.requestedAt.IsZero()
}

// formatHoldSuffix describes hold, which may be nil, after the verdict in the error of an example.
func formatHoldSuffix(hold *schemas.Hold) string {
	if hold == nil {
		return ""
	}
	return fmt.Sprintf(", with a `hold` by the rule %q", hold.Rule)
}
