package gateway

import (
	"sync"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// maxRecordedUncounted bounds schemas.OrgAppliedData.Uncounted.
const maxRecordedUncounted = 100

// listUncounted returns a loosening for each new or changed total of proposed that cannot count some erased or expired
// delegations in its window. It reads the archive, so it must not run on the event loop.
func listUncounted(from, proposed *policy.Organisation, snapshot query.Snapshot, expiry state.Expiry, now time.Time) ([]schemas.OrgDifference, error) {
	if from == nil {
		return nil, nil
	}
	scan := policy.NewUncountedScan(from, proposed, now)
	since, hasTotals := scan.GetHorizon()
	if !hasTotals {
		return nil, nil
	}
	listOpenIDs := sync.OnceValue(func() map[string]bool {
		ids := map[string]bool{}
		snapshot.VisitOpen(query.Query{}, query.Cursor{}, func(d *state.Delegation) bool { ids[d.ID] = !d.IsFinal(); return true })
		return ids
	})
	newVisitor := func(hasErasure bool) query.Visitor {
		return func(d *state.Delegation) bool {
			if hasErasure == (d.Erasure != nil) {
				scan.AddDelegation(engine.BuildErasedDelegation(d), func(id string) bool { return listOpenIDs()[id] })
			}
			return true
		}
	}
	inWindow := query.Query{Since: since}
	err := snapshot.VisitReported(inWindow.And([]query.Tag{query.ErasureTag}), query.Cursor{}, newVisitor(true))
	if err == nil && expiry.Through > 0 {
		// A delegation expires only once Expiry.Through has reached its report.
		err = snapshot.VisitReported(inWindow, query.Cursor{Reported: true, Seq: expiry.Through + 1}, newVisitor(false))
	}
	return scan.ListDifferences(), err
}

// PrepareUncounted captures v in constant time. Any goroutine may call the function that it returns, which
// lists the totals of proposed that cannot count some erased or expired delegations.
func (g *Server) PrepareUncounted(v *engine.ReadTx) func(proposed *policy.Organisation) ([]schemas.OrgDifference, error) {
	from, expiry, now, snapshot := v.Org, v.Global.Expiry, v.Now, query.NewSnapshot(v.State, g.Archive)
	return func(proposed *policy.Organisation) ([]schemas.OrgDifference, error) {
		return listUncounted(from, proposed, snapshot, expiry, now)
	}
}
