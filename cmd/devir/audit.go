package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

func newAudit() *cobra.Command {
	return newParentCommand("audit", "Read, export and verify the audit trail",
		newAuditLog(), newAuditShow(), newAuditReport(), newAuditEvents(), newAuditExport(), newAuditCheckpoint(), newAuditKey(), newAuditVerify())
}

func newAuditShow() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Print who allowed a delegation, under which rule, and how long each step took",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return callServer(cmd, render.WriteHistory, func(ctx context.Context, c *client.Client) (*schemas.History, error) {
				return c.GetHistory(ctx, args[0])
			})
		},
	}
	addOperatorFlag(cmd)
	return cmd
}
