package client

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// renewalsPerLease allows two consecutive renewals to fail before the lease expires.
const renewalsPerLease = 3

// runAttempt calls the handler for job, renews its lease meanwhile, and sends the outcome. It returns the reply to that,
// or nil and no error if the attempt was stopped and had no outcome.
func (w *worker) runAttempt(job *Job) (*schemas.Delegation, error) {
	defer job.stop(nil)
	defer w.startLeaseRenewal(job)()

	result, err := w.callHandler(job)
	cause := context.Cause(job.ctx)
	switch {
	case err != nil && errors.Is(cause, ErrStopped):
		w.sendFinalUsage(job)
		w.log.Info("job stopped", "job", job.ID, "attempt", job.Attempt)
		return nil, nil
	case cause != nil && errors.Is(err, context.Canceled):
		err = cause
	}
	reply, err := w.sendOutcome(job, result, err)
	if err != nil {
		w.log.Error("the job's outcome was not recorded", "job", job.ID, "attempt", job.Attempt, "error", err)
	} else if w.log.Enabled(job.ctx, slog.LevelInfo) {
		w.log.Info("job ended", "job", job.ID, "attempt", job.Attempt, "skill", job.Skill, "state", reply.State, "late", reply.Late)
	}
	return reply, err
}

// startLeaseRenewal renews job's lease until stop is called. A short job costs only a timer.
func (w *worker) startLeaseRenewal(job *Job) (stop func() bool) {
	interval := time.Duration(job.Lease) / renewalsPerLease
	return time.AfterFunc(interval, func() {
		ticker := time.NewTicker(max(interval, time.Millisecond))
		defer ticker.Stop()
		for job.ctx.Err() == nil {
			if err := job.Progress(job.ctx, ""); err != nil && job.ctx.Err() == nil {
				w.log.Warn("the lease was not renewed", "job", job.ID, "error", err)
			}
			select {
			case <-ticker.C:
			case <-job.ctx.Done():
			}
		}
	}).Stop
}

func (w *worker) callHandler(job *Job) (result jsontext.Value, err error) {
	defer func() {
		if r := recover(); r != nil {
			// The value may quote the job's input, so only the job's own message gets it.
			w.log.Error("the handler panicked", "job", job.ID, "type", fmt.Sprintf("%T", r), "stack", string(debug.Stack()))
			err = fmt.Errorf("the handler panicked: %v", r)
		}
	}()
	value, err := w.handler(job.ctx, job)
	if err != nil || value == nil {
		return nil, err
	}
	if raw, ok := value.(jsontext.Value); ok {
		return raw, nil
	}
	if result, err = json.Marshal(value); err != nil {
		return nil, Escalate(fmt.Sprintf("the work was done, but its result cannot be encoded as JSON: %v", err))
	}
	return result, nil
}

// sendOutcome sends the handler's result or failure. After an abort it times out within replyTimeout.
func (w *worker) sendOutcome(job *Job, result jsontext.Value, failure error) (*schemas.Delegation, error) {
	ctx, cancel := w.newOutcomeContext()
	defer cancel()
	usage := WithUsage(job.getUsage())

	if failure == nil {
		reply, err := w.retryUntilDrain(func(key Option) (*schemas.Delegation, error) {
			return w.client.Complete(ctx, job.Delegation, result, key, usage)
		})
		if !isBadInput(err) {
			return reply, err
		}
		// A failure could be retried, which would repeat the work.
		failure = Escalate(fmt.Sprintf("the work was done, but its result was rejected: %v", err))
	}
	verb := schemas.VerbFail
	if endErr, ok := errors.AsType[*attemptEndError](failure); ok {
		verb = endErr.verb
	}
	return w.retryUntilDrain(func(key Option) (*schemas.Delegation, error) {
		return w.client.sendAttemptUpdate(ctx, verb, job.Delegation, sanitizeMessage(failure.Error()), []Option{key, usage})
	})
}

// sendFinalUsage reports the usage of an attempt that was stopped, which has no outcome to carry it.
func (w *worker) sendFinalUsage(job *Job) {
	usage := job.getUsage()
	if usage == nil {
		return
	}
	ctx, cancel := w.newOutcomeContext()
	defer cancel()
	_, err := w.retryUntilDrain(func(key Option) (*schemas.Delegation, error) {
		return w.client.Progress(ctx, job.Delegation, "", key, WithUsage(usage))
	})
	if err != nil && CodeOf(err) != schemas.CodeStaleAttempt {
		w.log.Error("the job's usage was not recorded", "job", job.ID, "attempt", job.Attempt, "error", err)
	}
}

// newOutcomeContext returns a context that ends replyTimeout after an abort.
func (w *worker) newOutcomeContext() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(w.runCtx))
	stop := context.AfterFunc(w.runCtx, func() { time.AfterFunc(replyTimeout, cancel) })
	return ctx, func() { stop(); cancel() }
}

func isBadInput(err error) bool {
	switch CodeOf(err) {
	case schemas.CodeMalformed, schemas.CodeTooLarge, schemas.CodeTooNested, schemas.CodeBadRequest:
		return true
	}
	return false
}
