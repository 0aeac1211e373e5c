package policychecker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/recovery"
)

// loadSegmentLength bounds the stream sequences that one read of a background load covers. A long read
// transaction would block the growth of the checkpoint file, and so every other reader.
const loadSegmentLength = 1 << 13

// Background lets a Checker load totals from the archive while it decides the requests that do not read them.
type Background struct {
	// ReadArchivedSeq returns the stream sequence that History has reached.
	ReadArchivedSeq func() (uint64, error)
	// MinArchivedSeq is the sequence below which the archive is small enough to read inside Decide.
	MinArchivedSeq uint64
	// Start calls load once, on any goroutine, and then makes the engine's owner check Engine.HasBacklog.
	Start func(load func())
}

// archiveLoad reads one owner's totals over asks, and over the delegations that were reported at or before archivedSeq. Every
// other delegation is in memory when it starts, or is created later, and so is counted in totalsTracker.running.
type archiveLoad struct {
	owner       string
	archivedSeq uint64
	startedAt   time.Time
	// asks has, by id, the open delegations that were compressed at startedAt. The map does not change.
	asks map[string]*loadedAsk
	// duplicates lists the versions of asks that both totals and totalsTracker.running count. It belongs to the event loop.
	duplicates []*state.Delegation
	// totals and err belong to the loading goroutine until done is closed.
	totals      *policy.Totals
	err         error
	done        chan struct{}
	isCancelled atomic.Bool
}

// NewWithBackground is New for a Checker that loads totals through background.
func NewWithBackground(history History, background Background) *Checker {
	c := New(history)
	c.totals.background, c.totals.loads, c.totals.readSlot = background, map[string]*archiveLoad{}, make(chan struct{}, 1)
	return c
}

// startLoad adds the archived requests to the totals of owner, which have been reset: at once, or in the background.
// It returns the stream sequence up to which that includes the reported delegations that are still in memory.
// A load in the background also counts asks.
func (t *totalsTracker) startLoad(v *engine.ReadTx, owner string, asks []*state.Entry) (through uint64) {
	if t.background.Start == nil {
		return t.selectOwner(owner).loadArchived(v, owner)
	}
	archivedSeq, err := t.background.ReadArchivedSeq()
	if err != nil {
		v.State.Fail(fmt.Errorf("read the position of the archive for the totals of %s: %w", owner, err))
		return 0
	}
	if archivedSeq < t.background.MinArchivedSeq {
		return t.selectOwner(owner).loadArchived(v, owner)
	}
	load := &archiveLoad{owner: owner, archivedSeq: archivedSeq, startedAt: v.Now, totals: t.running.NewEmptyCopy(owner), done: make(chan struct{})}
	load.asks = make(map[string]*loadedAsk, len(asks))
	for _, e := range asks {
		load.asks[e.ID] = new(loadedAsk)
	}
	t.loads[owner] = load
	loader := &totalsTracker{history: boundedHistory{t.history, archivedSeq}, running: load.totals, orgVersion: t.orgVersion, readSlot: t.readSlot}
	t.background.Start(func() {
		defer close(load.done)
		panicErr := recovery.CatchPanic(func() {
			load.countAsks(loader, asks)
			load.err = load.readArchive(loader)
		})
		load.err = cmp.Or(panicErr, load.err)
	})
	return archivedSeq
}

// runInSlot calls read while it holds t.readSlot, so that all loads together use one processor, in turns.
func (t *totalsTracker) runInSlot(read func()) {
	t.readSlot <- struct{}{}
	defer func() { <-t.readSlot }()
	read()
}

// readArchive adds the archived delegations to loader.running, which is l.totals.
func (l *archiveLoad) readArchive(loader *totalsTracker) (err error) {
	var after uint64
	key := l.totals.GetSubtotalKey(l.owner, l.startedAt)
	loader.runInSlot(func() {
		after, err = loader.history.ReadSubtotals(l.owner, key, func(s *policy.Subtotal) { l.totals.AddSubtotal(l.owner, s, l.startedAt) })
	})
	for ; err == nil && after < l.archivedSeq && !l.isCancelled.Load(); after += loadSegmentLength {
		loader.runInSlot(func() {
			err = loader.history.VisitWorkedBy(l.owner, key.Since, after, after+loadSegmentLength, loader.addClosedVersions)
		})
	}
	return err
}

func (l *archiveLoad) isDone() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

// cancelObsoleteLoads ends the loads of resetOwners, and of the owners that no longer have totals. The others continue.
func (t *totalsTracker) cancelObsoleteLoads(resetOwners []string, now time.Time) {
	for owner, load := range t.loads {
		if _, isTracked := t.running.GetHorizon(owner, now); !isTracked || slices.Contains(resetOwners, owner) {
			load.isCancelled.Store(true)
			delete(t.loads, owner)
			t.hasEndedLoad = true
		}
	}
}

// mergeFinishedLoads moves the result of each finished load into t.running.
func (t *totalsTracker) mergeFinishedLoads(v *engine.ReadTx) {
	for _, owner := range slices.Sorted(maps.Keys(t.loads)) {
		load := t.loads[owner]
		if !load.isDone() {
			continue
		}
		delete(t.loads, owner)
		t.hasEndedLoad = true
		if load.err != nil {
			v.State.Fail(fmt.Errorf("load the totals of %s from the archive: %w", owner, load.err))
		} else if t.running != nil {
			t.running.MergeLoaded(owner, load.totals)
			for _, d := range load.duplicates {
				t.selectOwner(owner).removeContributions(d)
			}
		}
	}
}

// HasResults implements engine.BackgroundService.
func (c *Checker) HasResults() bool {
	for _, load := range c.totals.loads {
		if load.isDone() {
			return true
		}
	}
	return c.totals.hasEndedLoad
}

// CollectResults implements engine.BackgroundService.
func (c *Checker) CollectResults(v *engine.ReadTx) {
	c.totals.mergeFinishedLoads(v)
	c.totals.hasEndedLoad = false
}

// isLoading starts the loads that v.Org needs, and reports whether any load has yet to be merged.
func (t *totalsTracker) isLoading(v *engine.ReadTx) bool {
	if t.background.Start != nil && (t.org != v.Org || t.orgVersion != v.OrgVersion()) {
		t.withTotalsExcluding(v, nil, func(*policy.Totals) {})
	}
	return len(t.loads) > 0
}

// findLoad returns a load of totals that a request to agent for skill reads, or nil.
func (t *totalsTracker) findLoad(v *engine.ReadTx, agent, skill string) *archiveLoad {
	for _, owner := range v.Org.ListTotalOwners(agent, skill) {
		if load := t.loads[owner]; load != nil {
			return load
		}
	}
	return nil
}

// awaitsLoad reports whether a decision on d could read a total that is being loaded. The engine evaluates such
// delegations again, oldest first, when it collects the load.
func (t *totalsTracker) awaitsLoad(v *engine.ReadTx, d *state.Delegation) bool {
	if !t.isLoading(v) {
		return false
	}
	if d.Step == state.StepChecking && !d.AwaitsPauseCheck() && !v.Org.Policy(d.Request.To).MayReadTotalsForResult(d.Request.Skill) {
		return false
	}
	if d.AwaitsAmendmentCheck() && t.findLoad(v, d.Approval.Reply.Target, d.Request.Skill) != nil {
		return true
	}
	// An unreleased result is checked by the policy of its own attempt's worker.
	return t.findLoad(v, d.Request.To, d.Request.Skill) != nil || d.IsFinal() &&
		slices.ContainsFunc(d.PreviousVersions, func(version state.RequestVersion) bool { return t.findLoad(v, version.To, version.Skill) != nil })
}

// FindPendingLoad returns nil if the totals that a request to agent for skill reads are complete, as Explain requires.
// Otherwise the caller must call it again once the returned channel is closed.
func (c *Checker) FindPendingLoad(v *engine.ReadTx, agent, skill string) <-chan struct{} {
	if !c.totals.isLoading(v) {
		return nil
	}
	c.totals.mergeFinishedLoads(v)
	if load := c.totals.findLoad(v, agent, skill); load != nil {
		return load.done
	}
	return nil
}
