package client

import (
	"context"
	"iter"

	"github.com/devir-dev/devir/schemas"
)

// Delegate asks another agent for work, and returns once the request is stored. The delegation may already be final, for example
// denied. With request.Wait, it returns once the delegation is final or that timeout has elapsed, which saves a call to Wait.
//
// Under a Handler's context, the request's Parent and Traceparent default to those of the handler's job.
func (c *Client) Delegate(ctx context.Context, request schemas.Request, options ...Option) (*schemas.Delegation, error) {
	if job, ok := ctx.Value(jobKey{}).(*Job); ok {
		if request.Parent == "" && job.client.id == c.id {
			request.Parent = job.ID
		}
		options = append([]Option{{traceparent: job.Traceparent}}, options...)
	}
	return c.sendCommand[schemas.Delegation](ctx, schemas.VerbRequest, request.Wait, request, options)
}

// ExplainRequest evaluates a request against the current organisation. It stores nothing.
func (c *Client) ExplainRequest(ctx context.Context, explain schemas.ExplainRequest) (*schemas.LiveExplanation, error) {
	return c.sendRead[schemas.LiveExplanation](ctx, schemas.VerbExplain, 0, explain)
}

// GetDelegation returns a delegation's current state.
func (c *Client) GetDelegation(ctx context.Context, id string) (*schemas.Delegation, error) {
	return c.sendGet(ctx, schemas.GetRequest{ID: id})
}

// GetDetail is Get with the timeline and the tree of children.
func (c *Client) GetDetail(ctx context.Context, id string) (*schemas.Delegation, error) {
	return c.sendGet(ctx, schemas.GetRequest{ID: id, Detail: true})
}

// Wait returns a delegation once it is final, whether or not it completed. The end of ctx does not cancel the delegation.
func (c *Client) Wait(ctx context.Context, id string) (*schemas.Delegation, error) {
	for {
		d, err := c.sendGet(ctx, schemas.GetRequest{ID: id, Wait: longPollTimeout})
		if err != nil || d.State.IsFinal() {
			return d, err
		}
	}
}

// WaitChange returns d once its revision has increased, or at once if it is final.
func (c *Client) WaitChange(ctx context.Context, d *schemas.Delegation) (*schemas.Delegation, error) {
	for {
		next, err := c.WaitChangeTimeout(ctx, d, longPollTimeout)
		if err != nil || next.State.IsFinal() || next.Revision > d.Revision {
			return next, err
		}
	}
}

// WaitTimeout is Wait with a timeout, after which it returns the delegation's current state.
func (c *Client) WaitTimeout(ctx context.Context, id string, wait schemas.Duration) (*schemas.Delegation, error) {
	return c.sendGet(ctx, schemas.GetRequest{ID: id, Wait: wait})
}

// WaitChangeTimeout is WaitChange with a timeout, after which it returns the delegation's current state.
func (c *Client) WaitChangeTimeout(ctx context.Context, d *schemas.Delegation, wait schemas.Duration) (*schemas.Delegation, error) {
	return c.sendGet(ctx, schemas.GetRequest{ID: d.ID, Wait: wait, SeenRevision: d.Revision})
}

func (c *Client) sendGet(ctx context.Context, get schemas.GetRequest) (*schemas.Delegation, error) {
	return c.sendRead[schemas.Delegation](ctx, schemas.VerbGet, get.Wait, get)
}

// ListDelegations yields the matching delegations that the caller may see: open ones first,
// newest first. In this and every other list, Limit is the size of one page.
func (c *Client) ListDelegations(ctx context.Context, list schemas.ListRequest) iter.Seq2[*schemas.Delegation, error] {
	return c.iterateList(ctx, schemas.VerbList, list, getDelegationCursor)
}

func getDelegationCursor(d *schemas.Delegation) string { return d.Cursor }

// CancelDelegation ends an open delegation and its descendants.
func (c *Client) CancelDelegation(ctx context.Context, id, message string, options ...Option) (*schemas.Delegation, error) {
	return c.sendCommand[schemas.Delegation](ctx, schemas.VerbCancel, 0, schemas.MessageRequest{ID: id, Message: message}, options)
}

// CancelMany cancels each open delegation that matches and that the caller may cancel.
func (c *Client) CancelMany(ctx context.Context, request schemas.CancelManyRequest, options ...Option) (*schemas.CancelCount, error) {
	return c.sendCommand[schemas.CancelCount](ctx, schemas.VerbCancelMany, slowCallTimeout, request, options)
}

// AddReportSummary adds the requester's summary to the report of a closed delegation.
func (c *Client) AddReportSummary(ctx context.Context, id, summary string, options ...Option) (*schemas.Delegation, error) {
	return c.sendCommand[schemas.Delegation](ctx, schemas.VerbReport, 0, schemas.MessageRequest{ID: id, Message: summary}, options)
}

// Acknowledge confirms that the caller has the outcome of a request with Attach. The same request is then a new delegation.
func (c *Client) Acknowledge(ctx context.Context, id string) error {
	_, err := c.sendCommand[struct{}](ctx, schemas.VerbAcknowledge, 0, schemas.AcknowledgeRequest{ID: id}, nil)
	return err
}

// ListReports yields the closed delegations that were reported to the caller, latest first.
func (c *Client) ListReports(ctx context.Context, list schemas.ListRequest) iter.Seq2[*schemas.Delegation, error] {
	return c.iterateList(ctx, schemas.VerbReports, list, getDelegationCursor)
}
