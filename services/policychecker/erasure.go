package policychecker

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// completeErasure emits content.erased, with what d adds to the totals that read its content.
func (c *Checker) completeErasure(v *engine.ReadTx, d *state.Delegation) engine.Decision {
	residue := d.Residue
	if !d.Erased {
		c.totals.withTotalsExcluding(v, nil, func(running *policy.Totals) {
			builder := running.NewResidueBuilder(fmt.Sprintf("%016x%016x", v.Rand.Uint64(), v.Rand.Uint64()))
			c.totals.updateVersions(d, builder.AddRequest)
			for attempt := 1; attempt <= d.Attempt(); attempt++ {
				version, _ := d.FindVersion(attempt)
				all := engine.BuildSpending(d, attempt, true)
				all.Request = engine.BuildVersionRequest(d, version)
				builder.AddSpending(attempt, engine.BuildSpending(d, attempt, false), all)
			}
			if built := builder.BuildResidue(); len(built.Measures) > 0 {
				var err error
				residue, err = schemas.Marshal(built)
				v.State.Fail(err)
			}
		})
	}
	return engine.Decision{Kind: schemas.ContentErased, Data: d.NewErasedData(residue)}
}

// updateVersions calls update for each version of d that counts toward totals.
func (t *totalsTracker) updateVersions(d *state.Delegation, update func(policy.Request, policy.EntryStatus)) {
	t.updateCurrentVersion(d, update)
	updatePreviousVersions(d, update)
}

func differInErasure(before, after *state.Delegation) bool {
	return before != nil && after != nil &&
		(before.Erased != after.Erased || !bytes.Equal(before.Residue, after.Residue) || !slices.Equal(before.RetainedUsage, after.RetainedUsage))
}

// addContributions adds every version, the spending and the residue of d to the totals.
func (t *totalsTracker) addContributions(d *state.Delegation) {
	t.updateContributions(d, t.running.Add, t.running.AddSpending, t.running.AddErased)
}

// removeContributions undoes addContributions.
func (t *totalsTracker) removeContributions(d *state.Delegation) {
	t.updateContributions(d, t.running.Remove, t.running.RemoveSpending, t.running.RemoveErased)
}

func (t *totalsTracker) updateContributions(
	d *state.Delegation, updateRequest func(policy.Request, policy.EntryStatus), updateSpending func(policy.Spending), updateErased func(policy.ErasedDelegation, bool),
) {
	t.updateVersions(d, updateRequest)
	for attempt := 1; attempt <= d.Attempt(); attempt++ {
		updateSpending(engine.BuildSpending(d, attempt, true))
	}
	for _, isLate := range []bool{false, true} {
		updateErased(engine.BuildErasedDelegation(d), isLate)
	}
}
