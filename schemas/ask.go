package schemas

import (
	"encoding/json/jsontext"
	"time"
)

// Ask is one question to people about one exact version of a request or result. A list of asks takes a Page, and is sorted by
// delegation, oldest first.
type Ask struct {
	ID         string  `json:"id"`
	Delegation string  `json:"delegation"`
	Kind       AskKind `json:"kind"`
	// Question is one sentence with the requester, the worker, the skill and the reason for the ask.
	Question string `json:"question"`
	// Reason is set for an exception, a stuck job, and a result that policy cannot pass.
	Reason *Reason `json:"reason,omitzero"`
	// Decisions lists the valid answers, in display order.
	Decisions []Decision `json:"decisions"`
	// Sample is set for the review of a result that has already been released.
	Sample bool `json:"sample,omitzero"`
	// Unreleased is set for the review of a result that will never be released, because its
	// delegation has ended. Approve closes the ask, and Reject flags the report.
	Unreleased bool `json:"unreleased,omitzero"`
	// State is the delegation's state.
	State State `json:"state"`
	// Attempt is the attempt that sent Result or LateResult, or else the latest one.
	Attempt int `json:"attempt,omitzero"`

	// Who is the approver expression in the policy. WaitingFor lists the people who can answer now.
	Who        string   `json:"who"`
	WaitingFor []string `json:"waiting_for"`
	// ApprovedBy lists the people who have approved this ask, or an earlier ask about the same content.
	ApprovedBy []string  `json:"approved_by"`
	AskedAt    time.Time `json:"asked"`
	// Deadline is when the ask escalates to a manager, or expires.
	Deadline time.Time `json:"deadline"`

	From            string           `json:"from"`
	To              string           `json:"to"`
	Skill           string           `json:"skill"`
	Chain           []string         `json:"chain"`
	Input           jsontext.Value   `json:"input"`
	Task            string           `json:"task,omitzero"`
	Urgency         Urgency          `json:"urgency"`
	Estimate        *Duration        `json:"estimate,omitzero"`
	Resources       []string         `json:"resources,omitzero"`
	Risk            Risk             `json:"risk,omitzero"`
	Rules           []Rule           `json:"rules"`
	EvaluatedValues []EvaluatedValue `json:"readings"`
	// Facts holds the verified values that the caller may read. Input is only claimed.
	Facts []Fact `json:"facts,omitempty"`
	// Detached is set if the request, or an ancestor in its chain, named no parent while its requester held jobs.
	Detached bool `json:"detached,omitzero"`
	// Children lists the latest 20 requests that the job has made, with their states. ChildCount counts them all.
	Children   []Descendant `json:"children,omitempty"`
	ChildCount int          `json:"child_count,omitzero"`
	// Guidance is the start of the prose in the worker's policy.
	Guidance string `json:"guidance,omitzero"`
	// Message is the worker's latest message.
	Message string `json:"message,omitzero"`
	// Result is the result under review, and LateResult what a stuck job sent after its attempt ended.
	Result     jsontext.Value `json:"result,omitzero"`
	LateResult jsontext.Value `json:"late_result,omitzero"`
	// UnreleasedResults lists the other results of an open delegation: earlier drafts and late results.
	UnreleasedResults []UnreleasedResult `json:"unreleased_results,omitempty"`

	// Routing explains, step by step, why the caller is asked.
	Routing []RoutingStep `json:"routing"`
	// History lists the events that preceded the ask, oldest first. HistoryOmitted counts the older entries that are omitted.
	History        []HistoryEntry `json:"history"`
	HistoryOmitted int            `json:"history_omitted,omitzero"`

	// Cursor is set in lists, for Page.After.
	Cursor string `json:"cursor,omitzero"`
}
