package engine

import (
	"cmp"
	"time"

	"github.com/devir-dev/devir/internal/core/state"
)

// overdueWakeDelay replaces a Decision.WakeAt that is not after Tx.Now, which would make the event loop spin.
const overdueWakeDelay = time.Second

// RunBacklog runs the services on the delegations that are ready or due. It stops when
// the Tx is half full, so that a long backlog leaves space for ops. The next Tx continues.
func (tx *Tx) RunBacklog() {
	tx.recordStall()
	tx.runServicesUpTo(2)
	if q := &tx.engine.queue; !q.hasReady() && len(q.deferred) > 0 {
		q.enqueueDeferred()
		tx.runServicesUpTo(2)
	}
}

// queueRescan queues the delegations that rescanActive and rescanAll cover. A compressed one that appears to wait only for an
// answer gets its timer at once and is evaluated later, so that a start does not refold every open ask before it serves.
func (e *Engine) queueRescan() {
	// ListLive is oldest first, so requests are re-evaluated in their original order.
	var ready, deferred []string
	for _, entry := range e.State.ListLive() {
		switch {
		case !entry.IsCompressed() || e.queue.isReady[entry.ID]:
			ready = append(ready, entry.ID)
		case !e.rescanAll:
		case entry.Summary.Approval.IsOutdated(e.State.Global().Org.Version) || len(entry.Summary.CurrentApprovals()) > 0:
			ready = append(ready, entry.ID)
		default:
			deferred = append(deferred, entry.ID)
			e.queue.setTimer(entry.ID, state.EarliestTime(entry.RemindAt, entry.DueAt))
		}
	}
	e.queue.replaceReady(ready)
	if e.rescanAll {
		e.queue.deferred = deferred
	}
	e.rescanActive, e.rescanAll = false, false
}

// RunServices runs the services on what an op has emitted, until the Tx is full.
func (tx *Tx) RunServices() { tx.runServicesUpTo(1) }

// runServicesUpTo calls Decide for the queued delegations, until none is left or the Tx has 1/divisor of its size limit.
func (tx *Tx) runServicesUpTo(divisor int) {
	e := tx.engine
	if len(e.Services) == 0 {
		return
	}
	tx.collectBackgroundResults()
	if e.rescanActive {
		e.queueRescan()
	}
	e.queue.enqueueDue(tx.Now)
	for e.queue.hasReady() && !tx.exceedsFraction(divisor) && e.State.Err() == nil {
		wakeAt, emitted := tx.decideNextEvent(e.queue.peek())
		if !emitted {
			e.queue.dequeue(wakeAt)
		}
	}
}

// decideNextEvent emits the first event that a service decides for id, or else returns the earliest WakeAt.
func (tx *Tx) decideNextEvent(id string) (wakeAt time.Time, emitted bool) {
	d := tx.State.GetUnsettled(id)
	if d == nil {
		return wakeAt, false
	}
	for _, s := range tx.engine.Services {
		decision := tx.runService(s, d)
		if decision.Data != nil {
			// An event that would be a no-op is decided again when its precondition changes, which queues d.
			subject := cmp.Or(decision.Delegation, id)
			if decision.IsGlobal {
				subject = ""
			}
			noOpReason := tx.Emit(s.Name(), decision.Kind, subject, decision.Data)
			if noOpReason == "" {
				return wakeAt, true
			}
		}
		if tx.IsDue(decision.WakeAt) {
			decision.WakeAt = tx.Now.Add(overdueWakeDelay)
		}
		wakeAt = state.EarliestTime(wakeAt, decision.WakeAt)
	}
	return wakeAt, false
}
