package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

func newPause() *cobra.Command {
	return newPauseCommand("pause", "Stop an agent, or all, from taking and requesting work", (*client.Client).PauseAgents)
}

func newResume() *cobra.Command {
	return newPauseCommand("resume", "Undo a pause", (*client.Client).ResumeAgents)
}

func newPauseCommand(name, short string,
	send func(*client.Client, context.Context, schemas.PauseRequest, ...client.Option) (*schemas.PauseState, error),
) *cobra.Command {
	var whom schemas.PauseRequest
	cmd := &cobra.Command{
		Use:   name + " [AGENT]",
		Short: short,
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if whom.All == (len(args) == 1) {
				return newUsageError("give either one agent or --all")
			}
			if !whom.All {
				whom.Agent = args[0]
			}
			return callServer(cmd, render.WritePauses, func(ctx context.Context, c *client.Client) (*schemas.PauseState, error) {
				return send(c, ctx, whom)
			})
		},
	}
	cmd.Flags().BoolVar(&whom.All, "all", false, "the pause of everyone, which is apart from each agent's own")
	cmd.Flags().StringVar(&whom.Reason, "reason", "", "`TEXT` for the record")
	addOperatorFlag(cmd)
	return cmd
}
