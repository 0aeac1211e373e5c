package simulator

import (
	"encoding/json/v2"
	"slices"

	"github.com/devir-dev/devir/internal/core/commit"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/testing/simulator/oracle"
	"github.com/devir-dev/devir/schemas"
)

// countingLongPolls counts the waiting takes that the gateway wakes.
type countingLongPolls struct {
	commit.LongPolls
	sim *simulation
}

func (c countingLongPolls) NextReadyOp(read *engine.ReadTx) (engine.Op, bool) {
	op, isReady := c.LongPolls.NextReadyOp(read)
	c.sim.addCountIf(isReady, "waiting take woken")
	return op, isReady
}

func (s *simulation) newRandomWait() schemas.Duration {
	return schemas.Duration(s.randomDuration(schemas.MaxWait))
}

// sendWaitingTake has a worker wait for a job, whether or not it has one queued.
func (s *simulation) sendWaitingTake() {
	s.sendCall(s.pickWorker(), schemas.VerbTake, schemas.Take{Wait: s.newRandomWait()})
}

// sendWaitingGet has a requester wait until a delegation is final, or until it next changes.
func (s *simulation) sendWaitingGet() {
	d := s.pickDelegation(isOpen)
	if d == nil {
		return
	}
	request := schemas.GetRequest{ID: d.ID, Wait: s.newRandomWait()}
	if s.oneIn(2) {
		request.SeenRevision = s.replay.state.Get(d.ID).EffectiveRevision
	}
	s.sendCall(d.From, schemas.VerbGet, request)
}

func (s *simulation) hasOpenCalls() bool {
	return slices.ContainsFunc(s.processes, func(p *process) bool { return p.isUp() && len(p.openCalls) > 0 })
}

// checkLongPolls checks, while the system is healthy and idle, that every
// unanswered call is a long poll with a pending timer and nothing to return yet.
func (s *simulation) checkLongPolls() error {
	for _, p := range s.processes {
		if !p.isUp() {
			continue
		}
		if len(p.openCalls) != len(p.clock.timers) {
			return oracle.LongPolls.Violationf("%s has %d unanswered calls and %d timers", p.name, len(p.openCalls), len(p.clock.timers))
		}
		for _, open := range p.openCalls {
			if s.isAnswerable(open.call) {
				return oracle.LongPolls.Violationf("%s has not answered %s %s of %s", p.name, open.Verb, open.data, open.Caller)
			}
		}
	}
	return nil
}

// isAnswerable reports whether the state of the stream gives c no reason to wait.
func (s *simulation) isAnswerable(c *call) bool {
	replayed := s.replay.state
	if c.Verb == schemas.VerbTake {
		job := replayed.PeekQueue(c.Caller)
		isReserved := job != nil && !job.Request.IsLookup && replayed.CountRefreshingJobs(c.Caller) > 0
		return job != nil && !isReserved && replayed.CheckCanStart(job, s.now) == "" || replayed.GetReceipt(schemas.CommandID(c.Caller, c.Key)) != nil
	}
	var request schemas.GetRequest
	if c.Verb != schemas.VerbGet || json.Unmarshal(c.data, &request) != nil {
		return true
	}
	d := replayed.Get(request.ID)
	return d.IsFinal() || request.SeenRevision > 0 && d.EffectiveRevision > request.SeenRevision
}
