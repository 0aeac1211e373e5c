package state

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/google/btree"

	"github.com/devir-dev/devir/schemas"
)

// index holds the secondary indexes over the delegations in memory. It is derived state, and not stored.
type index struct {
	workers map[string]*workerIndex
	// children groups open delegations by parent.
	children   map[string]map[string]*Delegation
	asks       askIndex
	askUsage   askUsageIndex
	attachable attachIndex
}

type workerIndex struct {
	queue   *btree.BTreeG[*Delegation]
	running map[string]*Delegation
	// queuedCount is the length of queue, plus the admitted jobs at StepCleared that are about to re-enter it.
	queuedCount int
	// heldCount is the number of jobs in queuedCount that have a Job.Hold.
	heldCount int
	// refreshingCount is the number of jobs in queuedCount for which IsRefreshing is true.
	refreshingCount int
}

func newIndex() index {
	return index{
		askUsage:   askUsageIndex{},
		attachable: newAttachIndex(),
		workers:    map[string]*workerIndex{},
		children:   map[string]map[string]*Delegation{},
		asks:       askIndex{byPerson: map[string]*btree.BTreeG[*Entry]{}},
	}
}

func isAheadInQueue(a, b *Delegation) bool {
	return cmp.Or(cmp.Compare(a.Job.Scheduling.Rank, b.Job.Scheduling.Rank), cmp.Compare(a.Seq, b.Seq)) < 0
}

func (x *index) getOrCreateWorker(id string) *workerIndex {
	w := x.workers[id]
	if w == nil {
		w = &workerIndex{queue: btree.NewG(16, isAheadInQueue), running: map[string]*Delegation{}}
		x.workers[id] = w
	}
	return w
}

func (x *index) add(d *Delegation) {
	x.askUsage.adjustUsage(d, d.Request.ContentSize(), 1)
	x.attachable.add(d)
	switch d.State() {
	case schemas.Queued:
		w := x.getOrCreateWorker(d.Request.To)
		w.queuedCount++
		if d.IsRefreshing() {
			w.refreshingCount++
		}
		if d.Job.Hold != nil {
			w.heldCount++
		}
		if d.Step == StepQueued {
			w.queue.ReplaceOrInsert(d)
		}
	case schemas.Running:
		x.getOrCreateWorker(d.Request.To).running[d.ID] = d
	}
	if d.Request.Parent != "" && !d.IsFinal() {
		addToGroup(x.children, d.Request.Parent, d)
	}
	if d.Approval.Ask != nil {
		x.asks.add(newEntry(d))
	}
}

func (x *index) remove(d *Delegation) {
	x.askUsage.adjustUsage(d, d.Request.ContentSize(), -1)
	x.attachable.remove(d)
	switch d.State() {
	case schemas.Queued:
		w := x.getOrCreateWorker(d.Request.To)
		w.queuedCount--
		if d.IsRefreshing() {
			w.refreshingCount--
		}
		if d.Job.Hold != nil {
			w.heldCount--
		}
		w.queue.Delete(d)
	case schemas.Running:
		delete(x.getOrCreateWorker(d.Request.To).running, d.ID)
	}
	removeFromGroup(x.children, d.Request.Parent, d)
	if d.Approval.Ask != nil {
		x.asks.remove(newEntry(d))
	}
}

func addToGroup(groups map[string]map[string]*Delegation, key string, d *Delegation) {
	if groups[key] == nil {
		groups[key] = map[string]*Delegation{}
	}
	groups[key][d.ID] = d
}

func removeFromGroup(groups map[string]map[string]*Delegation, key string, d *Delegation) {
	delete(groups[key], d.ID)
	if len(groups[key]) == 0 {
		delete(groups, key)
	}
}

// CountJobs returns the numbers of agent's running and queued jobs.
func (s *State) CountJobs(agent string) (running, queued int) {
	if w := s.index.workers[agent]; w != nil {
		return len(w.running), w.queuedCount
	}
	return 0, 0
}

// RunningJobs yields the jobs that occupy agent's slots, in unspecified order.
func (s *State) RunningJobs(agent string) iter.Seq[*Delegation] {
	var running map[string]*Delegation
	if w := s.index.workers[agent]; w != nil {
		running = w.running
	}
	return maps.Values(running)
}

// PeekQueue returns the job with the lowest rank in agent's queue, or nil.
func (s *State) PeekQueue(agent string) *Delegation {
	if w := s.index.workers[agent]; w != nil {
		head, _ := w.queue.Min()
		return head
	}
	return nil
}

// ListOpenChildren returns the children of the delegation jobID that are not final, oldest first.
func (s *State) ListOpenChildren(jobID string) []*Delegation {
	return slices.SortedFunc(maps.Values(s.index.children[jobID]), func(a, b *Delegation) int { return cmp.Compare(a.Seq, b.Seq) })
}

// ListOpenParents returns the open jobs that have open children, in unspecified order.
func (s *State) ListOpenParents() (jobs []*Delegation) {
	for id := range s.index.children {
		if job := s.GetUnsettled(id); job != nil && !job.IsFinal() {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// CountAllJobs returns the sums of CountJobs over all workers.
func (s *State) CountAllJobs() (running, queued int) {
	for _, w := range s.index.workers {
		running, queued = running+len(w.running), queued+w.queuedCount
	}
	return running, queued
}

// HasOpenChildren reports whether the delegation jobID has a child that is not final.
func (s *State) HasOpenChildren(jobID string) bool { return len(s.index.children[jobID]) > 0 }
