// Package auditwriter files the closing report of each delegation, signs the trail, and serves the audit queries.
//
// Reporter is the engine.Service that emits report.filed. The process's segment.Log stores the events with their Merkle
// tree, and KeyStore the key that signs it; package trail specifies what is signed. Service combines the three. It answers
// queries for records and observer reports from the checkpoint's archive, and for histories, events, exports and signed
// checkpoints from the trail.
package auditwriter

import (
	"cmp"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/schemas"
)

// Reporter emits the closing report of each ended delegation. It is stateless.
type Reporter struct{}

// Name implements engine.Service.
func (Reporter) Name() schemas.Service { return schemas.AuditWriter }

// Decide implements engine.Service.
func (Reporter) Decide(tx *engine.ReadTx, d *state.Delegation) engine.Decision {
	if d.Step == state.StepReported && d.AttachKey != "" {
		return decideAttachTimeout(tx, d)
	}
	if d.Step != state.StepEnded {
		return engine.Decision{}
	}
	// A request to an unknown agent is recorded under its requester.
	recorder := d.Request.To
	if d.Request.UnknownTo {
		recorder = d.Request.From
	}
	report := &schemas.ReportFiledData{State: d.State(), ReportTo: findReportRecipient(tx, d), PolicyCheck: describePolicyCheck(d), RecordedBy: recorder}
	report.Observer = report.ReportTo
	if p := tx.Org.Policy(recorder); p != nil {
		report.Observer = p.Observer
	}
	return engine.Emit(schemas.ReportFiled, report)
}

// decideAttachTimeout acknowledges d for its requester once schemas.AttachTimeout has passed.
func decideAttachTimeout(tx *engine.ReadTx, d *state.Delegation) engine.Decision {
	deadline := d.Outcome.Time.Add(schemas.AttachTimeout)
	if !tx.IsDue(deadline) {
		return engine.Decision{WakeAt: deadline}
	}
	return engine.Emit(schemas.ReportAcknowledged, &schemas.ReportAcknowledgedData{TimedOut: true})
}

// findReportRecipient returns the person who receives the report. If the requester has left the organisation, that is an admin.
func findReportRecipient(tx *engine.ReadTx, d *state.Delegation) string {
	if person := cmp.Or(tx.ResponsiblePerson(d.Request.From), tx.ResponsiblePerson(d.Request.Owner)); person != "" {
		return person
	}
	people := tx.Org.People()
	if i := slices.IndexFunc(people, func(p *org.Person) bool { return tx.Org.HasRole(p.ID, org.RoleAdmin) }); i >= 0 {
		return people[i].ID
	}
	return d.Request.Owner
}

// describePolicyCheck summarises the verdict and the approvers, without user content. The text is stored in report.filed.
func describePolicyCheck(d *state.Delegation) string {
	policyState := d.Policy
	var summary string
	switch policyState.Kind {
	case "":
		return "not judged: " + string(d.Outcome.Reason.Code)
	case schemas.VerdictAllow:
		summary = "allowed"
		// An edit or a new policy can make a request allowed after a person has approved it.
		if len(policyState.Approvals) > 0 {
			summary = "approved by " + strings.Join(approval.ListVoters(policyState.Approvals), ", ") + "; then allowed"
		}
	case schemas.VerdictInvalid:
		summary = "invalid"
	case schemas.VerdictDeny:
		summary = "denied: " + string(d.Outcome.Reason.Code)
	default:
		summary = "needed " + strings.Join(policyState.Verdict.Approvals, ", ") + "; not granted"
		if policyState.Granted {
			summary = "approved by " + strings.Join(approval.ListVoters(policyState.Approvals), ", ")
		}
		if policyState.Kind == schemas.VerdictException {
			summary = "exception " + summary
		}
	}
	if d.GetAudit().OriginalInput != nil {
		summary = "edited; " + summary
	}
	if sources := d.ListRedirectSources(); len(sources) > 0 {
		summary = "redirected from " + strings.Join(sources, ", ") + "; " + summary
	}
	if len(policyState.Rules) > 0 {
		summary += "; " + state.CiteRules(policyState.Rules)
	}
	if observed := policyState.Observed; observed != nil && len(observed.Causes) > 0 {
		summary += "; observed: " + string(observed.Kind) + " (" + strings.Join(observed.Causes, ", ") + ")"
	}
	return summary
}
