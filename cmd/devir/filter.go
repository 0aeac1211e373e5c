package main

import (
	"context"
	"fmt"
	"io"
	"iter"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/schemas"
)

// addFilterFlags adds a flag for each member of filter.
func addFilterFlags(cmd *cobra.Command, filter *schemas.Filter) {
	flags := cmd.Flags()
	flags.StringVar(&filter.Agent, "agent", "", "only those with this `ID` as requester or worker")
	flags.StringVar(&filter.From, "from", "", "only those that this `ID` requested")
	flags.StringVar(&filter.To, "to", "", "only those for the worker with this `ID`")
	flags.StringVar(&filter.Person, "person", "", "only those that the person with this `ID` requested, or was asked or told about")
	flags.StringVar(&filter.Skill, "skill", "", "only those for this `SKILL`")
	addChoiceFlag(cmd, &filter.State, schemas.States, "state", "only those in this `STATE`")
	risks := []schemas.Risk{schemas.RiskLow, schemas.RiskMedium, schemas.RiskHigh, schemas.RiskCritical}
	addChoiceFlag(cmd, &filter.Risk, risks, "risk", "only those of this risk `LEVEL`")
	addTimeFlag(cmd, &filter.Since, directionPast, "since", "only those from this `TIME`, date or duration ago")
	addTimeFlag(cmd, &filter.Until, directionPast, "until", "only those before this `TIME`, date or duration ago")
}

// completeListCommand completes cmd as one that prints a filtered list, read by one of the client's methods.
func completeListCommand[T any](cmd *cobra.Command, list *schemas.ListRequest, printText func(io.Writer, []T),
	read func(*client.Client, context.Context, schemas.ListRequest) iter.Seq2[T, error],
) *cobra.Command {
	addFilterFlags(cmd, &list.Filter)
	limit := cmd.Flags().Uint32("limit", 0, "print at most `N` (default: all under --json, otherwise 100)")
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		maxCount := int(*limit)
		if !cmd.Flags().Changed("limit") && !isJSONOutput(cmd) {
			maxCount = schemas.DefaultPageSize
		}
		return callServer(cmd, printText, func(ctx context.Context, c *client.Client) ([]T, error) {
			if maxCount == 0 {
				list.Limit = schemas.MaxPageSize
				return client.Collect(read(c, ctx, *list), 0)
			}
			list.Limit = min(maxCount+1, schemas.MaxPageSize)
			items, err := client.Collect(read(c, ctx, *list), maxCount+1)
			if len(items) > maxCount {
				items = items[:maxCount]
				fmt.Fprintf(cmd.ErrOrStderr(), "These are the first %d. For all of them, add --limit 0.\n", maxCount)
			}
			return items, err
		})
	}
	return cmd
}
