package state

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// Entry is one version of a delegation in a list. Lists can be filtered and sorted without decompressing their entries.
type Entry struct {
	ID  string
	Seq uint64
	// Summary is the whole delegation or, if that is compressed, only the fields that buildSummary copies.
	Summary   *Delegation
	CreatedAt time.Time
	// AskedAt is when the open ask was made, and RemindAt is its Ask.RemindAt. DueAt is the earlier of its deadline and the
	// request's. All are zero without an open ask.
	AskedAt, RemindAt, DueAt time.Time

	// contentSize is Request.ContentSize, if there is an open ask.
	contentSize int
	// record and events are set if the delegation is compressed.
	record []byte
	events *eventSource
}

func newEntry(d *Delegation) *Entry {
	e := &Entry{ID: d.ID, Seq: d.Seq, Summary: d, CreatedAt: d.Request.CreatedAt}
	if ask := d.Approval.Ask; ask != nil {
		e.AskedAt, e.RemindAt, e.DueAt = ask.AskedAt, ask.RemindAt, EarliestTime(ask.Deadline, d.Request.Deadline)
		e.contentSize = d.Request.ContentSize()
	}
	return e
}

// IsCompressed reports whether ReadDelegation must refold the delegation from its events.
func (e *Entry) IsCompressed() bool { return e.record != nil }

// ReadDelegation returns the whole delegation. If the trail cannot supply its events, it panics, so that its caller fails
// and is retried. Unless the error is transient, it first sets State.Err, which stops the process.
func (e *Entry) ReadDelegation() *Delegation {
	if !e.IsCompressed() {
		return e.Summary
	}
	d, err := Refold(e.record, e.events)
	if err != nil {
		if !isTransientReadError(err) {
			e.events.readErr.CompareAndSwap(nil, new(err))
		}
		panic(err)
	}
	return d
}

// temporaryError is implemented by syscall.Errno.
type temporaryError interface {
	error
	Temporary() bool
}

// isTransientReadError reports whether err is a temporary error of the operating system, such as a lack of file descriptors.
func isTransientReadError(err error) bool {
	cause, isSystemError := errors.AsType[temporaryError](err)
	return isSystemError && cause.Temporary()
}

// HasOpenAsk reports whether the delegation's open ask has this id.
func (e *Entry) HasOpenAsk(id string) bool {
	return e.Summary.Approval.Ask != nil && schemas.DelegationIDFromAsk(id) == e.ID && e.ReadDelegation().Approval.Ask.ID == id
}

// buildSummary returns the fields that filters and access checks read. They are equal for many delegations, which then
// share one summary. Checkpoints store its hash, so a change to it needs a new version of their format.
func (d *Delegation) buildSummary() *Delegation {
	r, ask := d.Request, d.Approval.Ask
	return &Delegation{
		Step: d.Step, PreviousWorkers: d.PreviousWorkers, CoRequesters: d.CoRequesters, NotifiedPeople: d.NotifiedPeople,
		Workers: d.Workers, Outcome: d.Outcome, FactSources: d.FactSources,
		Job:     &Job{Approvals: d.Job.Approvals},
		Request: &Request{From: r.From, To: r.To, Skill: r.Skill, Chain: r.Chain, Urgency: r.Urgency},
		Policy:  &PolicyState{Risk: d.Policy.Risk, Approvals: d.Policy.Approvals},
		Approval: ApprovalState{
			ApprovalRequirement: d.Approval.ApprovalRequirement, OrgVersion: d.Approval.OrgVersion, Ask: &Ask{Group: ask.Group, Assignee: ask.Assignee},
		},
	}
}

func sortBySeq(entries []*Entry) []*Entry {
	slices.SortFunc(entries, func(a, b *Entry) int { return cmp.Compare(a.Seq, b.Seq) })
	return entries
}
