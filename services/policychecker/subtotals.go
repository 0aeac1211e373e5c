package policychecker

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
)

// History is the archive of closed delegations. It also stores subtotals, which summarise the delegations whose
// Outcome.ReportSeq is at most some stream sequence. The agent policy.OrgPolicyFile stands for every worker.
type History interface {
	// VisitWorkedBy visits at least every archived delegation that was ever addressed to agent, closed at or after
	// since, and has after < Outcome.ReportSeq <= through.
	VisitWorkedBy(agent string, since time.Time, after, through uint64, visit func(*state.Delegation)) error
	// VisitLateSpending visits every archived delegation for which agent is in state.Delegation.ListLateSpenders.
	VisitLateSpending(agent string, visit func(*state.Delegation)) error
	// ReadSubtotals returns the stream sequence that agent's subtotals reach, or 0 if they were not computed for key.
	// Unless visit is nil, it is called for each subtotal with a request at or after key.Since.
	ReadSubtotals(agent string, key policy.SubtotalKey, visit func(*policy.Subtotal)) (through uint64, err error)
	// FindSubtotalGapEnd returns the start of agent's next subtotal above the sequence after, or math.MaxUint64. Erasure leaves gaps.
	FindSubtotalGapEnd(agent string, key policy.SubtotalKey, after uint64) uint64
	// AppendSubtotals stores segments. Each must start where ReadSubtotals ends for its agent and key.
	AppendSubtotals(segments []policy.SubtotalSegment) error
}

// loadArchived adds agent's subtotals, and its later archived requests that are not in memory, to t.running. It returns
// the stream sequence that the subtotals reach. They include delegations in memory that were reported by then.
func (t *totalsTracker) loadArchived(v *engine.ReadTx, agent string) (through uint64) {
	key := t.running.GetSubtotalKey(agent, v.Now)
	through, err := t.history.ReadSubtotals(agent, key, func(s *policy.Subtotal) { t.running.AddSubtotal(agent, s, v.Now) })
	if err == nil {
		err = t.history.VisitWorkedBy(agent, key.Since, through, math.MaxInt64, func(d *state.Delegation) {
			if !v.State.IsInMemory(d.ID) {
				t.addClosedVersions(d)
			}
		})
	}
	if err != nil {
		v.State.Fail(fmt.Errorf("load the totals of agent %s from the archive: %w", agent, err))
	}
	return through
}

// loadLateSpending adds the late spending of agent's archived delegations that are not in memory. It never runs in the
// background, where it could read a report that applyChange has already added.
func (t *totalsTracker) loadLateSpending(v *engine.ReadTx, agent string) {
	if !t.running.TracksSpending(agent) {
		return
	}
	err := t.history.VisitLateSpending(agent, func(d *state.Delegation) {
		if !v.State.IsInMemory(d.ID) {
			t.addLateSpending(d)
		}
	})
	if err != nil {
		v.State.Fail(fmt.Errorf("load the late spending of %s from the archive: %w", agent, err))
	}
}

const (
	// maxSegmentLength bounds the stream sequences that one read of the archive, and so one subtotal, covers.
	maxSegmentLength = 1 << 17
	// subtotalRetentionMargin keeps subtotals usable by a clock that is behind, and while a request of up to this age is open.
	subtotalRetentionMargin = 31 * 24 * time.Hour
)

// UpdateSubtotals extends the subtotals of org's agents to the stream sequence end, which the archive must have
// reached. It may run concurrently with a Checker, but not with another call of itself.
func UpdateSubtotals(ctx context.Context, history History, org *policy.Organisation, end uint64, now time.Time) error {
	for {
		var segments []policy.SubtotalSegment
		t := totalsTracker{history: history, running: policy.NewTotals()}
		t.running.RetainFrom(now.Add(-subtotalRetentionMargin))
		for _, agent := range t.running.SetOrganisation(org) {
			segment, err := t.buildNextSegment(agent, end, now.Add(-subtotalRetentionMargin))
			if err != nil || ctx.Err() != nil {
				return cmp.Or(err, ctx.Err())
			}
			if segment.After < segment.Through {
				segments = append(segments, segment)
			}
		}
		if len(segments) == 0 {
			return nil
		}
		if err := history.AppendSubtotals(segments); err != nil {
			return err
		}
	}
}

func (t *totalsTracker) buildNextSegment(agent string, end uint64, now time.Time) (s policy.SubtotalSegment, err error) {
	s.Agent, s.SubtotalKey = agent, t.running.GetSubtotalKey(agent, now)
	s.After, err = t.history.ReadSubtotals(agent, s.SubtotalKey, nil)
	if err != nil || s.After >= end {
		return s, err
	}
	s.Through = min(end, s.After+maxSegmentLength, t.history.FindSubtotalGapEnd(agent, s.SubtotalKey, s.After))
	err = t.history.VisitWorkedBy(agent, s.Since, s.After, s.Through, t.selectOwner(agent).addClosedVersions)
	s.Subtotal = t.running.ExportSubtotal(agent)
	return s, err
}
