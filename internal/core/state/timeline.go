package state

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/schemas"
)

// A timeline holds at most maxTimelineEntries, and never evicts its first pinnedTimelineEntries or its last. The trail has them all.
const (
	pinnedTimelineEntries = 20
	maxTimelineEntries    = 100
)

// OmittedEntries summarises what a timeline has evicted.
type OmittedEntries struct {
	Count int            `json:"count"`
	Kinds []schemas.Kind `json:"kinds"`
	// Until is the time of the latest evicted entry.
	Until time.Time `json:"until"`
}

// recordTimelineEntry appends e to d.Timeline. An entry never holds a worker's output, which a review may withhold.
func (d draft) recordTimelineEntry(e *schemas.Event) {
	if !hasTimelineEntry(e.Kind) {
		return
	}
	d.Timeline = appendCopy(d.Timeline, NewTimelineEntry(e))
	if len(d.Timeline) > maxTimelineEntries {
		d.evictTimelineEntry()
	}
}

// hasTimelineEntry excludes legal holds, which the parties to a delegation must not learn of.
func hasTimelineEntry(kind schemas.Kind) bool {
	return kind != schemas.ResultProgressed && kind != schemas.ResultCounted && kind != schemas.LegalHoldPlaced && kind != schemas.LegalHoldReleased
}

// evictTimelineEntry removes the oldest entry of the lowest retention priority, so that no number of notes, late
// results or retries displaces a person's decision.
func (d draft) evictTimelineEntry() {
	index := pinnedTimelineEntries
	for i := pinnedTimelineEntries + 1; i < len(d.Timeline)-1; i++ {
		if getRetentionPriority(d.Timeline[i].Event) < getRetentionPriority(d.Timeline[index].Event) {
			index = i
		}
	}
	var omitted OmittedEntries
	if d.TimelineOmitted != nil {
		omitted = *d.TimelineOmitted
	}
	evicted := d.Timeline[index]
	omitted.Count++
	if !slices.Contains(omitted.Kinds, evicted.Event) {
		omitted.Kinds = appendCopy(omitted.Kinds, evicted.Event)
	}
	if evicted.Time.After(omitted.Until) {
		omitted.Until = evicted.Time
	}
	d.Timeline, d.TimelineOmitted = slices.Delete(d.Timeline, index, index+1), &omitted
}

func getRetentionPriority(kind schemas.Kind) int {
	switch kind {
	case schemas.ReportAdded, schemas.ResultLate, schemas.ResultUsage, schemas.ErasureUsage, schemas.RequestRepeated:
		return 0
	case schemas.ApprovalAsked, schemas.ApprovalEscalated, schemas.ApprovalAnswered, schemas.ApprovalGranted,
		schemas.RequestEdited, schemas.RequestRedirected, schemas.ReportFlagged, schemas.ErasureRequested, schemas.ContentErased:
		return 2
	}
	return 1
}

// NewTimelineEntry returns the timeline entry for e.
func NewTimelineEntry(e *schemas.Event) schemas.TimelineEntry {
	base := e.Data.Base()
	entry := schemas.TimelineEntry{Time: e.Time, Event: e.Kind, By: base.By, Org: base.Org, Detail: describeEvent(e)}
	switch p := e.Data.(type) {
	case *schemas.ApprovalAskedData:
		entry.Ask = p.Group.Kind
	case *schemas.ApprovalAnsweredData:
		entry.Decision, entry.Note = p.Decision, base.GetContent().Message
	case *schemas.EventBase:
		if e.Kind == schemas.ErasureRequested {
			entry.Note = base.GetContent().Message
		}
	}
	return entry
}

func describeEvent(e *schemas.Event) string {
	switch p := e.Data.(type) {
	case *schemas.RequestAllowedData:
		return CiteRules(p.Judgement.Rules)
	case *schemas.TerminalData:
		rules := p.Rules
		if p.Judgement != nil {
			rules = p.Judgement.Rules
		}
		return joinWithColon(string(p.Reason), CiteRules(rules))
	case *schemas.RequestRedirectedData:
		return "to " + p.Target
	case *schemas.ApprovalNeededData:
		return joinWithColon(string(p.Cause), string(p.Reason))
	case *schemas.ApprovalAskedData:
		return joinWithColon(strings.Join(approval.ListMembers(p.Group), ", "), CiteRules(p.Group.Rules))
	case *schemas.ApprovalEscalatedData:
		return "to " + p.Assignee
	case *schemas.ApprovalAnsweredData:
		return describeAnswer(p)
	case *schemas.RequestHeldData:
		return CiteRules([]schemas.Rule{{Name: p.Hold.Rule, File: p.Hold.File, Line: p.Hold.Line}})
	case *schemas.RequestAcceptedData:
		return "attempt " + strconv.Itoa(p.Attempt)
	case *schemas.RequestRetriedData:
		return string(p.Reason)
	case *schemas.ResultPassedData:
		return CiteRules(p.Rules)
	case *schemas.ResultInspectedData:
		return CiteRules(p.Rules)
	case *schemas.ApprovalReopenedData:
		return string(p.Reason)
	case *schemas.ReportAcknowledgedData:
		if p.TimedOut {
			return "timed out"
		}
	case *schemas.ReportFiledData:
		return "to " + p.ReportTo
	case *schemas.ReportFlaggedData:
		return "to " + strings.Join(p.People, ", ")
	}
	return ""
}

func describeAnswer(p *schemas.ApprovalAnsweredData) string {
	text := string(p.Decision)
	if p.Edited {
		text += " with an edit"
	}
	if p.For != p.By {
		text += " for " + p.For
	}
	return text
}

// CiteRules names rules with their files and lines.
func CiteRules(rules []schemas.Rule) string {
	cited := make([]string, len(rules))
	for i, r := range rules {
		cited[i] = fmt.Sprintf("%s (%s:%d)", r.Name, r.File, r.Line)
	}
	return strings.Join(cited, ", ")
}

func joinWithColon(head, tail string) string {
	if tail == "" {
		return head
	}
	return head + ": " + tail
}

// WasNoOp reports whether d.Timeline shows that the event with this kind and time was a no-op. It returns false for
// a kind that has no entry, and for an event whose entry may have been evicted.
func (d *Delegation) WasNoOp(kind schemas.Kind, at time.Time) bool {
	mayBeEvicted := d.TimelineOmitted != nil && slices.Contains(d.TimelineOmitted.Kinds, kind) &&
		!at.Before(d.Timeline[pinnedTimelineEntries-1].Time) && !at.After(d.TimelineOmitted.Until)
	return hasTimelineEntry(kind) && !mayBeEvicted &&
		!slices.ContainsFunc(d.Timeline, func(entry schemas.TimelineEntry) bool { return entry.Event == kind && entry.Time.Equal(at) })
}
