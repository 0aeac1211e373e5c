package schemas

import (
	"encoding/json/jsontext"
	"time"
)

// UnreleasedResult is a result that a worker sent and the requester did not get.
type UnreleasedResult struct {
	Attempt int    `json:"attempt"`
	Worker  string `json:"worker"`
	// Time is when a late result arrived, or when another stopped being a candidate for release.
	Time time.Time `json:"time"`
	// Late is set if it arrived after its attempt had ended.
	Late    bool          `json:"late,omitzero"`
	Outcome ResultOutcome `json:"outcome"`
	// Rules lists the result rules that matched when it was inspected after the end of its delegation.
	Rules []Rule `json:"rules,omitempty"`
	// ReviewedBy lists the people who gave Outcome.
	ReviewedBy []string `json:"reviewed_by,omitempty"`
	// Result is absent if the list's results exceed 1 MiB together. The trail has every one.
	Result jsontext.Value `json:"result,omitzero"`
}

// ResultOutcome is the review status of an UnreleasedResult.
type ResultOutcome string

// The outcomes.
const (
	// OutcomePending: it waits for the end of its delegation, for the result rules, or for a review.
	OutcomePending ResultOutcome = "pending"
	// OutcomePassed: no rule required a review.
	OutcomePassed ResultOutcome = "passed"
	// OutcomeApproved: its reviewers approved it.
	OutcomeApproved ResultOutcome = "approved"
	// OutcomeRejected: a reviewer rejected it, returned it for rework, or redirected the job.
	OutcomeRejected ResultOutcome = "rejected"
	// OutcomeDenied: a deny rule matched it.
	OutcomeDenied ResultOutcome = "denied"
	// OutcomeUnanswered: its review expired, or nobody was eligible to give one.
	OutcomeUnanswered ResultOutcome = "unanswered"
)
