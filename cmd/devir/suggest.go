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

func newSuggest() *cobra.Command {
	var request schemas.SuggestRequest
	cmd := &cobra.Command{
		Use:   "suggest AGENT",
		Short: "Print a policy.md drafted from an agent's recorded requests",
		Long: `Suggest drafts skills, requesters, fields, thresholds and examples from the requests that AGENT was
permitted. It changes nothing. Notes on what the draft does not cover go to stderr.`,
		Example: "  devir suggest files --data data > draft.md",
		Args:    cobra.ExactArgs(1),
	}
	addTimeFlag(cmd, &request.Since, directionPast, "since", "read only the requests from this `TIME`, date or duration ago")
	addTimeFlag(cmd, &request.Until, directionPast, "until", "read only the requests before this `TIME`, date or duration ago")
	addOperatorFlag(cmd)
	printText := func(w io.Writer, s *schemas.Suggestion) {
		fmt.Fprint(w, render.EscapeBlock(s.Policy))
		for _, note := range s.Notes {
			fmt.Fprintf(cmd.ErrOrStderr(), "note: %s\n", render.EscapeLine(note))
		}
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request.Agent = args[0]
		return callServer(cmd, printText, func(ctx context.Context, c *client.Client) (*schemas.Suggestion, error) {
			return c.SuggestPolicy(ctx, request)
		})
	}
	return cmd
}
