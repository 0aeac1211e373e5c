package access

import (
	"bytes"
	"encoding/json/jsontext"
	"maps"
	"slices"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/protocol/rawjson"
	"github.com/devir-dev/devir/schemas"
)

// addDecisions sets record's approvers and reviewers and, above LevelMetadata, its answers, input changes and rules.
func (v Viewer) addDecisions(record *schemas.AuditRecord, d *state.Delegation, level Level) {
	var answers []schemas.RecordedAnswer
	for _, ask := range d.GetAudit().Asks {
		answers = append(answers, ask.Answers...)
	}
	for _, answer := range answers {
		switch role := approval.GetKindSpec(answer.Ask).Role; {
		case role == approval.RoleReviewer:
			record.Reviewers = approval.AppendUnique(record.Reviewers, answer.By)
		case role == approval.RoleApprover && answer.Decision == schemas.Approve:
			record.Approvers = approval.AppendUnique(record.Approvers, answer.By)
		}
	}
	if level <= LevelMetadata {
		return
	}
	record.Answers, record.Changes = answers, v.ListInputChanges(d)
	for _, rule := range d.ListRules() {
		// A condition can list other people's data, so a record only cites the rule.
		record.Rules = append(record.Rules, schemas.Rule{Name: rule.Name, File: rule.File, Line: rule.Line, Mode: rule.Mode})
	}
}

// ListInputChanges lists the fields in which d's input differs from what was requested, if it was edited.
// No agent but the requester gets them, since an edit may have removed a value that the worker must not see.
func (v Viewer) ListInputChanges(d *state.Delegation) (changes []schemas.InputChange) {
	original := d.GetAudit().OriginalInput
	if original == nil || v.AccessLevel(d) <= LevelMetadata || v.IsAgent() && v.ID != d.Request.From {
		return nil
	}
	requested, edited := maps.Collect(rawjson.IterateChildren(original)), maps.Collect(rawjson.IterateChildren(d.Input()))
	fields := slices.AppendSeq(slices.Collect(maps.Keys(requested)), maps.Keys(edited))
	slices.Sort(fields)
	for _, field := range slices.Compact(fields) {
		from, to := compactJSON(requested[field]), compactJSON(edited[field])
		if !bytes.Equal(from, to) {
			changes = append(changes, schemas.InputChange{Field: field, From: from, To: to})
		}
	}
	return changes
}

// compactJSON returns a copy of value without insignificant whitespace. Numbers keep their digits.
func compactJSON(value jsontext.Value) jsontext.Value {
	compact := value.Clone()
	_ = compact.Compact() // It fails only for a nil value, which stays nil.
	return compact
}
