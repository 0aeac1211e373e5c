package app

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/internal/storage/checkpoint"
	"github.com/devir-dev/devir/services/policychecker"
)

const (
	// subtotalIntervalEvents is the number of checkpointed events after which the
	// subtotals are extended. It bounds what a startup or a failover reads.
	subtotalIntervalEvents = 1 << 14
	subtotalPollInterval   = 2 * time.Second
)

// subtotalUpdates keeps an update of the subtotals from storing content that an erasure removes meanwhile.
type subtotalUpdates struct {
	// mu is held during an update and during a removal.
	mu sync.Mutex
	// lastUpdated is the checkpoint at the last update. It is zero after a removal.
	lastUpdated checkpoint.Meta

	cancelMu sync.Mutex
	// cancel ends the latest update.
	cancel context.CancelFunc
}

func (u *subtotalUpdates) replaceCancel(cancel context.CancelFunc) {
	u.cancelMu.Lock()
	defer u.cancelMu.Unlock()
	if u.cancel != nil {
		u.cancel()
	}
	u.cancel = cancel
}

// runSubtotalUpdater extends the subtotals until ctx is done. It also runs on a standby.
func (a *App) runSubtotalUpdater(ctx context.Context) {
	for ; ctx.Err() == nil; retry.Sleep(ctx, subtotalPollInterval) {
		updateCtx, cancel := context.WithCancel(ctx)
		a.subtotals.replaceCancel(cancel)
		err := a.updateSubtotalsIfDue(updateCtx)
		if err != nil && updateCtx.Err() == nil {
			a.Logger.Warn("updating subtotals failed, so the next startup may be slow", "cause", err)
		}
		cancel()
	}
}

func (a *App) updateSubtotalsIfDue(ctx context.Context) error {
	u := &a.subtotals
	u.mu.Lock()
	defer u.mu.Unlock()
	meta, err := a.checkpoints.ReadMeta()
	if err != nil || meta.OrgVersion == 0 || meta.OrgVersion == u.lastUpdated.OrgVersion && meta.Seq-u.lastUpdated.Seq < subtotalIntervalEvents {
		return err
	}
	u.lastUpdated = meta
	storedOrg, err := a.checkpoints.ReadOrg(meta.OrgVersion)
	if err != nil {
		return err
	}
	org, err := a.orgCache.GetOrCompile(storedOrg)
	if err != nil {
		return err
	}
	return policychecker.UpdateSubtotals(ctx, a.checkpoints, org, meta.Seq, time.Now())
}

// removeSubtotals deletes the subtotals that may hold content of the erased delegations ids, or of those that expiry
// covers. expiry may be nil. The checkpoint must already hold those events.
func (a *App) removeSubtotals(ids []string, expiry *state.Expiry) error {
	var reportSeqs []uint64
	for _, id := range ids {
		d, err := a.checkpoints.GetClosed(id)
		if err != nil {
			return err
		}
		if d != nil {
			reportSeqs = append(reportSeqs, d.Outcome.ReportSeq)
		}
	}
	slices.Sort(reportSeqs)
	var expiredSeq uint64
	if expiry != nil {
		expiredSeq = expiry.Through
	}
	u := &a.subtotals
	u.replaceCancel(nil)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.lastUpdated = checkpoint.Meta{}
	return a.checkpoints.RemoveSubtotals(expiredSeq, reportSeqs)
}
