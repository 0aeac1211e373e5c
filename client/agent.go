package client

import (
	"context"

	"github.com/devir-dev/devir/schemas"
)

// ListAgents returns the agents that the caller may delegate to, with their skills, input schemas and load.
func (c *Client) ListAgents(ctx context.Context) ([]schemas.AgentInfo, error) {
	return derefList(c.sendRead[[]schemas.AgentInfo](ctx, schemas.VerbAgents, 0, schemas.Page{}))
}

// GetSelf returns the caller's entry in the organisation, with an agent's own guidance.
func (c *Client) GetSelf(ctx context.Context) (*schemas.CallerInfo, error) {
	return c.sendRead[schemas.CallerInfo](ctx, schemas.VerbSelf, 0, struct{}{})
}

// PauseAgents stops one agent, or all, from taking and requesting work.
func (c *Client) PauseAgents(ctx context.Context, request schemas.PauseRequest, options ...Option) (*schemas.PauseState, error) {
	return c.sendCommand[schemas.PauseState](ctx, schemas.VerbPause, 0, request, options)
}

// ResumeAgents ends a pause that PauseAgents started.
func (c *Client) ResumeAgents(ctx context.Context, request schemas.PauseRequest, options ...Option) (*schemas.PauseState, error) {
	return c.sendCommand[schemas.PauseState](ctx, schemas.VerbResume, 0, request, options)
}

// GetStatus returns the running instances, the open asks and the workers' load. The operator, admins and auditors may call it.
func (c *Client) GetStatus(ctx context.Context) (*schemas.Overview, error) {
	return c.sendRead[schemas.Overview](ctx, schemas.VerbStatus, schemas.Duration(replyTimeout), struct{}{})
}
