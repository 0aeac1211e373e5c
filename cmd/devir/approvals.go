package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

func newApprovals() *cobra.Command {
	return &cobra.Command{
		Use:   "approvals",
		Short: "List the asks that wait for your answer",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return callServer(cmd, render.WriteAsks, func(ctx context.Context, c *client.Client) ([]*schemas.Ask, error) {
				return client.Collect(c.Asks(ctx), 0)
			})
		},
	}
}
