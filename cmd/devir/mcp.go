package main

import (
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/services/gateway/mcpapi"
)

func newMCP() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve MCP over stdio, as the token's agent",
		Long: `Serve MCP over stdio, as the token's agent.

An MCP client starts this with DEVIR_URL and DEVIR_TOKEN set. With --agent, the
tools are that agent's skills, and each call is governed. Without it, the model
can delegate work and do jobs. No tool approves anything.`,
		Args: cobra.NoArgs,
	}
	agent := cmd.Flags().String("agent", "", "offer the skills of the agent `ID` as the tools")
	waitText := cmd.Flags().String("wait", mcpapi.DefaultProxyWait.String(), "with --agent, a call waits this `DURATION` for its outcome")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		wait, err := mcpapi.ParseProxyWait(*waitText)
		switch {
		case err != nil:
			return newUsageError("--wait takes a duration above zero and of at most 10m, such as 25s")
		case *agent == "" && (cmd.Flags().Changed("agent") || cmd.Flags().Changed("wait")):
			return newUsageError("give the id of an agent with --agent")
		}
		c, err := connectClient(cmd)
		if err != nil {
			return err
		}
		defer c.Close()
		if *agent == "" {
			err = mcpapi.NewServer(c).Run(cmd.Context(), &mcp.StdioTransport{})
		} else {
			err = mcpapi.ServeProxy(cmd.Context(), c, mcpapi.ProxyConfig{Agent: *agent, Wait: wait, Logger: newLogger(cmd)}, &mcp.StdioTransport{})
		}
		if cmd.Context().Err() != nil {
			return nil
		}
		return err
	}
	return cmd
}
