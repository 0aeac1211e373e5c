package apidoc

import (
	"slices"
	"strconv"
	"testing"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// The rule is the one in docs/events.md.
func TestDocumentedNoOpRuleMatchesStateMachine(t *testing.T) {
	run := newScenario(t)
	job := run.startJob("worker", "plain")
	run.CompleteJob(job, result)
	var stored []*schemas.Event
	servertest.WaitUntil(t, "the stream has the report", func() bool {
		stored = nil
		for _, s := range run.ReadEvents() {
			stored = append(stored, s.Event)
		}
		return slices.ContainsFunc(stored, func(e *schemas.Event) bool { return e.Kind == schemas.ReportFiled })
	})
	// Only separate processes store no-ops, so they are inserted here. They consume the revisions 5 and 6.
	resultIndex := slices.IndexFunc(stored, func(e *schemas.Event) bool { return e.Kind == schemas.ResultSubmitted })
	for _, e := range stored[resultIndex:] {
		e.Revision, e.After = e.Revision+2, e.After+2
	}
	stored[resultIndex].After = 4
	newCancellation := func(revision, after, org int) *schemas.Event {
		return &schemas.Event{
			ID: job.ID + ":" + strconv.Itoa(revision), Source: schemas.CapacityTracker, Kind: schemas.RequestCancelled,
			Time: job.Created, Delegation: job.ID, Revision: revision, After: after,
			Data: &schemas.TerminalData{From: job.From, To: job.To, Org: org, State: schemas.Cancelled, Reason: schemas.ReasonRemoved},
		}
	}
	stored = slices.Insert(stored, resultIndex,
		newCancellation(4, 3, 1), // Ignored: the take has revision 4.
		newCancellation(5, 4, 2), // A no-op: it names another version of the organisation.
		newCancellation(6, 5, 1), // A no-op: it builds on revision 5.
		newCancellation(9, 8, 1), // Ignored: not the next.
	)

	var all, applied []*schemas.Event
	machine := state.Restore(state.Snapshot{}, emptyArchive{})
	for _, e := range stored {
		change := machine.Apply(e)
		if e.Delegation == job.ID {
			all = append(all, e)
			if change.NoOp == "" {
				applied = append(applied, e)
			}
		}
	}
	expect.Equal(t, "stored event count", len(all), 11)
	expect.Equal(t, "applied event count", len(applied), 7)
	if got := listEffectiveEvents(all); !slices.Equal(got, applied) {
		t.Errorf("the rule finds %v, but the state machine applied %v", got, applied)
	}
}

// listEffectiveEvents is the documented rule, for the events of one closed delegation.
func listEffectiveEvents(stored []*schemas.Event) (applied []*schemas.Event) {
	var sequenced []*schemas.Event
	filed := 0
	for _, e := range stored {
		if e.Revision == len(sequenced)+1 {
			sequenced = append(sequenced, e)
			if e.Kind == schemas.ReportFiled {
				filed = e.Revision
			}
		}
	}
	for revision := filed; revision > 0; revision = sequenced[revision-1].After {
		applied = append(applied, sequenced[revision-1])
	}
	slices.Reverse(applied)
	return applied
}

// emptyArchive is the state.Archive of a State that evicts nothing.
type emptyArchive struct{}

func (emptyArchive) GetClosed(string) (*state.Delegation, error) { return nil, nil }
func (emptyArchive) GetReceipt(string) (*state.Receipt, error)   { return nil, nil }
