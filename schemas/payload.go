package schemas

import "time"

// RequestSubmittedData is a request as it was received. Its content holds the input, task and resources.
type RequestSubmittedData struct {
	EventBase
	Skill    string    `json:"skill"`
	Urgency  Urgency   `json:"urgency,omitzero"`
	Estimate *Duration `json:"estimate,omitzero"`
	Deadline time.Time `json:"deadline,omitzero"`
	Parent   string    `json:"parent,omitzero"`
	// Lookup is set if the policy-checker makes this request to verify a field of Parent. It numbers the lookups of Parent from 1.
	Lookup int `json:"lookup,omitzero"`
	// Chain lists the requesters from the originator to From.
	Chain     []string    `json:"chain"`
	Inherited Inheritance `json:"inherited,omitzero"`
	// Execute is set if the requester runs the job itself.
	Execute *ExecutionOptions `json:"execute,omitzero"`
	// Owner is the person who gets the report if the requester has left the organisation by then.
	Owner string `json:"owner"`
	// Traceparent is the W3C trace context that the requester sent, or else the parent's.
	Traceparent string `json:"traceparent,omitzero"`
	// AttachKey is set for a Request with Attach. It is a keyed hash, which is equal for identical requests.
	AttachKey string `json:"attach_key,omitzero"`
}

// ExecutionOptions describes how a requester runs its own job.
type ExecutionOptions struct {
	// Once is Request.Once.
	Once bool `json:"once,omitzero"`
	// NeedsExecutor is set if the request gave an executor. Only a call that gives one then starts the job.
	NeedsExecutor bool `json:"needs_executor,omitzero"`
}

// Inheritance is what a request inherits from several candidate parent jobs. Its own chain continues the longest of their chains,
// and these members represent the others.
type Inheritance struct {
	// Originators lists the root requesters of those chains, except that of its own chain.
	Originators []string `json:"originators,omitempty"`
	// Requesters lists everyone in those chains who is not in its own.
	Requesters []string `json:"requesters,omitempty"`
	// Detached is set if this request, or an ancestor in its chain, named no parent while its requester held jobs.
	Detached bool `json:"detached,omitzero"`
	// Excluded lists the people who originated the other jobs that those requesters held. They may answer no ask about this request.
	Excluded []string `json:"excluded,omitempty"`
}

// RequestRepeatedData records that the same request was made again, and got this delegation.
type RequestRepeatedData struct {
	EventBase
	// ParentAttempt is the attempt of the parent job that repeated the request.
	ParentAttempt int `json:"parent_attempt,omitzero"`
	// Attached is set instead of ParentAttempt if the request had Attach, and this delegation was unacknowledged.
	Attached bool `json:"attached,omitzero"`
}

// Judgement is the policy-checker's evaluation of a request. The content of its event holds the input as the worker will get it,
// if that differs from what was sent.
type Judgement struct {
	Verdict
	// Worker and Skill are the declared spellings. Worker is empty if it is unknown.
	Worker string `json:"worker,omitzero"`
	Skill  string `json:"skill"`
	// Notify lists the people who are notified once the request is allowed.
	Notify []string `json:"notify,omitempty"`
	// Excluded lists the people who may answer no ask about the request.
	Excluded []string `json:"barred,omitempty"`
	// MayHold is set when the result could be reviewed or refused.
	MayHold bool `json:"may_hold,omitzero"`
	// Amended is set if a new policy changed the input, which invalidates earlier approvals.
	Amended bool `json:"amended,omitzero"`
	// Currencies holds the currency of each money field of the input and the result, by the field's path.
	// A later verdict can add an entry, but never changes one.
	Currencies map[string]string `json:"currencies,omitempty"`
	// CountedAt determines the windows of the totals that count the request. It defaults to the event's time.
	CountedAt time.Time `json:"counted_at,omitzero"`
	// Provisional is set for an exception that counts toward no total until it is granted, and is evaluated again then.
	Provisional bool `json:"provisional,omitzero"`
}

// RequestAllowedData allows a request without an approval.
type RequestAllowedData struct {
	EventBase
	Judgement Judgement `json:"judgement"`
}

// TerminalData is the payload of an event that makes a delegation final. Its content holds the reason's message.
type TerminalData struct {
	EventBase
	State  State      `json:"state"`
	Reason ReasonCode `json:"reason"`
	// Judgement is set when policy refused the request, and Rules when it refused the result.
	Judgement *Judgement `json:"judgement,omitzero"`
	Rules     []Rule     `json:"rules,omitempty"`
	// Inspect is set if a result was held. It stays recorded, and the result rules and its review still apply to it.
	Inspect bool `json:"inspect,omitzero"`
}

// RequestRedirectedData redirects a request to another worker, for which it is evaluated again. By is set if a person chose the
// worker.
type RequestRedirectedData struct {
	EventBase
	Target string     `json:"target"`
	Reason ReasonCode `json:"reason,omitzero"`
}

// ApprovalCause says why an approval is required, and so what granting it does.
type ApprovalCause string

// The causes.
const (
	// CausePolicy: a rule, the risk or an exception. Approval allows the request.
	CausePolicy ApprovalCause = "policy"
	// CauseFull: the worker's queue is full, or the job did not start in time. Approval queues it anyway.
	CauseFull ApprovalCause = "full"
	// CauseDeclined: the worker declined. Approval queues it there again.
	CauseDeclined ApprovalCause = "declined"
	// CauseStuck: the job was lost, overdue or escalated. Approval runs it again.
	CauseStuck ApprovalCause = "stuck"
	// CauseReview: the result is held. Approval releases it.
	CauseReview ApprovalCause = "review"
	// CauseSample: the result was released and drawn for review.
	CauseSample ApprovalCause = "sample"
	// CauseUnreleased: the delegation has ended without releasing this result. Approval closes the review.
	CauseUnreleased ApprovalCause = "unreleased"
)

// ApprovalRequirement lists the approver groups that must approve, in the order in which they are asked.
type ApprovalRequirement struct {
	Cause  ApprovalCause   `json:"cause"`
	Reason ReasonCode      `json:"reason,omitzero"`
	Groups []ApproverGroup `json:"panels"`
	// Timeout is how long each person has to answer.
	Timeout Duration `json:"timeout"`
	// Unreleasable is set for an invalid result that would not fit without its undeclared members either. It cannot be approved.
	Unreleasable bool `json:"unreleasable,omitzero"`
}

// ApprovalNeededData makes a delegation wait for approval, or updates the requirement under a new organisation.
type ApprovalNeededData struct {
	EventBase
	ApprovalRequirement
	// Replaces is set if the content shown to approvers has changed, which invalidates the open ask and its approvals.
	Replaces bool `json:"replaces,omitzero"`
	// Judgement is set for CausePolicy.
	Judgement *Judgement `json:"judgement,omitzero"`
	// Children lists the latest requests that the job has made, and ChildCount counts them all.
	Children   []Descendant `json:"children,omitempty"`
	ChildCount int          `json:"child_count,omitzero"`
}

// ApprovalAskedData opens an ask to one approver group.
type ApprovalAskedData struct {
	EventBase
	Ask      string        `json:"ask"`
	Group    ApproverGroup `json:"panel"`
	RemindAt time.Time     `json:"remind"`
	Deadline time.Time     `json:"deadline"`
}

// ApprovalEscalatedData escalates the open ask to Assignee, a manager.
type ApprovalEscalatedData struct {
	EventBase
	Assignee string    `json:"holder"`
	RemindAt time.Time `json:"remind"`
	Deadline time.Time `json:"deadline"`
}

// ApprovalAnsweredData is one person's decision. Its content holds their reason and any edited input.
type ApprovalAnsweredData struct {
	EventBase
	Ask      string   `json:"ask"`
	Decision Decision `json:"decision"`
	// For is the person whose quorum slot the answer fills: By, unless By is a deputy or the ask had escalated.
	For    string `json:"for"`
	Deputy bool   `json:"deputy,omitzero"`
	Edited bool   `json:"edited,omitzero"`
	Target string `json:"target,omitzero"`
	// Recheck is set if the answer starts another attempt that the request's verdict no longer covers. It then takes
	// effect only once the policy-checker has found that policy does not deny that attempt.
	Recheck bool `json:"recheck,omitzero"`
}

// SchedulingParams determine when a job starts, and its timeouts.
type SchedulingParams struct {
	// Rank is the job's sort key in its worker's queue. The lowest starts first.
	Rank int64 `json:"rank"`
	// Slots is the worker's capacity. The job starts only while fewer are running.
	Slots       int      `json:"slots"`
	StartWithin Duration `json:"start_within"`
	Lease       Duration `json:"lease"`
	RunLimit    Duration `json:"run_limit"`
}

// RequestAssignedData admits a job to its worker's queue.
type RequestAssignedData struct {
	EventBase
	SchedulingParams
}

// RequestAcceptedData starts an attempt.
type RequestAcceptedData struct {
	EventBase
	Attempt int `json:"attempt"`
	// JobToken is the hash of the attempt's job token, if it has one.
	JobToken string `json:"job_token,omitzero"`
	// SendTo records the intent to send the attempt to a remote agent. Sender is the gateway instance that will send it, and the event
	// is void unless that instance holds the term.
	SendTo string `json:"send_to,omitzero"`
	Sender string `json:"sender,omitzero"`
}

// RequestRetriedData requeues a failed or lost job, without an ask.
type RequestRetriedData struct {
	EventBase
	Reason ReasonCode `json:"reason"`
}

// AttemptData is the payload of a worker's event about an attempt. Its content holds the message or the result, and any usage.
type AttemptData struct {
	EventBase
	Attempt int `json:"attempt"`
	// Inspect is set for a late result that differs from the attempt's other results. It replaces the open ask, and the result rules
	// apply to it when it is accepted or the delegation has ended.
	Inspect bool `json:"inspect,omitzero"`
	// CheckUsage and CheckResult are set if a pause rule reads the event's usage or result. A result.counted then follows.
	CheckUsage  bool `json:"check_usage,omitzero"`
	CheckResult bool `json:"check_result,omitzero"`
}

// ResultPassedData completes a delegation. Its content holds the result, if that differs from what was sent.
type ResultPassedData struct {
	EventBase
	Rules  []Rule       `json:"rules,omitempty"`
	Notify []string     `json:"notify,omitempty"`
	Draws  []SampleDraw `json:"draws,omitempty"`
	// Sample is set if a draw selected the result for review.
	Sample *ApprovalRequirement `json:"sample,omitzero"`
	// Observed is set if observe mode waived a rule on the result, or its Fields.
	Observed *ObservedVerdict `json:"observed,omitzero"`
}

// SampleDraw records one sampling rule's random draw. The result is selected if Roll is below PerMillion.
type SampleDraw struct {
	Who        string `json:"who"`
	Rules      []Rule `json:"rules"`
	PerMillion int    `json:"per_million"`
	Roll       int    `json:"roll"`
}

// ReportFiledData is a delegation's closing report.
type ReportFiledData struct {
	EventBase
	State       State  `json:"state"`
	ReportTo    string `json:"report_to"`
	PolicyCheck string `json:"policy_check"`
	RecordedBy  string `json:"recorded_by"`
	Observer    string `json:"observer"`
}

// ReportFlaggedData reports that a result was rejected after its delegation had ended.
type ReportFlaggedData struct {
	EventBase
	People []string `json:"people"`
}
