package client

import (
	"context"

	"github.com/devir-dev/devir/schemas"
)

// ListOwnSkills returns the calling agent's skills as its policy declares them.
func (c *Client) ListOwnSkills(ctx context.Context, request schemas.OwnSkillsRequest) ([]schemas.OwnSkill, error) {
	return derefList(c.sendRead[[]schemas.OwnSkill](ctx, schemas.VerbOwnSkills, 0, request))
}

// ReportDrift replaces what the status says about the calling agent's tools. The report expires after two minutes.
func (c *Client) ReportDrift(ctx context.Context, report schemas.DriftReport) error {
	_, err := c.sendRead[struct{}](ctx, schemas.VerbDrift, 0, report)
	return err
}
