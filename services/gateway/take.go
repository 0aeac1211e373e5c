package gateway

import (
	"time"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// takeGracePeriod is how long after its deadline a take can still be given a job.
const takeGracePeriod = 3 * time.Second

// pendingTake is a worker's call for a job, which becomes a long poll if no job can start.
type pendingTake struct {
	validatedCommand
	*schemas.Take
	// deadline is zero for a take that does not wait.
	deadline time.Time
	queueEntry
}

func (g *Server) handleTake(call *Call, cmd *schemas.Take) error {
	// The fingerprint omits Wait, since a retry may have a shorter one.
	validated, err := newValidatedCommand(call, cmd.JobToken)
	if err != nil {
		return err
	}
	take := &pendingTake{validatedCommand: validated, Take: cmd}
	if cmd.Wait > 0 {
		take.deadline = g.LongPollClock.Now().Add(min(time.Duration(cmd.Wait), schemas.MaxWait))
	}
	call.submitCommand(g.newTakeOp(take))
	return nil
}

func (g *Server) newTakeOp(take *pendingTake) engine.Op {
	return engine.Op{Fail: take.Fail, Run: func(tx *engine.Tx) func(*engine.ReadTx) {
		cc, hasReceipt, err := take.beginCommand(tx)
		if err != nil || hasReceipt {
			return cc.finishCommand(err, presentJob)
		}
		if !cc.viewer.IsAgent() {
			return cc.finishCommand(newForbiddenError("Only an agent can take a job."), nil)
		}
		if cc.Org.Agent(cc.viewer.ID).InProcess {
			return cc.finishCommand(newForbiddenError("%s is in_process, so each requester runs its own job, and none can be taken.", cc.viewer.ID), nil)
		}
		sendTo, err := getRemoteURL(cc, take.Take)
		if err != nil {
			return cc.finishCommand(err, nil)
		}
		g.longPolls.cancelTake(g.longPolls.takesByCommand[take.id])
		// After a stall, the gateway must not give a job to a caller that has timed out.
		abandoned := take.isAbandoned() || !take.deadline.IsZero() && tx.Now.Sub(take.deadline) > takeGracePeriod
		var job *state.Delegation
		if !abandoned {
			job = g.findStartableJob(tx, cc.viewer.ID)
		}
		if job != nil {
			start := &schemas.RequestAcceptedData{Attempt: job.Attempt() + 1, JobToken: take.JobToken, SendTo: sendTo, Sender: take.Sender}
			return cc.finishCommand(cc.recordEvent(schemas.RequestAccepted, job.ID, start), presentJob)
		}
		if take.deadline.IsZero() && tx.State.CountRefreshingJobs(cc.viewer.ID) > 0 {
			take.deadline = g.LongPollClock.Now().Add(refreshWait)
		}
		if abandoned || !tx.Now.Before(take.deadline) {
			return func(*engine.ReadTx) { take.Respond(emptyReply) }
		}
		if err := g.enqueueTake(take); err != nil {
			return cc.finishCommand(err, nil)
		}
		// findStartableJob may have stopped at a full Tx, with jobs left in the queue.
		g.longPolls.markDirty(cc.viewer.ID)
		return nil
	}}
}

// findStartableJob returns the first job that worker may start now, or nil. It defers each head of the queue that needs another verdict.
func (g *Server) findStartableJob(tx *engine.Tx, worker string) *state.Delegation {
	for {
		job := peekUnreservedJob(&tx.ReadTx, worker, g.longPolls.countTakes(worker)+1)
		if job == nil || !g.mustDefer(tx, job) {
			return job
		}
		if tx.IsFull() || !g.deferJob(tx, job) {
			return nil
		}
	}
}

// needsStartVerdict reports whether a hold or a rule on time newly applies to job, or one of its facts is stale.
func needsStartVerdict(v *engine.ReadTx, job *state.Delegation) bool {
	// The capacity-tracker may not have recorded a hold that has just begun.
	if v.CheckHold(job, job.StepStartedAt).PreventsStart() {
		return true
	}
	if job.Policy.StartAt.Equal(v.Now) {
		return false
	}
	return v.Org.Policy(job.Request.To).HasStaleFacts(job.Policy.Facts, v.Now) ||
		v.Org.NeedsStartVerdict(engine.BuildClearedRequest(job), job.Policy.Verdict, v.Now)
}

// peekStartableJob returns the head of worker's queue if it may start now, or nil. The capacity-tracker has set the order and the slots.
func peekStartableJob(v *engine.ReadTx, worker string) *state.Delegation {
	if head := v.State.PeekQueue(worker); head != nil && !head.Request.IsInProcess() && isStartable(v, head) {
		return head
	}
	return nil
}

// isStartable reports whether job may start now, whatever its rank.
func isStartable(v *engine.ReadTx, job *state.Delegation) bool {
	return job.Step == state.StepQueued && !v.Org.IsSuspended(job.Request.To) && v.State.CheckCanStart(job, v.Now) == ""
}

func presentJob(viewer access.Viewer, s *state.State, r *state.Receipt) LazyJSON {
	if d := s.Get(r.Subject); d != nil && d.Attempt() != r.Number {
		return NewErrorReply(newStaleAttemptError(d, r.Number))
	}
	return presentDelegation(viewer, s, r)
}
