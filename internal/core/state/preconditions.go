package state

import (
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/schemas"
)

// NoOpReason says why an event had no effect. Its text is public, as the void member of a history step.
type NoOpReason string

// The reasons for a no-op event.
const (
	NoOpWrongRevision     NoOpReason = "its revision is not the next"
	NoOpInvalidTransition NoOpReason = "it does not follow from the event before it"
	NoOpStaleOrg          NoOpReason = "the organisation has changed"
	NoOpDuplicateCommand  NoOpReason = "its command's key has been used"
	NoOpWorkerPaused      NoOpReason = "the worker is paused"
	NoOpParentClosed      NoOpReason = "the parent has closed"
	NoOpNoFreeSlot        NoOpReason = "the worker has no free slot"
	NoOpDeadlinePassed    NoOpReason = "the deadline has passed"
	NoOpRefusedOnArrival  NoOpReason = "the request came while its requester was paused, or its tree was full"
	NoOpStaleTerm         NoOpReason = "another gateway now sends to remote agents"
	NoOpLegalHold         NoOpReason = "it is under a legal hold"
	NoOpErased            NoOpReason = "it adds content to an erased delegation"
	NoOpExemptContent     NoOpReason = "it covers a delegation that is unsettled or under a legal hold"
	NoOpCommitAborted     NoOpReason = "an earlier event of its commit had no effect"
)

// checkPreconditions returns why e, which has d's next revision, is a no-op, or "". Beyond the transition itself, it
// checks the state outside d on which e's author relied.
func (s *State) checkPreconditions(d *Delegation, e *schemas.Event) NoOpReason {
	orgVersion := s.global.Org.Version
	switch {
	case e.Kind.HasRevision() && e.After != d.EffectiveRevision, !isValidTransition(d, e):
		return NoOpInvalidTransition
	case s.isDuplicateCommand(e):
		return NoOpDuplicateCommand
	case e.Source != schemas.Gateway && e.Data.Base().Org != orgVersion:
		return NoOpStaleOrg
	case d.Erasure != nil && e.Kind.HasErasableContent() && (e.Data.Base().Content != nil || e.ContentRemoved):
		return NoOpErased
	case (d.Request.WhilePaused || d.Request.PastTreeLimit) && e.Source == schemas.PolicyChecker && e.Kind != schemas.RequestDenied && e.Kind != schemas.ContentErased:
		// The verdict may be in the request's commit, and so have been decided before the pause.
		return NoOpRefusedOnArrival
	}
	switch e.Kind {
	case schemas.ErasureRequested:
		if s.FindLegalHold(d) != "" {
			return NoOpLegalHold
		}
		return ""
	case schemas.RequestRepeated:
		if !s.isValidRepeat(d, e.Data.(*schemas.RequestRepeatedData)) {
			return NoOpInvalidTransition
		}
		return ""
	case schemas.ApprovalAsked, schemas.ApprovalAnswered, schemas.ApprovalGranted:
		// A pending grant was answered under the organisation of its ask, and checked under the current one.
		if d.Approval.OrgVersion != orgVersion && !d.Approval.isGrantPending() {
			return NoOpStaleOrg
		}
	case schemas.RequestAssigned, schemas.RequestHeld:
		if d.Policy.OrgVersion != orgVersion {
			return NoOpStaleOrg
		}
	case schemas.RequestAccepted:
		if sender := e.Data.(*schemas.RequestAcceptedData).Sender; sender != "" && sender != s.global.LeaderTerms[schemas.Gateway].Instance {
			return NoOpStaleTerm
		}
		return s.CheckCanStart(d, e.Time)
	case schemas.RequestAllowed:
	default:
		return ""
	}
	if !d.IsFinal() && s.IsParentClosed(d) {
		return NoOpParentClosed
	}
	return ""
}

// CheckCanStart returns why the queued job d cannot start at now, or "" if it can.
func (s *State) CheckCanStart(d *Delegation, now time.Time) NoOpReason {
	running, _ := s.CountJobs(d.Request.To)
	switch orgVersion := s.global.Org.Version; {
	case d.Policy.OrgVersion != orgVersion || d.Job.SchedulingOrgVersion != orgVersion:
		return NoOpStaleOrg
	case d.Job.LateResultUnseen:
		return NoOpInvalidTransition
	case s.global.IsPaused(d.Request.To), d.Request.IsInProcess() && s.global.IsPaused(d.Request.From):
		return NoOpWorkerPaused
	case running >= d.Job.Scheduling.Slots:
		return NoOpNoFreeSlot
	case !d.Request.Deadline.IsZero() && !now.Before(d.Request.Deadline):
		return NoOpDeadlinePassed
	case s.IsParentClosed(d):
		return NoOpParentClosed
	}
	return ""
}

// isValidTransition reports whether e is allowed in d's current state. The apply methods rely on it, and do not check again.
func isValidTransition(d *Delegation, e *schemas.Event) bool {
	q := &d.Approval
	isAt := func(steps ...Step) bool { return slices.Contains(steps, d.Step) }
	switch p := e.Data.(type) {
	case *schemas.RequestRepeatedData:
		return true
	case *schemas.ReportAcknowledgedData:
		return d.AttachKey != ""
	case *schemas.RequestAllowedData:
		return isAt(StepJudging, StepAsking, StepCleared, StepQueued) && q.Reply == nil
	case *schemas.TerminalData:
		return !d.IsFinal() && p.State.IsFinal() && p.State != schemas.Completed
	case *schemas.RequestRedirectedData:
		return !d.IsFinal()
	case *schemas.RequestHeldData:
		return isAt(StepCleared, StepQueued)
	case *schemas.RequestAssignedData:
		return isAt(StepCleared)
	case *schemas.RequestAcceptedData:
		return isAt(StepQueued) && p.Attempt == d.Attempt()+1
	case *schemas.RequestRetriedData:
		return isAt(StepRunning, StepReturned)
	case *schemas.AttemptData:
		return isValidAttemptEvent(d, e.Kind, p.Attempt)
	case *schemas.ResultCountedData:
		return d.canCount(p)
	case *schemas.ResultPassedData:
		return d.HoldsResult() && (p.Sample == nil || isValidRequirement(p.Sample))
	case *schemas.ContentErasedData:
		return d.CanCompleteErasure() && p.FirstSeq == d.Seq && slices.Equal(p.VoidSeqs, d.VoidSeqs)
	case *schemas.ReportFiledData:
		return isAt(StepEnded)
	case *schemas.ReportFlaggedData:
		return d.IsFinal() && q.Reply != nil
	}
	return isValidAskTransition(d, e)
}

// isValidAskTransition continues isValidTransition with the events of asks.
func isValidAskTransition(d *Delegation, e *schemas.Event) bool {
	q := &d.Approval
	switch p := e.Data.(type) {
	case *schemas.ApprovalNeededData:
		return isValidApprovalNeeded(d, p)
	case *schemas.ApprovalAskedData:
		return q.IsOpen() && q.Reply == nil
	case *schemas.ApprovalReopenedData:
		return d.AwaitsAmendmentCheck()
	case *schemas.ResultInspectedData:
		return d.canInspect(p)
	case *schemas.ApprovalEscalatedData:
		return q.Ask != nil
	case *schemas.ApprovalAnsweredData:
		return q.Ask != nil && q.Ask.ID == p.Ask
	}
	return isValidEmptyTransition(d, e.Kind)
}

// isValidApprovalNeeded allows a new requirement while d is open. A final delegation can only renew the review of its sample.
func isValidApprovalNeeded(d *Delegation, p *schemas.ApprovalNeededData) bool {
	renewsSample := p.Cause == d.Approval.Cause && d.Approval.IsAbout(approval.SubjectReleasedResult)
	return isValidRequirement(&p.ApprovalRequirement) && d.Approval.Reply == nil && d.IsFinal() == renewsSample
}

func isValidRequirement(r *schemas.ApprovalRequirement) bool {
	return approval.IsKnownCause(r.Cause) && len(r.Groups) > 0
}

func isValidEmptyTransition(d *Delegation, kind schemas.Kind) bool {
	q := &d.Approval
	switch kind {
	case schemas.ApprovalReminded:
		return q.Ask != nil
	case schemas.ApprovalGranted:
		return q.IsOpen() && q.Reply == nil || q.isGrantPending()
	case schemas.ApprovalWithdrawn:
		return q.IsAfterEnd()
	case schemas.RequestEdited, schemas.ResultReturned, schemas.ResultDisputed, schemas.ResultAdopted:
		return d.Step == StepAsking && q.Reply != nil
	case schemas.RequestDeferred:
		return d.Step == StepQueued
	case schemas.LegalHoldPlaced, schemas.LegalHoldReleased:
		return true
	case schemas.ErasureRequested:
		return d.IsFinal() && d.Erasure == nil
	case schemas.ReportAdded:
		return d.IsFinal()
	}
	return false
}

// isValidAttemptEvent allows an event without a revision for any attempt, and the others only for the running one.
func isValidAttemptEvent(d *Delegation, kind schemas.Kind, attempt int) bool {
	if kind.HasRevision() {
		return d.Step == StepRunning && attempt == d.Attempt()
	}
	return attempt >= 1 && attempt <= d.Attempt()
}
