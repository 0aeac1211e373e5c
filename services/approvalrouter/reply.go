package approvalrouter

import (
	"slices"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// applyReply decides the event that follows d.Approval.Reply.
func applyReply(v *engine.ReadTx, d *state.Delegation) engine.Decision {
	reply := d.Approval.Reply
	author := schemas.EventBase{By: reply.By}
	if d.Approval.IsAfterEnd() {
		// A rework or a redirect that raced the delegation's end counts as a rejection.
		return engine.Emit(schemas.ReportFlagged, &schemas.ReportFlaggedData{EventBase: author, People: listFlagReaders(v, d)})
	}
	switch {
	case d.AwaitsAmendmentCheck():
		return engine.Decision{}
	case reply.Decision == schemas.Accept:
		return engine.Emit(schemas.ResultAdopted, &author)
	case reply.Decision == schemas.Revise:
		return engine.DecideRework(v, d)
	}
	rejection := engine.NewTerminalData(d.Approval.Spec().RefusedState, newRejectionReason(d))
	rejection.By = reply.By
	return engine.Emit(schemas.ApprovalRejected, rejection)
}

// listFlagReaders returns the responsible people of both sides of the result under review.
func listFlagReaders(v *engine.ReadTx, d *state.Delegation) []string {
	worker := d.Request.To
	if d.Approval.IsAbout(approval.SubjectUnreleasedResult) {
		worker = d.Unreleased[d.Approval.ResultIndex].Worker
	}
	people := []string{d.Outcome.ReportTo, v.ResponsiblePerson(d.Request.From), v.ResponsiblePerson(worker)}
	people = slices.DeleteFunc(people, func(p string) bool { return p == "" })
	slices.Sort(people)
	return slices.Compact(people)
}

func newRejectionReason(d *state.Delegation) schemas.Reason {
	q := &d.Approval
	subject := "it"
	if q.IsAbout(approval.SubjectHeldResult) {
		subject = "the result"
	}
	reason := engine.NewReason(schemas.ReasonRejected, "%s rejected %s.", q.Reply.By, subject)
	if q.Reply.Reason != "" {
		reason = engine.NewReason(schemas.ReasonRejected, "%s rejected %s: %s", q.Reply.By, subject, q.Reply.Reason)
	}
	// The message about an invalid result names the result's members, which the requester may not see.
	if q.Message != "" && !q.IsAbout(approval.SubjectRequest) && !q.IsAboutInvalidResult() {
		reason.Message = q.Message + " " + reason.Message
	}
	return reason
}
