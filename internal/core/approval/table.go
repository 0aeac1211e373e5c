package approval

import "github.com/devir-dev/devir/schemas"

// GetSpec returns the table entry of cause, which callers must not modify. The empty cause, which
// means that nobody is asked, and an unknown one get the zero Spec, which allows no decision.
func GetSpec(cause schemas.ApprovalCause) *Spec {
	if cause == "" || specs[cause] == nil {
		return &noSpec
	}
	return specs[cause]
}

// IsKnownCause reports whether cause has a table entry.
func IsKnownCause(cause schemas.ApprovalCause) bool { return specs[cause] != nil }

// GetKindSpec returns the table entry of kind, or the zero KindSpec for the empty kind.
func GetKindSpec(kind schemas.AskKind) KindSpec { return kindSpecs[kind] }

var noSpec Spec

var (
	basicDecisions    = []schemas.Decision{schemas.Approve, schemas.Reject, schemas.Redirect}
	reviewDecisions   = []schemas.Decision{schemas.Approve, schemas.Reject, schemas.Redirect, schemas.Revise}
	afterEndDecisions = []schemas.Decision{schemas.Approve, schemas.Reject}
)

var specs = map[schemas.ApprovalCause]*Spec{
	schemas.CausePolicy: {
		Kind: schemas.AskApproval, Subject: SubjectRequest, Routing: RouteByPolicy, RenewedBy: schemas.PolicyChecker,
		StoredIn: StoreWithRequest, OpenState: schemas.AwaitingApproval, RefusedState: schemas.Denied,
		OnGrant: GrantClearsRequest, Note: NoteRecordedOnly,
		Prompts: []Prompt{
			{IfException, "{Request} The policy of {Worker} does not allow that. Allow it once?", basicDecisions},
			{Always, "{Request} That needs approval ({Rules}). Approve it?", basicDecisions},
		},
	},
	schemas.CauseFull: {
		Kind: schemas.AskException, Subject: SubjectJob, Routing: RouteToCommonManager, RenewedBy: schemas.CapacityTracker,
		StoredIn: StoreWithJob, OpenState: schemas.AwaitingApproval, RefusedState: schemas.Denied,
		OnGrant: GrantQueuesJob, Note: NoteRecordedOnly,
		RefusalHint: "Try again later with a new key, or ask another agent.",
		Prompts:     []Prompt{{Always, "{Request} {Reason} Queue it there anyway?", basicDecisions}},
	},
	schemas.CauseDeclined: {
		Kind: schemas.AskException, Subject: SubjectJob, Routing: RouteToCommonManager, RenewedBy: schemas.CapacityTracker,
		StoredIn: StoreWithJob, OpenState: schemas.AwaitingApproval, RefusedState: schemas.Declined,
		OnGrant: GrantQueuesJob, Note: NoteSentToWorker,
		Prompts: []Prompt{{Always, "{Request} {Reason} Queue it there anyway?", basicDecisions}},
	},
	schemas.CauseStuck: {
		Kind: schemas.AskStuck, Subject: SubjectJob, Routing: RouteToResponsible, RenewedBy: schemas.CapacityTracker,
		StoredIn: StoreWithJob, OpenState: schemas.Stuck, RefusedState: schemas.Failed,
		OnGrant: GrantQueuesJob, Note: NoteSentToWorker,
		Prompts: []Prompt{
			{
				IfLateResult,
				"{Request} {Reason} Its result has since arrived, so running it again may repeat the work. Accept the late result?",
				[]schemas.Decision{schemas.Accept, schemas.Approve, schemas.Reject, schemas.Redirect},
			},
			{Always, "{Request} {Reason} Run it again?", basicDecisions},
		},
	},
	schemas.CauseReview: {
		Kind: schemas.AskReview, Subject: SubjectHeldResult, Routing: RouteByPolicy, RenewedBy: schemas.PolicyChecker,
		StoredIn: StoreWithJob, OpenState: schemas.InReview, RefusedState: schemas.Failed,
		OnGrant: GrantPassesResult, Note: NoteRecordedOnly,
		Prompts: []Prompt{
			{
				IfUnreleasable,
				"{Request} {Reason} The work may have been done, but this result cannot be released. Reject it, or have the work done again?",
				[]schemas.Decision{schemas.Reject, schemas.Redirect, schemas.Revise},
			},
			{IfInvalidResult, "{Request} {Reason} The work may have been done. Accept the result without its undeclared members?", reviewDecisions},
			{IfFinalReview, "{Request} After {ReworkCount} reworks the reviewer still objects: {Feedback}. Release the result?", basicDecisions},
			{Always, "{Request} The result is held for review ({Rules}). Release it?", reviewDecisions},
		},
	},
	schemas.CauseSample: {
		Kind: schemas.AskReview, Subject: SubjectReleasedResult, Routing: RouteByPolicy, RenewedBy: schemas.PolicyChecker,
		StoredIn: StoreWithJob, OnGrant: GrantClosesReview, Note: NoteRecordedOnly,
		Prompts: []Prompt{
			{Always, "{Request} The result has been released, and was drawn for review ({Rules}). Is it acceptable?", afterEndDecisions},
		},
	},
	schemas.CauseUnreleased: {
		Kind: schemas.AskReview, Subject: SubjectUnreleasedResult, Routing: RouteByPolicy, RenewedBy: schemas.PolicyChecker,
		StoredIn: StoreWithJob, OnGrant: GrantClosesReview, Note: NoteRecordedOnly,
		Prompts: []Prompt{{
			Always,
			"{Requester} asked {Worker} for {Skill}. The delegation ended as {State}, and the result of attempt {Attempt} " +
				"was not released, but that work may have been done ({Rules}). {Reason} Is it acceptable?",
			afterEndDecisions,
		}},
	},
}

var kindSpecs = map[schemas.AskKind]KindSpec{
	schemas.AskApproval:  {Role: RoleApprover, Title: "Approval needed", WaitingFor: "approval by", ApproveLabel: "Approve"},
	schemas.AskException: {Role: RoleApprover, Title: "Exception needed", WaitingFor: "an exception from", ApproveLabel: "Approve"},
	schemas.AskReview:    {Role: RoleReviewer, Title: "Review needed", WaitingFor: "review by", ApproveLabel: "Approve"},
	schemas.AskStuck:     {Role: RoleSupervisor, Title: "A job is stuck", WaitingFor: "a decision by", ApproveLabel: "Run again"},
}
