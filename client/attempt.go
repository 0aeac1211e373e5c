package client

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// Take starts an attempt at the caller's next job, or returns nil if there is none within take.Wait. Most workers use Work, which
// calls Take, Progress and the methods that end an attempt.
//
// If ctx ends during the long poll, Take cancels it at the gateway. If the attempt had already started, Take returns the job
// without an error, and the caller must finish it.
func (c *Client) Take(ctx context.Context, take schemas.Take, options ...Option) (*schemas.Delegation, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	options = []Option{Key(resolveKey(options))}
	listenCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	first := make(chan takeResult, 1)
	go func() {
		job, err := c.sendTake(listenCtx, take, options)
		first <- takeResult{job, err}
	}()
	select {
	case outcome := <-first:
		return outcome.job, outcome.err
	case <-ctx.Done():
	}
	outcome := c.cancelTake(listenCtx, take, options, first)
	if outcome.job != nil {
		return outcome.job, nil
	}
	return nil, errors.Join(ctx.Err(), outcome.err)
}

type takeResult struct {
	job *schemas.Delegation
	err error
}

// cancelTake ends a pending take by resending its key with Wait = 0. Only the gateway that holds the long poll can end it, so
// cancelTake repeats until the original call delivers its result on first.
func (c *Client) cancelTake(ctx context.Context, take schemas.Take, options []Option, first <-chan takeResult) takeResult {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	for take.Wait = 0; ; {
		if job, err := c.sendTake(ctx, take, options); job != nil || err != nil {
			return takeResult{job, err}
		}
		select {
		case outcome := <-first:
			return outcome
		case <-time.After(computeRetryDelay(1)):
		}
	}
}

func (c *Client) sendTake(ctx context.Context, take schemas.Take, options []Option) (*schemas.Delegation, error) {
	job, err := c.sendCommand[schemas.Delegation](ctx, schemas.VerbTake, take.Wait, take, options)
	if err != nil || job.ID == "" {
		return nil, err
	}
	return job, nil
}

// Complete submits the result of job's attempt: a JSON object, or nil for {}. If the attempt had ended, the result is only
// recorded, and the reply has Late set.
func (c *Client) Complete(ctx context.Context, job *schemas.Delegation, result jsontext.Value, options ...Option) (*schemas.Delegation, error) {
	data := schemas.ResultRequest{ID: job.ID, Attempt: job.Attempt, Result: result, Usage: resolveUsage(options)}
	return c.sendCommand[schemas.Delegation](ctx, schemas.VerbResult, 0, data, options)
}

// Progress renews the lease of job's attempt. A final state in the reply, or CodeStaleAttempt, means that the worker should stop.
func (c *Client) Progress(ctx context.Context, job *schemas.Delegation, message string, options ...Option) (*schemas.Delegation, error) {
	return c.sendAttemptUpdate(ctx, schemas.VerbProgress, job, message, options)
}

// RecordRemoteTask is Progress that also records a remote agent's task id for job's attempt. Only Devir's connector uses it.
func (c *Client) RecordRemoteTask(ctx context.Context, job *schemas.Delegation, remoteTask string, options ...Option) (*schemas.Delegation, error) {
	data := schemas.AttemptUpdate{ID: job.ID, Attempt: job.Attempt, RemoteTask: remoteTask}
	return c.sendCommand[schemas.Delegation](ctx, schemas.VerbProgress, 0, data, options)
}

// Decline ends job's attempt without doing the work. The policy's when_declined determines the next state.
func (c *Client) Decline(ctx context.Context, job *schemas.Delegation, message string, options ...Option) (*schemas.Delegation, error) {
	return c.sendAttemptUpdate(ctx, schemas.VerbDecline, job, message, options)
}

// Fail ends job's attempt. The job runs again if its skill has retries left.
func (c *Client) Fail(ctx context.Context, job *schemas.Delegation, message string, options ...Option) (*schemas.Delegation, error) {
	return c.sendAttemptUpdate(ctx, schemas.VerbFail, job, message, options)
}

// Escalate ends job's attempt, and asks the worker's responsible person what to do.
func (c *Client) Escalate(ctx context.Context, job *schemas.Delegation, message string, options ...Option) (*schemas.Delegation, error) {
	return c.sendAttemptUpdate(ctx, schemas.VerbEscalate, job, message, options)
}

func (c *Client) sendAttemptUpdate(ctx context.Context, verb schemas.Verb, job *schemas.Delegation, message string, options []Option) (*schemas.Delegation, error) {
	data := schemas.AttemptUpdate{ID: job.ID, Attempt: job.Attempt, Message: message, Usage: resolveUsage(options)}
	return c.sendCommand[schemas.Delegation](ctx, verb, 0, data, options)
}
