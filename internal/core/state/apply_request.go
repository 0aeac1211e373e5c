package state

import (
	"cmp"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/schemas"
)

// applyEvent applies c.Event, which has passed checkPreconditions.
func (d draft) applyEvent(c *Change, g *GlobalState) {
	e := c.Event
	d.recordHistory(e)
	d.clearHold(e)
	d.recordFactSources(e)
	switch p := e.Data.(type) {
	case *schemas.RequestAllowedData:
		d.applyPassingVerdict(e, &p.Judgement)
		d.markCleared()
	case *schemas.TerminalData:
		d.applyTerminalEvent(e, p)
	case *schemas.RequestRedirectedData:
		d.rejectHeldResult(e)
		d.applyRedirect(p)
	case *schemas.ApprovalNeededData:
		d.applyApprovalNeeded(e, p)
	case *schemas.ApprovalAskedData:
		d.openAsk(e, p)
	case *schemas.ApprovalEscalatedData:
		d.escalateAsk(p)
	case *schemas.ApprovalAnsweredData:
		d.applyAnswer(p)
		if d.AwaitsAmendmentCheck() {
			c.result.Number = d.HistoryOmitted + len(d.History)
		}
	case *schemas.ApprovalReopenedData:
		d.reopenAsk(p)
	case *schemas.ResultInspectedData:
		d.applyInspection(e, p)
	case *schemas.RequestHeldData:
		d.holdJob(p)
	case *schemas.RequestAssignedData:
		d.enqueueJob(e, p, g)
	case *schemas.RequestAcceptedData:
		d.startAttempt(e, p, g)
		c.result.Number = p.Attempt
	case *schemas.RequestRetriedData:
		d.Step = StepCleared
		d.mutableJob().RetryCount++
	case *schemas.AttemptData:
		d.recordSpending(c, p)
		d.applyAttemptEvent(e, p, g)
		c.result.Late = e.Kind == schemas.ResultLate
	case *schemas.ResultCountedData:
		d.applyCount(p)
	case *schemas.ResultPassedData:
		d.releaseResult(e, p)
	case *schemas.ReportFiledData:
		o := d.mutableOutcome()
		d.Step, o.ReportSeq, o.ReportTo = StepReported, c.Seq, p.ReportTo
		o.PolicyCheck, o.RecordedBy, o.Observer = p.PolicyCheck, p.RecordedBy, p.Observer
	case *schemas.ReportFlaggedData:
		d.flagReport(p)
	case *schemas.RequestRepeatedData:
		c.result.Replayed = p.Attached && d.IsFinal()
		if !p.Attached && p.By != d.Request.From {
			d.CoRequesters = withItems(d.CoRequesters, p.By)
		}
	case *schemas.ReportAcknowledgedData:
		d.AttachKey = ""
	case *schemas.ContentErasedData:
		d.completeErasure(c.Seq, p)
	case *schemas.EventBase:
		d.applyEmptyEvent(e)
	}
}

// applyEmptyEvent applies an event whose payload is only a schemas.EventBase.
func (d draft) applyEmptyEvent(e *schemas.Event) {
	reply := d.Approval.Reply
	switch e.Kind {
	case schemas.ReportAdded:
		d.mutableOutcome().Summary = strings.TrimPrefix(d.Outcome.Summary+"\n"+e.Data.Base().GetContent().Message, "\n")
		return
	case schemas.LegalHoldPlaced, schemas.LegalHoldReleased:
		return
	case schemas.ErasureRequested:
		d.beginErasure(e)
	case schemas.ApprovalReminded:
		ask := *d.Approval.Ask
		ask.RemindAt = time.Time{}
		d.Approval.Ask = &ask
		return
	case schemas.ApprovalGranted:
		d.applyGrant()
	case schemas.RequestDeferred:
		policy := d.mutablePolicy()
		d.Step, policy.StartAt, policy.StartPending = StepCleared, e.Time, true
	case schemas.RequestEdited:
		d.applyEdit(reply)
	case schemas.ResultReturned:
		d.rejectHeldResult(e)
		job := d.mutableJob()
		d.Step, job.Feedback = StepCleared, cmp.Or(e.Data.Base().GetContent().Message, reply.Reason)
		job.ReworkCount++
		d.setResult(nil, time.Time{})
	case schemas.ResultDisputed:
		job := d.mutableJob()
		d.Step, job.Feedback, job.Approvals = StepChecking, reply.Reason, nil
		job.DisputingGroups = withItems(job.DisputingGroups, reply.Who)
	case schemas.ResultAdopted:
		d.adoptLateResult()
	case schemas.ApprovalWithdrawn:
		d.closeUnreleasedReview(schemas.OutcomeUnanswered, nil)
	}
	d.Approval = ApprovalState{}
}

// applyPassingVerdict records a verdict that allows the request or requires approval for it.
func (d draft) applyPassingVerdict(e *schemas.Event, j *schemas.Judgement) {
	policy := d.mutablePolicy()
	if j.Amended {
		policy.Approvals, policy.Granted, d.Approval = nil, false, ApprovalState{}
	}
	d.recordJudgement(e, j)
	d.UsedLookupCount = len(d.Lookups)
	content := e.Data.Base().GetContent()
	policy.PositionTime, policy.StartPending = cmp.Or(j.CountedAt, e.Time), false
	policy.Input, policy.Totals, policy.Facts, policy.SupersededFacts = content.Input, content.Totals, content.Facts, nil
}

func (d draft) recordJudgement(e *schemas.Event, j *schemas.Judgement) {
	policy := d.mutablePolicy()
	// Output that a worker has already sent stays withheld, whatever a later policy allows.
	mayHold := j.MayHold || policy.MayHold
	policy.Judgement, policy.OrgVersion = *j, e.Data.Base().Org
	policy.MayHold, policy.Observed = mayHold, j.Observed.WithMessage(e.Data.Base().GetContent().ObservedMessage)
	// The verdict has the declared spelling of the skill and the worker. It rarely differs, so Request usually stays shared.
	if j.Skill != "" && j.Skill != d.Request.Skill {
		d.mutableRequest().Skill = j.Skill
	}
	if j.Worker != "" && (j.Worker != d.Request.To || d.Request.UnknownTo) {
		request := d.mutableRequest()
		request.To, request.UnknownTo = j.Worker, false
	}
}

func (d draft) markCleared() {
	d.Step, d.Approval, d.mutablePolicy().Granted = StepCleared, ApprovalState{}, true
	d.NotifiedPeople = withItems(d.NotifiedPeople, d.Policy.Notify...)
}

func (d draft) applyTerminalEvent(e *schemas.Event, p *schemas.TerminalData) {
	if p.Judgement != nil {
		d.recordJudgement(e, p.Judgement)
		// A version that may have run keeps counting with the facts under which it ran.
		if !d.Policy.Started {
			d.mutablePolicy().Facts = p.GetContent().Facts
		}
	}
	// If the organisation changed during the attempt, no verdict says whether the new policy withholds the worker's
	// output, so it is withheld.
	if e.Kind == schemas.ResultRefused || p.Org != d.Policy.OrgVersion {
		d.mutablePolicy().MayHold = true
	}
	review := d.retainHeldResult(e, p)
	d.setFinalState(e, p.State)
	outcome := d.mutableOutcome()
	d.Approval, outcome.By = review, p.By
	outcome.Reason = schemas.Reason{Code: p.Reason, Message: p.GetContent().Message}
}

func (d draft) setFinalState(e *schemas.Event, finalState schemas.State) {
	d.Step, d.Approval, d.Outcome = StepEnded, ApprovalState{}, &Outcome{State: finalState, Time: e.Time}
	d.Superseded = nil
}

func (d draft) applyRedirect(p *schemas.RequestRedirectedData) {
	d.supersedeVersion()
	job := &Job{}
	if d.Job.LateResultUnseen {
		job.LateResult, job.HasLateResult, job.LateResultUnseen = d.Job.LateResult, true, true
	}
	if undone := d.GetAudit().UndoneTargets; len(undone) > 0 {
		d.mutableAudit().UndoneTargets = withoutItems(undone, d.Request.To)
	}
	d.PreviousWorkers, d.Job, d.Approval = withItems(d.PreviousWorkers, d.Request.To), job, ApprovalState{}
	request := d.mutableRequest()
	request.To, request.UnknownTo, request.RedirectedBy = p.Target, false, p.By
}

// applyEdit keeps only the editor's approval, since nobody else has seen the new input.
func (d draft) applyEdit(reply *Reply) {
	shownFacts := d.Policy.Facts
	d.supersedeVersion()
	d.mutablePolicy().SupersededFacts = shownFacts
	d.mutableRequest().Input, d.mutablePolicy().Approvals = reply.Input, []approval.Vote{reply.Vote}
	if d.Approval.Spec().OnGrant == approval.GrantQueuesJob {
		d.mutableJob().Admitted = true
	}
}

// supersedeVersion archives the current version of the request if it may have run, and returns d to StepJudging with a
// new Policy.
func (d draft) supersedeVersion() {
	if d.Policy.Started {
		version := d.CurrentVersion()
		version.LastAttempt = d.Attempt()
		d.PreviousVersions = appendCopy(d.PreviousVersions, version)
	}
	d.retainSuperseded()
	d.UsedLookupCount = len(d.Lookups)
	// Output that a worker has sent, and the reviewers' comments on it, stay withheld.
	mayHold := d.Policy.MayHold && d.Attempt() > 0
	d.Step, d.Policy = StepJudging, &PolicyState{PositionTime: d.Policy.GetPosition(), MayHold: mayHold, Currencies: d.Policy.Currencies}
}
