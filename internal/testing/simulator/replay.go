package simulator

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/testing/simulator/oracle"
	"github.com/devir-dev/devir/schemas"
)

// replay applies the stream from its start, with no checkpoint and no uncommitted event.
type replay struct {
	state *state.State
	// changes holds the effect of the event with sequence n at index n-1.
	changes []*state.Change
	// stored holds the encoded events, at the same indexes.
	stored [][]byte
	// contentFreeState applies the same events without their content.
	contentFreeState *state.State
}

func newReplay() *replay {
	empty := func() *state.State { return state.Restore(state.Snapshot{}, newDisk(nil)) }
	return &replay{state: empty(), contentFreeState: empty()}
}

// ReadEvent implements state.EventReader.
func (r *replay) ReadEvent(seq uint64) ([]byte, error) { return r.stored[seq-1], nil }

// checkRefold checks that the records of the versions that c made refold to those versions.
func (r *replay) checkRefold(c *state.Change) error {
	for _, expected := range []*state.Delegation{c.After, c.Root} {
		if expected == nil {
			continue
		}
		refolded, err := state.Refold(expected.AppendRecord(nil), r)
		if err != nil {
			return err
		}
		if path := findDifference(refolded, expected); path != "" {
			return oracle.Replay.Violationf("after event %d, the refold of %s differs in %s", c.Seq, expected.ID, path)
		}
	}
	return nil
}

func (r *replay) applyEvent(e *schemas.Event, encoded []byte) (*state.Change, error) {
	c, contentFree := r.state.Apply(e), r.contentFreeState.Apply(withoutContent(e))
	r.changes, r.stored = append(r.changes, c), append(r.stored, encoded)
	if err := r.checkRefold(c); err != nil {
		return c, err
	}
	if actual, expected := summarizeChange(contentFree), summarizeChange(c); actual != expected {
		return c, oracle.ContentFree.Violationf("event %d leads to %+v, but without content to %+v", c.Seq, expected, actual)
	}
	return c, checkErasure(c.After, contentFree.After)
}

// withoutContent returns e as schemas.DecodeEvent reads it after an erasure.
func withoutContent(e *schemas.Event) *schemas.Event {
	if !e.Kind.HasErasableContent() || e.Data.Base().Content == nil {
		return e
	}
	contentFree := *e
	contentFree.ContentRemoved = true
	contentFree.Data = e.Kind.NewPayload()
	reflect.ValueOf(contentFree.Data).Elem().Set(reflect.ValueOf(e.Data).Elem())
	contentFree.Data.Base().Content = nil
	return &contentFree
}

// changeSummary is the comparable part of a state.Change.
type changeSummary struct {
	NoOpReason                                 state.NoOpReason
	Step                                       state.Step
	State                                      schemas.State
	Revision, Attempt, AskCount, ApprovalCount int
	HasLate                                    bool
}

func summarizeChange(c *state.Change) changeSummary {
	d := c.After
	if d == nil {
		return changeSummary{NoOpReason: c.NoOp}
	}
	return changeSummary{c.NoOp, d.Step, d.State(), d.Revision, d.Attempt(), d.AskCount, len(d.CurrentApprovals()), d.Job.HasLateResult}
}

// compareChange checks a change that p has committed or read against the replay.
func (r *replay) compareChange(p *process, actual *state.Change) error {
	expected := r.changes[actual.Seq-1]
	if actual.Event.ID != expected.Event.ID || summarizeChange(actual) != summarizeChange(expected) {
		return oracle.Replay.Violationf("event %d leads to %+v, but at %s to %+v", actual.Seq, summarizeChange(expected), p.name, summarizeChange(actual))
	}
	return nil
}

// compareState checks p's state, in memory and on disk, against the replay at the same sequence.
func (r *replay) compareState(p *process) error {
	past := r.changes[:p.getAppliedSeq()]
	if len(past) == 0 {
		return nil
	}
	path := findDifference(p.state.Global(), past[len(past)-1].Global)
	compared := map[string]bool{}
	for _, c := range slices.Backward(past) {
		for _, expected := range []*state.Delegation{c.After, c.Root} {
			if expected != nil && !compared[expected.ID] {
				compared[expected.ID], path = true, cmp.Or(path, findDifference(p.state.Get(expected.ID), expected))
			}
		}
		if command := c.CommandID(); command != "" {
			path = cmp.Or(path, findDifference(p.state.GetReceipt(command), r.state.GetReceipt(command)))
		}
	}
	if len(past) == len(r.changes) {
		path = cmp.Or(path, findDifference(getStateIndex(p.state), getStateIndex(r.state)))
	}
	if path != "" {
		return oracle.Replay.Violationf("at sequence %d, %s differs in %s", len(past), p.name, path)
	}
	return nil
}

// compareSummaries checks that the summary of each compressed delegation agrees with the delegation.
func compareSummaries(p *process) error {
	for _, e := range p.state.ListLive() {
		if !e.IsCompressed() {
			continue
		}
		p.sim.addCount("compressed")
		if path := findDifference(getSummaryFields(e.Summary), getSummaryFields(e.ReadDelegation())); path != "" {
			return oracle.Replay.Violationf("at %s, the summary of %s differs in %s", p.name, e.ID, path)
		}
	}
	return nil
}

// summaryFields is what queries read from a compressed delegation's summary.
type summaryFields struct {
	Tags      []query.Tag
	Answerers []approval.Vote
	Urgency   schemas.Urgency
}

func getSummaryFields(d *state.Delegation) summaryFields {
	deputyOf := func(person string) string { return people[(slices.Index(people, person)+1)%len(people)] }
	return summaryFields{query.ListTags(d), d.ListEligibleVotes(deputyOf), d.Request.Urgency}
}

// stateIndex holds the values that a state.State maintains incrementally.
type stateIndex struct {
	Position        state.Position
	Running, Queued []int
	Heads           []*state.Delegation
	AskCount        int
}

func getStateIndex(s *state.State) stateIndex {
	index := stateIndex{Position: s.Position(), AskCount: len(s.SnapshotInbox(people...).ListEntries())}
	for _, worker := range workers {
		running, queued := s.CountJobs(worker)
		index.Running, index.Queued, index.Heads = append(index.Running, running), append(index.Queued, queued), append(index.Heads, s.PeekQueue(worker))
	}
	return index
}
