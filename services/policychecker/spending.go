package policychecker

import (
	"reflect"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
)

// applySpendingChange replaces the spending of before with that of after. A nil version has no attempt.
func (t *totalsTracker) applySpendingChange(before, after *state.Delegation) {
	if before == nil || after == nil {
		return
	}
	for index, worker := range after.Workers[:min(before.Attempt(), after.Attempt())] {
		if t.running.TracksSpending(worker) {
			t.replaceSpending(engine.BuildSpending(before, index+1, true), engine.BuildSpending(after, index+1, true))
		}
	}
}

// replaceSpending replaces previous with current, two versions of one attempt's spending.
func (t *totalsTracker) replaceSpending(previous, current policy.Spending) {
	if previous.IsOpen == current.IsOpen && reflect.DeepEqual(previous.Request, current.Request) {
		// Both count the same amount for the last sample that they share, so the samples before it can be skipped.
		for len(previous.Usage) > 1 && len(current.Usage) > 1 && previous.Usage[1] == current.Usage[1] {
			previous.Usage, current.Usage = previous.Usage[1:], current.Usage[1:]
		}
		if reflect.DeepEqual(previous.Results, current.Results) {
			previous.Results, current.Results = nil, nil
		}
	}
	// The addition comes first, because a series ignores the removal of an entry that it does not have.
	t.running.AddSpending(current)
	t.running.RemoveSpending(previous)
}

// addTimelySpending adds what the workers reported until d ended. Only that is in subtotals.
func (t *totalsTracker) addTimelySpending(d *state.Delegation) {
	for index, worker := range d.Workers {
		if t.running.TracksSpending(worker) {
			t.running.AddSpending(engine.BuildSpending(d, index+1, false))
		}
	}
}

// addLateSpending adds what the workers reported after d ended. It can arrive after d's subtotal was stored, or after d's
// closing time has left the window.
func (t *totalsTracker) addLateSpending(d *state.Delegation) {
	if len(d.ListLateSpenders()) == 0 {
		return
	}
	t.running.AddErased(engine.BuildErasedDelegation(d), true)
	for index, worker := range d.Workers {
		if t.running.TracksSpending(worker) {
			t.replaceSpending(engine.BuildSpending(d, index+1, false), engine.BuildSpending(d, index+1, true))
		}
	}
}

// FindAffected implements engine.Propagator. It returns the next job of a worker that has totals of spending, since the change
// may have added spending, or moved that job to the head of the queue.
// A total of the organisation affects the next job of every agent.
func (c *Checker) FindAffected(s *state.State, changed *state.Delegation) (ids []string) {
	if c.totals.running == nil || !c.totals.running.TracksSpending(changed.Request.To) {
		return nil
	}
	workers := []string{changed.Request.To}
	hasSpending := len(changed.Usage)+len(changed.RetainedUsage) > 0 || changed.Job.Result != nil || len(changed.Unreleased) > 0
	if hasSpending && c.totals.running.TracksSpending(policy.OrgPolicyFile) {
		workers = c.totals.org.AgentIDs()
	}
	for _, worker := range workers {
		if head := s.PeekQueue(worker); head != nil {
			ids = append(ids, head.ID)
		}
	}
	return ids
}

// MayStart implements engine.StartChecker.
func (c *Checker) MayStart(v *engine.ReadTx, d *state.Delegation) bool {
	return !c.totals.awaitsLoad(v, d) && !c.hasNewSpendingMatch(v, d)
}

// hasNewSpendingMatch reports whether the spending since the verdict on the queued job d has made another rule match.
func (c *Checker) hasNewSpendingMatch(v *engine.ReadTx, d *state.Delegation) bool {
	evaluation, _ := c.evaluateAtPositionTime(v, d)
	return v.Org.Policy(d.Request.To).HasNewSpendingMatch(d.Request.Skill, d.Policy.Rules, evaluation.Rules)
}
