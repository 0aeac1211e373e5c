package state

import (
	"bytes"
	"encoding/json/jsontext"
	"maps"
	"slices"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/internal/protocol/rawjson"
	"github.com/devir-dev/devir/internal/truncate"
	"github.com/devir-dev/devir/schemas"
)

// Limits on Delegation.History. The trail has every event in full.
const (
	maxHistoryEntries     = 50
	maxHistoryReasonBytes = 1000
	maxFieldChanges       = 20
	maxFieldValueBytes    = 200
)

// recordHistory appends e to d.History if a later ask should show it. d is the state before e.
func (d draft) recordHistory(e *schemas.Event) {
	entry, isShown := d.buildHistoryEntry(e)
	if !isShown {
		return
	}
	if len(d.History) == maxHistoryEntries {
		d.History, d.HistoryOmitted = d.History[1:], d.HistoryOmitted+1
	}
	d.History = appendCopy(d.History, entry)
}

func (d *Delegation) buildHistoryEntry(e *schemas.Event) (entry schemas.HistoryEntry, isShown bool) {
	switch p := e.Data.(type) {
	case *schemas.ApprovalAnsweredData:
		entry = d.describeAnswer(p)
	case *schemas.ApprovalEscalatedData:
		entry.Target = p.Assignee
	case *schemas.RequestRetriedData:
		entry.Code = p.Reason
	case *schemas.RequestRedirectedData:
		if p.By != "" {
			// The person's answer is already listed.
			return entry, false
		}
		entry.Target, entry.Code = p.Target, p.Reason
	case *schemas.AttemptData:
		if !p.Inspect {
			return entry, false
		}
		entry.Attempt = p.Attempt
	case *schemas.TerminalData:
		if d.Attempt() == 0 {
			// No ask can follow.
			return entry, false
		}
		entry.Code = p.Reason
		if p.Reason == schemas.ReasonCancelled {
			entry.Reason = truncate.BytesWithEllipsis(p.GetContent().Message, maxHistoryReasonBytes)
		}
	default:
		return entry, false
	}
	entry.Time, entry.Event, entry.By = e.Time, e.Kind, e.Data.Base().By
	if entry.Attempt == 0 {
		entry.Attempt = d.Attempt()
	}
	return entry, true
}

func (d *Delegation) describeAnswer(p *schemas.ApprovalAnsweredData) schemas.HistoryEntry {
	content := p.GetContent()
	entry := schemas.HistoryEntry{
		Ask: d.Approval.Ask.Group.Kind, Decision: p.Decision, Target: p.Target, Reason: truncate.BytesWithEllipsis(content.Message, maxHistoryReasonBytes),
	}
	if p.For != p.By {
		entry.For = p.For
	}
	if d.Approval.IsAbout(approval.SubjectUnreleasedResult) {
		entry.Attempt = d.Unreleased[d.Approval.ResultIndex].Attempt
	}
	if p.Edited {
		entry.Changes, entry.ChangesOmitted = diffInputs(d.Input(), content.Input)
	}
	return entry
}

// diffInputs lists, by name, the top-level members that differ between two objects.
func diffInputs(before, after jsontext.Value) (changes []schemas.FieldChange, omitted int) {
	old, edited := maps.Collect(rawjson.IterateChildren(before)), maps.Collect(rawjson.IterateChildren(after))
	names := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(edited))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		switch {
		case bytes.Equal(old[name], edited[name]):
		case len(changes) == maxFieldChanges:
			omitted++
		default:
			changes = append(changes, schemas.FieldChange{
				Field: truncate.BytesWithEllipsis(name, maxFieldValueBytes), Before: truncateValue(old[name]), After: truncateValue(edited[name]),
			})
		}
	}
	return changes, omitted
}

// truncateValue returns a copy of value or, past maxFieldValueBytes, a JSON string with the start of its text.
func truncateValue(value jsontext.Value) jsontext.Value {
	if len(value) <= maxFieldValueBytes {
		return value.Clone()
	}
	// AppendQuote replaces invalid UTF-8, so its output is usable despite an error.
	quoted, _ := jsontext.AppendQuote(nil, truncate.BytesWithEllipsis(string(value), maxFieldValueBytes))
	return quoted
}

// reopenAsk applies approval.reopened: the latest answer is marked as refused, and its ask is open again.
func (d draft) reopenAsk(p *schemas.ApprovalReopenedData) {
	d.Approval.Ask, d.Approval.Reply = d.Approval.Reply.Ask, nil
	d.History = slices.Clone(d.History)
	for index, entry := range slices.Backward(d.History) {
		if entry.Event == schemas.ApprovalAnswered {
			d.History[index].Refusal = &schemas.Reason{Code: p.Reason, Message: p.GetContent().Message}
			return
		}
	}
}

// FindRefusedAnswer returns the history entry with the given number, counted from 1, if policy refused that answer.
func (d *Delegation) FindRefusedAnswer(number int) *schemas.HistoryEntry {
	index := number - 1 - d.HistoryOmitted
	if index < 0 || index >= len(d.History) || d.History[index].Refusal == nil {
		return nil
	}
	return &d.History[index]
}

// AwaitsAmendmentCheck reports whether the policy-checker has yet to evaluate a person's edit or redirect, or
// an answer with Reply.Recheck.
func (d *Delegation) AwaitsAmendmentCheck() bool {
	reply := d.Approval.Reply
	return d.Step == StepAsking && reply != nil && (reply.Decision == schemas.Approve || reply.Decision == schemas.Redirect || reply.Recheck)
}
