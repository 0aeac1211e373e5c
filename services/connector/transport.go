package connector

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"time"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// Transport speaks one protocol to one remote agent. It must be safe for concurrent use.
// A *policy.Policy argument is the agent's current policy, or nil if the agent has just been removed.
type Transport interface {
	// Send delivers job at most once, and returns the task that it started. It calls precondition just before the
	// job is written, and returns its error unchanged. Any error but a *NotStartedError means that the job may be running.
	// For a synchronous protocol it may block until the job ends: the lease is renewed meanwhile, and ctx is done if the attempt ends.
	// It must then return an error of its own once the server has sent nothing for job.Lease.
	Send(ctx context.Context, job *schemas.Delegation, p *policy.Policy, precondition func() error) (Task, error)
	// GetTask returns a task's current state. The error wraps ErrTaskUnreadable if no later call can succeed.
	GetTask(ctx context.Context, taskID string) (Task, error)
	// CancelTask returns nil also if the task has ended, or the server does not know it.
	CancelTask(ctx context.Context, taskID string) error
	// WatchTask calls onChange when the task may have changed. It only shortens the polling delay, so it may return at any time.
	WatchTask(ctx context.Context, taskID string, onChange func())
	// Close releases idle connections.
	Close()
}

// Task is a snapshot of a job at the remote agent. Once its state is not TaskRunning, the Read methods may call the server.
type Task interface {
	// ID is empty if the server completed the job in its reply to Send, and created no task.
	ID() string
	State() TaskState
	// ReadMessage returns the agent's progress text, question or reason, which may be empty.
	ReadMessage(ctx context.Context) string
	// ReadResult converts the output of a completed task to a result of skill. An error means that a person must inspect it.
	ReadResult(ctx context.Context, p *policy.Policy, skill string) (jsontext.Value, error)
}

// TaskState is the state of a Task. The connector stops polling at any state but TaskRunning.
type TaskState int

// The task states. TaskNeedsInput is final, since a job has no further input to send.
const (
	TaskRunning TaskState = iota
	TaskCompleted
	TaskDeclined
	TaskFailed
	TaskCancelled
	TaskNeedsInput
)

// ErrTaskUnreadable means that retrying Transport.GetTask is useless, for example because the server does not know the task.
var ErrTaskUnreadable = errors.New("the task cannot be read")

// NotStartedError is an error of Transport.Send after which the job is certain not to have started.
type NotStartedError struct {
	Err error
	// Retryable is set if sending the job again may succeed, as after a refused connection or a rate limit.
	Retryable bool
	// RetryAfter is the minimum delay before that, if the server named one.
	RetryAfter time.Duration
}

func (e *NotStartedError) Error() string { return e.Err.Error() }
func (e *NotStartedError) Unwrap() error { return e.Err }
