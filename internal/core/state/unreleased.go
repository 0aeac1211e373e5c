package state

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/schemas"
)

// UnreleasedResult is a result that the requester did not get. The work behind it may have
// been done, so the result rules apply to it once its delegation has ended.
type UnreleasedResult struct {
	schemas.UnreleasedResult
	// Pending is set until the result rules have been applied and the reviews that they require have ended. Until then,
	// Outcome is empty unless a person or a deny rule has already rejected the result.
	Pending bool `json:"pending,omitzero"`
	// Inspected is set by its first result.inspected event.
	Inspected bool `json:"inspected,omitzero"`
	// ReportedAt is when a held result arrived. That of a late result is Time, and AfterEnd is set if the delegation was final by then.
	ReportedAt time.Time `json:"reported_at,omitzero"`
	AfterEnd   bool      `json:"after_end,omitzero"`
	// Position is set once people are asked about it.
	Position ResultPosition `json:"position,omitzero"`
}

// HoldsResult reports whether a result of d is being checked or reviewed for release.
func (d *Delegation) HoldsResult() bool {
	return d.Step == StepChecking || d.Step == StepAsking && d.Approval.IsAbout(approval.SubjectHeldResult)
}

// FindPendingResult returns the index in d.Unreleased of the result that is under review, or else of the first pending one, or -1.
func (d *Delegation) FindPendingResult() int {
	if d.Approval.IsAbout(approval.SubjectUnreleasedResult) {
		return d.Approval.ResultIndex
	}
	return slices.IndexFunc(d.Unreleased, func(r UnreleasedResult) bool { return r.Pending })
}

// CountResults returns how many unreleased results the attempt has, and whether result repeats one of its results.
func (d *Delegation) CountResults(attempt int, result jsontext.Value) (count int, isDuplicate bool) {
	isDuplicate = attempt == d.Attempt() && d.Job.HasLateResult && bytes.Equal(d.Job.LateResult, result)
	for _, r := range d.Unreleased {
		if r.Attempt == attempt {
			count++
			isDuplicate = isDuplicate || bytes.Equal(r.Result, result)
		}
	}
	return count, isDuplicate
}

// FindVersion returns the version of the request that the attempt ran, and whether that is still the current one.
func (d *Delegation) FindVersion(attempt int) (version RequestVersion, isCurrent bool) {
	worker := d.Workers[attempt-1]
	for _, previous := range d.PreviousVersions {
		// A checkpoint of format 1 has no LastAttempt, so there only the worker tells versions apart.
		if previous.LastAttempt >= attempt || previous.LastAttempt == 0 && previous.To == worker && d.Request.To != worker {
			return previous, false
		}
	}
	return d.CurrentVersion(), true
}

// addHeldResult lists Job.Result as unreleased.
func (d draft) addHeldResult(e *schemas.Event, outcome schemas.ResultOutcome, reviewers []string, pending bool) {
	d.Unreleased = appendCopy(d.Unreleased, UnreleasedResult{Pending: pending, ReportedAt: d.Job.ResultAt, Position: d.Job.ResultPosition, UnreleasedResult: schemas.UnreleasedResult{
		Attempt: d.Attempt(), Worker: d.Request.To, Time: e.Time, Outcome: outcome, ReviewedBy: reviewers, Result: d.Job.Result,
	}})
}

// rejectHeldResult lists the held result, if there is one, as rejected by e's author. The result rules have not been
// applied to an invalid result, so that stays pending.
func (d draft) rejectHeldResult(e *schemas.Event) {
	if d.HoldsResult() {
		d.addHeldResult(e, schemas.OutcomeRejected, []string{e.Data.Base().By}, d.Approval.IsAboutInvalidResult())
	}
}

// retainHeldResult lists the held result of a delegation that e ends. It returns the review that continues after the
// end, or the zero ApprovalState.
func (d draft) retainHeldResult(e *schemas.Event, p *schemas.TerminalData) (review ApprovalState) {
	switch {
	case !p.Inspect || !d.HoldsResult():
	case e.Kind == schemas.ApprovalRejected:
		d.rejectHeldResult(e)
	case e.Kind == schemas.ApprovalExpired:
		d.addHeldResult(e, schemas.OutcomeUnanswered, nil, d.Approval.IsAboutInvalidResult())
	case p.Reason == schemas.ReasonReviewRounds:
		d.addHeldResult(e, schemas.OutcomeRejected, nil, false)
	case p.Reason == schemas.ReasonRule:
		d.addHeldResult(e, schemas.OutcomeDenied, nil, true)
	case d.Step == StepChecking && d.Job.ReviewedOrgVersion == p.Org:
		d.addHeldResult(e, schemas.OutcomeApproved, approval.ListVoters(d.Job.Approvals), false)
	default:
		d.addHeldResult(e, "", nil, true)
		if d.Approval.IsOpen() {
			// OrgVersion 0 is outdated, so the policy-checker renews the review. The ask keeps its id if the same people are
			// asked.
			review = d.Approval
			review.Cause, review.OrgVersion, review.ResultIndex = schemas.CauseUnreleased, 0, len(d.Unreleased)-1
		}
	}
	return review
}

func (d *Delegation) canInspect(p *schemas.ResultInspectedData) bool {
	q := &d.Approval
	isIdle := !q.IsOpen() || q.IsAbout(approval.SubjectUnreleasedResult) && q.Reply == nil
	isValidReview := p.Review == nil || isValidRequirement(p.Review)
	return d.IsFinal() && isIdle && isValidReview && p.Index >= 0 && p.Index == d.FindPendingResult()
}

// applyInspection applies result.inspected.
func (d draft) applyInspection(e *schemas.Event, p *schemas.ResultInspectedData) {
	d.Unreleased, d.NotifiedPeople = slices.Clone(d.Unreleased), withItems(d.NotifiedPeople, p.Notify...)
	result, previous := &d.Unreleased[p.Index], d.Approval
	result.Inspected, result.Rules = true, p.Rules
	if p.Review == nil {
		result.Pending, result.Outcome = false, cmp.Or(p.Outcome, result.Outcome)
		d.Approval = ApprovalState{}
		return
	}
	if !previous.IsOpen() {
		d.mutableJob().Approvals = nil
	}
	result.Position.applyEvent(e)
	content := p.GetContent()
	d.Approval = ApprovalState{
		ApprovalRequirement: *p.Review, OrgVersion: p.Org, Message: content.Message, EvaluatedValues: content.EvaluatedValues,
		ResultIndex: p.Index, Ask: previous.Ask.carryOver(p.Review.Groups),
	}
	d.setCurrentApprovals(d.Tally().ListValidApprovals())
}

// closeUnreleasedReview records the outcome of the open review, if that is the review of an unreleased result.
func (d draft) closeUnreleasedReview(outcome schemas.ResultOutcome, reviewers []string) {
	if !d.Approval.IsAbout(approval.SubjectUnreleasedResult) {
		return
	}
	d.Unreleased = slices.Clone(d.Unreleased)
	result := &d.Unreleased[d.Approval.ResultIndex]
	result.Pending, result.Outcome, result.ReviewedBy = false, outcome, reviewers
}

// flagReport applies report.flagged. The readers of an earlier flag keep their access to the report.
func (d draft) flagReport(p *schemas.ReportFlaggedData) {
	reply := d.Approval.Reply
	flag := &schemas.ReportFlag{By: reply.By, Reason: reply.Reason, To: p.People, Unreleased: d.Approval.IsAbout(approval.SubjectUnreleasedResult)}
	if previous := d.Outcome.Flag; previous != nil {
		flag.To = withItems(previous.To, p.People...)
	}
	d.closeUnreleasedReview(schemas.OutcomeRejected, []string{reply.By})
	d.mutableOutcome().Flag, d.NotifiedPeople, d.Approval = flag, withItems(d.NotifiedPeople, p.People...), ApprovalState{}
}

// ResultPosition is a result's position in time. It is kept when the result is evaluated
// again, so that a new organisation with the same rules neither releases nor refuses it.
type ResultPosition struct {
	// Time is that of the first event that referred the result to people.
	Time time.Time `json:"time"`
	// Totals holds what other requests added to each total that the rules on the result read.
	Totals []schemas.RecordedTotal `json:"totals,omitempty"`
}

func (p *ResultPosition) applyEvent(e *schemas.Event) {
	p.Time, p.Totals = cmp.Or(p.Time, e.Time), e.Data.Base().GetContent().Totals
}
