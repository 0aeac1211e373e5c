package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
)

func newAuditEvents() *cobra.Command {
	var options client.EventsOptions
	cmd := &cobra.Command{
		Use:   "events",
		Short: "Print every event with its sequence, as JSON Lines",
		Example: `  devir audit events --no-content > events.jsonl
  devir audit events --follow --after 1200`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return printEvents(cmd, options) },
	}
	addOperatorFlag(cmd)
	cmd.Flags().BoolVarP(&options.Follow, "follow", "f", false, "keep printing new events, also across restarts of the server")
	cmd.Flags().Uint64Var(&options.After, "after", 0, "start after the event with the sequence `SEQ`")
	cmd.Flags().BoolVar(&options.NoContent, "no-content", false, "leave out inputs, results and people's words")
	return cmd
}

// printEvents writes each line in one call and buffers none, so that the last line's seq is always the point to resume from.
func printEvents(cmd *cobra.Command, options client.EventsOptions) error {
	c, err := connectClient(cmd)
	if err != nil {
		return err
	}
	defer c.Close()
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	options.OnRetry = func(cause error) {
		fmt.Fprintf(cmd.ErrOrStderr(), "devir: cannot read events, retrying: %s\n", render.EscapeLine(cause.Error()))
	}
	for event, err := range c.ReadEvents(ctx, options) {
		if err == nil {
			_, err = fmt.Fprintf(out, `{"seq":%d,"event":%s}`+"\n", event.Seq, []byte(event.Event))
		}
		// An interrupt is how following ends.
		if err != nil && (!options.Follow || ctx.Err() == nil) {
			return err
		}
	}
	return nil
}
