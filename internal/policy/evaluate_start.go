package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// isCheckedAtStart reports whether r is evaluated again when the job starts. Notifications have been sent by then.
func (r *rule) isCheckedAtStart() bool {
	return r.when.Dependencies.Now && !r.needsResult && r.action != keyword.Notify
}

// useRequestTime sets `now` to RequestedAt, and reads totals at the request's position in time.
func (ev *evaluator) useRequestTime() { ev.usePosition(ev.env.RequestedAt, &ev.request) }

// usePosition sets `now`, and reads totals according to position.Now, position.Reevaluation and position.Totals.
func (ev *evaluator) usePosition(now time.Time, position *Request) {
	ev.env.SetNow(now)
	ev.requestTotals = nil
	if current, ok := ev.env.Totals.(totalsView); ok {
		ev.requestTotals = &requestTotalsView{totalsView: current, request: position}
		ev.env.Totals = ev.requestTotals
	}
}

// selectEnv swaps ev.env with startEnv if r must be evaluated at the job's start, and returns the function that
// swaps them back. That is the case if r reads the time and is false at the request's time.
func (ev *evaluator) selectEnv(r *rule, startEnv *condition.Env) (restore func()) {
	if ev.request.StartAt.IsZero() || !r.isCheckedAtStart() {
		return func() {}
	}
	v, err := ev.evaluateCondition(r)
	if err != nil || v.Bool {
		return func() {}
	}
	ev.env, *startEnv = *startEnv, ev.env
	return func() { ev.env, *startEnv = *startEnv, ev.env }
}

// recordTotals sets ev.Totals. It includes the totals that a short-circuit skipped in a rule that
// reads the time, because NeedsStartVerdict has no Totals to read them from.
func (ev *evaluator) recordTotals() {
	if ev.requestTotals == nil {
		return
	}
	env := ev.env
	for _, r := range ev.skill.rules {
		if !r.isCheckedAtStart() {
			continue
		}
		for _, total := range r.when.Dependencies.ListTotals() {
			for range ev.org.iterateOriginators(&ev.request, &env) {
				group, _, err := total.EvaluateContribution(&env)
				if err == nil {
					ev.requestTotals.Sum(total, group, ev.request.Now)
				}
			}
		}
	}
	ev.Totals = ev.requestTotals.recorded
}

// newStartEvaluator returns an evaluator whose env has the fields of the permitted request r, and no totals. r.To must be an agent.
func (o *Organisation) newStartEvaluator(r Request) evaluator {
	p := o.Policy(r.To)
	ev := evaluator{org: o, request: r, env: o.newEnv(r), policy: p, skill: p.getSkill(r.Skill)}
	ev.env.Request = value.Reader{AllowUndeclared: true}.Read(r.Input, ev.skill.input).Items
	ev.env.Facts = ev.skill.readFacts(r.Facts, new(currencyChange))
	return ev
}

// NeedsStartVerdict reports whether a permitted request must be re-evaluated, with StartAt set to now, before its job starts. That
// is the case if a rule that reads the time and did not match in verdict is true, or returns an error, at now.
// An observed rule is ignored if enforcement would have refused or redirected the request already.
func (o *Organisation) NeedsStartVerdict(r Request, verdict schemas.Verdict, now time.Time) bool {
	p := o.Policy(r.To)
	if p == nil {
		return false
	}
	s := p.getSkill(r.Skill)
	if !slices.ContainsFunc(s.rules, (*rule).isCheckedAtStart) {
		return false
	}
	ev := o.newStartEvaluator(r)
	totals := &requestTotalsView{policy: p, request: &r}
	ev.env.Totals = totals
	ev.env.SetNow(now)
	matched := slices.Concat(verdict.Rules, verdict.Observed.GetRules())
	permittedKinds := []schemas.VerdictKind{schemas.VerdictAllow, schemas.VerdictApprove, schemas.VerdictException}
	wouldStart := verdict.Observed != nil && slices.Contains(permittedKinds, verdict.Observed.Kind)
	observedEv := ev // Observed rules have their own cost limit, as in a verdict.
	return slices.ContainsFunc(s.rules, func(candidate *rule) bool {
		if !candidate.isCheckedAtStart() || slices.Contains(matched, candidate.Rule) || candidate.isObserved() && !wouldStart {
			return false
		}
		v, err := chooseIf(candidate.isObserved(), &observedEv, &ev).evaluateCondition(candidate)
		return err != nil || v.Bool || totals.isIncomplete
	})
}

// SetTrialTimes sets the times of a dry-run request, such as an example. It is submitted at requestedAt, and its job
// starts at now. A zero time defaults to the other, and if both are zero r.Now is kept.
func (r *Request) SetTrialTimes(requestedAt, now time.Time) {
	r.Now = cmp.Or(requestedAt, now, r.Now)
	r.RequestedAt, r.StartAt = r.Now, time.Time{}
	if !requestedAt.IsZero() {
		r.StartAt = now
	}
}
