package capacitytracker

import (
	"maps"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/core/state"
)

// findDeadlock returns the names of the deadlocked workers, joined by " and ", if the queued job d completes a cycle in
// the wait-for graph, and otherwise "". A job with an open child is assumed to wait for it.
func findDeadlock(s *state.State, d *state.Delegation) string {
	if d.Request.Parent == "" {
		return ""
	}
	g := waitGraph{state: s, deadlocked: map[string]bool{}}
	g.addJob(d)
	// Assume that every candidate is deadlocked, and remove those with an unblocked job until nothing changes.
	for changed := true; changed && g.deadlocked[d.Request.To]; {
		changed = false
		for worker, isDeadlocked := range g.deadlocked {
			if isDeadlocked && !g.areAllJobsBlocked(worker) {
				g.deadlocked[worker], changed = false, true
			}
		}
	}
	if !g.deadlocked[d.Request.To] || !g.blocksDeadlockedWorker(d) {
		return ""
	}
	maps.DeleteFunc(g.deadlocked, func(_ string, isDeadlocked bool) bool { return !isDeadlocked })
	return strings.Join(slices.Sorted(maps.Keys(g.deadlocked)), " and ")
}

// waitGraph is the subgraph of the wait-for graph that is reachable from one job.
type waitGraph struct {
	state *state.State
	// deadlocked has a key for every visited worker, and is true for those that may never free a slot.
	deadlocked map[string]bool
}

func (g *waitGraph) addJob(d *state.Delegation) {
	worker := d.Request.To
	for _, child := range g.listAwaited(d) {
		g.addJob(child)
	}
	if _, seen := g.deadlocked[worker]; seen || d.Step != state.StepQueued {
		return
	}
	running, _ := g.state.CountJobs(worker)
	g.deadlocked[worker] = running > 0 && running >= d.Job.Scheduling.Slots
	if !g.deadlocked[worker] {
		return
	}
	for job := range g.state.RunningJobs(worker) {
		if !g.state.HasOpenChildren(job.ID) {
			g.deadlocked[worker] = false
			return
		}
	}
	for job := range g.state.RunningJobs(worker) {
		g.addJob(job)
	}
}

func (g *waitGraph) areAllJobsBlocked(worker string) bool {
	for job := range g.state.RunningJobs(worker) {
		if !g.isBlocked(job) {
			return false
		}
	}
	return true
}

func (g *waitGraph) isBlocked(d *state.Delegation) bool {
	return d.Step == state.StepQueued && g.deadlocked[d.Request.To] || slices.ContainsFunc(g.listAwaited(d), g.isBlocked)
}

// listAwaited returns the open children for which d waits: all of them while it runs, and otherwise its lookups.
func (g *waitGraph) listAwaited(d *state.Delegation) []*state.Delegation {
	if d.Step == state.StepRunning {
		return g.state.ListOpenChildren(d.ID)
	}
	return g.state.ListOpenLookups(d)
}

// blocksDeadlockedWorker reports whether a running ancestor of d occupies a slot of a deadlocked worker. Only then does
// ending d resolve the deadlock.
func (g *waitGraph) blocksDeadlockedWorker(d *state.Delegation) bool {
	for {
		isLookup := d.Request.IsLookup
		d = g.state.GetUnsettled(d.Request.Parent)
		if d == nil || d.Step != state.StepRunning && !isLookup {
			return false
		}
		if d.Step == state.StepRunning && g.deadlocked[d.Request.To] {
			return true
		}
	}
}
