package approval

import (
	"slices"
	"strconv"
	"strings"

	"github.com/devir-dev/devir/schemas"
)

// Spec is all that depends on the cause of an ask. The zero value of each enumeration
// is invalid, so that an entry cannot leave one out.
type Spec struct {
	// Kind is the kind of its asks. A policy verdict sets schemas.AskException on the groups that decide on an exception.
	Kind    schemas.AskKind
	Subject Subject
	Routing Routing
	// RenewedBy is the service that resolves the approver groups again after the organisation has changed.
	RenewedBy schemas.Service
	StoredIn  Store
	// OpenState is the delegation's state while people are asked, and RefusedState its final state if they
	// reject it or nobody is eligible. Both are empty if the delegation has already ended.
	OpenState, RefusedState schemas.State
	// RefusalHint is optional advice to the requester, for when the policy refuses without asking anyone.
	RefusalHint string
	OnGrant     GrantEffect
	Note        NoteUse
	// Prompts is in order of precedence. The last has the condition Always.
	Prompts []Prompt
}

// Subject is what people decide on.
type Subject int

// The subjects.
const (
	SubjectRequest          Subject = iota + 1 // a request that policy does not allow by itself
	SubjectJob                                 // a cleared request that its worker cannot take or finish
	SubjectHeldResult                          // a result that is withheld from the requester
	SubjectReleasedResult                      // a result that the requester already has
	SubjectUnreleasedResult                    // a result of a delegation that ended without releasing it
)

// IsAfterEnd reports whether the delegation has already ended, so that a rejection only flags its report.
func (s Subject) IsAfterEnd() bool { return s == SubjectReleasedResult || s == SubjectUnreleasedResult }

// Routing says how the approver groups are chosen.
type Routing int

// The routings.
const (
	RouteByPolicy        Routing = iota + 1 // the groups that the worker's policy names
	RouteToCommonManager                    // the nearest manager of both the requester and the worker
	RouteToResponsible                      // the person responsible for the worker of the latest attempt
)

// Store says where a delegation keeps the approvals that it has been given.
type Store int

// The stores.
const (
	StoreWithRequest Store = iota + 1 // with the version of the request, until an edit or a redirect replaces it
	StoreWithJob                      // with the job, until the cause or the result changes
)

// GrantEffect is what follows once every approver group has its quorum.
type GrantEffect int

// The effects.
const (
	GrantClearsRequest GrantEffect = iota + 1 // the request goes on to admission
	GrantQueuesJob                            // the job is queued, even if the queue is full
	GrantPassesResult                         // the result returns to the policy-checker for release
	GrantClosesReview                         // only the review ends
)

// NoteUse says who gets the reason that a person gives with an approval.
type NoteUse int

// The uses.
const (
	NoteRecordedOnly NoteUse = iota + 1
	NoteSentToWorker         // the worker gets it as feedback with the next attempt
)

// Condition is a set of facts about an open ask that select its Prompt.
type Condition uint

// The conditions.
const (
	Always          Condition = 0
	IfException     Condition = 1 << iota // the group decides on an exception
	IfLateResult                          // the latest attempt sent a result after it had ended
	IfInvalidResult                       // the result does not fit the skill's Fields
	IfUnreleasable                        // it would not fit without its undeclared members either
	IfFinalReview                         // the group decides after the last round of rework
)

// Prompt is a question and the answers that it takes.
type Prompt struct {
	When Condition
	// Question has placeholders for the fields of QuestionValues, such as {Request}.
	Question string
	// Decisions is in the order in which to offer them. Callers must not modify it.
	Decisions []schemas.Decision
}

// SelectPrompt returns the first prompt whose condition is in conditions.
func (s *Spec) SelectPrompt(conditions Condition) Prompt {
	for _, prompt := range s.Prompts {
		if prompt.When&conditions == prompt.When {
			return prompt
		}
	}
	return Prompt{}
}

// OffersLateResult reports whether the ask shows a late result, and lets a person accept it.
func (s *Spec) OffersLateResult() bool {
	return slices.Contains(s.SelectPrompt(IfLateResult).Decisions, schemas.Accept)
}

// QuestionValues holds the values of the placeholders in Prompt.Question.
type QuestionValues struct {
	// Request says in full sentences who asks whom for what.
	Request string
	// Reason says in full sentences why people are asked. It may be empty.
	Reason string
	// Rules names the rules that call for the approver group.
	Rules                    []string
	Requester, Worker, Skill string
	State                    schemas.State
	Attempt, ReworkCount     int
	// Feedback is the latest reviewer's objection.
	Feedback string
}

// FormatQuestion fills in p.Question. Placeholders inside the values stay as they are.
func (p Prompt) FormatQuestion(v QuestionValues) string {
	var reason, rules string
	if v.Reason != "" {
		reason = " " + v.Reason
	}
	if len(v.Rules) > 0 {
		rules = " (" + strings.Join(v.Rules, "; ") + ")"
	}
	// The placeholders of optional values include their leading space.
	return strings.NewReplacer(
		"{Request}", v.Request, " {Reason}", reason, " ({Rules})", rules,
		"{Requester}", v.Requester, "{Worker}", v.Worker, "{Skill}", v.Skill, "{State}", string(v.State),
		"{Attempt}", strconv.Itoa(v.Attempt), "{ReworkCount}", strconv.Itoa(v.ReworkCount), "{Feedback}", strconv.Quote(v.Feedback),
	).Replace(p.Question)
}

// KindSpec is all that depends on a schemas.AskKind, for code that has an ask but not its cause.
type KindSpec struct {
	Role Role
	// Title heads a notification.
	Title string
	// WaitingFor precedes the names of those who can answer, in a delegation's status.
	WaitingFor string
	// ApproveLabel is the text of the button for schemas.Approve.
	ApproveLabel string
}

// Role is the capacity in which a person answers an ask.
type Role int

// The roles.
const (
	RoleApprover   Role = iota + 1 // permits a request, and may edit its input
	RoleReviewer                   // reviews a result
	RoleSupervisor                 // decides whether a job runs again
)

// CanEditInput reports whether an approval of this kind may change the request's input.
func (k KindSpec) CanEditInput() bool { return k.Role == RoleApprover }
