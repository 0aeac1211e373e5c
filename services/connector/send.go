package connector

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/internal/retry"
)

const (
	// maxSendRetryTime bounds the retries of Transport.Send.
	maxSendRetryTime = time.Minute
	// maxTakeAge is how long after a take the job is sent without reading its state again.
	maxTakeAge = 250 * time.Millisecond
	// supervisionDelay is how long a synchronous send runs before its attempt is watched, so that a fast one costs no call to the gateway.
	supervisionDelay = 100 * time.Millisecond
)

// sendJob retries Transport.Send only while the job is certain not to have started. workerCtx ends the retries, and ctx a send in progress.
func (a *attempt) sendJob(workerCtx, ctx context.Context) (Task, error) {
	ctx, release := a.newSendContext(ctx)
	defer release()
	start := time.Now()
	isRetryable := func(err error) bool {
		notStarted, ok := errors.AsType[*NotStartedError](err)
		if !ok || !notStarted.Retryable || ctx.Err() != nil {
			return false
		}
		// The lease of a synchronous send is renewed, so it can wait for as long as the server asks.
		return notStarted.RetryAfter > 0 && a.remote.Protocol.IsSynchronous() ||
			time.Since(start)+max(retryInterval, notStarted.RetryAfter) <= a.leaseDuration()/2
	}
	retryPolicy := retry.Policy{Interval: retryInterval, Timeout: maxSendRetryTime, IsRetryable: isRetryable, GetMinDelay: getRetryAfter}
	return retry.DoValue(workerCtx, retryPolicy, func() (Task, error) {
		return a.transport.Send(ctx, a.job, a.getPolicy(), func() error { return a.checkStillRunning(ctx) })
	})
}

func getRetryAfter(err error) time.Duration {
	notStarted, ok := errors.AsType[*NotStartedError](err)
	if !ok {
		return 0
	}
	return notStarted.RetryAfter
}

// newSendContext returns the context for Transport.Send, and a function to call once the send has returned.
//
// A synchronous send is the work itself: the lease is renewed while it runs, and it is aborted when the attempt ends.
// Any other send only starts a task. It is not aborted, since the task's id is needed to cancel the task, and it must return within the lease.
func (a *attempt) newSendContext(parent context.Context) (ctx context.Context, release func()) {
	if !a.remote.Protocol.IsSynchronous() {
		return context.WithTimeout(parent, a.leaseDuration())
	}
	mailbox := make(progressMailbox, 1)
	ctx, stop := context.WithCancelCause(context.WithValue(parent, progressMailboxKey{}, mailbox))
	var supervisors sync.WaitGroup
	supervisors.Go(func() {
		if retry.Sleep(ctx, supervisionDelay) {
			a.stopAtAttemptEnd(ctx, stop)
		}
	})
	supervisors.Go(func() {
		stop(a.recoverer.Run(recovery.A2ASender, func() { a.renewLease(ctx, mailbox) }))
	})
	return ctx, func() {
		stop(nil)
		supervisors.Wait()
	}
}

// checkStillRunning returns a *NotStartedError if the job was cancelled, or lost its lease, since it was taken.
func (a *attempt) checkStillRunning(ctx context.Context) error {
	if a.job.Waiting != nil && a.leaseDuration()-time.Until(a.job.Waiting.Until) < min(maxTakeAge, a.leaseDuration()/2) {
		return nil
	}
	current, err := a.gateway.GetDelegation(ctx, a.job.ID)
	switch {
	case err != nil:
		return &NotStartedError{Err: err, Retryable: true}
	case !a.isRunningIn(current):
		return &NotStartedError{Err: client.ErrStopped}
	}
	return nil
}
