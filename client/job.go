package client

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/devir-dev/devir/internal/truncate"
	"github.com/devir-dev/devir/schemas"
)

// Handler runs one job. Its return values determine the outcome:
//
//   - a result, which must marshal to a JSON object (nil is {}), is submitted;
//   - an error from Decline or Escalate declines or escalates the job;
//   - any other error, or a panic, fails the attempt with its text.
//
// A result that cannot be sent escalates the job, so that the work is not repeated automatically.
//
// ctx ends with the cause ErrStopped when Devir ends the attempt. If the work was finished anyway, return its result: Devir
// records it and applies the result rules.
type Handler func(ctx context.Context, job *Job) (result any, err error)

// Job is one attempt at a delegation, in its state at the take.
type Job struct {
	*schemas.Delegation
	// Token is set if WorkConfig.JobTokens is. It can only make child requests of this job, while the attempt runs.
	Token string

	client *Client
	ctx    context.Context
	stop   context.CancelCauseFunc

	usageMu sync.Mutex
	// runningUsage is replaced, never modified.
	runningUsage *schemas.Usage
}

type jobKey struct{}

// ErrStopped is the cause of a Handler's context when its job was cancelled, expired, or lost its lease.
var ErrStopped = errors.New("the attempt has ended")

// Bind decodes the job's input into v, matching member names case-insensitively.
func (j *Job) Bind(v any) error {
	if err := json.Unmarshal(j.Input, v, json.MatchCaseInsensitiveNames(true)); err != nil {
		return fmt.Errorf("reading the job's input: %w", err)
	}
	return nil
}

// Progress records message as the job's latest. It returns ErrStopped if the attempt has ended. Work renews the lease whether or
// not Progress is called.
func (j *Job) Progress(ctx context.Context, message string) error {
	return j.stopIfEnded(j.client.Progress(ctx, j.Delegation, sanitizeMessage(message), WithUsage(j.getUsage())))
}

// checkAttempt reads the job, and cancels j.ctx if the attempt has ended.
func (j *Job) checkAttempt() { _ = j.stopIfEnded(j.client.GetDelegation(j.ctx, j.ID)) } // After an error, the next renewal checks again.

// stopIfEnded cancels j.ctx and returns ErrStopped if a reply shows that the attempt has ended. Otherwise it returns err.
func (j *Job) stopIfEnded(reply *schemas.Delegation, err error) error {
	switch code := CodeOf(err); {
	case code == schemas.CodeStaleAttempt, code == schemas.CodeNotFound,
		err == nil && (reply.State != schemas.Running || reply.Attempt != j.Attempt):
		j.stop(ErrStopped)
		return ErrStopped
	default:
		return err
	}
}

// Decline returns a Handler's error for a job that it will not do. The policy's when_declined determines the next state.
func Decline(message string) error { return &attemptEndError{schemas.VerbDecline, message} }

// Escalate returns a Handler's error for a job about which the worker's responsible person must decide.
func Escalate(message string) error { return &attemptEndError{schemas.VerbEscalate, message} }

// attemptEndError makes Work end the attempt with verb instead of schemas.VerbFail.
type attemptEndError struct {
	verb    schemas.Verb
	message string
}

func (e *attemptEndError) Error() string { return e.message }

// sanitizeMessage returns text as valid UTF-8 of at most schemas.MaxTextBytes, so that the gateway cannot reject it.
func sanitizeMessage(text string) string {
	text = strings.ToValidUTF8(text, "\ufffd")
	return truncate.Bytes(text, schemas.MaxTextBytes)
}
