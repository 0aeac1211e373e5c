package apidoc

import (
	"fmt"
	"slices"
	"strings"

	"github.com/devir-dev/devir/schemas"
)

// eventDoc describes one kind of stored event.
type eventDoc struct {
	kind        schemas.Kind
	authors     []schemas.Service
	description string
}

var (
	byGateway = []schemas.Service{schemas.Gateway}
	byChecker = []schemas.Service{schemas.PolicyChecker}
	byTracker = []schemas.Service{schemas.CapacityTracker}
	byRouter  = []schemas.Service{schemas.ApprovalRouter}
	byWriter  = []schemas.Service{schemas.AuditWriter}
)

// eventDocs has every event kind, in the order of docs/events.md.
var eventDocs = []eventDoc{
	{schemas.RequestSubmitted, slices.Concat(byGateway, byChecker), "A requester asked for work. The policy-checker writes it for a lookup, with `lookup` and `parent`."},
	{schemas.RequestRepeated, byGateway, "The same request was made again, with `attach` or by a later attempt of its parent, and got this delegation. It has no revision."},
	{schemas.RequestAllowed, byChecker, "Policy allowed it without an approval."},
	{schemas.RequestDenied, slices.Concat(byChecker, byTracker), "Policy refused it, or the worker's queue was full. Final."},
	{schemas.RequestRedirected, slices.Concat(byChecker, byTracker), "It goes to another worker, and is evaluated again."},
	{schemas.RequestEdited, byChecker, "An approver's edit replaced the input, which is evaluated again."},
	{schemas.RequestAssigned, byTracker, "It joined the worker's queue."},
	{schemas.RequestHeld, byTracker, "A `hold` rule keeps it from starting. `hold` names the rule and, if it is known, the end. `request.assigned` releases it."},
	{schemas.RequestDeferred, byGateway, "A take found that a rule on time now applies, that a looked-up fact is stale, or that a budget needs a check, so it is evaluated again before it starts."},
	{schemas.RequestAccepted, byGateway, "The worker took it, and an attempt began."},
	{schemas.RequestRetried, byTracker, "A failed or lost job will run again, without an ask."},
	{schemas.RequestDeclined, byTracker, "It ended because the worker declined. Final."},
	{schemas.RequestFailed, byTracker, "The work failed, or can never be done. Final."},
	{schemas.RequestCancelled, slices.Concat(byGateway, byTracker), "A caller cancelled it, its parent closed or its requester was removed. Final."},
	{schemas.RequestExpired, byTracker, "Its deadline passed. Final."},

	{schemas.ApprovalNeeded, slices.Concat(byChecker, byTracker), "People must decide: an approval, an exception, a review or a stuck job."},
	{schemas.ApprovalAsked, byRouter, "An ask was opened to one approver group."},
	{schemas.ApprovalReminded, byRouter, "Half of the ask's time has passed."},
	{schemas.ApprovalEscalated, byRouter, "The ask timed out, and escalated to a manager."},
	{schemas.ApprovalAnswered, byGateway, "A person answered."},
	{schemas.ApprovalGranted, slices.Concat(byRouter, byChecker), "Every approver group has approved."},
	{schemas.ApprovalRejected, byRouter, "A person's rejection ended it. Final."},
	{schemas.ApprovalExpired, byRouter, "Nobody answered, and the ask could not escalate further. Final."},
	{schemas.ApprovalWithdrawn, slices.Concat(byRouter, byChecker), "A review after the delegation's end got no answer, or a sample's rule is gone."},
	{schemas.ApprovalReopened, byChecker, "Policy denied an answer's edit, redirect or rerun, so its ask is open again."},

	{schemas.ResultProgressed, byGateway, "The worker renewed its lease."},
	{schemas.ResultDeclined, byGateway, "The worker declined."},
	{schemas.ResultFailed, byGateway, "The worker said that the attempt failed."},
	{schemas.ResultEscalated, byGateway, "The worker asked for a person's help, or a call to a remote agent ended without a usable result."},
	{schemas.ResultSubmitted, byGateway, "The worker submitted a result."},
	{schemas.ResultLate, byGateway, "A result came after its attempt had ended. It has no revision."},
	{schemas.ResultUsage, byGateway, "The worker reported usage for an attempt that had ended. It has no revision."},
	{schemas.ResultCounted, byChecker, "The pause rules were evaluated for a usage report or a result. It has no revision."},
	{schemas.ResultAdopted, byRouter, "A person accepted a stuck job's late result, which is checked next."},
	{schemas.ResultReturned, slices.Concat(byRouter, byChecker), "A reviewer sent the job back to the worker."},
	{schemas.ResultDisputed, slices.Concat(byRouter, byChecker), "A reviewer requested a rework after the last round, so the responsible person decides."},
	{schemas.ResultRefused, byChecker, "Policy refused the result. Final."},
	{schemas.ResultPassed, byChecker, "The result was released. Final."},
	{schemas.ResultInspected, byChecker, "The result rules were applied to an unreleased result, after its delegation had ended."},

	{schemas.ReportFiled, byWriter, "The closing report was filed."},
	{schemas.ReportAdded, byGateway, "The requester added its summary. It has no revision."},
	{schemas.ReportFlagged, byRouter, "A result was rejected after its delegation had ended."},
	{schemas.ReportAcknowledged, slices.Concat(byGateway, byWriter), "Identical requests no longer attach to it: the requester has its outcome, or 24 hours have passed. It has no revision."},

	{schemas.ErasureRequested, byGateway, "An admin asked to erase its content, and gave a reason. It has no revision."},
	{schemas.ContentErased, byChecker, "The content of its other events is removed. Its own holds what it adds to each total. It has no revision."},
	{schemas.ErasureUsage, byGateway, "The worker reported usage after an erasure or expiry, and a total counts it. Its content holds only that usage. It has no revision."},
	{schemas.LegalHoldPlaced, byGateway, "An admin exempted it and its descendants from erasure and retention. It has no revision."},
	{schemas.LegalHoldReleased, byGateway, "An admin ended its legal hold. It has no revision."},

	{schemas.ContentExpired, byWriter, "Retention removes the content of the delegations' events up to `through`, but for those in `except`."},
	{schemas.TermStarted, slices.Concat(byChecker, byTracker, byRouter, byWriter, byGateway), "An instance took over its service or, if it is a gateway, the sending to remote agents."},
	{schemas.StallRecorded, byTracker, "Devir could not serve callers for a while, which counts against no worker."},
	{schemas.OrgStaged, byGateway, "One chunk of an organisation's files. Data tables are in its content."},
	{schemas.OrgApplied, byGateway, "The staged files became the current version."},
	{schemas.TokenIssued, byGateway, "A token was registered, by its hash."},
	{schemas.TokenRevoked, byGateway, "Tokens were revoked."},
	{schemas.PauseStarted, slices.Concat(byGateway, byChecker), "A person paused one agent or everyone, or a rule paused one agent."},
	{schemas.PauseEnded, byGateway, "A pause ended."},
	{schemas.DeputyNamed, byGateway, "A person named or withdrew a deputy."},
	{schemas.CancelRequested, byGateway, "A bulk cancellation, after the events that cancelled each delegation."},
	{schemas.KeyRetired, byGateway, "An admin retired the key that signs checkpoints."},
	{schemas.KeyRotated, byWriter, "The next signing key took over, signed by both keys."},
	{schemas.AuditSigned, byGateway, "An observer signed off an agent's period."},
}

// belongsToDelegation reports whether the event is a delegation's.
func (e eventDoc) belongsToDelegation() bool {
	return !e.kind.IsGlobal()
}

// formatAddress returns the event's subject, with an AsyncAPI parameter for each variable token.
func (e eventDoc) formatAddress() string {
	sample := schemas.Event{Kind: e.kind, Source: "{service}", Data: &schemas.EventBase{From: "{from}", To: "{to}"}}
	if e.belongsToDelegation() {
		sample.Delegation = "any"
	}
	return sample.Subject()
}

// formatKindsTable returns eventDocs as a Markdown table.
func formatKindsTable() string {
	rows := []string{kindsHeader, "|---|---|---|"}
	for _, e := range eventDocs {
		authors := make([]string, len(e.authors))
		for i, service := range e.authors {
			authors[i] = string(service)
		}
		rows = append(rows, fmt.Sprintf("| `%s` | %s | %s |", e.kind, strings.Join(authors, ", "), e.description))
	}
	return strings.Join(rows, "\n") + "\n"
}

const kindsHeader = "| Kind | Author | Meaning |"
