package engine

import (
	"cmp"
	"time"

	"github.com/google/btree"
)

// workQueue holds the IDs of the delegations that the services must evaluate, now or at a set time.
type workQueue struct {
	// ready is a FIFO queue without duplicates, and isReady the set of its IDs.
	ready   []string
	isReady map[string]bool
	// deferred holds the IDs to evaluate, deferredBatchSize in each Tx, when none is ready.
	deferred []string
	// timers holds at most one timer for each ID, ordered by dueAt. dueTimes indexes them by ID.
	timers   *btree.BTreeG[timer]
	dueTimes map[string]time.Time
}

// deferredBatchSize bounds what the deferred IDs add to the latency of a commit.
const deferredBatchSize = 8

type timer struct {
	dueAt time.Time
	id    string
}

func newWorkQueue() workQueue {
	return workQueue{
		isReady:  map[string]bool{},
		dueTimes: map[string]time.Time{},
		timers:   btree.NewG(16, func(a, b timer) bool { return cmp.Or(a.dueAt.Compare(b.dueAt), cmp.Compare(a.id, b.id)) < 0 }),
	}
}

func (q *workQueue) hasReady() bool { return len(q.ready) > 0 }

func (q *workQueue) enqueue(id string) {
	if !q.isReady[id] {
		q.isReady[id] = true
		q.ready = append(q.ready, id)
	}
}

// replaceReady replaces ready with ids, which must include every ready ID that still needs evaluation.
func (q *workQueue) replaceReady(ids []string) {
	q.ready = nil
	clear(q.isReady)
	for _, id := range ids {
		q.enqueue(id)
	}
}

// peek returns the first ID of ready, which must not be empty.
func (q *workQueue) peek() string { return q.ready[0] }

// dequeue removes the first ID of ready, and sets its timer to wakeAt. A zero wakeAt only cancels its timer.
func (q *workQueue) dequeue(wakeAt time.Time) {
	id := q.ready[0]
	q.ready = q.ready[1:]
	delete(q.isReady, id)
	q.setTimer(id, wakeAt)
}

// enqueueDeferred moves the first deferredBatchSize IDs of deferred to ready.
func (q *workQueue) enqueueDeferred() {
	count := min(len(q.deferred), deferredBatchSize)
	for _, id := range q.deferred[:count] {
		q.enqueue(id)
	}
	q.deferred = q.deferred[count:]
}

// setTimer replaces the timer of id. A zero wakeAt only cancels it.
func (q *workQueue) setTimer(id string, wakeAt time.Time) {
	if old, ok := q.dueTimes[id]; ok {
		q.timers.Delete(timer{old, id})
		delete(q.dueTimes, id)
	}
	if !wakeAt.IsZero() {
		q.timers.ReplaceOrInsert(timer{wakeAt, id})
		q.dueTimes[id] = wakeAt
	}
}

// enqueueDue moves the ID of each timer that is due at now to ready.
func (q *workQueue) enqueueDue(now time.Time) {
	for next, ok := q.timers.Min(); ok && !next.dueAt.After(now); next, ok = q.timers.Min() {
		q.timers.DeleteMin()
		delete(q.dueTimes, next.id)
		q.enqueue(next.id)
	}
}

// nextDueTime returns the time of the earliest timer, or zero.
func (q *workQueue) nextDueTime() time.Time {
	next, _ := q.timers.Min()
	return next.dueAt
}
