package oracle

import (
	"cmp"
	"encoding/json/jsontext"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// Delegation is the oracle's own record of one delegation.
type Delegation struct {
	// spending is keyed by attempt.
	spending map[int]attemptSpending

	ID string
	// Request is the request as its requester or its latest editor wrote it.
	policy.Request
	// Workers holds the worker of each attempt. Running is set while the last attempt holds a slot.
	Workers []string
	Running bool
	// AskID is the ID of the open ask, or "".
	AskID string
	// FinalState is "" while the delegation is open.
	FinalState schemas.State

	parent               string
	deadline, endedAt    time.Time
	submittedWhilePaused bool
	revision             int
	// queued is set while the latest revision is request.assigned or request.held.
	queued   bool
	reported bool

	hasLegalHold, isErasureRequested, isErased bool

	// effectiveInput is the input that approvers see and the worker receives.
	effectiveInput jsontext.Value
	// verdictOrgVersion is the organisation version of the last verdict that let this version of the request
	// proceed, or 0. matchedRules holds the rules of that verdict.
	verdictOrgVersion int
	matchedRules      []schemas.Rule
	// verdict summarizes the latest verdict, and rulesName is the Rules.Name that gave it.
	verdict, rulesName string
	// provisional is set while the request is an exception that does not count toward totals.
	// deferred is set from request.deferred until the next verdict.
	provisional, deferred bool
	// started is set once a worker has taken this version of the request.
	started bool
	// rerunAllowed is set once a retry, a redirect or an answer permits another attempt.
	rerunAllowed bool
	retryCount   int

	leaseClock leaseClock

	cause         schemas.ApprovalCause
	approverGroup string
	answer        *schemas.ApprovalAnsweredData
	// approvals apply to the request, and reviewApprovals to result.
	approvals, reviewApprovals []approval
	// result is the candidate for release. lateResults holds the last attempt's late results.
	result      jsontext.Value
	lateResults []jsontext.Value
	// disputingGroups names the reviewer groups that still objected to result after the last round.
	disputingGroups []string
	// resultInvalid is set while a person is asked about an invalid result, and dropUndeclared once they have approved it.
	resultInvalid, dropUndeclared bool

	// attempts has one entry for each of Workers.
	attempts []attemptRequest
	// sentValues lists every distinct result, and unreviewed those that may still be owed a review.
	sentValues []jsontext.Value
	unreviewed []sentResult
	// latestAsk is the ID of the latest ask, open or not. outdatedAsk is its value when the latest late result arrived.
	latestAsk, outdatedAsk string
}

func (o *Oracle) recordSubmission(e *schemas.Event, p *schemas.RequestSubmittedData) error {
	if o.byID[e.Delegation] != nil {
		return Acknowledged.Violationf("%s was submitted twice", e.Delegation)
	}
	d := &Delegation{
		ID: e.Delegation, revision: e.Revision, parent: p.Parent, deadline: p.Deadline, submittedWhilePaused: o.isPaused(p.From) && p.Lookup == 0,
		From: p.From, To: p.To, Skill: p.Skill, Input: p.GetContent().Input, Urgency: p.Urgency, RequestedAt: e.Time,
		Chain: p.Chain, Inherited: p.Inherited, IsLookup: p.Lookup > 0, Parent: p.Parent,
	}
	o.Delegations, o.open, o.byID[d.ID] = append(o.Delegations, d), append(o.open, d), d
	return o.checkLookupEvent(d, e)
}

// recordEvent updates d from e. It returns an error if e has a wrong verdict or exceeds a total.
func (o *Oracle) recordEvent(d *Delegation, e *schemas.Event) error {
	if e.Revision != 0 {
		d.revision, d.queued = e.Revision, e.Kind == schemas.RequestAssigned || e.Kind == schemas.RequestHeld
	}
	switch p := e.Data.(type) {
	case *schemas.RequestAllowedData:
		d.AskID = ""
		return o.recordPassingVerdict(d, e, &p.Judgement)
	case *schemas.ApprovalNeededData:
		d.Running, d.cause = false, p.Cause
		if p.Judgement != nil {
			return o.recordPassingVerdict(d, e, p.Judgement)
		}
	case *schemas.ApprovalAskedData:
		d.AskID, d.approverGroup = p.Ask, p.Group.Who
	case *schemas.ApprovalAnsweredData:
		o.recordAnswer(d, e, p)
	case *schemas.RequestRedirectedData:
		d.resetVersion()
		d.To, d.RedirectedBy, d.retryCount, d.rerunAllowed = p.Target, p.By, 0, true
	case *schemas.RequestAcceptedData:
		return o.recordStart(d)
	case *schemas.RequestRetriedData:
		d.Running, d.rerunAllowed = false, true
		d.retryCount++
	case *schemas.AttemptData:
		d.recordAttemptEvent(e.Kind, p)
		d.recordSpending(p)
	case *schemas.ResultPassedData:
		d.endedAt = e.Time
		o.recordFinalState(d, schemas.Completed)
	case *schemas.TerminalData:
		o.recordFinalState(d, p.State)
		if p.Judgement != nil {
			return o.recordVerdict(d, p.Judgement)
		}
	case *schemas.ReportFiledData:
		d.reported = true
	case *schemas.EventBase:
		if e.Kind == schemas.RequestDeferred {
			d.StartAt, d.deferred = e.Time, true
		}
		d.recordEmptyEvent(e.Kind)
	}
	return nil
}

func (o *Oracle) recordFinalState(d *Delegation, state schemas.State) {
	d.FinalState, d.Running, d.AskID = state, false, ""
	o.open = slices.DeleteFunc(o.open, func(other *Delegation) bool { return other == d })
}

func (o *Oracle) recordPassingVerdict(d *Delegation, e *schemas.Event, j *schemas.Judgement) error {
	d.effectiveInput = e.Data.Base().GetContent().Input
	if d.effectiveInput == nil {
		d.effectiveInput = d.Input
	}
	errUnstable := o.recordVerdict(d, j)
	d.verdictOrgVersion, d.matchedRules, d.Now = o.version, j.Rules, e.Time
	return cmp.Or(errUnstable, o.recordFacts(d, e.Data.Base().GetContent().Facts), o.checkVerdict(d, j), o.checkTotals(d))
}

func (o *Oracle) recordStart(d *Delegation) error {
	if !d.started {
		o.paidByWorker[d.To] += d.paymentAmount()
	}
	d.Workers, d.Running, d.started, d.rerunAllowed, d.lateResults = append(d.Workers, d.To), true, true, false, nil
	d.setResult(nil)
	return o.checkTotals(d)
}

func (d *Delegation) recordAttemptEvent(kind schemas.Kind, p *schemas.AttemptData) {
	switch kind {
	case schemas.ResultProgressed, schemas.ResultUsage, schemas.ErasureUsage:
	case schemas.ResultLate:
		if p.Attempt == len(d.Workers) {
			d.lateResults = append(d.lateResults, p.GetContent().Result)
		}
	default:
		d.Running = false
		d.setResult(p.GetContent().Result)
	}
}

func (d *Delegation) recordEmptyEvent(kind schemas.Kind) {
	switch kind {
	case schemas.RequestEdited:
		d.resetVersion()
		d.Input = d.answer.GetContent().Input
	case schemas.ResultAdopted:
		if len(d.lateResults) > 0 {
			d.setResult(d.lateResults[0])
			// A redirect or an edit since that attempt is undone.
			ran := d.attempts[len(d.attempts)-1]
			if !d.started {
				d.Request, d.effectiveInput, d.matchedRules, d.started = ran.request, ran.request.Input, ran.matched, true
				d.Input = ran.sentInput
			}
		}
	case schemas.ResultReturned:
		d.setResult(nil)
	case schemas.ResultDisputed:
		d.disputingGroups = append(d.disputingGroups, d.approverGroup)
	case schemas.ApprovalReminded, schemas.ReportAdded, schemas.LegalHoldPlaced, schemas.LegalHoldReleased:
		return
	}
	d.AskID = ""
}

func (d *Delegation) resetVersion() {
	d.Running, d.started, d.verdictOrgVersion, d.AskID = false, false, 0, ""
	d.StartAt, d.deferred = time.Time{}, false
}

func (d *Delegation) setResult(result jsontext.Value) {
	d.result, d.reviewApprovals, d.disputingGroups, d.resultInvalid, d.dropUndeclared = result, nil, nil, false, false
}

func (o *Oracle) recordAnswer(d *Delegation, e *schemas.Event, p *schemas.ApprovalAnsweredData) {
	d.answer, d.rerunAllowed = p, d.rerunAllowed || p.Decision != schemas.Reject && p.Decision != schemas.Accept
	if p.Decision != schemas.Approve {
		return
	}
	v := approval{by: p.By, onBehalfOf: cmp.Or(p.For, p.By), deputy: p.Deputy, to: d.To, input: string(d.effectiveInput), facts: d.Facts}
	if !o.mayAnswerFor(p, e.Time) {
		v.onBehalfOf = p.By
	}
	switch {
	case p.Edited:
		edited := d.Request
		edited.Input, edited.StartAt = p.GetContent().Input, time.Time{}
		v.input = string(o.rules.Evaluate(edited, nil).Input)
		fallthrough
	case d.cause == schemas.CausePolicy:
		d.approvals = append(d.approvals, v)
	case d.cause == schemas.CauseReview:
		d.reviewApprovals = append(d.reviewApprovals, v)
	}
}
