package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

func newShow() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show a delegation: what it waits for, its timeline and its tree",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return callServer(cmd, render.WriteDelegation, func(ctx context.Context, c *client.Client) (*schemas.Delegation, error) {
				return c.GetDetail(ctx, args[0])
			})
		},
	}
	addOperatorFlag(cmd)
	return cmd
}
