package gateway

import (
	"container/list"
	"maps"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/clock"
	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// longPolls holds the pending takes and gets. Only the event loop uses it. An idle long poll costs memory and a timer, and no processor time.
type longPolls struct {
	// takesByWorker holds each worker's *pendingTake values, oldest first. takesByCommand indexes them by command id.
	takesByWorker  map[string]*list.List
	takesByCommand map[string]*pendingTake
	// acceptedTakes lists the takes whose command another gateway has committed. They only need their reply.
	acceptedTakes []*pendingTake
	// dirtyWorkers lists the workers with pending takes whose queue or free slots may have changed.
	dirtyWorkers []string
	// dirtyInProcessWorkers is the same for in_process agents, whose jobs start in pending gets.
	dirtyInProcessWorkers []string
	// global is the state that NextReadyOp last saw. A change makes every worker dirty.
	global *state.GlobalState
	// getsByDelegation holds each delegation's *pendingGet values.
	getsByDelegation map[string]*list.List
	// countByCaller is compared with Limits.Waits.
	countByCaller map[string]int
	// spendingChecks is keyed by the id of a job for which isAboutToStart is true.
	spendingChecks map[string]spendingCheck
}

// queueEntry is a long poll's list element and timer. It is zero while the call is not queued.
type queueEntry struct {
	element *list.Element
	timer   clock.Timer
}

// pendingGet is a call that waits until isGetSatisfied, or until request.Wait has passed.
type pendingGet struct {
	*Call
	request *schemas.GetRequest
	// present builds the reply. nil means presentGet.
	present func(access.Viewer, *state.State) LazyJSON
	// executes is set if the call may start the job.
	executes bool
	// deadline is set by enqueueGet.
	deadline time.Time
	queueEntry
}

func newLongPolls() longPolls {
	return longPolls{
		takesByWorker: map[string]*list.List{}, takesByCommand: map[string]*pendingTake{},
		getsByDelegation: map[string]*list.List{}, countByCaller: map[string]int{}, spendingChecks: map[string]spendingCheck{},
	}
}

// enqueuePoll appends poll to queues[key], releases call's admission slot, and runs expire on the event loop after timeout.
func (g *Server) enqueuePoll[T any](queues map[string]*list.List, key string, call *Call, poll T, timeout time.Duration, expire func(*engine.ReadTx)) (queueEntry, error) {
	caller, _ := schemas.SplitCaller(call.Caller)
	if g.longPolls.countByCaller[caller] >= g.Limits.Waits {
		return queueEntry{}, g.Admission.RejectCall("you have %d long polls pending, which is the limit.", g.Limits.Waits)
	}
	g.longPolls.countByCaller[caller]++
	call.slot.Release()
	call.endLongPoll = expire
	if call.isAbandoned() {
		timeout = 0
	}
	if queues[key] == nil {
		queues[key] = list.New()
	}
	return queueEntry{queues[key].PushBack(poll), g.LongPollClock.AfterFunc(timeout, func() { g.ReadStateAsync(expire) })}, nil
}

// dequeuePoll reverses enqueuePoll. It returns false if entry was not queued.
func (polls *longPolls) dequeuePoll(queues map[string]*list.List, key, caller string, entry *queueEntry) bool {
	if entry.element == nil {
		return false
	}
	entry.timer.Stop()
	queues[key].Remove(entry.element)
	if queues[key].Len() == 0 {
		delete(queues, key)
	}
	caller, _ = schemas.SplitCaller(caller)
	polls.countByCaller[caller]--
	if polls.countByCaller[caller] == 0 {
		delete(polls.countByCaller, caller)
	}
	*entry = queueEntry{}
	return true
}

func (g *Server) enqueueTake(take *pendingTake) (err error) {
	polls := &g.longPolls
	expire := func(*engine.ReadTx) { polls.cancelTake(take) }
	take.queueEntry, err = g.enqueuePoll(polls.takesByWorker, take.Caller, take.Call, take, g.LongPollClock.Until(take.deadline), expire)
	if err == nil {
		polls.takesByCommand[take.id] = take
	}
	return err
}

func (polls *longPolls) dequeueTake(take *pendingTake) bool {
	if take == nil || !polls.dequeuePoll(polls.takesByWorker, take.Caller, take.Caller, &take.queueEntry) {
		return false
	}
	delete(polls.takesByCommand, take.id)
	return true
}

// cancelTake responds to take with no job. It does nothing if take is nil or not queued.
func (polls *longPolls) cancelTake(take *pendingTake) {
	if polls.dequeueTake(take) {
		take.Respond(emptyReply)
	}
}

// markTakeAccepted moves the pending take with this command id, if there is one, to acceptedTakes.
func (polls *longPolls) markTakeAccepted(command string) {
	take := polls.takesByCommand[command]
	wasQueued := polls.dequeueTake(take)
	if wasQueued {
		polls.acceptedTakes = append(polls.acceptedTakes, take)
	}
}

// FailLongPolls fails every pending take and get with reason.
func (g *Server) FailLongPolls(reason error) {
	polls := &g.longPolls
	// Maps are visited in key order here and in NextReadyOp, so that a simulator seed gives one history.
	for _, command := range slices.Sorted(maps.Keys(polls.takesByCommand)) {
		polls.markTakeAccepted(command)
	}
	for _, take := range polls.acceptedTakes {
		take.Fail(reason)
	}
	polls.acceptedTakes = nil
	for _, id := range slices.Sorted(maps.Keys(polls.getsByDelegation)) {
		queue := polls.getsByDelegation[id]
		for queue.Len() > 0 {
			poll := queue.Front().Value.(*pendingGet)
			polls.dequeuePoll(polls.getsByDelegation, id, poll.Caller, &poll.queueEntry)
			poll.Fail(reason)
		}
	}
}

func (polls *longPolls) markDirty(worker string) {
	if polls.takesByWorker[worker] != nil && !slices.Contains(polls.dirtyWorkers, worker) {
		polls.dirtyWorkers = append(polls.dirtyWorkers, worker)
	}
}

// NextReadyOp implements engine.LongPolls. It lets a job be taken in the commit that queues it.
func (g *Server) NextReadyOp(v *engine.ReadTx) (engine.Op, bool) {
	polls := &g.longPolls
	if last := len(polls.acceptedTakes) - 1; last >= 0 {
		take := polls.acceptedTakes[last]
		polls.acceptedTakes = polls.acceptedTakes[:last]
		return g.newTakeOp(take), true
	}
	if polls.global != v.Global {
		polls.global, polls.dirtyWorkers = v.Global, slices.Sorted(maps.Keys(polls.takesByWorker))
		if v.Org != nil && len(polls.getsByDelegation) > 0 {
			polls.dirtyInProcessWorkers = slices.DeleteFunc(v.Org.AgentIDs(), func(id string) bool { return !v.Org.Agent(id).InProcess })
		}
	}
	for ; len(polls.dirtyWorkers) > 0; polls.dirtyWorkers = polls.dirtyWorkers[1:] {
		if queue := polls.takesByWorker[polls.dirtyWorkers[0]]; queue != nil && peekUnreservedJob(v, polls.dirtyWorkers[0], queue.Len()) != nil {
			take := queue.Front().Value.(*pendingTake)
			polls.dequeueTake(take)
			return g.newTakeOp(take), true
		}
	}
	return g.nextExecutionOp(v)
}

// CancelDisconnectedTakes cancels the pending takes of worker's closed connections, so that no job goes to a dead process.
// filterDisconnected receives the takes' Call.ReplySubject values on another goroutine, and returns those that are disconnected.
func (g *Server) CancelDisconnectedTakes(worker string, filterDisconnected func(replySubjects []string) []string) {
	g.ReadStateAsync(func(*engine.ReadTx) {
		g.cancelDisconnectedExecutions(worker, filterDisconnected)
		queue := g.longPolls.takesByWorker[worker]
		if queue == nil {
			return
		}
		takesBySubject := make(map[string][]*pendingTake, queue.Len())
		for element := queue.Front(); element != nil; element = element.Next() {
			take := element.Value.(*pendingTake)
			takesBySubject[take.ReplySubject] = append(takesBySubject[take.ReplySubject], take)
		}
		go func() {
			disconnected := filterDisconnected(slices.Collect(maps.Keys(takesBySubject)))
			g.ReadStateAsync(func(*engine.ReadTx) {
				for _, subject := range disconnected {
					for _, take := range takesBySubject[subject] {
						g.longPolls.cancelTake(take)
					}
				}
			})
		}()
	})
}

func (g *Server) enqueueGet(poll *pendingGet) (err error) {
	expire := func(v *engine.ReadTx) { g.longPolls.completeGet(v, poll) }
	timeout := min(time.Duration(poll.request.Wait), schemas.MaxWait)
	poll.deadline = g.LongPollClock.Now().Add(timeout)
	poll.queueEntry, err = g.enqueuePoll(g.longPolls.getsByDelegation, poll.request.ID, poll.Call, poll, timeout, expire)
	return err
}

// isGetSatisfied reports whether d is final, or has a later revision than get.SeenRevision. Without a SeenRevision,
// a call that may execute d is also satisfied while d is running.
func isGetSatisfied(call *Call, get *schemas.GetRequest, d *state.Delegation) bool {
	if get.SeenRevision == 0 && d.Step == state.StepRunning && call.mayExecute(d) {
		return true
	}
	return d.IsFinal() || get.SeenRevision > 0 && d.EffectiveRevision > get.SeenRevision
}

// wakeLongPolls is the EventHandler of the long polls.
func (g *Server) wakeLongPolls(v *engine.ReadTx, event CommittedEvent) {
	if event.Delegation != nil {
		g.completeGets(v, event.Delegation)
		g.longPolls.markTakeAccepted(event.Event.Data.Base().Command)
	}
}

// completeGets responds to the pending gets that d satisfies.
func (g *Server) completeGets(v *engine.ReadTx, d *state.Delegation) {
	queue := g.longPolls.getsByDelegation[d.ID]
	if queue == nil {
		return
	}
	for element := queue.Front(); element != nil; {
		poll := element.Value.(*pendingGet)
		element = element.Next()
		if isGetSatisfied(poll.Call, poll.request, d) {
			g.runForCall(poll.Call, func() { g.longPolls.completeGet(v, poll) })
		}
	}
}

func (polls *longPolls) completeGet(v *engine.ReadTx, poll *pendingGet) {
	if !polls.dequeuePoll(polls.getsByDelegation, poll.request.ID, poll.Caller, &poll.queueEntry) {
		return
	}
	viewer, err := identifyCaller(v, poll.Call)
	if err != nil {
		poll.Fail(err)
		return
	}
	if poll.present != nil {
		poll.Respond(poll.present(viewer, v.State))
		return
	}
	poll.Respond(presentGet(viewer, v.State, poll.Call, poll.request))
}
