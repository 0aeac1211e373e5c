package policychecker

import (
	"time"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
)

// NewForFork returns a Checker for a State that was forked at the stream sequence seq. history may keep growing.
func NewForFork(history History, seq uint64) *Checker { return New(boundedHistory{history, seq}) }

// boundedHistory hides the delegations that were reported after seq. A fork still holds them as open.
type boundedHistory struct {
	History
	seq uint64
}

func (h boundedHistory) VisitWorkedBy(agent string, since time.Time, after, through uint64, visit func(*state.Delegation)) error {
	return h.History.VisitWorkedBy(agent, since, after, min(through, h.seq), visit)
}

func (h boundedHistory) ReadSubtotals(agent string, key policy.SubtotalKey, visit func(*policy.Subtotal)) (uint64, error) {
	var subtotals []*policy.Subtotal
	through, err := h.History.ReadSubtotals(agent, key, func(s *policy.Subtotal) { subtotals = append(subtotals, s) })
	if err != nil || through > h.seq {
		return 0, err
	}
	for _, subtotal := range subtotals {
		visit(subtotal)
	}
	return through, nil
}
