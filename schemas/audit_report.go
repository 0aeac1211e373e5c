package schemas

import "time"

// AuditReportRequest reads an AuditReport.
type AuditReportRequest struct {
	Agent string `json:"agent" validate:"required,maxBytes=MaxNameBytes"`
	// Since and Until bound the period as a Filter's do. Until defaults to now.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// SlowThreshold is the wait from which an approval counts as slow. It defaults to 4 hours.
	SlowThreshold Duration `json:"slow,omitzero"`
}

// Defaults and limits of an AuditReport.
const (
	// DefaultSlowThreshold is the default of AuditReportRequest.SlowThreshold.
	DefaultSlowThreshold = Duration(4 * time.Hour)
	// MaxFindings is how many cases a report lists of each kind. It counts them all.
	MaxFindings = 20
	// MaxSignOffs is how many of an agent's sign-offs a report lists. The trail has them all.
	MaxSignOffs = 24
	// MaxSignOffNoteBytes is the maximum size of a sign-off's note.
	MaxSignOffNoteBytes = 2 << 10
)

// AuditReport is an observer's review of one agent over a period. It holds no delegation's content but the totals and groups in Spend.
type AuditReport struct {
	Agent         string    `json:"agent"`
	Observer      string    `json:"observer"`
	Since         time.Time `json:"since,omitzero"`
	Until         time.Time `json:"until"`
	SlowThreshold Duration  `json:"slow"`

	Volume     DelegationCounts `json:"volume"`
	Denials    Findings         `json:"denials"`
	Exceptions Findings         `json:"exceptions"`
	// Failed, Expired, Declined and Cancelled hold the delegations that ended in each of those states.
	Failed    Findings `json:"failed"`
	Expired   Findings `json:"expired"`
	Declined  Findings `json:"declined"`
	Cancelled Findings `json:"cancelled"`
	// Stuck holds each ask about a stuck job, and its answer.
	Stuck Findings `json:"stuck"`
	// Repeated lists the exceptions that were granted more than once, most often first.
	Repeated []RecurringException `json:"repeated_exceptions"`
	// RepeatedCount counts all such exceptions, since Repeated lists at most MaxFindings.
	RepeatedCount int `json:"repeated_exception_count"`
	// SlowApprovals lists the longest waits, whereas other Findings list their latest cases.
	SlowApprovals   Findings `json:"slow_approvals"`
	RejectedResults Findings `json:"rejected_results"`
	// Erasures holds the delegations whose content an admin erased.
	Erasures Findings `json:"erasures"`
	// Observed is set if the agent's policy is not fully enforced, or if observe mode waived a verdict in the period.
	Observed *Observation `json:"observed,omitzero"`
	// Spend is set if a rule on the agent has a limit. Its values are the current ones, whatever the period.
	Spend *Spend `json:"spend,omitzero"`
	// SignOffs lists the agent's latest sign-offs of any period, newest first.
	SignOffs []SignOff `json:"sign_offs"`
}

// CountOmittedRepeats returns the number of recurring exceptions that are counted and not listed.
func (r *AuditReport) CountOmittedRepeats() int { return r.RepeatedCount - len(r.Repeated) }

// DelegationCounts counts an agent's delegations.
type DelegationCounts struct {
	Total       int `json:"total"`
	AsRequester int `json:"as_requester"`
	AsWorker    int `json:"as_worker"`
	// RedirectedAway counts the delegations that were addressed to the agent and redirected to another.
	RedirectedAway int           `json:"redirected_away"`
	ByState        map[State]int `json:"by_state"`
}

// Findings holds the cases of one kind: Count counts all of them, and Cases lists at most MaxFindings.
type Findings struct {
	Count int `json:"count"`
	// ByOutcome counts the cases by their outcome.
	ByOutcome map[string]int `json:"by_outcome"`
	Cases     []Finding      `json:"cases"`
}

// CountOmitted returns the number of cases that are counted and not listed.
func (f Findings) CountOmitted() int { return f.Count - len(f.Cases) }

// Finding is one case for an observer to review.
type Finding struct {
	Delegation string    `json:"delegation"`
	Time       time.Time `json:"time"`
	From       string    `json:"from"`
	To         string    `json:"to"`
	Skill      string    `json:"skill"`
	// Outcome is a ReasonCode, a person's Decision, "waiting", "unanswered" or "erased".
	Outcome string `json:"outcome"`
	// Reason is the reason of an erasure.
	Reason string `json:"reason,omitzero"`
	// By is who answered or erased, and Waited how long the ask was open.
	By     string   `json:"by,omitzero"`
	Waited Duration `json:"waited,omitzero"`
}

// RecurringException is an exception that was granted more than once, and that policy could allow instead.
type RecurringException struct {
	From    string `json:"from"`
	To      string `json:"to"`
	Skill   string `json:"skill"`
	Granted int    `json:"granted"`
}

// SignOffRequest is an observer's statement that they have reviewed an agent's period.
type SignOffRequest struct {
	Agent string    `json:"agent" validate:"required,maxBytes=MaxNameBytes"`
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until"`
	Note  string    `json:"note,omitzero" validate:"maxBytes=MaxSignOffNoteBytes"`
}

// SignOff is a recorded SignOffRequest.
type SignOff struct {
	SignOffRequest
	By   string    `json:"by"`
	Time time.Time `json:"time"`
}

// AuditSignedData records a sign-off. Its content holds the note.
type AuditSignedData struct {
	EventBase
	Agent string    `json:"agent"`
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until"`
}
