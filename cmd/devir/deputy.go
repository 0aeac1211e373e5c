package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

func newDeputy() *cobra.Command {
	var deputy schemas.Deputy
	cmd := &cobra.Command{
		Use:     "deputy [PERSON]",
		Short:   "Name who answers your asks for a period, or show who does",
		Example: "  devir deputy talent_lead --until \"2 weeks\"\n  devir deputy --none",
		Args:    cobra.MaximumNArgs(1),
	}
	addTimeFlag(cmd, &deputy.From, directionFuture, "from", "the start: a `TIME`, date or duration from now (default now)")
	addTimeFlag(cmd, &deputy.Until, directionFuture, "until", "the end: a `TIME`, date or duration from now")
	none := cmd.Flags().Bool("none", false, "withdraw your choice, so that org.yaml applies again")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 1 && *none:
			return newUsageError("give either a person or --none")
		case len(args) == 1 && deputy.Until.IsZero():
			return newUsageError(`a deputy is named for a period: add --until, such as --until "2 weeks"`)
		case len(args) == 1:
			deputy.ID = args[0]
		case deputy != (schemas.Deputy{}):
			return newUsageError("--from and --until need a person")
		}
		return callServer(cmd, render.WriteDeputy, func(ctx context.Context, c *client.Client) (*schemas.Deputy, error) {
			if len(args) == 1 || *none {
				return c.SetDeputy(ctx, deputy)
			}
			self, err := c.GetSelf(ctx)
			if err != nil {
				return nil, err
			}
			return cmp.Or(self.Deputy, new(schemas.Deputy)), nil
		})
	}
	return cmd
}
