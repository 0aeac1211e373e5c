package gateway

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// A job that was requested with execute has no take. Its attempt starts in a request or a get of its requester, so the job
// stays queued, with no slot and no lease, until a caller is present to learn that it may run.

// executorIdentity identifies the process for which a request or a get may start an attempt.
type executorIdentity struct {
	// given is the call's executor member. If it is empty, generated is set once the call tries to start an attempt.
	given, generated string
}

func (e executorIdentity) getID() string { return cmp.Or(e.given, e.generated) }

// mayExecute reports whether call may start an attempt of d, which may be nil. A job token's Caller never equals From.
func (c *Call) mayExecute(d *state.Delegation) bool {
	return d != nil && d.Request.IsInProcess() && d.Request.From == c.Caller && (c.executor.given != "" || !d.Request.Execution.NeedsExecutor)
}

// hasStarted reports whether d is running an attempt that call, or another call of its executor, started.
func (c *Call) hasStarted(d *state.Delegation) bool {
	return c.mayExecute(d) && d.Step == state.StepRunning && d.Job.Executor == c.executor.getID()
}

// handleExecute is handleRequest for a request with execute.
func (g *Server) handleExecute(call *Call, r *schemas.Request) error {
	if _, job := schemas.SplitCaller(call.Caller); job != "" {
		return newForbiddenError("A job token cannot submit a result, so it may not use execute. Use the agent's own token.")
	}
	// The fingerprint omits Wait and Executor, since a retry may change them.
	wait := r.Wait
	call.executor.given, r.Executor, r.Wait = r.Executor, "", 0
	command, err := newValidatedCommand(call, r)
	if err == nil {
		call.submitCommand(g.newExecuteOp(command, r, wait))
	}
	return err
}

// newExecuteOp is the op of a request with execute. It submits r, or finds its receipt, and starts the job in the same commit if it can.
func (g *Server) newExecuteOp(command validatedCommand, r *schemas.Request, wait schemas.Duration) engine.Op {
	thenStart := func(handle func(*commandContext) error) func(*commandContext) error {
		return func(cc *commandContext) error {
			err := handle(cc)
			if err != nil {
				return err
			}
			cc.RunServices()
			startExecution(cc.Tx, cc.Call, cc.receipt.Subject)
			return nil
		}
	}
	command.onRetry = thenStart(claimChildOnRetry)
	present := func(viewer access.Viewer, s *state.State, receipt *state.Receipt) LazyJSON {
		if d := s.GetUnsettled(receipt.Subject); d == nil || d.IsFinal() {
			return presentDelegation(viewer, s, receipt)
		}
		return g.handleGet(viewer, s, command.Call, &schemas.GetRequest{ID: receipt.Subject, Wait: wait})
	}
	attachDigest := digestAttachRequest(command.Caller, r)
	return command.newOp(thenStart(func(cc *commandContext) error { return submitRequest(cc, r, attachDigest) }), present)
}

// newGetOp is the op of a valid get. It starts the job if the caller may execute it, and calls read after the commit.
func newGetOp(call *Call, request *schemas.GetRequest, read func(*engine.ReadTx)) engine.Op {
	call.executor.given = request.Executor
	return engine.Op{Fail: call.Fail, Run: func(tx *engine.Tx) func(*engine.ReadTx) {
		startExecution(tx, call, request.ID)
		return read
	}}
}

// startExecution emits request.accepted for job id, if call may execute it and it can start now.
func startExecution(tx *engine.Tx, call *Call, id string) {
	job := tx.State.GetUnsettled(id)
	if !call.mayExecute(job) || !isStartable(&tx.ReadTx, job) || call.isAbandoned() || tx.DiskFullErr != nil {
		return
	}
	if _, err := identifyCaller(&tx.ReadTx, call); err != nil {
		return // The call's reply reports the error.
	}
	if call.server.mustDefer(tx, job) {
		call.server.deferJob(tx, job)
		job = tx.State.GetUnsettled(id)
		if job == nil || !isStartable(&tx.ReadTx, job) || call.server.mustDefer(tx, job) {
			return
		}
	}
	if call.executor.getID() == "" {
		call.executor.generated = rand.Text()
	}
	tx.Emit(schemas.Gateway, schemas.RequestAccepted, id, &schemas.RequestAcceptedData{
		By: call.Caller, Content: &schemas.Content{Executor: call.executor.getID()}, Attempt: job.Attempt() + 1,
	})
}

// markInProcessDirty makes NextReadyOp look for a job of the in_process agent worker that can start.
func (polls *longPolls) markInProcessDirty(worker string) {
	if !slices.Contains(polls.dirtyInProcessWorkers, worker) {
		polls.dirtyInProcessWorkers = append(polls.dirtyInProcessWorkers, worker)
	}
}

// watchExecution follows the enqueueing of a get that may execute job. Gets are enqueued after a commit, which may
// already have made job startable, and then only another op makes the event loop call NextReadyOp.
func (g *Server) watchExecution(s *state.State, job *state.Delegation) {
	g.longPolls.markInProcessDirty(job.Request.To)
	if running, _ := s.CountJobs(job.Request.To); job.Step == state.StepQueued && running < job.Job.Scheduling.Slots {
		go g.SubmitOp(engine.NewReadOp(func(error) {}, func(*engine.ReadTx) {}))
	}
}

// nextExecutionOp dequeues a pending get whose job can start, and returns the op that starts it.
func (g *Server) nextExecutionOp(v *engine.ReadTx) (engine.Op, bool) {
	polls := &g.longPolls
	for ; len(polls.dirtyInProcessWorkers) > 0; polls.dirtyInProcessWorkers = polls.dirtyInProcessWorkers[1:] {
		poll := polls.findStartableGet(v, polls.dirtyInProcessWorkers[0])
		if poll == nil {
			continue
		}
		polls.dequeuePoll(polls.getsByDelegation, poll.request.ID, poll.Caller, &poll.queueEntry)
		return engine.Op{Fail: poll.Fail, Run: func(tx *engine.Tx) func(*engine.ReadTx) {
			// After a stall, the gateway must not start a job for a caller that has timed out.
			if tx.Now.Sub(poll.deadline) <= takeGracePeriod {
				startExecution(tx, poll.Call, poll.request.ID)
			}
			mayWait := tx.DiskFullErr == nil && !poll.isAbandoned()
			return func(v *engine.ReadTx) { g.resumeGet(v, poll, mayWait) }
		}}, true
	}
	return engine.Op{}, false
}

// findStartableGet returns the oldest get that may execute the first startable job of worker that has one, or nil.
// A job whose requester is absent is skipped, so that it blocks no other.
func (polls *longPolls) findStartableGet(v *engine.ReadTx, worker string) *pendingGet {
	running, _ := v.State.CountJobs(worker)
	for job := range v.State.QueuedJobs(worker) {
		if running >= job.Job.Scheduling.Slots {
			break
		}
		gets := polls.getsByDelegation[job.ID]
		if gets == nil || !isStartable(v, job) {
			continue
		}
		for element := gets.Front(); element != nil; element = element.Next() {
			if poll := element.Value.(*pendingGet); poll.mayExecute(job) {
				return poll
			}
		}
	}
	return nil
}

// resumeGet responds to the dequeued poll or, if mayWait is set and it is not satisfied, enqueues it for the rest of its timeout.
func (g *Server) resumeGet(v *engine.ReadTx, poll *pendingGet, mayWait bool) {
	viewer, err := identifyCaller(v, poll.Call)
	if err != nil {
		poll.Fail(err)
		return
	}
	request := *poll.request
	request.Wait = 0
	if mayWait {
		request.Wait = schemas.Duration(max(0, g.LongPollClock.Until(poll.deadline)))
	}
	reply := g.handleGet(viewer, v.State, poll.Call, &request)
	if reply != nil {
		poll.Respond(reply)
	}
}

// cancelDisconnectedExecutions is CancelDisconnectedTakes for caller's gets that could start a job. It runs on the event loop.
func (g *Server) cancelDisconnectedExecutions(caller string, filterDisconnected func(replySubjects []string) []string) {
	if g.longPolls.countByCaller[caller] == 0 {
		return
	}
	getsBySubject := map[string][]*pendingGet{}
	for _, gets := range g.longPolls.getsByDelegation {
		for element := gets.Front(); element != nil; element = element.Next() {
			if poll := element.Value.(*pendingGet); poll.executes && poll.Caller == caller && poll.ReplySubject != "" {
				getsBySubject[poll.ReplySubject] = append(getsBySubject[poll.ReplySubject], poll)
			}
		}
	}
	if len(getsBySubject) == 0 {
		return
	}
	go func() {
		disconnected := filterDisconnected(slices.Collect(maps.Keys(getsBySubject)))
		g.ReadStateAsync(func(v *engine.ReadTx) {
			for _, subject := range disconnected {
				for _, poll := range getsBySubject[subject] {
					g.longPolls.completeGet(v, poll)
				}
			}
		})
	}()
}
