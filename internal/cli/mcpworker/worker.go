// Package mcpworker does an agent's jobs by calling the tools of a stdio MCP server.
package mcpworker

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/protocol/mcptool"
	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/schemas"
)

// driftInterval is how often the server's tools are compared with the policy. That also restarts a server that has exited.
const driftInterval = 5 * time.Second

// sendRetryPolicy repeats a call that was certainly not sent, which restarts the server.
var sendRetryPolicy = retry.Policy{Interval: 250 * time.Millisecond, MaxInterval: 2 * time.Second, MaxAttempts: 5, IsRetryable: isNotSent}

// Config configures Run.
type Config struct {
	// Command is the server's program and arguments.
	Command []string
	// Stderr receives the server's stderr, with control characters escaped. The default discards it.
	Stderr io.Writer
	// Work is passed to client.Client.Work.
	Work client.WorkConfig
}

// Run starts the server, and does the jobs of agent as client.Client.Work does, until ctx ends and the
// running jobs have finished. It takes no job, and returns an error, if the server does not list its tools at the start.
func Run(ctx context.Context, agent *client.Client, config Config) error {
	stderr := &escapingWriter{next: cmp.Or(config.Stderr, io.Discard)}
	defer stderr.flush()
	tools := mcptool.NewClient(mcptool.Server{Command: config.Command, Stderr: stderr})
	defer tools.Close()
	_, err := tools.ListTools(ctx)
	if err != nil && !errors.Is(err, context.Cause(ctx)) {
		return fmt.Errorf("starting the MCP server %s: %w", config.Command[0], err)
	}
	var monitor sync.WaitGroup
	defer monitor.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	log := cmp.Or(config.Work.Logger, slog.New(slog.DiscardHandler))
	monitor.Go(func() { tools.MonitorDrift(ctx, agent, driftInterval, log) })
	return agent.Work(ctx, worker{agent, tools}.handleJob, config.Work)
}

type worker struct {
	agent *client.Client
	tools *mcptool.Client
}

// handleJob fails an attempt only if that cannot run the tool twice. After any other error it escalates the job.
func (w worker) handleJob(ctx context.Context, job *client.Job) (any, error) {
	skills, err := w.agent.ListOwnSkills(ctx, schemas.OwnSkillsRequest{Skill: job.Skill})
	if err != nil {
		return nil, fmt.Errorf("the tool was not called, since its skill could not be read: %w", err)
	}
	call := mcptool.Call{
		Tool: job.Skill, Arguments: job.Input, Traceparent: job.Traceparent, Lease: job.Lease,
		OnProgress: func(message string) { _ = job.Progress(ctx, message) }, // Work renews the lease itself.
	}
	result, err := retry.DoValue(ctx, sendRetryPolicy, func() (jsontext.Value, error) { return w.tools.CallTool(ctx, call) })
	if err == nil {
		err = setUsage(job, result)
	}
	if err == nil {
		result, err = mcptool.BuildResult(result, skills[0])
	}
	_, isToolError := errors.AsType[*mcptool.ToolError](err)
	switch {
	case err == nil:
		return result, nil
	case isNotSent(err):
		return nil, fmt.Errorf("the tool was not called: %w", err)
	case mcptool.ShouldFailAttempt(err, skills[0]):
		return nil, err
	case isToolError:
		return nil, client.Escalate(fmt.Sprintf("It was not retried, since %v", err))
	}
	return nil, client.Escalate(fmt.Sprintf("The call of %s has no usable reply: %v. The work may or may not have been done.", job.Skill, err))
}

func isNotSent(err error) bool {
	_, notSent := errors.AsType[*mcptool.NotSentError](err)
	return notSent
}

// setUsage sets the usage of job to that in a CallToolResult, if it has one.
func setUsage(job *client.Job, reply jsontext.Value) error {
	usage, err := mcptool.ReadUsage(reply)
	if usage == nil {
		return err
	}
	return job.SetUsage(*usage)
}
