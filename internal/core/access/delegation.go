package access

import (
	"github.com/devir-dev/devir/internal/core/projection"
	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// ProjectDelegation returns d as the caller may see it, or nil for LevelNone. d may be nil.
func (v Viewer) ProjectDelegation(d *state.Delegation) *schemas.Delegation {
	level := v.AccessLevel(d)
	if level == LevelNone {
		return nil
	}
	d = v.Global.ApplyExpiry(d)
	projected := projection.NewMetadata(v.Global, d, v.ListAnswerers(d))
	projected.MetadataOnly = level == LevelMetadata
	if level > LevelMetadata {
		v.addContent(projected, d, level)
	}
	return projected
}

func (v Viewer) addContent(projected *schemas.Delegation, d *state.Delegation, level Level) {
	projection.AddRequesterContent(projected, d)
	projected.Facts = v.projectFacts(d, d.Policy.Facts)
	if verdict := projected.Verdict; verdict != nil && (len(verdict.Rules) > 0 || verdict.Observed != nil) && !v.MayReadConditions(d) {
		projected.Verdict = new(*verdict)
		projected.Verdict.Rules, projected.Verdict.Observed = removeConditions(verdict.Rules), redactObserved(verdict.Observed)
	}
	if projected.ObservedResult != nil && !v.MayReadConditions(d) {
		projected.ObservedResult = redactObserved(projected.ObservedResult)
	}
	if projected.Report != nil {
		projected.Report.Flag = redactFlag(projected.Report.Flag, level)
	}
	switch {
	case level == LevelFull:
		projection.AddWorkerOutput(projected, d)
	case !v.isWorkerTextWithheld(d, level):
		projected.Message = d.Job.Message
	}
	if IsRunningJob(v.ID, d) {
		// A requester that runs the job itself needs the feedback.
		projected.Feedback = d.Job.Feedback
	}
	projected.Reason, projected.UnreleasedResults = v.projectReason(d, level), v.listUnreleased(d, level)
}

// isWorkerTextWithheld reports whether the worker's text is kept from the caller, because a review could apply and has not passed.
func (v Viewer) isWorkerTextWithheld(d *state.Delegation, level Level) bool {
	mayHold := d.Policy.MayHold || !d.IsFinal() && d.Policy.OrgVersion != v.OrgVersion()
	return level < LevelFull && mayHold && d.State() != schemas.Completed
}

// projectReason returns why d ended or waits for a person, with the worker's message unless that is withheld.
func (v Viewer) projectReason(d *state.Delegation, level Level) *schemas.Reason {
	reason := projection.GetReason(d)
	if reason == nil {
		return nil
	}
	if level < LevelFull {
		reason.Message = removeQuotedCondition(reason.Message)
	}
	v.redactReason(reason, d, level)
	if !v.isWorkerTextWithheld(d, level) {
		projection.AppendWorkerMessage(reason, d)
	}
	return reason
}

// ProjectRecord returns d's audit record as the caller may see it, and false for LevelNone.
func (v Viewer) ProjectRecord(d *state.Delegation) (schemas.AuditRecord, bool) {
	d = v.Global.ApplyExpiry(d)
	r, o, level := d.Request, d.Outcome, v.AccessLevel(d)
	record := schemas.AuditRecord{
		Delegation: d.ID, Time: o.Time, From: r.From, To: r.To, Skill: r.Skill, State: o.State, Risk: d.Policy.Risk,
		PolicyCheck: o.PolicyCheck, RecordedBy: o.RecordedBy, Observer: o.Observer, Cursor: query.GetCursor(d).String(), Erased: d.Erased,
	}
	if level > LevelMetadata {
		record.Reason = v.projectReason(d, level)
		v.addResults(&record, d, level)
	}
	record.Erasure = v.ProjectErasure(d)
	v.addDecisions(&record, d, level)
	return record, level != LevelNone
}
