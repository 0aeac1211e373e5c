// Package httpservice is the connector's transport for remote agents that are plain HTTP services.
//
// A job is one request, and its outcome is the response. There is no task to follow or to cancel.
package httpservice

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/truncate"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/connector"
	"github.com/devir-dev/devir/services/connector/outbound"
)

// maxExcerptBytes bounds the part of a response's body that a message quotes.
const maxExcerptBytes = 1 << 10

// Transport implements connector.Transport for one HTTP service.
type Transport struct {
	url  string
	next *outbound.RoundTripper
}

// NewTransport returns a Transport for config.Remote.
func NewTransport(config outbound.Config) *Transport {
	return &Transport{url: config.Remote.URL, next: outbound.NewRoundTripper(config)}
}

// Send implements connector.Transport. A GET or a HEAD has no effect, so its failure is never an unknown outcome.
func (t *Transport) Send(ctx context.Context, job *schemas.Delegation, p *policy.Policy, precondition func() error) (connector.Task, error) {
	if p == nil {
		return nil, &connector.NotStartedError{Err: fmt.Errorf("%s has left the organisation", job.To)}
	}
	timeoutErr := fmt.Errorf("the service did not reply within the policy's lease of %s", job.Lease)
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(job.Lease), timeoutErr)
	defer cancel()
	req, err := buildRequest(ctx, t.url, job, p)
	if err != nil {
		return nil, &connector.NotStartedError{Err: err}
	}
	if err := precondition(); err != nil {
		return nil, err
	}
	outcome, err := t.exchangeRequest(req, job, p)
	_, isNotStarted := errors.AsType[*connector.NotStartedError](err)
	if err != nil && !isNotStarted && errors.Is(context.Cause(ctx), timeoutErr) {
		err = timeoutErr
	}
	switch isSafe := req.Method == http.MethodGet || req.Method == http.MethodHead; {
	case err != nil && (isNotStarted || !isSafe):
		return nil, err
	case err != nil:
		return t.newFailedTask(err), nil
	case outcome.resultErr != nil && isSafe:
		return t.newFailedTask(outcome.resultErr), nil
	}
	return outcome, nil
}

// exchangeRequest sends req. It returns an error unless the response says whether the work was done.
func (t *Transport) exchangeRequest(req *http.Request, job *schemas.Delegation, p *policy.Policy) (*task, error) {
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode/100 == 2 {
		_, fields := p.FieldTypes(job.Skill)
		result, resultErr := buildResult(resp, body, fields)
		return &task{state: connector.TaskCompleted, result: result, resultErr: resultErr, usage: resp.Header.Get(schemas.UsageHeader)}, nil
	}
	err = outbound.DescribeStatus(resp.StatusCode)
	if excerpt := formatExcerpt(body); excerpt != "" {
		err = fmt.Errorf("%w: %s", err, excerpt)
	}
	// A service answers 409 to an Idempotency-Key whose first request is still running.
	mayBeRunning := resp.StatusCode == http.StatusConflict && job.Attempt > 1
	if resp.StatusCode/100 == 4 && !mayBeRunning {
		failed := t.newFailedTask(err)
		failed.usage = resp.Header.Get(schemas.UsageHeader)
		return failed, nil
	}
	return nil, err
}

// formatExcerpt returns the start of body as one line of valid UTF-8.
func formatExcerpt(body []byte) string {
	return strings.Join(strings.Fields(truncate.Bytes(strings.ToValidUTF8(string(body), "\ufffd"), maxExcerptBytes)), " ")
}

func (t *Transport) newFailedTask(cause error) *task {
	return &task{state: connector.TaskFailed, message: fmt.Sprintf("The call to %s failed: %v", t.url, cause)}
}

// GetTask implements connector.Transport. Only a job that was sent under another protocol has a task.
func (t *Transport) GetTask(context.Context, string) (connector.Task, error) {
	return nil, fmt.Errorf("%w: an HTTP service has no tasks", connector.ErrTaskUnreadable)
}

// CancelTask implements connector.Transport, and does nothing.
func (t *Transport) CancelTask(context.Context, string) error { return nil }

// WatchTask implements connector.Transport, and does nothing.
func (t *Transport) WatchTask(context.Context, string, func()) {}

// Close implements connector.Transport.
func (t *Transport) Close() { t.next.CloseIdleConnections() }

// task implements connector.Task with one response.
type task struct {
	state   connector.TaskState
	message string
	result  jsontext.Value
	// resultErr is set if the response reports success, but its body gives no result.
	resultErr error
	// usage is the response's schemas.UsageHeader.
	usage string
}

func (t *task) ID() string                         { return "" }
func (t *task) State() connector.TaskState         { return t.state }
func (t *task) ReadMessage(context.Context) string { return t.message }

func (t *task) ReadResult(context.Context, *policy.Policy, string) (jsontext.Value, error) {
	return t.result, t.resultErr
}

// ReadUsage implements connector.UsageReader.
func (t *task) ReadUsage() (*schemas.Usage, error) { return schemas.ParseUsage([]byte(t.usage)) }
