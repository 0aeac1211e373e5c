package access

import (
	"slices"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// NewNotFoundError returns the error for a delegation that does not exist, or for which the caller has LevelNone.
func NewNotFoundError(id string) error {
	return schemas.Errorf(schemas.CodeNotFound, "There is no delegation %q that you may see. `devir list` shows yours.", id)
}

// CheckExportAll returns an error unless the caller may export the whole trail.
// Even without content, that reveals every delegation.
func (v Viewer) CheckExportAll() error {
	if v.IsAuditor() {
		return nil
	}
	return schemas.Errorf(schemas.CodeForbidden,
		"Only an auditor or the operator can export the whole trail. Add --delegation ID to export one that you may see.")
}

// CheckReadEvents returns an error unless the caller may read every event.
func (v Viewer) CheckReadEvents() error {
	if v.IsAuditor() {
		return nil
	}
	return schemas.Errorf(schemas.CodeForbidden, "Only an auditor or the operator can read every event. `devir audit log` shows what you may see.")
}

// MayReadEventKind reports whether a history or an export that the caller may read includes its events of this kind.
// Only admins and auditors learn of a legal hold.
func (v Viewer) MayReadEventKind(kind schemas.Kind) bool {
	return kind != schemas.LegalHoldPlaced && kind != schemas.LegalHoldReleased || v.IsAdmin() || v.IsAuditor()
}

// ProjectErasure returns what the caller may see of d's erasure. It returns nil if d has none.
func (v Viewer) ProjectErasure(d *state.Delegation) *schemas.RecordedErasure {
	if d.Erasure == nil {
		return nil
	}
	erasure, level := &schemas.RecordedErasure{By: d.Erasure.By, Time: d.Erasure.Time}, v.AccessLevel(d)
	switch {
	case v.IsAdmin(), v.IsAuditor(), level == LevelFull && v.IsPerson():
		erasure.Reason = d.Erasure.Reason
	case level <= LevelMetadata:
		return nil
	}
	return erasure
}

// CheckExport returns an error unless the caller may export d's events. Their content has every
// version of the input and of the result, so no agent may export it. d is nil if id is unknown.
func (v Viewer) CheckExport(id string, d *state.Delegation, withContent bool) error {
	if d != nil && v.IsAuditor() {
		return nil
	}
	if err := v.CheckReadHistory(id, d); err != nil {
		return err
	}
	if withContent && (v.AccessLevel(d) < LevelFull || !v.IsPerson()) {
		return schemas.Errorf(schemas.CodeForbidden,
			"The events of %s can hold drafts and unreviewed results that you may not see. Add --no-content.", id)
	}
	// A proof covers an event's bytes, and only its content can be replaced by a digest. Conditions are outside the content.
	hasCondition := slices.ContainsFunc(d.ListRules(), func(rule schemas.Rule) bool { return rule.When != "" })
	if hasCondition && !v.MayReadConditions(d) {
		return schemas.Errorf(schemas.CodeForbidden,
			"The events of %s hold the conditions of its worker's rules, which you may not see. Use `devir audit show`, or ask an auditor for the export.", id)
	}
	return nil
}

// CheckReadHistory returns an error unless the caller may read d's history. d is nil if id is unknown.
func (v Viewer) CheckReadHistory(id string, d *state.Delegation) error {
	switch v.AccessLevel(d) {
	case LevelNone:
		return NewNotFoundError(id)
	case LevelMetadata:
		return schemas.Errorf(schemas.CodeForbidden, "You may see only the parties, skill and state of %s. `devir show` prints them.", id)
	}
	return nil
}

// ProjectHistory returns d with a redacted copy of steps. The caller must have passed CheckReadHistory.
func (v Viewer) ProjectHistory(d *state.Delegation, steps []schemas.HistoryStep) *schemas.History {
	steps, level := slices.Clone(steps), v.AccessLevel(d)
	mayReadConditions := v.MayReadConditions(d)
	for i := range steps {
		if !mayReadConditions {
			steps[i].Rules = removeConditions(steps[i].Rules)
		}
	}
	v.redactNotes(d, level, len(steps), func(index int) *schemas.TimelineEntry { return &steps[index].TimelineEntry })
	return &schemas.History{Delegation: v.ProjectDelegation(d), Steps: steps}
}

// CheckReadAuditReport returns an error unless the caller may read agent's audit report.
func (v Viewer) CheckReadAuditReport(agent string) error {
	if v.IsAuditor() || v.IsPerson() && v.IsOverseerOf(agent) {
		return nil
	}
	return schemas.Errorf(schemas.CodeForbidden,
		"The report on %q is for its observer, the people above it and auditors. `devir audit log` shows what you may see.", agent)
}
