package schemas

import (
	"encoding/json/jsontext"
	"slices"
	"time"
)

// State is a delegation's lifecycle state.
type State string

// Open states. Only Running holds a slot.
const (
	Requested        State = "requested"
	AwaitingApproval State = "awaiting_approval"
	Queued           State = "queued"
	Running          State = "running"
	InReview         State = "in_review"
	Stuck            State = "stuck"
)

// Final states.
const (
	Completed State = "completed"
	Denied    State = "denied"
	Declined  State = "declined"
	Failed    State = "failed"
	Cancelled State = "cancelled"
	Expired   State = "expired"
)

// States lists every state, open ones first.
var States = []State{
	Requested, AwaitingApproval, Queued, Running, InReview, Stuck,
	Completed, Denied, Declined, Failed, Cancelled, Expired,
}

// IsFinal reports whether a delegation in state s has ended.
func (s State) IsFinal() bool { return slices.Index(States, s) >= slices.Index(States, Completed) }

// Delegation is a delegation as one caller may see it. A job is the same, as its worker sees it.
type Delegation struct {
	ID    string `json:"id"`
	State State  `json:"state"`
	From  string `json:"from"`
	To    string `json:"to"`
	Skill string `json:"skill"`
	// Attempt counts the takes so far.
	Attempt int `json:"attempt"`
	// Revision increases with every change.
	Revision int `json:"revision"`
	// Chain lists the parties from the originator to the worker.
	Chain []string `json:"chain"`
	// Parent is the id of the parent job, or NoParent if the request said so.
	Parent string `json:"parent,omitzero"`
	// WaitingFor lists the people who can answer now.
	WaitingFor []string `json:"waiting_for"`
	// Waiting says what an open delegation waits for, and until when.
	Waiting  *WaitStatus `json:"waiting,omitzero"`
	Created  time.Time   `json:"created"`
	Closed   time.Time   `json:"closed,omitzero"`
	Deadline time.Time   `json:"deadline,omitzero"`
	Urgency  Urgency     `json:"urgency"`

	// Erased is set once an erasure or retention has removed its content: inputs, results, facts, usage and all text.
	Erased bool `json:"erased,omitzero"`

	// MetadataOnly is set if the caller may see none of the following members, except Children and Cursor.
	MetadataOnly bool           `json:"outline,omitzero"`
	Input        jsontext.Value `json:"input,omitzero"`
	Task         string         `json:"task,omitzero"`
	Context      string         `json:"context,omitzero"`
	Estimate     *Duration      `json:"estimate,omitzero"`
	Resources    []string       `json:"resources,omitzero"`
	Verdict      *Verdict       `json:"verdict,omitzero"`
	// Traceparent is the W3C trace context that the requester sent, or else the parent's.
	Traceparent string `json:"traceparent,omitzero"`
	// OrgVersion is the version of the organisation that gave the verdict.
	OrgVersion int `json:"org_version,omitzero"`
	// Currencies holds the currency in which each money field of Input and Result was requested, by the field's path.
	Currencies map[string]string `json:"currencies,omitempty"`
	// Facts holds the verified values that the caller may read. Input is only claimed.
	Facts []Fact `json:"facts,omitempty"`
	// Lease is the longest time that the worker of a running job may send no progress.
	Lease Duration `json:"lease,omitzero"`
	// Execute is set if the requester runs the job itself, and Executor identifies the process that started the latest attempt.
	Execute  bool   `json:"execute,omitzero"`
	Executor string `json:"executor,omitzero"`
	// Started is set in the reply to a request or a get if that call, or another with its executor, started the running attempt.
	// Only then may the caller run the job.
	Started bool `json:"started,omitzero"`
	// Remote is set if the latest attempt was for a remote agent.
	Remote *RemoteAttempt `json:"remote,omitzero"`
	// ApprovedBy accompanies Remote. It lists the people who approved the current input, or an exception for it.
	ApprovedBy []string `json:"approved_by,omitempty"`
	// Feedback is the reason given by the person who returned the job for rework, or reran it.
	Feedback string `json:"feedback,omitzero"`
	// Message is the worker's latest message: its progress, or why it declined, failed or escalated.
	Message string         `json:"message,omitzero"`
	Result  jsontext.Value `json:"result,omitzero"`
	// Usage is the sum of what the worker has reported over all attempts. AttemptUsage lists its parts, if there are several.
	Usage        *Usage         `json:"usage,omitzero"`
	AttemptUsage []AttemptUsage `json:"attempt_usage,omitempty"`
	// ObservedResult is the verdict that enforcement would have given on Result, if observe mode waived a rule or the Fields.
	ObservedResult *ObservedVerdict `json:"observed_result,omitzero"`
	// Late is set in the reply to a result that arrived after its attempt had ended. That result is recorded, but was not accepted.
	Late   bool    `json:"late,omitzero"`
	Reason *Reason `json:"reason,omitzero"`
	Report *Report `json:"report,omitzero"`

	// Edited is set if an approver has replaced the input that the requester sent.
	Edited bool `json:"edited,omitzero"`
	// Attachable is set while an identical Request with Attach would get this delegation.
	Attachable bool `json:"attachable,omitzero"`
	// Replayed is set in the reply to a Request that attached to this delegation after it had ended.
	Replayed bool `json:"replayed,omitzero"`

	// UnreleasedResults lists the results that the requester did not get, for people who may see everything.
	UnreleasedResults []UnreleasedResult `json:"unreleased_results,omitempty"`

	// Timeline and Children are set if the GetRequest has `detail`.
	Timeline []TimelineEntry `json:"timeline,omitempty"`
	Children []Descendant    `json:"children,omitempty"`
	// TimelineOmitted counts the entries beyond the 100 in Timeline. A History has them all.
	TimelineOmitted int `json:"timeline_omitted,omitzero"`
	// Cursor is set in lists, for Page.After.
	Cursor string `json:"cursor,omitzero"`
}

// RemoteAttempt identifies an attempt at a remote agent.
type RemoteAttempt struct {
	URL string `json:"url"`
	// Task is the remote agent's id for the work. Until it is known, the attempt may or may not have arrived.
	Task string `json:"task,omitzero"`
}

// WaitStatus is what an open delegation waits for.
type WaitStatus struct {
	// For completes the sentence "It waits for …".
	For string `json:"for"`
	// Ask is the open ask, if people are being asked.
	Ask string `json:"ask,omitzero"`
	// Hold is set while a hold rule keeps the job from starting.
	Hold *Hold `json:"hold,omitzero"`
	// Until is when the wait times out, or the hold ends. It is absent while the worker is paused, and while the next step is a service's.
	Until time.Time `json:"until,omitzero"`
}

// Report is the closing report of a delegation, addressed to a person in the requester's name.
type Report struct {
	To       string `json:"to"`
	InNameOf string `json:"in_name_of"`
	// Summary is the text that the requester added.
	Summary string `json:"summary,omitzero"`
	// Flag is set when the result was rejected after the delegation had ended.
	Flag *ReportFlag `json:"flag,omitzero"`
}

// ReportFlag is the rejection of a result after its delegation had ended.
type ReportFlag struct {
	By     string   `json:"by"`
	Reason string   `json:"reason,omitzero"`
	To     []string `json:"to"`
	// Unreleased is set if the result was never released. Reason is then withheld from the requester.
	Unreleased bool `json:"unreleased,omitzero"`
}

// TimelineEntry is one event of a delegation's timeline.
type TimelineEntry struct {
	Time  time.Time `json:"time"`
	Event Kind      `json:"event"`
	// By is the caller who caused the event. It is empty for a service's event.
	By string `json:"by,omitzero"`
	// Org is the version of the organisation at that time.
	Org int `json:"org,omitzero"`
	// Ask is set when people are asked, and Decision when one of them answers.
	Ask      AskKind  `json:"ask,omitzero"`
	Decision Decision `json:"decision,omitzero"`
	// Detail is a short description, such as the rule that matched or who was asked.
	Detail string `json:"detail,omitzero"`
	// Note is the reason that a person gave.
	Note string `json:"note,omitzero"`
}

// Descendant is a descendant of a delegation, without content.
type Descendant struct {
	ID    string `json:"id"`
	To    string `json:"to"`
	Skill string `json:"skill"`
	State State  `json:"state"`
	// Lookup is set if Devir requested it, to verify a field of its parent.
	Lookup bool `json:"lookup,omitzero"`
	// Waiting is what it waits for. It is set only in the reply to a GetRequest with `detail`.
	Waiting  *WaitStatus  `json:"waiting,omitzero"`
	Children []Descendant `json:"children,omitempty"`
}

// AuditRecord is the audit log's entry for one closed delegation.
type AuditRecord struct {
	Delegation string `json:"delegation"`
	// Time is when it closed.
	Time  time.Time `json:"time"`
	From  string    `json:"from"`
	To    string    `json:"to"`
	Skill string    `json:"skill"`
	// PolicyCheck summarises the verdict and the approvers.
	PolicyCheck string `json:"policy_check"`
	Risk        Risk   `json:"risk,omitzero"`
	State       State  `json:"state"`
	// Erased is set once an erasure or retention has removed the delegation's content.
	Erased bool `json:"erased,omitzero"`
	// Erasure is set if an admin erased it, and the caller may see more than its metadata. Retention does not set it.
	Erasure *RecordedErasure `json:"erasure,omitzero"`
	// UnreleasedResults lists the results that the requester did not get, for people who may see everything.
	UnreleasedResults []UnreleasedResult `json:"unreleased_results,omitempty"`
	// Result is the released result, if the caller may see content. If State is not completed, it is
	// the latest of UnreleasedResults, or null.
	Result     jsontext.Value `json:"result"`
	Reason     *Reason        `json:"reason,omitzero"`
	RecordedBy string         `json:"recorded_by"`
	Observer   string         `json:"observer"`
	Cursor     string         `json:"cursor"`

	// Approvers lists who approved any version of the request, or an exception for it.
	Approvers []string `json:"approvers"`
	// Reviewers lists who answered a review of a result, with any decision.
	Reviewers []string `json:"reviewers"`
	// Rules cites each rule that matched any version of the request or a result, without its condition.
	// Rules, Answers and Changes are empty unless the caller may see content.
	Rules []Rule `json:"rules"`
	// Answers lists every answer to an ask, oldest first.
	Answers []RecordedAnswer `json:"answers"`
	// Changes lists the fields that approvers edited. Of agents, only the requester gets them.
	Changes []InputChange `json:"changes"`
}
