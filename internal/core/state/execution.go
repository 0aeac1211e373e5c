package state

import (
	"iter"

	"github.com/devir-dev/devir/schemas"
)

// Execution is set for a request whose requester runs the job itself.
type Execution struct {
	schemas.ExecutionOptions
	// Worker is the agent that the requester named. A redirect does not change it.
	Worker string `json:"worker"`
}

// IsInProcess reports whether the request was made with execute.
func (r *Request) IsInProcess() bool { return r.Execution.Worker != "" }

// GetHolder returns the caller that runs the job's attempts: the worker or, for a request with execute, the requester.
func (r *Request) GetHolder() string {
	if r.IsInProcess() {
		return r.From
	}
	return r.To
}

// GetAttemptHolder returns the caller that ran attempt, which must be between 1 and d.Attempt().
func (d *Delegation) GetAttemptHolder(attempt int) string {
	if d.Request.IsInProcess() {
		return d.Request.From
	}
	return d.Workers[attempt-1]
}

// QueuedJobs yields the jobs in agent's queue, in ascending order of rank.
func (s *State) QueuedJobs(agent string) iter.Seq[*Delegation] {
	return func(yield func(*Delegation) bool) {
		if w := s.index.workers[agent]; w != nil {
			w.queue.Ascend(yield)
		}
	}
}
