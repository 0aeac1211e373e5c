// Package projection converts the state machine's delegations to their wire form, in layers of increasing
// sensitivity: NewMetadata, AddRequesterContent, AddWorkerOutput.
//
// It authorises and redacts nothing. Every interface must go through package access, which selects the layers
// that a caller may see. Only client/replay, whose caller reads the raw stream anyway, uses NewUnredacted.
// This package must not import the policy compiler, so that client/replay does not link it.
package projection

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// maxUnreleasedBytes bounds the results in one list of schemas.UnreleasedResult.
const maxUnreleasedBytes = 1 << 20

// NewUnredacted returns d with every layer, as an auditor sees it.
func NewUnredacted(global *state.GlobalState, d *state.Delegation, answerers []string) *schemas.Delegation {
	out := NewMetadata(global, d, answerers)
	AddRequesterContent(out, d)
	AddWorkerOutput(out, d)
	out.UnreleasedResults = ListUnreleased(d)
	out.Reason = GetReason(d)
	if out.Reason != nil {
		AppendWorkerMessage(out.Reason, d)
	}
	return out
}

// NewMetadata returns d's parties, skill and state, without content. answerers lists who can answer its open ask now.
func NewMetadata(global *state.GlobalState, d *state.Delegation, answerers []string) *schemas.Delegation {
	r := d.Request
	out := &schemas.Delegation{
		ID: d.ID, State: d.State(), From: r.From, To: r.To, Skill: r.Skill, Attempt: d.Attempt(), Revision: d.EffectiveRevision,
		Chain: BuildChain(d), Parent: r.Parent, WaitingFor: answerers, Waiting: DescribeWaiting(global, d, answerers),
		Created: r.CreatedAt, Closed: d.Outcome.Time, Deadline: r.Deadline, Urgency: GetUrgency(d), Erased: d.Erased,
	}
	if r.Detached {
		out.Parent = schemas.NoParent
	}
	return out
}

// AddRequesterContent adds d's request, verdict, released result and report to out.
// out.Verdict and out.Report.Flag point into d, so copy them before redacting.
func AddRequesterContent(out *schemas.Delegation, d *state.Delegation) {
	r, o := d.Request, d.Outcome
	out.Input, out.Task, out.Estimate, out.Resources = d.Input(), r.Task, r.Estimate, r.Resources
	out.Traceparent, out.Context, out.Currencies = r.Traceparent, r.Context, d.Policy.Currencies
	out.Attachable = d.AttachKey != ""
	out.Edited = slices.ContainsFunc(d.Timeline, func(entry schemas.TimelineEntry) bool { return entry.Event == schemas.RequestEdited })
	out.Execute, out.Executor = r.IsInProcess(), d.Job.Executor
	if d.Policy.OrgVersion != 0 {
		out.Verdict, out.OrgVersion = &d.Policy.Verdict, d.Policy.OrgVersion
	}
	if d.Step == state.StepRunning {
		out.Lease = d.Job.Scheduling.Lease
	}
	if out.State == schemas.Completed {
		out.Result, out.ObservedResult = d.Job.Result, o.ObservedResult
	}
	if attempts := d.ListAttemptUsage(); len(attempts) > 0 {
		out.Usage = new(schemas.SumUsage(attempts))
		if out.Usage.Currency == schemas.MixedCurrencies {
			out.Usage.Currency = ""
		}
		if len(attempts) > 1 {
			out.AttemptUsage = attempts
		}
	}
	if d.Step == state.StepReported {
		out.Report = &schemas.Report{To: o.ReportTo, InNameOf: r.From, Summary: o.Summary, Flag: o.Flag}
	}
}

// AddWorkerOutput adds to out the worker's result and message, whether or not released, and the feedback to the worker.
func AddWorkerOutput(out *schemas.Delegation, d *state.Delegation) {
	out.Result, out.Message, out.Feedback = d.Job.Result, d.Job.Message, d.Job.Feedback
	if d.Job.Remote.URL != "" {
		out.Remote, out.ApprovedBy = &d.Job.Remote, approval.ListVoters(d.Policy.Approvals)
	}
}

// GetReason returns a copy of the reason why d ended or waits for a person, or nil if it has none.
func GetReason(d *state.Delegation) *schemas.Reason {
	reason := d.Outcome.Reason
	if !d.IsFinal() {
		reason = schemas.Reason{Code: d.Approval.Reason, Message: d.Approval.Message}
	}
	if d.Erased && reason.Code != "" {
		reason.Message = "The details have been erased."
	}
	if reason.Message == "" {
		return nil
	}
	if mayInviteDuplicate(d) {
		// The warning comes first, so that truncation keeps it.
		reason.Message = "A worker has already taken this job, so the work may have been done. Check that before you request it again. " + reason.Message
	}
	return new(reason)
}

// mayInviteDuplicate reports whether d may have run, yet ended with a reason that reads as if it had not.
func mayInviteDuplicate(d *state.Delegation) bool {
	o := d.Outcome
	if o.State == schemas.Declined {
		// The last attempt did no work.
		return d.Attempt() > 1
	}
	return d.Attempt() > 0 && (o.State == schemas.Denied || o.State == schemas.Failed && o.Reason.Code == schemas.ReasonRemoved)
}

// AppendWorkerMessage appends the worker's message to reason, if the worker declined, failed or escalated d.
func AppendWorkerMessage(reason *schemas.Reason, d *state.Delegation) {
	isByWorker := slices.Contains([]schemas.ReasonCode{schemas.ReasonDeclined, schemas.ReasonFailed, schemas.ReasonEscalated}, reason.Code)
	switch {
	case !isByWorker || d.Job.Message == "":
	case d.Job.Remote.URL != "":
		// The connector may have written the message.
		reason.Message += " Details: " + d.Job.Message
	default:
		reason.Message += " It said: " + d.Job.Message
	}
}

// ListUnreleased returns d's unreleased results, or nil. The oldest lose their Result if the total exceeds maxUnreleasedBytes.
func ListUnreleased(d *state.Delegation) []schemas.UnreleasedResult {
	if len(d.Unreleased) == 0 {
		return nil
	}
	results, totalBytes := make([]schemas.UnreleasedResult, len(d.Unreleased)), 0
	for index, stored := range slices.Backward(d.Unreleased) {
		result := stored.UnreleasedResult
		if stored.Pending {
			result.Outcome = schemas.OutcomePending
		}
		totalBytes += len(result.Result)
		if totalBytes > maxUnreleasedBytes {
			result.Result = nil
		}
		results[index] = result
	}
	return results
}

// BuildChain returns the parties of d, from its originator to its worker.
func BuildChain(d *state.Delegation) []string {
	return slices.Concat(d.Request.Chain, []string{d.Request.To})
}

// GetUrgency returns the urgency of d, with its default applied.
func GetUrgency(d *state.Delegation) schemas.Urgency {
	return cmp.Or(d.Request.Urgency, schemas.UrgencyNormal)
}

// describeStart returns the WaitStatus.For of a queued job whose worker is not paused.
func describeStart(global *state.GlobalState, r *state.Request) string {
	switch {
	case !r.IsInProcess():
		return r.To + " to take it"
	case global.IsPaused(r.From):
		return r.From + " to be resumed"
	}
	return r.From + " to start it in a free slot of " + r.To
}

// describeHold returns the WaitStatus of a held job. For includes the end, since most interfaces show only that member.
func describeHold(hold schemas.Hold) schemas.WaitStatus {
	end := "at an unknown time"
	if !hold.Until.IsZero() {
		end = "at " + hold.Until.UTC().Format(time.RFC3339)
	}
	return schemas.WaitStatus{For: `the hold "` + hold.Rule + `" to end, ` + end, Hold: &hold, Until: hold.Until}
}

// DescribeWaiting returns what d waits for, or nil if it is final and has no open ask. answerers lists who can answer that ask now.
func DescribeWaiting(global *state.GlobalState, d *state.Delegation, answerers []string) *schemas.WaitStatus {
	var waiting schemas.WaitStatus
	switch worker, ask := d.Request.To, d.Approval.Ask; {
	case len(answerers) > 0:
		waiting = schemas.WaitStatus{For: approval.GetKindSpec(ask.Group.Kind).WaitingFor + " " + strings.Join(answerers, " or "), Ask: ask.ID, Until: ask.Deadline}
	case d.IsFinal():
		return nil
	case d.AwaitsVerdict(global.Org.Version) && len(d.ListPendingLookups()) > 0:
		waiting.For = "its lookups"
	case d.AwaitsVerdict(global.Org.Version), d.Step == state.StepChecking, d.AwaitsAmendmentCheck():
		waiting.For = "the " + string(schemas.PolicyChecker)
	case d.Step == state.StepAsking:
		waiting.For = "the " + string(schemas.ApprovalRouter)
	case d.Job.Hold != nil:
		waiting = describeHold(*d.Job.Hold)
	case d.Step == state.StepQueued && global.IsPaused(worker):
		waiting.For = worker + " to be resumed"
	case d.Step == state.StepQueued:
		waiting = schemas.WaitStatus{For: describeStart(global, d.Request), Until: global.StartDeadline(d)}
	case d.Step == state.StepRunning:
		waiting = schemas.WaitStatus{For: d.Request.GetHolder() + " to finish or report progress", Until: state.EarliestTime(global.LeaseDeadline(d), global.RunDeadline(d))}
	default:
		waiting.For = "the " + string(schemas.CapacityTracker)
	}
	if !d.IsFinal() {
		waiting.Until = state.EarliestTime(waiting.Until, d.Request.Deadline)
	}
	return &waiting
}
