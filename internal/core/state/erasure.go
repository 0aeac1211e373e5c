package state

import (
	"encoding/json/jsontext"
	"slices"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// Erasure is an admin's request to erase a delegation's content.
type Erasure struct {
	By     string    `json:"by"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
	// ErasedSeq is the stream sequence of content.erased, or 0 before that.
	ErasedSeq uint64 `json:"erased_seq,omitzero"`
	// LateSpenders is what ListLateSpenders returned before the content was removed.
	LateSpenders []string `json:"late_spenders,omitempty"`
}

// IsErasurePending reports whether d has an erasure.requested event, and no content.erased yet.
func (d *Delegation) IsErasurePending() bool { return d.Erasure != nil && d.Erasure.ErasedSeq == 0 }

// CanCompleteErasure reports whether content.erased may be d's next event.
func (d *Delegation) CanCompleteErasure() bool {
	return d.IsErasurePending() && d.Step == StepReported && !d.AwaitsPauseCheck()
}

// RefusesContent reports whether d's later events must be stored without erasable content.
func (d *Delegation) RefusesContent() bool { return d.Erased || d.Erasure != nil }

// NewErasedData returns the payload of d's content.erased event. residue may be nil.
func (d *Delegation) NewErasedData(residue jsontext.Value) *schemas.ContentErasedData {
	data := &schemas.ContentErasedData{FirstSeq: d.Seq, VoidSeqs: d.VoidSeqs, LateSpenders: d.ListLateSpenders()}
	if residue != nil {
		data.Content = &schemas.Content{Residue: residue}
	}
	return data
}

// beginErasure applies erasure.requested. It ends the reviews of unreleased results, since nobody can read those any more.
func (d draft) beginErasure(e *schemas.Event) {
	base := e.Data.Base()
	d.Erasure = &Erasure{By: base.By, Time: e.Time, Reason: base.GetContent().Message}
	d.Unreleased = mapCopy(d.Unreleased, func(r *UnreleasedResult) {
		if r.Pending && r.Outcome == "" {
			r.Outcome = schemas.OutcomeUnanswered
		}
		r.Pending = false
	})
}

// completeErasure applies content.erased.
func (d draft) completeErasure(seq uint64, p *schemas.ContentErasedData) {
	erasure := *d.Erasure
	erasure.ErasedSeq, erasure.LateSpenders = seq, p.LateSpenders
	d.Erasure, d.Residue = &erasure, p.GetContent().Residue
	d.removeContent()
}

// dropErasedContent runs after each applied event e. It removes d's content if e has lost its own, or has added some to an erased d.
func (d draft) dropErasedContent(e *schemas.Event) {
	if e.Kind.HasErasableContent() && (e.ContentRemoved && !d.Erased || d.Erased && e.Data.Base().Content != nil) {
		d.removeContent()
	}
}

// recordFactSources adds the earlier delegations whose values e stores to d.FactSources.
func (d draft) recordFactSources(e *schemas.Event) {
	content := e.Data.Base().Content
	if content == nil {
		return
	}
	for _, fact := range content.Facts {
		if fact.Kind == schemas.FactDelegation && fact.Delegation != "" {
			d.FactSources = withItems(d.FactSources, fact.Delegation)
		}
	}
}

// recordVoidSubmission adds c.Seq to the VoidSeqs of the delegation whose content the no-op c.Event copies, if it is a
// request.submitted under an id that no delegation has.
func (s *State) recordVoidSubmission(c *Change) {
	p, isSubmission := c.Event.Data.(*schemas.RequestSubmittedData)
	if !isSubmission || s.Get(c.Event.Delegation) != nil {
		return
	}
	ownerID := s.FindAttachable(p.AttachKey)
	if p.Lookup > 0 {
		ownerID = p.Parent
	}
	if p.Lookup == 0 && ownerID == "" {
		// The key's other use was a command that made no delegation of this id, such as a request that attached.
		if receipt := s.GetReceipt(p.Command); receipt != nil {
			ownerID = receipt.Subject
		}
	}
	if owner := s.Get(ownerID); owner != nil {
		next := *owner
		next.VoidSeqs = appendCopy(owner.VoidSeqs, c.Seq)
		s.replaceAncestor(c, owner, &next)
	}
}

// WithoutContent returns d as its events give it in their leaf form. It keeps Erasure and Residue.
func (d *Delegation) WithoutContent() *Delegation {
	next := newDraft(d)
	next.removeContent()
	return next.finishVersion()
}

// removeContent clears every field that derives from a schemas.Content of a kind with HasErasableContent.
func (d draft) removeContent() {
	d.Erased, d.Usage, d.FactSources = true, nil, nil
	d.mutableRequest().removeContent()
	if d.Policy != emptyDelegation.Policy {
		d.mutablePolicy().removeContent()
	}
	if !d.Job.IsZero() {
		d.mutableJob().removeContent()
	}
	if !d.Outcome.IsZero() {
		d.mutableOutcome().removeContent()
	}
	d.Approval.removeContent()
	if d.Superseded != nil {
		d.Superseded = new(*d.Superseded)
		d.Superseded.Request.removeContent()
		d.Superseded.Policy.removeContent()
	}
	if d.Audit != nil {
		d.mutableAudit().OriginalInput = nil
	}
	d.PreviousVersions = mapCopy(d.PreviousVersions, func(v *RequestVersion) { v.Input, v.Facts = nil, nil })
	d.Unreleased = mapCopy(d.Unreleased, func(r *UnreleasedResult) { r.Result, r.Position.Totals = nil, nil })
	d.History = mapCopy(d.History, func(entry *schemas.HistoryEntry) {
		entry.Reason, entry.Changes, entry.ChangesOmitted = "", nil, 0
		if entry.Refusal != nil {
			entry.Refusal = &schemas.Reason{Code: entry.Refusal.Code}
		}
	})
	d.Timeline = mapCopy(d.Timeline, func(entry *schemas.TimelineEntry) {
		if entry.Event.HasErasableContent() {
			entry.Note = ""
		}
	})
}

func (r *Request) removeContent() {
	r.Input, r.Task, r.Resources, r.Context, r.Digest = nil, "", nil, "", ""
}

func (p *PolicyState) removeContent() {
	p.Input, p.Totals, p.Facts, p.SupersededFacts, p.Observed = nil, nil, nil, nil, p.Observed.WithMessage("")
}

func (j *Job) removeContent() {
	j.Executor, j.Remote.Task, j.Message, j.Feedback = "", "", "", ""
	j.Result, j.LateResult, j.ResultPosition.Totals = nil, nil, nil
}

func (o *Outcome) removeContent() {
	o.Reason.Message, o.Summary, o.ObservedResult = "", "", o.ObservedResult.WithMessage("")
	if o.Flag != nil {
		o.Flag = new(*o.Flag)
		o.Flag.Reason = ""
	}
}

func (q *ApprovalState) removeContent() {
	q.Message, q.EvaluatedValues = "", nil
	if q.Reply != nil {
		q.Reply = new(*q.Reply)
		q.Reply.Input, q.Reply.Reason = nil, ""
	}
}

// mapCopy returns a copy of list in which update has modified each item.
func mapCopy[T any](list []T, update func(*T)) []T {
	list = slices.Clone(list)
	for index := range list {
		update(&list[index])
	}
	return list
}
