package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/services/notifier"
)

func newStatusChannels() *cobra.Command {
	var data, try, to string
	cmd := &cobra.Command{
		Use:   "channels --data DIR [--try CHANNEL [--to WHOM]]",
		Short: "Check the gateway's notifications.yaml, or send a test message",
		Long: `Channels reads notifications.yaml and its secrets as a gateway would at its start,
and lists the channels or the mistakes. It needs no server.

With --try it sends a test message from this process, and exits 1 with the cause
if the channel does not take it.`,
		Example: "  devir status channels --data ./data --try mail --to you@example.com",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if to != "" && try == "" {
				return newUsageError("--to goes with --try CHANNEL")
			}
			channels, err := notifier.LoadChannels(data)
			if err != nil {
				return err
			}
			if try == "" {
				return printOutput(cmd, channels, listChannels)
			}
			return tryChannel(cmd, channels, try, to)
		},
	}
	cmd.Flags().StringVar(&data, "data", "", "the gateway's data directory, `DIR`")
	cmd.Flags().StringVar(&try, "try", "", "send a test message on this `CHANNEL`")
	cmd.Flags().StringVar(&to, "to", "", "`WHOM` to send it to: an e-mail address or, for Slack, a person listed under users")
	_ = cmd.MarkFlagRequired("data")
	return cmd
}

func tryChannel(cmd *cobra.Command, channels []*notifier.Channel, name, to string) error {
	var names []string
	for _, c := range channels {
		names = append(names, c.Name)
	}
	i := slices.Index(names, name)
	if i < 0 {
		return fmt.Errorf("there is no channel %q: %s", name, source.SuggestName(name, names))
	}
	if err := channels[i].SendTest(cmd.Context(), to); err != nil {
		return fmt.Errorf("the channel %s did not take the message: %w", name, err)
	}
	return printOutput(cmd, channels[i], func(w io.Writer, c *notifier.Channel) {
		fmt.Fprintf(w, "%s accepted the test message.\n", render.EscapeLine(c.Server))
	})
}

func listChannels(w io.Writer, channels []*notifier.Channel) {
	if len(channels) == 0 {
		fmt.Fprintln(w, "No channel is configured.")
		return
	}
	rows := [][]string{{"CHANNEL", "TYPE", "SERVER", "SENDS", "TO"}}
	for _, c := range channels {
		var topics []string
		for _, topic := range c.Send {
			topics = append(topics, string(topic))
		}
		people := "everyone"
		if c.People != nil {
			people = source.JoinNames(c.People)
		}
		rows = append(rows, []string{c.Name, string(c.Type), c.Server, strings.Join(topics, ", "), people})
	}
	render.WriteTable(w, rows)
}
