package connector

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/internal/server/leader"
	"github.com/devir-dev/devir/internal/truncate"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/connector/clearance"
)

const (
	// shutdownGracePeriod is how long a send in progress may continue after its worker stops, so that a restart leaves no job stuck.
	shutdownGracePeriod = 5 * time.Second
	// maxMessageBytes bounds the text of an attempt update, which may quote the remote agent.
	maxMessageBytes = 4 << 10
)

var cancelRetryPolicy = retry.Policy{Interval: time.Second, MaxInterval: 8 * time.Second, MaxAttempts: 5}

// unknownOutcomeSuffix ends the message of an escalation after which the job may be running or done.
const unknownOutcomeSuffix = " The work may or may not have been done."

// attempt is one attempt at a job, from its take to its outcome.
type attempt struct {
	*agentWorker
	job *schemas.Delegation
	// reportedUsage is the latest usage that reportUsage sent.
	reportedUsage schemas.Usage
}

func (a *attempt) leaseDuration() time.Duration { return time.Duration(a.job.Lease) }

// runRecovered calls step. After a panic the outcome at the remote agent is unknown, so the job is escalated and not retried.
func (a *attempt) runRecovered(ctx context.Context, step func()) {
	err := a.recoverer.Run(recovery.A2ASender, step)
	if err != nil {
		a.sendUpdate(ctx, a.gateway.Escalate, "An internal error interrupted the exchange with %s."+unknownOutcomeSuffix, a.remote.URL)
	}
}

// dispatchJob sends a job that was just taken, and follows it to its outcome or until workerCtx is done.
func (a *attempt) dispatchJob(workerCtx context.Context) {
	workerCtx = clearance.WithJob(workerCtx, a.job)
	ctx, cancel := withGracePeriod(workerCtx)
	defer cancel()
	task, err := a.sendJob(workerCtx, ctx)
	_, notStarted := errors.AsType[*NotStartedError](err)
	switch {
	case err == nil:
		a.recordAndFollowTask(workerCtx, ctx, task)
	case !notStarted:
		a.sendUpdate(ctx, a.gateway.Escalate, "Devir sent it to %s, and cannot tell what came of that: %v."+unknownOutcomeSuffix, a.remote.URL, err)
	case workerCtx.Err() != nil:
		a.sendUpdate(ctx, a.gateway.Escalate, "Devir stopped before %s could be reached. The work was not started.", a.remote.URL)
	default:
		a.log.Warn("sending a job to a remote agent failed", "job", a.job.ID)
		a.sendUpdate(ctx, a.gateway.Fail, "The work was not started at %s: %v.", a.remote.URL, err)
	}
}

// withGracePeriod returns a context that is done shutdownGracePeriod after parent, or with it if leadership was lost.
func withGracePeriod(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		if !errors.Is(context.Cause(parent), leader.ErrLeadershipLost) {
			retry.Sleep(ctx, shutdownGracePeriod)
		}
		cancel()
	})
	return ctx, func() { stop(); cancel() }
}

// isRunningIn reports whether this attempt is still running in current, a later state of its job.
func (a *attempt) isRunningIn(current *schemas.Delegation) bool {
	return current.State == schemas.Running && current.Attempt == a.job.Attempt
}

// recordAndFollowTask stores the id of the task that Send started, so that a later term can resume it, and follows the task.
func (a *attempt) recordAndFollowTask(workerCtx, ctx context.Context, task Task) {
	var err error
	if task.ID() != "" {
		_, err = callGateway(ctx, func(key client.Option) (*schemas.Delegation, error) {
			return a.gateway.RecordRemoteTask(ctx, a.job, task.ID(), key)
		})
	}
	switch {
	case task.State() != TaskRunning:
		a.submitOutcome(ctx, task)
	case err == nil:
		a.followTask(workerCtx, task.ID())
	default:
		a.cancelTask(ctx, task.ID())
		a.sendUpdate(ctx, a.gateway.Escalate, "The id of its task at %s could not be recorded: %v"+unknownOutcomeSuffix, a.remote.URL, err)
		a.collectLateResult(workerCtx, task.ID())
	}
}

// resumeTask continues a job that was taken in an earlier term, or for an earlier org.Remote. It never sends the job again.
func (a *attempt) resumeTask(ctx context.Context) {
	switch recorded := a.job.Remote; {
	case a.job.Lease == 0:
		// The attempt has just ended.
	case recorded.Task == "":
		a.sendUpdate(ctx, a.gateway.Escalate, "Devir stopped while it was sending this to %s, and cannot tell whether it arrived."+unknownOutcomeSuffix, recorded.URL)
	case recorded.URL != a.remote.URL:
		a.sendUpdate(ctx, a.gateway.Escalate, "It is task %s at %s, which is no longer this agent's address."+unknownOutcomeSuffix, recorded.Task, recorded.URL)
	default:
		a.followTask(clearance.WithJob(ctx, a.job), recorded.Task)
	}
}

// submitOutcome ends the attempt with the outcome of a task that is no longer running.
func (a *attempt) submitOutcome(ctx context.Context, task Task) {
	a.reportUsage(ctx, task)
	switch task.State() {
	case TaskRunning:
	case TaskCompleted:
		a.submitResult(ctx, task)
	case TaskDeclined:
		a.sendUpdate(ctx, a.gateway.Decline, "%s", task.ReadMessage(ctx))
	case TaskFailed:
		a.sendUpdate(ctx, a.gateway.Fail, "%s", task.ReadMessage(ctx))
	case TaskCancelled:
		a.sendUpdate(ctx, a.gateway.Escalate, "Its task was cancelled at %s, and not by Devir. %s", a.remote.URL, task.ReadMessage(ctx))
	case TaskNeedsInput:
		a.sendUpdate(ctx, a.gateway.Escalate, "It needs more input: %s", task.ReadMessage(ctx))
		a.cancelTask(ctx, task.ID())
	}
}

// submitResult escalates an unusable result. It never fails the attempt, since a retry would do the work twice.
func (a *attempt) submitResult(ctx context.Context, task Task) {
	result, err := task.ReadResult(ctx, a.getPolicy(), a.job.Skill)
	if err == nil {
		// The key is the same in every term, since a new leader reads the tasks of ended attempts again. Stored receipts fix its format.
		key := client.Key(fmt.Sprintf("a2a-result:%s:%d", a.job.ID, a.job.Attempt))
		_, err = callGateway(ctx, func(client.Option) (*schemas.Delegation, error) { return a.gateway.Complete(ctx, a.job, result, key) })
	}
	if err != nil {
		a.sendUpdate(ctx, a.gateway.Escalate, "The work was done, but its result cannot be used: %v", err)
	}
}

// updateCommand is Progress, Decline, Fail or Escalate of a client.Client.
type updateCommand func(context.Context, *schemas.Delegation, string, ...client.Option) (*schemas.Delegation, error)

// sendUpdate sends command with a formatted message. It ignores the error, which means
// that the attempt has ended or ctx is done: the callers detect both in other ways.
func (a *attempt) sendUpdate(ctx context.Context, command updateCommand, format string, args ...any) {
	text := strings.TrimSpace(truncate.Bytes(fmt.Sprintf(format, args...), maxMessageBytes))
	_, _ = callGateway(ctx, func(key client.Option) (*schemas.Delegation, error) { return command(ctx, a.job, text, key) })
}

func (a *attempt) cancelTask(ctx context.Context, taskID string) {
	err := retry.Do(ctx, cancelRetryPolicy, func() error { return a.transport.CancelTask(ctx, taskID) })
	if err != nil {
		a.log.Warn("cancelling a remote agent's task failed", "job", a.job.ID)
	}
}
