package main

import (
	"github.com/spf13/cobra"
)

func newAcknowledge() *cobra.Command {
	return &cobra.Command{
		Use:   "acknowledge ID",
		Short: "Confirm that you have the outcome of a request made with --attach",
		Long: `Confirm that you have the outcome of a request made with --attach.

From then on, the same request is a new delegation.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := connectClient(cmd)
			if err != nil {
				return err
			}
			defer c.Close()
			return c.Acknowledge(cmd.Context(), args[0])
		},
	}
}
