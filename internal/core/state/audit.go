package state

import (
	"encoding/json/jsontext"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/schemas"
)

// Audit accumulates, event by event, what the audit log and reports need and the current state would overwrite.
// Unlike Delegation.Timeline it has no size limit: it grows only with asks, answers and distinct rules.
// Versions of a delegation share it, so it is copied before each change.
type Audit struct {
	// Asks holds every ask, oldest first. Only the last can be open.
	Asks []AskRecord `json:"asks,omitempty"`
	// Rules holds the rules that matched a result, or a version of the request that has been replaced.
	Rules []schemas.Rule `json:"rules,omitempty"`
	// OriginalInput is the input before the first edit, and nil without an edit.
	OriginalInput jsontext.Value `json:"original_input,omitzero"`
	// ResultRefused is set if policy refused a result.
	ResultRefused bool `json:"result_refused,omitzero"`
	// UndoneTargets lists the agents that are in Delegation.PreviousWorkers only because an accepted late result undid
	// a redirect to them.
	UndoneTargets []string `json:"undone_targets,omitempty"`
}

// AskRecord is one ask and its answers.
type AskRecord struct {
	Kind schemas.AskKind `json:"kind"`
	// Worker is the delegation's worker when the ask opened.
	Worker   string    `json:"worker"`
	OpenedAt time.Time `json:"opened"`
	// ClosedAt is zero while the ask is open. Reminders and escalations do not close it.
	ClosedAt time.Time                `json:"closed,omitzero"`
	Answers  []schemas.RecordedAnswer `json:"answers,omitempty"`
	// Decided is set if the last of Answers closed the ask. It is unset if the ask expired or was withdrawn without a quorum.
	Decided bool `json:"decided,omitzero"`
}

// Duration returns how long the ask was open, or has been open at now.
func (a AskRecord) Duration(now time.Time) time.Duration {
	return max(0, EarliestTime(a.ClosedAt, now).Sub(a.OpenedAt))
}

// GetAudit returns the zero Audit for a delegation that has none.
func (d *Delegation) GetAudit() Audit {
	if d.Audit == nil {
		return Audit{}
	}
	return *d.Audit
}

// ListRules returns every rule that matched a version of the request or a result.
func (d *Delegation) ListRules() []schemas.Rule {
	return mergeRules(mergeRules(d.GetAudit().Rules, d.Policy.Rules), d.Policy.Observed.GetRules())
}

// mergeRules appends the added rules that rules lacks. A rule that only moved to another line is the same rule.
func mergeRules(rules, added []schemas.Rule) []schemas.Rule {
	for _, rule := range added {
		isSame := func(other schemas.Rule) bool {
			other.Line = rule.Line
			return other == rule
		}
		if !slices.ContainsFunc(rules, isSame) {
			rules = appendCopy(rules, rule)
		}
	}
	return rules
}

// updateAudit records the event e, which has been applied to d. It allocates only if there is something to record.
func (d draft) updateAudit(e *schemas.Event) {
	before := d.base
	if len(before.Policy.Rules) > 0 && !slices.Equal(before.Policy.Rules, d.Policy.Rules) {
		d.recordRules(before.Policy.Rules)
	}
	if observed := before.Policy.Observed.GetRules(); !slices.Equal(observed, d.Policy.Observed.GetRules()) {
		d.recordRules(observed)
	}
	previous, current := before.Approval.Ask, d.Approval.Ask
	if previous != nil && (current == nil || current.ID != previous.ID) {
		d.updateOpenAsk(func(ask *AskRecord) { ask.ClosedAt = e.Time })
	}
	switch p := e.Data.(type) {
	case *schemas.ApprovalAskedData:
		audit := d.mutableAudit()
		audit.Asks = appendCopy(audit.Asks, AskRecord{Kind: p.Group.Kind, Worker: d.Request.To, OpenedAt: e.Time})
	case *schemas.ApprovalAnsweredData:
		d.recordAnswer(e.Time, p)
	case *schemas.ApprovalNeededData:
		if !d.Approval.IsAbout(approval.SubjectRequest) {
			for _, group := range p.Groups {
				d.recordRules(group.Rules)
			}
		}
	case *schemas.ApprovalReopenedData:
		d.removeRefusedAnswer()
	case *schemas.ResultInspectedData:
		d.recordRules(p.Rules)
	case *schemas.ResultPassedData:
		d.recordRules(p.Rules)
		d.recordRules(p.Observed.GetRules())
	case *schemas.TerminalData:
		d.recordRules(p.Rules)
	}
	switch {
	case e.Kind == schemas.ResultRefused:
		d.mutableAudit().ResultRefused = true
	case e.Kind == schemas.RequestEdited && d.GetAudit().OriginalInput == nil:
		d.mutableAudit().OriginalInput = before.Input()
	}
}

// mutableAudit replaces d.Audit with a copy, and returns it. The slices in it remain shared.
func (d draft) mutableAudit() *Audit {
	d.Audit = new(d.GetAudit())
	return d.Audit
}

func (d draft) recordRules(rules []schemas.Rule) {
	if len(rules) > 0 {
		audit := d.mutableAudit()
		audit.Rules = mergeRules(audit.Rules, rules)
	}
}

func (d draft) recordAnswer(at time.Time, p *schemas.ApprovalAnsweredData) {
	answer := schemas.RecordedAnswer{Time: at, By: p.By, Decision: p.Decision, Edited: p.Edited, Target: p.Target}
	if p.For != p.By {
		answer.For = p.For
	}
	// Any answer but a plain approval clears Approval.Ask. A plain approval decides once the group has its quorum.
	current := d.Approval.Ask
	decided := current == nil || d.Tally().HasQuorum(current.Group)
	d.updateOpenAsk(func(ask *AskRecord) {
		answer.Ask = ask.Kind
		ask.Answers, ask.Decided = appendCopy(ask.Answers, answer), decided
		if decided {
			ask.ClosedAt = at
		}
	})
}

// removeRefusedAnswer drops the latest answer, which had no effect, and reopens the record of its ask unless that was withdrawn.
func (d draft) removeRefusedAnswer() {
	asks := slices.Clone(d.GetAudit().Asks)
	if len(asks) == 0 || !asks[len(asks)-1].Decided {
		return
	}
	ask := &asks[len(asks)-1]
	ask.Answers, ask.Decided = ask.Answers[:len(ask.Answers)-1], false
	if len(ask.Answers) == 0 {
		// A checkpoint restores an empty list as nil.
		ask.Answers = nil
	}
	if d.Approval.Ask != nil {
		ask.ClosedAt = time.Time{}
	}
	d.mutableAudit().Asks = asks
}

// updateOpenAsk applies update to a copy of the record of the ask that was open in d.base, if there was one.
func (d draft) updateOpenAsk(update func(*AskRecord)) {
	asks := d.base.GetAudit().Asks
	index := len(asks) - 1
	if index < 0 || !asks[index].ClosedAt.IsZero() {
		return
	}
	audit := d.mutableAudit()
	audit.Asks = slices.Clone(audit.Asks)
	update(&audit.Asks[index])
}
