package policychecker

import (
	"cmp"
	"slices"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// totalsTracker keeps the running totals consistent with the state. They are not stored: switchOrg loads them from history.
type totalsTracker struct {
	history History
	// running is nil until the first evaluation.
	running *policy.Totals
	// org and orgVersion are the organisation for which running was computed.
	org        *policy.Organisation
	orgVersion int
	// openTimes is set together with running.
	openTimes openRequestTimes

	// background is zero if totals are loaded inside Decide.
	background Background
	// loads has, by owner, the loads that running still lacks. readSlot is their semaphore.
	loads    map[string]*archiveLoad
	readSlot chan struct{}
	// hasEndedLoad is set if an entry has left loads, and the delegations that waited for it are not yet queued.
	hasEndedLoad bool
}

// getEntryStatus returns the status with which the current version of d counts toward totals, or 0 if it does not count.
func (t *totalsTracker) getEntryStatus(d *state.Delegation) policy.EntryStatus {
	switch {
	case d == nil || d.Policy.OrgVersion == 0 || d.Policy.Provisional:
		return 0
	case d.State() == schemas.Completed:
		return policy.EntryCompleted
	case d.IsFinal() && d.Policy.Started:
		return policy.EntryClosed
	case d.IsFinal():
		return 0
	case d.Policy.OrgVersion != t.orgVersion && d.AwaitsVerdict(t.orgVersion) && !d.Policy.Started:
		return policy.EntryOutdated
	}
	return policy.EntryOpen
}

// updateCurrentVersion calls update, which is Totals.Add or Totals.Remove, for the current version of d if that counts.
func (t *totalsTracker) updateCurrentVersion(d *state.Delegation, update func(policy.Request, policy.EntryStatus)) {
	if status := t.getEntryStatus(d); status != 0 {
		update(engine.BuildVersionRequest(d, d.CurrentVersion()), status)
	}
}

func isOpen(d *state.Delegation) bool { return d != nil && !d.IsFinal() }

func (t *totalsTracker) applyChange(before, after *state.Delegation) {
	if t.running == nil {
		return
	}
	t.moveFromLoads(before)
	if isOpen(before) != isOpen(after) {
		delta := 1
		if isOpen(before) {
			delta = -1
		}
		hoursChanged := t.openTimes.adjustCount(cmp.Or(before, after).Request.CreatedAt, delta)
		if hoursChanged {
			t.running.RetainFrom(t.openTimes.getOldest())
		}
	}
	if differInErasure(before, after) {
		t.addContributions(after)
		t.removeContributions(before)
		return
	}
	t.applySpendingChange(before, after)
	wasReevaluated := before != nil && after != nil &&
		(before.Policy.OrgVersion != after.Policy.OrgVersion || before.Request.To != after.Request.To ||
			len(before.PreviousVersions) != len(after.PreviousVersions) || !before.Policy.PositionTime.Equal(after.Policy.PositionTime) ||
			!schemas.HaveEqualValues(before.Policy.Facts, after.Policy.Facts))
	if wasReevaluated || t.getEntryStatus(before) != t.getEntryStatus(after) {
		t.updateCurrentVersion(before, t.running.Remove)
		t.updateCurrentVersion(after, t.running.Add)
	}
	if before == nil || after == nil {
		return
	}
	for _, version := range after.PreviousVersions[min(len(before.PreviousVersions), len(after.PreviousVersions)):] {
		t.running.Add(engine.BuildVersionRequest(after, version), policy.EntryClosed)
	}
	for _, version := range before.PreviousVersions[min(len(before.PreviousVersions), len(after.PreviousVersions)):] {
		t.running.Remove(engine.BuildVersionRequest(before, version), policy.EntryClosed)
	}
}

// withTotalsExcluding calls evaluate with the totals of every request but d, which may be nil. evaluate must not retain them.
func (t *totalsTracker) withTotalsExcluding(v *engine.ReadTx, d *state.Delegation, evaluate func(others *policy.Totals)) {
	isConsistent := false
	defer func() {
		if !isConsistent {
			// A panic, which the engine recovers, may have left running partly updated. The next call rebuilds it.
			t.running, t.org = nil, nil
		}
	}()
	if t.org != v.Org || t.orgVersion != v.OrgVersion() {
		t.switchOrg(v)
	}
	t.moveFromLoads(d)
	t.updateCurrentVersion(d, t.running.Remove)
	evaluate(t.running)
	t.updateCurrentVersion(d, t.running.Add)
	isConsistent = true
}

// switchOrg recomputes t.running for v.Org. It starts a load for each owner whose totals are new or have changed.
func (t *totalsTracker) switchOrg(v *engine.ReadTx) {
	live := v.State.ListLive()
	if t.running == nil {
		t.running, t.openTimes = policy.NewTotals(), openRequestTimes{}
		for _, e := range live {
			if isOpen(e.Summary) {
				t.openTimes.adjustCount(e.CreatedAt, 1)
			}
		}
		t.running.RetainFrom(t.openTimes.getOldest())
	} else {
		t.removeOpenVersions(live)
	}
	t.org, t.orgVersion = v.Org, v.OrgVersion()
	resetOwners := t.running.SetOrganisation(v.Org)
	t.cancelObsoleteLoads(resetOwners, v.Now)
	loadedSeqs, asksByOwner := make(map[string]uint64, len(resetOwners)), t.groupCompressedAsks(live)
	for _, owner := range resetOwners {
		loadedSeqs[owner] = t.startLoad(v, owner, asksByOwner[owner])
		t.selectOwner(owner).loadLateSpending(v, owner)
	}
	for _, e := range live {
		t.addLiveEntry(e, loadedSeqs)
	}
}

// removeOpenVersions removes the current version of each open delegation in live, since its status depends on t.orgVersion.
func (t *totalsTracker) removeOpenVersions(live []*state.Entry) {
	for owner, load := range t.loads {
		if len(load.asks) > 0 {
			// The load counts its asks under t.orgVersion, so it must start again.
			t.running.DropOwner(owner)
		}
	}
	for _, e := range live {
		if isOpen(e.Summary) && len(t.listOwners(e.Summary)) > 0 {
			t.updateCurrentVersion(e.ReadDelegation(), t.running.Remove)
		}
	}
}

// addLiveEntry adds the current version of e, if that is open. For the reset owners, which are the keys of loadedSeqs, it
// also adds what has ended or been spent. It skips each owner whose load counts e.
func (t *totalsTracker) addLiveEntry(e *state.Entry, loadedSeqs map[string]uint64) {
	owners := slices.DeleteFunc(t.listOwners(e.Summary), func(owner string) bool { return t.findLoadedAsk(owner, e.ID) != nil })
	if len(owners) == 0 {
		return
	}
	d := e.ReadDelegation()
	for _, owner := range owners {
		ownerTotals := t.selectOwner(owner)
		if isOpen(d) {
			ownerTotals.updateCurrentVersion(d, ownerTotals.running.Add)
		}
		through, wasReset := loadedSeqs[owner]
		if !wasReset {
			continue
		}
		if d.Step != state.StepReported || d.Outcome.ReportSeq > through {
			ownerTotals.addClosedVersions(d)
		}
		ownerTotals.addLateSpending(d)
	}
}

// listOwners returns the owners whose totals can count d, which may be an Entry.Summary.
func (t *totalsTracker) listOwners(d *state.Delegation) []string {
	return t.running.ListOwners(d.Request.To, d.PreviousWorkers)
}

// selectOwner returns a tracker whose additions change only the totals of owner in t.running.
func (t *totalsTracker) selectOwner(owner string) *totalsTracker {
	return &totalsTracker{history: t.history, running: t.running.SelectOwner(owner), org: t.org, orgVersion: t.orgVersion}
}

// addClosedVersions adds the ended or replaced versions of d that may have run. It also adds the timely spending of d,
// whether or not it has ended.
func (t *totalsTracker) addClosedVersions(d *state.Delegation) {
	t.addTimelySpending(d)
	t.running.AddErased(engine.BuildErasedDelegation(d), false)
	if d.IsFinal() {
		t.updateCurrentVersion(d, t.running.Add)
	}
	updatePreviousVersions(d, t.running.Add)
}

func updatePreviousVersions(d *state.Delegation, update func(policy.Request, policy.EntryStatus)) {
	for _, version := range d.PreviousVersions {
		update(engine.BuildVersionRequest(d, version), policy.EntryClosed)
	}
}
