package state

import (
	"encoding/json/jsontext"
	"time"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/schemas"
)

// Step is a delegation's position in the state machine. It determines who writes its next event.
type Step string

// The steps.
const (
	StepJudging  Step = "judging"  // the policy-checker evaluates the request
	StepAsking   Step = "asking"   // the approval-router asks people, and acts on their answers
	StepCleared  Step = "cleared"  // the capacity-tracker admits it to its worker's queue
	StepQueued   Step = "queued"   // the worker may take it
	StepRunning  Step = "running"  // the worker runs an attempt
	StepReturned Step = "returned" // the worker declined, failed or escalated it, and the capacity-tracker decides what follows
	StepChecking Step = "checking" // the policy-checker evaluates the result
	StepEnded    Step = "ended"    // it is final, and the audit-writer files the report
	StepReported Step = "reported" // only reviews of a sample or of unreleased results can remain
)

// Delegation is one immutable version of a delegation's state. A checkpoint stores only its record; see Refold.
type Delegation struct {
	ID string `json:"id"`
	// Seq is the stream sequence of its request.submitted event.
	Seq uint64 `json:"seq"`
	// Revision is that of its latest event, and EffectiveRevision that of its latest event that was not a no-op.
	Revision          int  `json:"revision"`
	EffectiveRevision int  `json:"effective"`
	Step              Step `json:"step"`
	// StepStartedAt is the time of the event that set Step.
	StepStartedAt time.Time `json:"since,omitzero"`

	// These pointers are never nil. Versions share the values that no event between them wrote to.
	Request  *Request      `json:"request"`
	Policy   *PolicyState  `json:"ruling"`
	Approval ApprovalState `json:"inquiry,omitzero"`
	Job      *Job          `json:"job,omitzero"`
	Outcome  *Outcome      `json:"outcome,omitzero"`

	// Workers[n-1] is the agent that took attempt n.
	Workers []string `json:"workers,omitempty"`
	// PreviousWorkers lists the agents that it was redirected away from.
	PreviousWorkers []string `json:"former,omitempty"`
	// CoRequesters lists the agents that got it for a repeated request, after its parent was redirected to them.
	CoRequesters []string `json:"co_requesters,omitempty"`
	// AttachKey is from request.submitted, until report.acknowledged clears it.
	AttachKey string `json:"attach_key,omitzero"`
	// PreviousVersions lists versions of the request that may have run before a redirect or an edit.
	PreviousVersions []RequestVersion `json:"earlier,omitempty"`
	// Superseded is the version that the latest attempt ran, if a redirect or an edit has replaced it and that
	// attempt's result may still arrive. Accepting the result restores it.
	Superseded *SupersededVersion `json:"superseded,omitzero"`
	// Unreleased lists the results that the requester did not get, oldest first.
	Unreleased []UnreleasedResult `json:"unreleased,omitempty"`
	// Usage lists the reports that changed an attempt's running total. Those of one attempt are in their order of arrival.
	Usage UsageReports `json:"usage,omitempty"`
	// PauseCheck is nil until a pause rule reads a usage report or a result.
	PauseCheck *PauseCheck `json:"pause_check,omitzero"`
	// History is what an ask shows of earlier events. HistoryOmitted counts the entries dropped from its start.
	History        []schemas.HistoryEntry `json:"history,omitempty"`
	HistoryOmitted int                    `json:"history_omitted,omitzero"`
	// AskCount is the number of asks so far. The latest has the id schemas.AskID(ID, AskCount).
	AskCount int `json:"asks,omitzero"`
	// NotifiedPeople lists the people who were asked or notified, and so may see it.
	NotifiedPeople []string `json:"told,omitempty"`
	// Lookups lists the children that the policy-checker requested to verify its fields, oldest first. They are in no Tree.
	// The first UsedLookupCount were made for an earlier verdict or version.
	Lookups         []LookupRef `json:"lookups,omitempty"`
	UsedLookupCount int         `json:"used_lookups,omitzero"`
	// Tree lists all descendants, oldest first. Only the first request of a chain has one.
	Tree     []DescendantRef         `json:"tree,omitempty"`
	Timeline []schemas.TimelineEntry `json:"timeline"`
	// TimelineOmitted is nil until Timeline has exceeded its size limit.
	TimelineOmitted *OmittedEntries `json:"omitted,omitzero"`
	// Audit is nil until there is an ask, a rule has matched a result, or a verdict with rules has been replaced.
	Audit *Audit `json:"audit,omitzero"`

	// Erased is set if the content is gone. A rebuild sets it from the first event, so no transition may depend on it.
	Erased bool `json:"erased,omitzero"`
	// Erasure is nil until erasure.requested. Retention does not set it.
	Erasure *Erasure `json:"erasure,omitzero"`
	// RetainedUsage has the reports of erasure.usage events, which erasure does not remove. They do not include Usage.
	RetainedUsage UsageReports `json:"retained_usage,omitempty"`
	// Residue is the schemas.Content.Residue of content.erased.
	Residue jsontext.Value `json:"residue,omitzero"`
	// FactSources lists the earlier delegations whose values any of its verdicts stored. Erasing one of them erases it too.
	FactSources []string `json:"fact_sources,omitempty"`
	// VoidSeqs lists the no-op request.submitted events that copy its content: requests with its AttachKey, and its lookups.
	VoidSeqs []uint64 `json:"void_seqs,omitempty"`

	lineage lineage
}

// Request is the current version of what the requester asked for. A redirect changes To and an edit changes Input. A
// verdict only corrects the spelling of To and Skill. UnknownTo is set while To names no agent.
type Request struct {
	From      string            `json:"from"`
	To        string            `json:"to"`
	UnknownTo bool              `json:"unknown_to,omitzero"`
	Skill     string            `json:"skill"`
	Input     jsontext.Value    `json:"input,omitzero"`
	Task      string            `json:"task,omitzero"`
	Urgency   schemas.Urgency   `json:"urgency,omitzero"`
	Estimate  *schemas.Duration `json:"estimate,omitzero"`
	Resources []string          `json:"resources,omitzero"`
	CreatedAt time.Time         `json:"created"`
	Deadline  time.Time         `json:"deadline,omitzero"`
	// Digest is the schemas.Content.RequestDigest of a child request or a lookup. It is empty in format 1.
	Digest string `json:"digest,omitzero"`
	// Owner is the person who gets the report if the requester has left the organisation by then.
	Owner string `json:"owner"`
	// Chain lists the requesters from the originator to From.
	Chain     []string            `json:"chain"`
	Inherited schemas.Inheritance `json:"inherited,omitzero"`
	Context   string              `json:"context,omitzero"`
	// Parent and Root are delegation ids, and empty for the first request of a chain. Detached is set if the requester
	// declared that it has no parent.
	Parent   string `json:"parent,omitzero"`
	Root     string `json:"root,omitzero"`
	Detached bool   `json:"detached,omitzero"`
	// IsLookup is set if the delegation is one of the Lookups of Parent. From is then the worker of Parent.
	IsLookup bool `json:"lookup,omitzero"`
	// Traceparent is a valid W3C traceparent, or "".
	Traceparent string `json:"traceparent,omitzero"`
	// Execution is zero unless the request has execute.
	Execution Execution `json:"execution,omitzero"`
	// RedirectedBy is the person who chose To, if one did.
	RedirectedBy string `json:"redirected_by,omitzero"`
	// WhilePaused is set if the requester was paused at submission, and PastTreeLimit if the root's Tree was full.
	// Either means that the request must be denied.
	WhilePaused   bool `json:"while_paused,omitzero"`
	PastTreeLimit bool `json:"past_tree_limit,omitzero"`
}

// PolicyState is the verdict on the current version of the request, and what has followed from it.
type PolicyState struct {
	schemas.Judgement
	// OrgVersion is the version of the organisation that evaluated it, or 0 before that.
	OrgVersion int `json:"org"`
	// PositionTime is the request's position in time, which determines the windows of the totals that count it. Later
	// verdicts keep it.
	PositionTime time.Time `json:"time"`
	// Totals holds what other requests added to each total that the verdict read.
	Totals []schemas.RecordedTotal `json:"totals,omitempty"`
	// Facts holds the verified values that the verdict read. Until the verdict that follows an edit, SupersededFacts
	// holds those that the editor saw.
	Facts           []schemas.Fact `json:"facts,omitempty"`
	SupersededFacts []schemas.Fact `json:"superseded_facts,omitempty"`
	// StartAt is the time of the latest request.deferred event, and StartPending is set until the verdict that follows it.
	StartAt      time.Time `json:"start_at,omitzero"`
	StartPending bool      `json:"start_pending,omitzero"`
	// Input is what the worker gets, if that differs from Request.Input.
	Input jsontext.Value `json:"input,omitzero"`
	// Approvals holds the approvals of causes with approval.StoreWithRequest.
	Approvals []approval.Vote `json:"approvals_given,omitempty"`
	// Granted is set once this version has been cleared. From then on its worker may see it.
	Granted bool `json:"granted,omitzero"`
	// Started is set once a worker has taken this version. From then on it may have run.
	Started bool `json:"started,omitzero"`
}

// GetPosition returns the position in time that an edit or a redirect keeps, or the zero time if the request has not counted yet.
func (p *PolicyState) GetPosition() time.Time {
	if p.Provisional {
		return time.Time{}
	}
	return p.PositionTime
}

// Job is the delegation's state at its current worker. A redirect resets it.
type Job struct {
	// Admitted is set once the job has been queued, or a person has approved queueing it. It is then exempt from the queue
	// limit.
	Admitted bool `json:"admitted,omitzero"`
	// Scheduling is from the latest request.assigned, which was decided under SchedulingOrgVersion.
	Scheduling           schemas.SchedulingParams `json:"terms,omitzero"`
	SchedulingOrgVersion int                      `json:"terms_org,omitzero"`
	// QueuedAt is when its current wait in the queue began, on the clock of GlobalState.ToQueueTime. It is zero if the
	// job is not waiting.
	QueuedAt time.Time `json:"waiting,omitzero"`
	// Hold is set from request.held until the next event that has a revision. The step is then StepCleared.
	Hold *schemas.Hold `json:"hold,omitzero"`
	// StartedAt and LastHeartbeatAt are the start and the latest progress report of the latest attempt, on the clock of
	// GlobalState.ExcludeDowntime.
	StartedAt       time.Time `json:"began,omitzero"`
	LastHeartbeatAt time.Time `json:"heard,omitzero"`
	// Token is the hash of the latest attempt's job token, if it has one.
	Token string `json:"token,omitzero"`
	// Executor is the schemas.Content.Executor of the latest attempt.
	Executor string `json:"executor,omitzero"`
	// Remote has a URL if the latest attempt was for a remote agent.
	Remote schemas.RemoteAttempt `json:"remote,omitzero"`
	// ReturnKind is the kind of the event with which the worker ended the latest attempt, or "".
	ReturnKind schemas.Kind `json:"return,omitzero"`
	// Message is the worker's latest text, and Feedback a person's text for the next attempt.
	Message  string `json:"message,omitzero"`
	Feedback string `json:"feedback,omitzero"`
	// RetryCount counts automatic retries, and ReworkCount the results that reviewers sent back.
	RetryCount  int `json:"retries,omitzero"`
	ReworkCount int `json:"rounds,omitzero"`

	Result jsontext.Value `json:"result,omitzero"`
	// ResultAt is when Result arrived.
	ResultAt time.Time `json:"result_at,omitzero"`
	// ResultPosition is set once people are asked about Result.
	ResultPosition ResultPosition `json:"result_position,omitzero"`
	// LateResult is the first result of the latest attempt that arrived after the attempt had ended.
	LateResult    jsontext.Value `json:"late,omitzero"`
	HasLateResult bool           `json:"has_late,omitzero"`
	// LateResultUnseen is set from the arrival of LateResult until an ask offers it. Meanwhile the job cannot start.
	LateResultUnseen bool `json:"late_unseen,omitzero"`
	// DropUndeclared is set once a person has approved Result without its undeclared members.
	DropUndeclared bool `json:"drop_undeclared,omitzero"`
	// ReviewedOrgVersion is the version of the organisation under which Result passed review.
	ReviewedOrgVersion int `json:"reviewed_org,omitzero"`
	// DisputingGroups has the Who of each approver group that still asked for a rework after the last round.
	DisputingGroups []string `json:"disputed,omitempty"`
	// Approvals holds the approvals of causes with approval.StoreWithJob.
	Approvals []approval.Vote `json:"signoffs,omitempty"`
}

// Outcome is how a delegation ended, and what was reported.
type Outcome struct {
	State  schemas.State  `json:"state"`
	Time   time.Time      `json:"time"`
	Reason schemas.Reason `json:"reason,omitzero"`
	// By is the caller who cancelled or rejected it, if one did.
	By string `json:"by,omitzero"`
	// Notify lists the people whom notify rules on the result named.
	Notify []string `json:"notify,omitempty"`

	// ObservedResult is from result.passed, with its message.
	ObservedResult *schemas.ObservedVerdict `json:"observed_result,omitzero"`

	// ReportSeq is the stream sequence of report.filed, which also sets the next four fields.
	ReportSeq   uint64 `json:"report_seq,omitzero"`
	ReportTo    string `json:"report_to,omitzero"`
	PolicyCheck string `json:"policy_check,omitzero"`
	RecordedBy  string `json:"recorded_by,omitzero"`
	Observer    string `json:"observer,omitzero"`
	// Summary joins the messages of all report.added events.
	Summary string `json:"summary,omitzero"`
	// Flag is set once a reviewer has rejected a result after the delegation ended.
	Flag *schemas.ReportFlag `json:"flag,omitzero"`
}

// RequestVersion is a request as one worker received it. Time is its PolicyState.PositionTime.
type RequestVersion struct {
	// LastAttempt is the latest attempt that ran it. It is set only in Delegation.PreviousVersions.
	LastAttempt int `json:"last_attempt,omitzero"`

	To    string         `json:"to"`
	Skill string         `json:"skill"`
	Input jsontext.Value `json:"input,omitzero"`
	Time  time.Time      `json:"time"`
	// Currencies is the schemas.Judgement.Currencies of its verdict.
	Currencies map[string]string `json:"currencies,omitempty"`
	// Facts is its PolicyState.Facts.
	Facts []schemas.Fact `json:"facts,omitempty"`
}

// DescendantRef is one entry of Delegation.Tree.
type DescendantRef struct {
	ID     string `json:"id"`
	Parent string `json:"parent"`
	// ParentAttempt is the latest attempt of Parent that made the request.
	ParentAttempt int `json:"parent_attempt,omitzero"`
}

// State returns the public state that corresponds to d.Step.
func (d *Delegation) State() schemas.State {
	switch d.Step {
	case StepAsking:
		return d.Approval.Spec().OpenState
	case StepCleared, StepQueued:
		if d.Job.Admitted {
			return schemas.Queued
		}
	case StepRunning, StepReturned:
		return schemas.Running
	case StepChecking:
		return schemas.InReview
	case StepEnded, StepReported:
		return d.Outcome.State
	}
	return schemas.Requested
}

// IsFinal reports whether the delegation has ended.
func (d *Delegation) IsFinal() bool { return d.Step == StepEnded || d.Step == StepReported }

// IsSettled reports whether no service will write another event for d, so that it may be evicted from memory.
func (d *Delegation) IsSettled() bool {
	return d.Step == StepReported && !d.Approval.IsOpen() && d.FindPendingResult() < 0 && d.AttachKey == "" && !d.AwaitsPauseCheck() && !d.IsErasurePending()
}

// Attempt returns the number of the latest attempt, or 0 before the first.
func (d *Delegation) Attempt() int { return len(d.Workers) }

// Input returns the input that approvers see and the worker gets, with the policy's defaults.
func (d *Delegation) Input() jsontext.Value {
	if d.Policy.Input != nil {
		return d.Policy.Input
	}
	return d.Request.Input
}

// CurrentVersion returns the request after all edits and redirects so far.
func (d *Delegation) CurrentVersion() RequestVersion {
	return RequestVersion{To: d.Request.To, Skill: d.Request.Skill, Input: d.Input(), Time: d.Policy.PositionTime, Currencies: d.Policy.Currencies, Facts: d.Policy.Facts}
}

// AwaitsVerdict reports whether the request must be evaluated, or evaluated again, before it can proceed under the
// organisation orgVersion.
func (d *Delegation) AwaitsVerdict(orgVersion int) bool {
	switch d.Step {
	case StepJudging:
		return true
	case StepCleared, StepQueued:
		return d.Policy.OrgVersion != orgVersion || d.Policy.StartPending
	case StepAsking:
		q := &d.Approval
		return q.IsAbout(approval.SubjectRequest) &&
			(q.IsOutdated(orgVersion) || d.Policy.Provisional && q.Reply == nil && d.Tally().IsExceptionPermitted())
	}
	return false
}

// UpstreamRequesters returns Request.Chain without d's own requester.
func (d *Delegation) UpstreamRequesters() []string {
	return d.Request.Chain[:max(0, len(d.Request.Chain)-1)]
}

// ReportReaders lists the people to whom its report is addressed.
func (d *Delegation) ReportReaders() []string {
	switch o := d.Outcome; {
	case o.Flag != nil:
		return withItems(o.Flag.To, o.ReportTo)
	case o.ReportTo != "":
		return []string{o.ReportTo}
	}
	return nil
}
