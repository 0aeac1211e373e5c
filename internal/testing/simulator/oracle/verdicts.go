package oracle

import (
	"fmt"
	"slices"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// The invariants on time and on changes of the organisation.
const (
	StableVerdicts Invariant = "an apply that does not change a request's rules does not change its verdict"
	Previews       Invariant = "a preview equals its apply"
	TimeRules      Invariant = "no job starts while a deny rule on time holds"
)

// WindowApprover is the role that approves when a total over a sliding window passes its threshold.
// The oracle does not compute that total, and checks only that the verdict is stable.
const WindowApprover = "treasurer"

// summarizeVerdict returns the members of v that an apply may not change without a change of rules.
func summarizeVerdict(v schemas.Verdict) string { return fmt.Sprint(v.Kind, v.Approvals, v.Redirect) }

func removeWindowApprover(approvals []string) []string {
	return slices.DeleteFunc(slices.Clone(approvals), func(who string) bool { return who == WindowApprover })
}

// recordVerdict checks StableVerdicts, and makes j the latest verdict on d.
func (o *Oracle) recordVerdict(d *Delegation, j *schemas.Judgement) error {
	previous, next := d.verdict, summarizeVerdict(j.Verdict)
	mayBePermitted := d.provisional && len(d.approvals) > 0
	mustBeStable := d.verdictOrgVersion != 0 && d.rulesName == o.rules.Name && !d.deferred && !mayBePermitted
	d.verdict, d.rulesName, d.provisional, d.deferred = next, o.rules.Name, j.Provisional, false
	switch {
	case mustBeStable && previous != next:
		return StableVerdicts.Violationf("%s had the verdict %s in version %d, and has %s in version %d", d.ID, previous, d.verdictOrgVersion, next, o.version)
	case j.Provisional && j.Kind != schemas.VerdictException:
		return Totals.Violationf("%s has the verdict %s, but does not count", d.ID, next)
	}
	return nil
}

// checkStartTime evaluates the deny rule on time without package policy.
func (o *Oracle) checkStartTime(d *Delegation, start time.Time) error {
	age := start.Sub(d.RequestedAt)
	if o.rules.MaxHighUrgencyAge != 0 && d.Urgency == schemas.UrgencyHigh && age > o.rules.MaxHighUrgencyAge {
		return TimeRules.Violationf("%s started at the age of %s, past the limit of %s", d.ID, age, o.rules.MaxHighUrgencyAge)
	}
	return nil
}

// ExpectPreview records the open delegations while the services are idle. The returned
// function checks preview against them, once the services have handled its apply.
func (o *Oracle) ExpectPreview(preview schemas.Preview) (check func() error) {
	var snapshots []Delegation
	for _, d := range o.open {
		snapshots = append(snapshots, *d)
	}
	return func() error {
		for _, before := range snapshots {
			err := checkVerdictChange(&before, o.byID[before.ID], preview.VerdictChanges)
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func checkVerdictChange(before, after *Delegation, changes []schemas.VerdictChange) error {
	predictedVerdict, predictedState := before.verdict, schemas.State("")
	index := slices.IndexFunc(changes, func(s schemas.VerdictChange) bool { return s.Delegation == before.ID })
	if index >= 0 {
		predictedVerdict, predictedState = summarizeVerdict(changes[index].After), changes[index].FinalState
	}
	actualVerdict := after.verdict
	if after.To != before.To {
		actualVerdict = summarizeVerdict(schemas.Verdict{Kind: schemas.VerdictRedirect, Redirect: after.To})
	}
	isReevaluated := before.queued || before.AskID != "" && before.cause == schemas.CausePolicy
	switch {
	case predictedState != after.FinalState:
		return Previews.Violationf("%s has the final state %q, but the preview gave %q", before.ID, after.FinalState, predictedState)
	case isReevaluated && predictedVerdict != actualVerdict:
		return Previews.Violationf("%s has the verdict %s, but the preview gave %s", before.ID, actualVerdict, predictedVerdict)
	}
	return nil
}
