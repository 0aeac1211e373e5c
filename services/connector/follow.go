package connector

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway/inprocess"
)

const (
	// The delay between calls of Transport.GetTask doubles from minPollInterval to maxPollInterval.
	minPollInterval = 50 * time.Millisecond
	maxPollInterval = 5 * time.Second
	// renewalsPerLease lets two consecutive renewals be missed before the lease expires.
	renewalsPerLease = 3
)

// followTask polls a task until it or the attempt ends. If workerCtx is done first, both continue, for the next term to resume.
func (a *attempt) followTask(workerCtx context.Context, taskID string) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	ctx, stop := context.WithCancelCause(workerCtx)
	defer stop(nil)
	changed := make(chan struct{}, 1)
	signalChange := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	watchers.Go(func() { a.stopAtAttemptEnd(ctx, stop) })
	watchers.Go(func() {
		_ = a.recoverer.Run(recovery.A2ASender, func() { a.transport.WatchTask(ctx, taskID, signalChange) }) // Polling continues without it.
	})

	task, err := a.pollTask(ctx, taskID, changed)
	switch {
	case err == nil:
		a.submitOutcome(workerCtx, task)
	case errors.Is(err, client.ErrStopped):
		a.cancelTask(workerCtx, taskID)
		a.collectLateResult(workerCtx, taskID)
	case workerCtx.Err() == nil:
		a.sendUpdate(workerCtx, a.gateway.Escalate, "Devir cannot follow task %s at %s: %v."+unknownOutcomeSuffix, taskID, a.remote.URL, err)
	}
}

// pollTask returns the task once it is no longer running. It renews the lease only
// after a successful GetTask, so the job becomes stuck if the server stops responding.
func (a *attempt) pollTask(ctx context.Context, taskID string, changed <-chan struct{}) (Task, error) {
	renewalInterval := a.leaseDuration() / renewalsPerLease
	lastMessage, renewedAt := a.job.Message, time.Time{}
	for delay := minPollInterval; ; delay = min(2*delay, maxPollInterval) {
		task, err := a.transport.GetTask(ctx, taskID)
		if errors.Is(err, ErrTaskUnreadable) || err == nil && task.State() != TaskRunning {
			return task, err
		}
		if err == nil {
			a.reportUsage(ctx, task)
			message := task.ReadMessage(ctx)
			if message != lastMessage || time.Since(renewedAt) >= renewalInterval {
				lastMessage, renewedAt = message, time.Now()
				a.sendUpdate(ctx, a.gateway.Progress, "%s", message)
			}
		}
		select {
		case <-time.After(min(delay, renewalInterval/2)):
		case <-changed:
			retry.Sleep(ctx, min(minPollInterval, renewalInterval/2))
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

var errTaskRunning = errors.New("the task is still running")

// collectLateResult polls a task whose attempt has ended, for up to lateResultWindow, since a server may refuse a
// cancellation or receive it too late. If the task completes, its result is submitted as a late result.
func (a *attempt) collectLateResult(workerCtx context.Context, taskID string) {
	ctx, cancel := context.WithTimeout(workerCtx, lateResultWindow)
	defer cancel()
	isRetryable := func(err error) bool { return !errors.Is(err, ErrTaskUnreadable) }
	task, err := retry.DoValue(ctx, retry.Policy{Interval: minPollInterval, MaxInterval: maxPollInterval, IsRetryable: isRetryable}, func() (Task, error) {
		task, err := a.transport.GetTask(ctx, taskID)
		if err == nil && task.State() == TaskRunning {
			err = errTaskRunning
		}
		return task, err
	})
	if err != nil {
		return
	}
	a.reportUsage(workerCtx, task)
	if task.State() == TaskCompleted {
		a.submitResult(workerCtx, task)
	}
}

// stopAtAttemptEnd calls stop with client.ErrStopped once the attempt has ended, or with the error of a panic.
func (a *attempt) stopAtAttemptEnd(ctx context.Context, stop context.CancelCauseFunc) {
	stop(a.recoverer.Run(recovery.A2ASender, func() {
		a.waitForAttemptEnd(ctx)
		stop(client.ErrStopped)
	}))
}

// waitForAttemptEnd returns once the attempt is no longer running at the gateway, or ctx is done.
func (a *attempt) waitForAttemptEnd(ctx context.Context) {
	current, err := a.job, error(nil)
	for err == nil && a.isRunningIn(current) {
		current, err = callGateway(ctx, func(client.Option) (*schemas.Delegation, error) {
			return a.gateway.WaitChangeTimeout(ctx, current, inprocess.LongPollTimeout)
		})
	}
}
