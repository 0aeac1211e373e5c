package state

import (
	"slices"

	"github.com/devir-dev/devir/schemas"
)

// addLateResult applies result.late.
func (d draft) addLateResult(e *schemas.Event, p *schemas.AttemptData) {
	// Nobody is asked about a lookup, so its late result is only listed, for the totals of result fields.
	mayAsk := !d.Request.IsLookup
	result := p.GetContent().Result
	// An event of format 1 has no Inspect, and counts only for a job that is stuck or about to be.
	isAcceptable := d.Step == StepReturned || d.Approval.Spec().OffersLateResult() || p.Inspect && d.awaitsNextAttempt()
	// Only the first result can be accepted.
	if mayAsk && isAcceptable && p.Attempt == d.Attempt() && !d.Job.HasLateResult {
		job := d.mutableJob()
		job.LateResult, job.HasLateResult, job.LateResultUnseen = result, true, p.Inspect
	}
	if !p.Inspect {
		return
	}
	worker := p.By
	if d.Request.IsInProcess() {
		worker = d.Request.To
	}
	d.Unreleased = appendCopy(d.Unreleased, UnreleasedResult{Pending: mayAsk, AfterEnd: d.IsFinal(), UnreleasedResult: schemas.UnreleasedResult{
		Attempt: p.Attempt, Worker: worker, Time: e.Time, Late: true, Result: result,
	}})
	if mayAsk && !d.IsFinal() {
		d.invalidateAsk()
	}
}

// awaitsNextAttempt reports whether the latest attempt ended without a result, and the job may run again.
func (d *Delegation) awaitsNextAttempt() bool {
	return !d.IsFinal() && d.Step != StepRunning && d.Job.ReturnKind != schemas.ResultSubmitted && (d.Policy.Started || d.Superseded != nil)
}

// SupersededVersion is a request and its policy state as they were before a redirect or an edit.
type SupersededVersion struct {
	Request Request     `json:"request"`
	Policy  PolicyState `json:"ruling"`
	// RedirectSources is what ListRedirectSources returned for this version.
	RedirectSources []string `json:"redirect_sources,omitempty"`
}

// retainSuperseded updates d.Superseded just before the current version is replaced.
func (d draft) retainSuperseded() {
	switch job := d.Job; {
	case job.ReturnKind == schemas.ResultSubmitted, job.HasLateResult && !job.LateResultUnseen:
		// A person has seen the attempt's result, and chose to replace the version anyway.
		d.Superseded = nil
	case d.Policy.Started:
		d.Superseded = &SupersededVersion{Request: *d.Request, Policy: *d.Policy, RedirectSources: d.ListRedirectSources()}
	}
}

// restoreSuperseded makes d.Superseded the current version, so that its late result is checked under the policy of the
// worker that sent it.
func (d draft) restoreSuperseded() {
	request, policy := d.Superseded.Request, d.Superseded.Policy
	policy.MayHold = policy.MayHold || d.Policy.MayHold
	d.PreviousWorkers = withoutItems(withItems(d.PreviousWorkers, d.Request.To), request.To)
	d.mutableAudit().UndoneTargets = withoutItems(d.PreviousWorkers, d.Superseded.RedirectSources...)
	d.PreviousVersions = append([]RequestVersion(nil), d.PreviousVersions[:len(d.PreviousVersions)-1]...)
	d.Request, d.Policy, d.Superseded = &request, &policy, nil
}

// ListRedirectSources returns d.PreviousWorkers without the targets of undone redirects.
func (d *Delegation) ListRedirectSources() []string {
	return withoutItems(d.PreviousWorkers, d.GetAudit().UndoneTargets...)
}

// invalidateAsk withdraws the open ask, because it does not show a result that has since arrived. An answer to its id
// is refused from then on, and the approval-router asks again under a new id.
func (d draft) invalidateAsk() {
	d.Approval.Ask = nil
	if reply := d.Approval.Reply; reply != nil {
		d.Approval.Reply = new(*reply)
		d.Approval.Reply.Ask = nil
	}
}

// adoptLateResult makes Job.LateResult the candidate for release, so that it is no longer listed as unreleased.
func (d draft) adoptLateResult() {
	index := slices.IndexFunc(d.Unreleased, func(r UnreleasedResult) bool { return r.Late && r.Attempt == d.Attempt() })
	arrivedAt := d.StepStartedAt
	if index >= 0 {
		arrivedAt = d.Unreleased[index].Time
		d.Unreleased = slices.Concat(d.Unreleased[:index], d.Unreleased[index+1:])
	}
	if d.Superseded != nil {
		d.restoreSuperseded()
	}
	d.Step = StepChecking
	d.setResult(d.Job.LateResult, arrivedAt)
}
