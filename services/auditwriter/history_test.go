package auditwriter

import (
	"slices"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestHistoryMarksNoOpEvents(t *testing.T) {
	var h historyBuilder
	// Each pair is a revision and the one that it builds on. Revision 2 occurs twice, and nothing builds on 3 or 5.
	for i, e := range [][2]int{{1, 0}, {2, 1}, {2, 1}, {3, 2}, {4, 2}, {5, 4}} {
		event := schemas.Event{Kind: schemas.ApprovalReminded, Delegation: "d", Revision: e[0], After: e[1], Data: &schemas.EventBase{}}
		stored, err := event.Encode()
		expect.NoError(t, err)
		expect.NoError(t, h.addEvent(storedEvent{int64(i + 1), stored}, false))
	}
	var noOpSeqs []int64
	for _, step := range h.buildSteps(4) {
		if step.NoOp {
			noOpSeqs = append(noOpSeqs, step.Seq)
		}
	}
	if !slices.Equal(noOpSeqs, []int64{3, 4, 6}) {
		t.Fatalf("no-op sequences are %v, expected [3 4 6]", noOpSeqs)
	}
}
