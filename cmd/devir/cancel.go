package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

func newCancel() *cobra.Command {
	var many schemas.CancelManyRequest
	cmd := &cobra.Command{
		Use:   "cancel [ID]",
		Short: "Cancel a delegation and its descendants, or many by filter",
		Example: `  devir cancel 5k2m9x0c4t7vbq3e8r1wz6hd --reason "The role was filled"
  devir cancel --to HR_assistant --state queued`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch bulk := many.All || many.Filter != (schemas.Filter{}); {
			case bulk == (len(args) == 1):
				return newUsageError("give either one delegation's id, or a filter such as --to, or --all")
			case bulk:
				return callServer(cmd, printCancelled, func(ctx context.Context, c *client.Client) (*schemas.CancelCount, error) {
					return c.CancelMany(ctx, many)
				})
			}
			return callServer(cmd, render.WriteDelegation, func(ctx context.Context, c *client.Client) (*schemas.Delegation, error) {
				return c.CancelDelegation(ctx, args[0], many.Message)
			})
		},
	}
	addFilterFlags(cmd, &many.Filter)
	cmd.Flags().BoolVar(&many.All, "all", false, "cancel every open delegation that you may cancel")
	cmd.Flags().StringVar(&many.Message, "reason", "", "`TEXT` for the record")
	addOperatorFlag(cmd)
	return cmd
}

func printCancelled(w io.Writer, count *schemas.CancelCount) {
	fmt.Fprintf(w, "Delegations cancelled: %d.\n", count.Count)
}
