package state

import (
	"cmp"
	"fmt"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// EventReader reads the stored event at a stream sequence, in its leaf form if its content has been removed.
// It must be safe for concurrent use.
type EventReader interface {
	ReadEvent(seq uint64) ([]byte, error)
}

// emptyGlobalState stands in for the global state in a refold. Whatever an event derives from it is in externalValues.
var emptyGlobalState GlobalState

// externalValues holds the parts of a delegation that do not follow from the events of its lineage. None is content.
// A new field of Delegation belongs here only if it derives from the global state or from another delegation's event.
type externalValues struct {
	revision, effectiveRevision int
	// isErased is set as soon as the content is erased, which is before the trail loses it.
	isErased bool
	// These four are fields of Request, and are set at submission.
	parent, root               string
	whilePaused, pastTreeLimit bool
	// These three are fields of Job, on the clocks of GlobalState.
	queuedAt, startedAt, lastHeartbeatAt time.Time

	pauseCheck      PauseCheck
	tree            []DescendantRef
	lookups         []LookupRef
	usedLookupCount int
	voidSeqs        []uint64
}

func (d *Delegation) getExternalValues() externalValues {
	r, j := d.Request, d.Job
	return externalValues{
		revision: d.Revision, effectiveRevision: d.EffectiveRevision, isErased: d.Erased,
		parent: r.Parent, root: r.Root, whilePaused: r.WhilePaused, pastTreeLimit: r.PastTreeLimit,
		queuedAt: j.QueuedAt, startedAt: j.StartedAt, lastHeartbeatAt: j.LastHeartbeatAt,
		pauseCheck: *cmp.Or(d.PauseCheck, &PauseCheck{}),
		tree:       d.Tree, lookups: d.Lookups, usedLookupCount: d.UsedLookupCount, voidSeqs: d.VoidSeqs,
	}
}

// setExternalValues sets the values of x that can change after submission, but for isErased.
func (d draft) setExternalValues(x *externalValues) {
	d.Revision, d.EffectiveRevision = x.revision, x.effectiveRevision
	d.Tree, d.Lookups, d.UsedLookupCount, d.VoidSeqs = x.tree, x.lookups, x.usedLookupCount, x.voidSeqs
	if x.pauseCheck.Count > 0 {
		d.PauseCheck = new(x.pauseCheck)
	}
	if !d.Job.IsZero() {
		j := d.mutableJob()
		j.QueuedAt, j.StartedAt, j.LastHeartbeatAt = x.queuedAt, x.startedAt, x.lastHeartbeatAt
	}
}

// codeRecord defines the format of a delegation's record. A change to it needs a new version of the checkpoint's format.
func (c *codec) codeRecord(seqs *[]uint64, x *externalValues) {
	var previous uint64
	c.codeList(seqs, func(seq *uint64) {
		gap := *seq - previous
		c.codeInteger(&gap)
		previous += gap
		*seq = previous
	})
	c.codeInteger(&x.revision)
	c.codeInteger(&x.effectiveRevision)
	hasPauseCheck := x.pauseCheck.Count > 0
	c.codeFlags(&x.isErased, &x.whilePaused, &x.pastTreeLimit, &hasPauseCheck)
	c.codeString(&x.parent)
	c.codeString(&x.root)
	c.codeTime(&x.queuedAt)
	c.codeTime(&x.startedAt)
	c.codeTime(&x.lastHeartbeatAt)
	if check := &x.pauseCheck; hasPauseCheck {
		c.codeInteger(&check.Count)
		c.codeInteger(&check.CheckedCount)
		c.codeInteger(&check.Seq)
		c.codeInteger(&check.UsageAttempt)
		c.codeInteger(&check.ResultAttempt)
	}
	c.codeList(&x.tree, func(ref *DescendantRef) {
		c.codeString(&ref.ID)
		c.codeString(&ref.Parent)
		c.codeInteger(&ref.ParentAttempt)
	})
	c.codeList(&x.lookups, func(ref *LookupRef) { c.codeString(&ref.ID) })
	c.codeInteger(&x.usedLookupCount)
	c.codeList(&x.voidSeqs, c.codeInteger[uint64])
}

// AppendRecord appends to data the record from which Refold rebuilds d. The record holds no content.
func (d *Delegation) AppendRecord(data []byte) []byte {
	c, seqs, external := codec{data: data}, d.lineage.listSeqs(), d.getExternalValues()
	c.codeRecord(&seqs, &external)
	return c.data
}

// Refold rebuilds the delegation whose AppendRecord returned record, by applying its events again. The result has no
// content if the delegation was erased, or if any of its events has lost its content since. It does not retain record.
func Refold(record []byte, events EventReader) (*Delegation, error) {
	var seqs []uint64
	var external externalValues
	decoder := newDecoder(record)
	decoder.codeRecord(&seqs, &external)
	if decoder.checkDecoded() != nil || len(seqs) == 0 {
		return nil, errMalformedRecord
	}
	version := &emptyDelegation
	for index, seq := range seqs {
		e, err := readEvent(events, seq)
		if err != nil {
			return nil, err
		}
		if (index == 0) != (e.Kind == schemas.RequestSubmitted) || index > 0 && e.Delegation != version.ID {
			return nil, fmt.Errorf("a record names event %d, which is a %s event of the delegation %q", seq, e.Kind, e.Delegation)
		}
		version = refoldEvent(version, seq, e)
		if r := version.Request; index == 0 {
			r.Parent, r.Root, r.WhilePaused, r.PastTreeLimit = external.parent, external.root, external.whilePaused, external.pastTreeLimit
		}
	}
	d := newDraft(version)
	d.setExternalValues(&external)
	if external.isErased && !d.Erased {
		d.removeContent()
	}
	return d.finishVersion(), nil
}

// refoldEvent returns the version after e, which has the sequence seq. Its externalValues are not valid.
func refoldEvent(version *Delegation, seq uint64, e *schemas.Event) *Delegation {
	d := newDraft(version)
	d.foldEvent(&Change{Seq: seq, Event: e}, &emptyGlobalState)
	d.lineage = lineage{last: &eventRef{seq, d.lineage.last}}
	return d.finishVersion()
}

// EventReadError is an error of an EventReader, as opposed to one in the record that named the event.
type EventReadError struct {
	Seq   uint64
	Cause error
}

func (e *EventReadError) Error() string {
	return fmt.Sprintf("reading event %d from the trail: %v", e.Seq, e.Cause)
}

func (e *EventReadError) Unwrap() error { return e.Cause }

func readEvent(events EventReader, seq uint64) (*schemas.Event, error) {
	data, err := events.ReadEvent(seq)
	if err != nil {
		return nil, &EventReadError{seq, err}
	}
	e, err := schemas.DecodeEvent(data)
	if err != nil {
		return nil, &EventReadError{seq, err}
	}
	return e, nil
}
