package mcpapi

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"log/slog"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/schemas"
)

const (
	// firstWait is the long poll of the request itself. A call that ends within it needs no other message and gets no progress.
	firstWait = 500 * time.Millisecond
	// progressInterval is the longest time between two progress notifications.
	progressInterval = 5 * time.Second
	// replyGrace is how long Devir has to answer after a call's wait has elapsed.
	replyGrace = 5 * time.Second
	// acknowledgeTimeout bounds the retries of an acknowledgement. Without one, the next identical call gets the same outcome.
	acknowledgeTimeout = 10 * time.Second
)

// An outcome is acknowledged after it has been written, so that a crash can repeat a reply but never the work. The
// client's next identical call may overtake that acknowledgement, at any gateway. So a call that finds an existing outcome
// watches for an acknowledgement during replayWatch. It replies only after replayDelay, so that its own acknowledgement
// is not seen by a concurrent retry that is still watching.
const (
	replayWatch = 400 * time.Millisecond
	replayDelay = 700 * time.Millisecond
)

// proxyCall is one tools/call.
type proxyCall struct {
	*proxyScope
	mcpRequest *mcp.CallToolRequest
	request    schemas.Request
	// deadline is when the call stops waiting for its outcome.
	deadline time.Time
}

// callTool returns every failure as a tool result, which a model sees, and never as a protocol error.
func (p *proxy) callTool(ctx context.Context, scope *proxyScope, mcpRequest *mcp.CallToolRequest) mcp.Result {
	call := &proxyCall{proxyScope: scope, mcpRequest: mcpRequest, deadline: time.Now().Add(scope.wait), request: schemas.Request{
		To: scope.agent, Skill: mcpRequest.Params.Name, Parent: schemas.InheritParent, Attach: true, Wait: schemas.Duration(min(firstWait, scope.wait)),
	}}
	if arguments := mcpRequest.Params.Arguments; arguments.Kind() != jsontext.KindNull {
		call.request.Input = arguments
	}
	callCtx, cancel := context.WithDeadlineCause(ctx, call.deadline.Add(replyGrace), errCallTimeout)
	defer cancel()
	var d *schemas.Delegation
	isOffered, err := p.isOffered(callCtx, scope, call.request.Skill)
	if err == nil {
		// A name that a model made up must reach no person. The call is still submitted, so that a denial is on record.
		call.request.NoException = !isOffered
		d, err = call.submitRequest(callCtx)
	}
	if err == nil {
		d, err = call.waitForOutcome(callCtx, d)
	}
	if err = cmp.Or(context.Cause(callCtx), err); err != nil {
		return newFailureResult(err)
	}
	if d.State.IsFinal() && d.Attachable {
		scope.onOutcome(d.ID)
	}
	return newDelegationResult(d, scope.agent)
}

// submitRequest returns the call's delegation: that of an identical call whose outcome is undelivered, or else a new one.
func (c *proxyCall) submitRequest(ctx context.Context) (*schemas.Delegation, error) {
	for {
		d, err := c.client.Delegate(ctx, c.request, client.Traceparent(getTraceparent(c.mcpRequest)))
		if err != nil || !d.Replayed {
			return d, err
		}
		isDelivered, err := c.watchAcknowledgement(ctx, d)
		if !isDelivered {
			return d, err
		}
	}
}

// watchAcknowledgement reports whether d is acknowledged within replayWatch. If it is not, it returns after replayDelay.
func (c *proxyCall) watchAcknowledgement(ctx context.Context, d *schemas.Delegation) (isDelivered bool, err error) {
	start := time.Now()
	for pollCount := 0; d.Attachable; pollCount++ {
		remaining := replayWatch - time.Since(start)
		if remaining <= 0 {
			retry.Sleep(ctx, replayDelay-time.Since(start))
			return false, ctx.Err()
		}
		retry.Sleep(ctx, min(remaining, retry.Backoff(time.Millisecond, replayWatch/4, pollCount)))
		d, err = c.client.GetDelegation(ctx, d.ID)
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

// waitForOutcome returns d once it is final or stuck, or at c.deadline.
func (c *proxyCall) waitForOutcome(ctx context.Context, d *schemas.Delegation) (_ *schemas.Delegation, err error) {
	for progress := 1.0; !d.State.IsFinal() && d.State != schemas.Stuck; progress++ {
		remaining := time.Until(c.deadline)
		if remaining <= 0 {
			break
		}
		if token := c.mcpRequest.Params.GetProgressToken(); token != nil {
			// A closed connection also ends ctx.
			_ = c.mcpRequest.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: progress, Message: describeProgress(d)})
		}
		d, err = c.client.WaitChangeTimeout(ctx, d, schemas.Duration(min(remaining, progressInterval)))
		if err != nil {
			return nil, err
		}
	}
	return d, nil
}

// acknowledgeDelivery records that the outcome of the delegation id has been written to the client.
func acknowledgeDelivery(c *client.Client, id string, logger *slog.Logger) {
	ctx, cancel := context.WithTimeout(context.Background(), acknowledgeTimeout)
	defer cancel()
	if err := c.Acknowledge(ctx, id); err != nil {
		logger.Warn("an outcome was delivered but not acknowledged, so the next identical call will get it again", "delegation", id, "cause", err)
	}
}
