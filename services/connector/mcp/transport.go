// Package mcp is the connector's transport for an MCP server that speaks streamable HTTP.
//
// A job is one tools/call, and Send returns with its outcome. So there is no remote task that a later term could resume.
package mcp

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/protocol/mcptool"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/connector"
	"github.com/devir-dev/devir/services/connector/outbound"
)

// driftInterval is how often the server's tools are compared with the policy.
const driftInterval = 10 * time.Second

// Transport implements connector.Transport.
type Transport struct {
	tools       *mcptool.Client
	httpClient  *http.Client
	stopMonitor context.CancelFunc
	monitor     sync.WaitGroup
}

// NewTransport returns a Transport, which reports drift until it is closed. gateway acts as the agent.
func NewTransport(config outbound.Config, gateway mcptool.Gateway, log *slog.Logger) *Transport {
	ctx, stop := context.WithCancel(context.Background())
	t := &Transport{httpClient: &http.Client{Transport: outbound.NewRoundTripper(config)}, stopMonitor: stop}
	t.tools = mcptool.NewClient(mcptool.Server{URL: config.Remote.URL, HTTPClient: t.httpClient})
	t.monitor.Go(func() { t.tools.MonitorDrift(ctx, gateway, driftInterval, log) })
	return t
}

// Send calls the job's tool, and waits for its reply.
func (t *Transport) Send(ctx context.Context, job *schemas.Delegation, p *policy.Policy, precondition func() error) (connector.Task, error) {
	if p == nil {
		return nil, &connector.NotStartedError{Err: errAgentRemoved}
	}
	raw, err := t.tools.CallTool(ctx, mcptool.Call{
		Tool: job.Skill, Arguments: job.Input, Traceparent: job.Traceparent, Lease: job.Lease, BeforeSend: precondition,
		OnProgress: func(message string) { connector.ReportProgress(ctx, message) },
	})
	if _, isToolError := errors.AsType[*mcptool.ToolError](err); err != nil && !isToolError {
		return nil, convertError(err)
	}
	task := &finishedCall{reply: raw, skill: p.DescribeSkill(job.Skill), err: err}
	if err == nil {
		task.result, task.err = mcptool.BuildResult(raw, task.skill)
	}
	return task, nil
}

var errAgentRemoved = errors.New("the agent was removed")

// convertError returns a *connector.NotStartedError if the tool cannot have run.
func convertError(err error) error {
	if notStarted, ok := errors.AsType[*connector.NotStartedError](err); ok {
		return notStarted
	}
	if notSent, ok := errors.AsType[*mcptool.NotSentError](err); ok {
		return &connector.NotStartedError{Err: notSent.Err, Retryable: notSent.Retryable}
	}
	return err
}

// GetTask always fails. It is called only for a task that another protocol started at the same URL.
func (*Transport) GetTask(context.Context, string) (connector.Task, error) {
	return nil, connector.ErrTaskUnreadable
}

// CancelTask does nothing: the end of Send's context cancels a call.
func (*Transport) CancelTask(context.Context, string) error { return nil }

// WatchTask returns at once.
func (*Transport) WatchTask(context.Context, string, func()) {}

// Close ends the session.
func (t *Transport) Close() {
	t.stopMonitor()
	t.monitor.Wait()
	t.tools.Close()
	t.httpClient.CloseIdleConnections()
}

// finishedCall is the connector.Task for a call that the server has answered.
type finishedCall struct {
	// reply is the CallToolResult, or nil.
	reply  jsontext.Value
	skill  schemas.OwnSkill
	result jsontext.Value
	err    error
}

func (*finishedCall) ID() string { return "" }

// State is TaskCompleted also after an error that must not be retried. ReadResult then escalates the job.
func (c *finishedCall) State() connector.TaskState {
	if mcptool.ShouldFailAttempt(c.err, c.skill) {
		return connector.TaskFailed
	}
	return connector.TaskCompleted
}

func (c *finishedCall) ReadMessage(context.Context) string {
	if c.err == nil {
		return ""
	}
	return c.err.Error()
}

func (c *finishedCall) ReadResult(context.Context, *policy.Policy, string) (jsontext.Value, error) {
	return c.result, c.err
}

// ReadUsage implements connector.UsageReader.
func (c *finishedCall) ReadUsage() (*schemas.Usage, error) { return mcptool.ReadUsage(c.reply) }
