package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

func newAgents() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "agents [AGENT]",
		Short: "Show whom you may ask, for which skills, with what input, and how busy each is",
		Args:  cobra.MaximumNArgs(1),
	}
	self := cmd.Flags().Bool("self", false, "show your own entry, with an agent's guidance")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case *self && len(args) == 1:
			return newUsageError("give either an agent or --self")
		case *self:
			return callServer(cmd, render.WriteSelf, func(ctx context.Context, c *client.Client) (*schemas.CallerInfo, error) {
				return c.GetSelf(ctx)
			})
		case len(args) == 1:
			return callServer(cmd, render.WriteAgent, func(ctx context.Context, c *client.Client) (schemas.AgentInfo, error) {
				return findAgentInfo(ctx, c, args[0])
			})
		}
		return callServer(cmd, render.WriteAgents, func(ctx context.Context, c *client.Client) ([]schemas.AgentInfo, error) {
			return c.ListAgents(ctx)
		})
	}
	return cmd
}

func findAgentInfo(ctx context.Context, c *client.Client, agent string) (schemas.AgentInfo, error) {
	offers, err := c.ListAgents(ctx)
	if err != nil {
		return schemas.AgentInfo{}, err
	}
	var ids []string
	for _, offer := range offers {
		if keyword.FoldCase(offer.ID) == keyword.FoldCase(agent) {
			return offer, nil
		}
		ids = append(ids, offer.ID)
	}
	return schemas.AgentInfo{}, schemas.Errorf(schemas.CodeNotFound, "%s is not among the agents that you may ask: [%s]", agent, strings.Join(ids, ", "))
}
