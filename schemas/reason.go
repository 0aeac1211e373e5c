package schemas

// Reason says why a delegation ended as it did, or why it waits for a person.
type Reason struct {
	Code    ReasonCode `json:"code"`
	Message string     `json:"message"`
}

// ReasonCode is a stable name for a Reason.
type ReasonCode string

// Reasons that policy gives.
const (
	// ReasonNotInList: the worker is unknown or outside the requester's delegates_to.
	ReasonNotInList ReasonCode = "not_in_list"
	// ReasonCycle: the worker is already in the chain, or redirects lead in a circle.
	ReasonCycle ReasonCode = "cycle"
	// ReasonTooDeep: the chain would exceed max_depth.
	ReasonTooDeep ReasonCode = "too_deep"
	// ReasonNeedsParent: the requester may only make child requests of its own jobs.
	ReasonNeedsParent ReasonCode = "needs_parent"
	// ReasonInProcess: execute does not match the worker's in_process, or a request with execute was redirected.
	ReasonInProcess ReasonCode = "in_process"
	// ReasonProhibited: nobody may ask for the skill.
	ReasonProhibited ReasonCode = "prohibited"
	// ReasonNotAllowed: the skill or the requester is not listed.
	ReasonNotAllowed ReasonCode = "not_allowed"
	// ReasonInvalid: the request does not fit the template or the Fields.
	ReasonInvalid ReasonCode = "invalid"
	// ReasonInvalidResult: the result does not fit the Fields.
	ReasonInvalidResult ReasonCode = "invalid_result"
	// ReasonRule: a deny rule matched.
	ReasonRule ReasonCode = "rule"
	// ReasonRuleError: a condition failed, or exceeded its cost limit.
	ReasonRuleError ReasonCode = "rule_error"
	// ReasonFactUnavailable: a required field that the requester cannot supply has no value, as after a failed lookup.
	ReasonFactUnavailable ReasonCode = "fact_unavailable"
	// ReasonFactPending: the verdict depends on a lookup that has not been made. Only an explanation or a dry run gives it.
	ReasonFactPending ReasonCode = "fact_pending"
	// ReasonNeedsPerson: a lookup, or its result, would need an approval or a review.
	ReasonNeedsPerson ReasonCode = "needs_person"
	// ReasonNoApprover: nobody is eligible to give a required approval or review.
	ReasonNoApprover ReasonCode = "no_approver"
	// ReasonTreeTooLarge: the root request of the chain has too many descendants.
	ReasonTreeTooLarge ReasonCode = "tree_too_large"
	// ReasonTooManyAsks: the request needs a person, and its requester has too many open asks or exceptions.
	ReasonTooManyAsks ReasonCode = "too_many_asks"
)

// Reasons that people, workers, capacity and time give.
const (
	ReasonRejected     ReasonCode = "rejected"
	ReasonNoAnswer     ReasonCode = "no_answer"
	ReasonCancelled    ReasonCode = "cancelled"
	ReasonParentClosed ReasonCode = "parent_closed"
	ReasonDeadline     ReasonCode = "deadline"
	ReasonQueueFull    ReasonCode = "queue_full"
	ReasonNotStarted   ReasonCode = "not_started"
	ReasonDeclined     ReasonCode = "declined"
	ReasonFailed       ReasonCode = "failed"
	ReasonEscalated    ReasonCode = "escalated"
	ReasonLeaseLost    ReasonCode = "lease_lost"
	ReasonLateResult   ReasonCode = "late_result"
	ReasonRunLimit     ReasonCode = "run_limit"
	ReasonReviewRounds ReasonCode = "review_rounds"
	ReasonDeadlock     ReasonCode = "deadlock"
	ReasonRemoved      ReasonCode = "removed"
	ReasonPaused       ReasonCode = "paused"
)
