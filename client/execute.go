package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"

	"github.com/devir-dev/devir/schemas"
)

// Execute governs a local function. It sends request, whose worker must be in_process, waits until it is cleared, and calls
// handler with the input as approved. It renews the lease, submits the outcome as Work does, and calls handler again for a
// retry or a rework. It returns the delegation once it is final, whether or not it completed, and even if handler never ran.
//
// If several processes call Execute with one Key, one of them runs each attempt, and all get the outcome. If ctx ends while the
// request waits, the delegation stays open, and a later Execute with the same Key resumes it.
func (c *Client) Execute(ctx context.Context, request schemas.Request, handler Handler, options ...Option) (*schemas.Delegation, error) {
	request.Execute, request.Executor = true, cmp.Or(request.Executor, rand.Text())
	d, err := c.Delegate(ctx, request, options...)
	for err == nil && !d.State.IsFinal() {
		if d.Started {
			d, err = c.runExecution(ctx, d, handler)
		}
		if err == nil && !d.State.IsFinal() {
			d, err = c.WaitToExecute(ctx, d, request.Executor, longPollTimeout)
		}
	}
	return d, err
}

// WaitToExecute is WaitChangeTimeout for a delegation that was requested with Execute. If d is queued, it starts the job for
// executor as soon as it can start. Call it until the reply is final or has Started set, and run the job only in that case.
func (c *Client) WaitToExecute(ctx context.Context, d *schemas.Delegation, executor string, wait schemas.Duration) (*schemas.Delegation, error) {
	if d.State != schemas.Queued {
		// A long poll can outlast ctx. Without an executor, it cannot start the job for a caller that has stopped waiting.
		executor = ""
	}
	return c.sendGet(ctx, schemas.GetRequest{ID: d.ID, Wait: wait, SeenRevision: d.Revision, Executor: executor})
}

// runExecution runs the attempt of d that has started, and returns the delegation after that attempt has ended.
func (c *Client) runExecution(ctx context.Context, d *schemas.Delegation, handler Handler) (*schemas.Delegation, error) {
	w := &worker{client: c, handler: handler, log: slog.New(slog.DiscardHandler), takeCtx: ctx, runCtx: ctx}
	job := &Job{Delegation: d, client: c}
	job.ctx, job.stop = context.WithCancelCause(context.WithValue(ctx, jobKey{}, job))
	go job.watchAttempt()
	reply, err := w.runAttempt(job)
	switch {
	case CodeOf(err) == schemas.CodeStaleAttempt, reply == nil && err == nil:
		return c.GetDelegation(ctx, d.ID)
	case err != nil:
		return nil, fmt.Errorf("attempt %d of %s ran, but its outcome was not recorded: %w", d.Attempt, d.ID, err)
	}
	return reply, nil
}

// watchAttempt cancels j.ctx as soon as the attempt ends. After an error it returns, and the lease renewals detect the end.
func (j *Job) watchAttempt() {
	for current := j.Delegation; ; {
		next, err := j.client.WaitChange(j.ctx, current)
		err = j.stopIfEnded(next, err)
		if err != nil {
			return
		}
		current = next
	}
}
