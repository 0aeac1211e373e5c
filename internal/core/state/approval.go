package state

import (
	"encoding/json/jsontext"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/schemas"
)

// ApprovalState is a delegation's open approval requirement, with its current ask. It is zero when there is none.
type ApprovalState struct {
	schemas.ApprovalRequirement
	// OrgVersion is the version of the organisation under which Groups was resolved.
	OrgVersion int `json:"org"`
	// Message says why people are asked, and EvaluatedValues what the rules' conditions read.
	Message         string                   `json:"message,omitzero"`
	EvaluatedValues []schemas.EvaluatedValue `json:"readings,omitempty"`
	// Ask is nil until the approval-router has asked, and while Reply is set.
	Ask *Ask `json:"ask,omitzero"`
	// Children and ChildCount are those of the latest approval.needed event.
	Children   []schemas.Descendant `json:"children,omitempty"`
	ChildCount int                  `json:"child_count,omitzero"`
	// ResultIndex is the index in Delegation.Unreleased of the result under review, for approval.SubjectUnreleasedResult.
	ResultIndex int `json:"result_index,omitzero"`
	// Reply is an answer, other than a plain approval, that a service has yet to act on.
	Reply *Reply `json:"reply,omitzero"`
}

// Ask is the open question to one approver group.
type Ask struct {
	ID    string                `json:"id"`
	Group schemas.ApproverGroup `json:"panel"`
	// Assignee is the manager to whom the ask was escalated after a timeout, or "".
	Assignee string    `json:"holder,omitzero"`
	AskedAt  time.Time `json:"asked"`
	Deadline time.Time `json:"deadline"`
	// RemindAt is zero once the reminder has been sent.
	RemindAt time.Time `json:"remind,omitzero"`
}

// Reply is a person's answer. Target is set for a redirect, and Input for an edit.
type Reply struct {
	approval.Vote
	Decision schemas.Decision `json:"decision"`
	Target   string           `json:"target,omitzero"`
	Input    jsontext.Value   `json:"input,omitzero"`
	Reason   string           `json:"reason,omitzero"`
	// Recheck is schemas.ApprovalAnsweredData.Recheck.
	Recheck bool `json:"recheck,omitzero"`
	// Ask is the ask that was answered. It opens again if policy denies an edit, a redirect or another attempt.
	Ask *Ask `json:"ask,omitzero"`
}

// Recipients returns the people to whom the ask is addressed, without their deputies. A nil Ask has none.
func (a *Ask) Recipients() []string {
	switch {
	case a == nil:
		return nil
	case a.Assignee != "":
		return []string{a.Assignee}
	}
	return approval.ListMembers(a.Group)
}

// IsOpen reports whether there is an approval requirement.
func (q *ApprovalState) IsOpen() bool { return q.Cause != "" }

// IsOutdated reports whether the service Spec().RenewedBy must resolve Groups again under the organisation orgVersion.
func (q *ApprovalState) IsOutdated(orgVersion int) bool {
	return q.IsOpen() && q.OrgVersion != orgVersion && q.Reply == nil
}

// Spec returns the table entry of q's cause, or the zero Spec if q is not open.
func (q *ApprovalState) Spec() *approval.Spec { return approval.GetSpec(q.Cause) }

// IsAbout reports whether q is open, and people decide on subject.
func (q *ApprovalState) IsAbout(subject approval.Subject) bool { return q.Spec().Subject == subject }

// CurrentApprovals returns the approvals that count toward d.Approval.
func (d *Delegation) CurrentApprovals() []approval.Vote {
	if d.Approval.Spec().StoredIn == approval.StoreWithRequest {
		return d.Policy.Approvals
	}
	return d.Job.Approvals
}

// Tally returns the approver groups of d.Approval with the approvals that count toward them.
func (d *Delegation) Tally() approval.Tally {
	return approval.Tally{Groups: d.Approval.Groups, Approvals: d.CurrentApprovals()}
}

// ListEligibleVotes returns who can answer the open ask now, or nil if there is none.
// findDeputy returns a person's active deputy, or "".
func (d *Delegation) ListEligibleVotes(findDeputy func(person string) string) []approval.Vote {
	ask := d.Approval.Ask
	if ask == nil {
		return nil
	}
	return d.Tally().ListEligibleVotes(ask.Group, ask.Assignee, findDeputy)
}

// SelectPrompt returns the question of the open ask, and the decisions that it takes.
func (d *Delegation) SelectPrompt() approval.Prompt {
	q, conditions := &d.Approval, approval.Always
	addIf := func(holds bool, condition approval.Condition) {
		if holds {
			conditions |= condition
		}
	}
	addIf(q.Ask != nil && q.Ask.Group.Kind == schemas.AskException, approval.IfException)
	addIf(d.Job.HasLateResult, approval.IfLateResult)
	addIf(q.IsAboutInvalidResult(), approval.IfInvalidResult)
	addIf(q.Unreleasable, approval.IfUnreleasable)
	addIf(d.IsFinalReview(), approval.IfFinalReview)
	return q.Spec().SelectPrompt(conditions)
}

// AllowedDecisions returns the answers that the open ask takes, in the order in which to offer them.
func (d *Delegation) AllowedDecisions() []schemas.Decision {
	// A job that its requester executes cannot move to another worker.
	return slices.DeleteFunc(slices.Clone(d.SelectPrompt().Decisions), func(decision schemas.Decision) bool {
		return decision == schemas.Redirect && d.Request.IsInProcess()
	})
}

// IsFinalReview reports whether the open ask is to the person who decides after the last round of rework.
func (d *Delegation) IsFinalReview() bool {
	q := &d.Approval
	return q.Reason == schemas.ReasonReviewRounds && q.Ask != nil && q.Ask.Group.Who == q.Groups[0].Who
}

// HadAsk reports whether an ask with this id is, or ever was, open.
func (d *Delegation) HadAsk(id string) bool {
	n, _ := strconv.Atoi(strings.TrimPrefix(id, d.ID+"-"))
	return n >= 1 && n <= d.AskCount && id == schemas.AskID(d.ID, n)
}

// IsAboutInvalidResult reports whether q concerns a held result that does not fit the Fields.
func (q *ApprovalState) IsAboutInvalidResult() bool {
	return q.IsAbout(approval.SubjectHeldResult) && q.Reason == schemas.ReasonInvalidResult
}

// IsAfterEnd reports whether q is a review of a delegation that has already ended.
func (q *ApprovalState) IsAfterEnd() bool {
	return q.Spec().Subject.IsAfterEnd()
}

// isGrantPending reports whether q has an approval that awaits the policy-checker's approval.granted.
func (q *ApprovalState) isGrantPending() bool {
	return q.Reply != nil && q.Reply.Recheck && q.Reply.Decision == schemas.Approve
}
