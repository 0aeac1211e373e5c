package mcptool

import (
	"context"
	"crypto/rand"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/schemas"
)

// Call is one call of a tool.
type Call struct {
	Tool string
	// Arguments is a JSON object, which is sent unchanged. Empty means {}.
	Arguments jsontext.Value
	// Traceparent, if set, is sent in _meta.
	Traceparent string
	// Lease, if set, is how long the server may send neither its reply nor a progress notification. The call is then cancelled.
	Lease schemas.Duration
	// BeforeSend, if set, runs once a session exists. Its error cancels the call.
	BeforeSend func() error
	// OnProgress, if set, receives the latest progress notification as text. Calls do not overlap, and end before CallTool returns.
	OnProgress func(message string)
}

// NotSentError is an error of CallTool after which the tool is certain not to have run.
type NotSentError struct {
	Err error
	// Retryable is set if the same call may succeed later.
	Retryable bool
}

func (e *NotSentError) Error() string { return e.Err.Error() }
func (e *NotSentError) Unwrap() error { return e.Err }

// CallTool runs a tool at most once, and returns its CallToolResult as the server sent it. If ctx ends, the
// server is sent a cancellation. After any error but a *NotSentError or a *ToolError, the outcome is unknown.
func (c *Client) CallTool(ctx context.Context, call Call) (jsontext.Value, error) {
	raw, err := c.callInCurrentSession(ctx, call)
	if errors.Is(err, errSessionRejected) {
		raw, err = c.callInCurrentSession(ctx, call)
	}
	if err != nil {
		return nil, err
	}
	var reply struct {
		ResultType    string         `json:"resultType"`
		InputRequests jsontext.Value `json:"inputRequests"`
	}
	if err := json.Unmarshal(raw, &reply); err != nil {
		return nil, fmt.Errorf("the reply is not a tool result: %w", err)
	}
	if reply.ResultType == "input_required" || reply.InputRequests.Kind() == '{' {
		return nil, &ToolError{"it asked its client for input (sampling, elicitation or roots), which Devir does not provide"}
	}
	return removeHopMembers(raw), nil
}

func (c *Client) callInCurrentSession(ctx context.Context, call Call) (jsontext.Value, error) {
	ctx, renewLease, stop := withLease(ctx, call.Lease)
	defer stop()
	s, err := c.getSession(ctx)
	if err != nil {
		return nil, &NotSentError{Err: err, Retryable: true}
	}
	e := &exchange{method: "tools/call", progressToken: rand.Text(), onProgress: call.OnProgress, renewLease: renewLease}
	if call.BeforeSend != nil {
		err = call.BeforeSend()
		if err != nil {
			return nil, &NotSentError{Err: err}
		}
	}
	params := &mcp.CallToolParams{Name: call.Tool, Meta: mcp.Meta{"progressToken": e.progressToken}}
	if len(call.Arguments) > 0 {
		params.Arguments = call.Arguments
	}
	if call.Traceparent != "" {
		params.Meta["traceparent"] = call.Traceparent
	}
	renewLease()
	return s.sendRequest(ctx, e, func(ctx context.Context) error {
		_, err := s.sdk.CallTool(ctx, params)
		return err
	})
}

// withLease returns a context that ends once renew has not been called for lease. A zero lease never expires.
func withLease(parent context.Context, lease schemas.Duration) (ctx context.Context, renew, stop func()) {
	if lease == 0 {
		return parent, func() {}, func() {}
	}
	ctx, cancel := context.WithCancelCause(parent)
	timer := time.AfterFunc(time.Duration(lease), func() {
		cancel(fmt.Errorf("the server sent neither a reply nor progress within the policy's lease of %s", lease))
	})
	return ctx, func() { timer.Reset(time.Duration(lease)) }, func() { timer.Stop(); cancel(nil) }
}
