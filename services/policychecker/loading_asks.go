package policychecker

import (
	"slices"
	"sync/atomic"

	"github.com/devir-dev/devir/internal/core/state"
)

// askBatchSize is the number of asks that a load refolds each time it holds readSlot.
const askBatchSize = 256

// loadedAsk is a compressed delegation that a load counts, so that the event loop need not refold it.
type loadedAsk struct {
	// isClaimed is set by whichever counts the delegation first: the load, or moveFromLoads.
	isClaimed atomic.Bool
	// isMoved is set once totalsTracker.running counts the delegation. It belongs to the event loop.
	isMoved bool
}

// groupCompressedAsks returns, by owner, the open and compressed entries of live that its totals can count.
func (t *totalsTracker) groupCompressedAsks(live []*state.Entry) map[string][]*state.Entry {
	asksByOwner := map[string][]*state.Entry{}
	for _, e := range live {
		if e.IsCompressed() && isOpen(e.Summary) {
			for _, owner := range t.listOwners(e.Summary) {
				asksByOwner[owner] = append(asksByOwner[owner], e)
			}
		}
	}
	return asksByOwner
}

// findLoadedAsk returns nil unless owner has a load whose asks include id.
func (t *totalsTracker) findLoadedAsk(owner, id string) *loadedAsk {
	if load := t.loads[owner]; load != nil {
		return load.asks[id]
	}
	return nil
}

// countAsks adds the unclaimed entries of asks to loader.running, which is l.totals.
func (l *archiveLoad) countAsks(loader *totalsTracker, asks []*state.Entry) {
	for batch := range slices.Chunk(asks, askBatchSize) {
		if l.isCancelled.Load() {
			return
		}
		loader.runInSlot(func() {
			for _, e := range batch {
				// The refold precedes the claim. An erasure claims e before the trail loses its content, so a d that is counted has that content.
				d := e.ReadDelegation()
				wasClaimed := l.asks[e.ID].isClaimed.Swap(true)
				if !wasClaimed {
					loader.addContributions(d)
				}
			}
		})
	}
}

// moveFromLoads adds d to t.running for each owner whose load has it as an ask. It must precede every other update for d,
// since a series ignores the removal of an entry that it does not have. d may be nil.
func (t *totalsTracker) moveFromLoads(d *state.Delegation) {
	if d == nil || len(t.loads) == 0 {
		return
	}
	for _, owner := range t.listOwners(d) {
		ask := t.findLoadedAsk(owner, d.ID)
		if ask == nil || ask.isMoved {
			continue
		}
		ask.isMoved = true
		t.selectOwner(owner).addContributions(d)
		wasClaimed := ask.isClaimed.Swap(true)
		if wasClaimed {
			t.loads[owner].duplicates = append(t.loads[owner].duplicates, d)
		}
	}
}
