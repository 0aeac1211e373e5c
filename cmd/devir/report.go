package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

func newReport() *cobra.Command {
	return &cobra.Command{
		Use:   "report ID SUMMARY",
		Short: "Add your own summary to the report of a delegation that you requested",
		Args:  cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return callServer(cmd, render.WriteDelegation, func(ctx context.Context, c *client.Client) (*schemas.Delegation, error) {
				return c.AddReportSummary(ctx, args[0], args[1])
			})
		},
	}
}
