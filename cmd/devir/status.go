package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

func newStatus() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show which services run, and who is waiting for whom",
		Long: `Status shows each service's instances, which of them leads and how far behind it is,
the notification channels, and the asks, queues and jobs that are waiting. It is for
the operator, admins and auditors.

It exits 0 whenever a gateway answers. Under --json, "missing" lists the services that are down.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return callServer(cmd, render.WriteOverview, func(ctx context.Context, c *client.Client) (*schemas.Overview, error) {
				return c.GetStatus(ctx)
			})
		},
	}
	addOperatorFlag(cmd)
	cmd.AddCommand(newStatusChannels(), newStatusProcesses())
	return cmd
}
