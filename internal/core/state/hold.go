package state

import (
	"time"

	"github.com/devir-dev/devir/schemas"
)

// holdJob takes the job out of its worker's queue. Its start_within timeout restarts when it is assigned again.
func (d draft) holdJob(p *schemas.RequestHeldData) {
	j := d.mutableJob()
	d.Step, j.Admitted, j.Hold, j.QueuedAt = StepCleared, true, new(p.Hold), time.Time{}
}

// clearHold ends a hold at any event with a revision. If it still applies, the capacity-tracker emits request.held again.
func (d draft) clearHold(e *schemas.Event) {
	if d.Job.Hold != nil && e.Kind.HasRevision() {
		d.mutableJob().Hold = nil
	}
}

// CountHeldJobs returns how many of the queued jobs in CountJobs are held.
func (s *State) CountHeldJobs(agent string) int {
	if w := s.index.workers[agent]; w != nil {
		return w.heldCount
	}
	return 0
}
