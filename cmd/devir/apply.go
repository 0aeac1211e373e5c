package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

func newApply() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "apply DIR",
		Short:   "Put a changed organisation in force, without a restart",
		Example: "  devir apply ./org --data ./data --dry-run",
		Args:    cobra.ExactArgs(1),
	}
	dryRun, message := addApplyFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		files, err := policy.ReadDir(args[0])
		if err != nil {
			return err
		}
		organisation, err := policy.Load(files)
		if err != nil {
			return fmt.Errorf("nothing was changed, since the organisation has mistakes:\n%w", err)
		}
		render.WriteProblems(cmd.ErrOrStderr(), "note", organisation.Notes())
		if *dryRun {
			return callServer(cmd, render.WritePreview, func(ctx context.Context, c *client.Client) (*schemas.Preview, error) {
				return c.PreviewApply(ctx, files)
			})
		}
		return callServer(cmd, render.WriteAppliedVersion, func(ctx context.Context, c *client.Client) (*schemas.OrgVersion, error) {
			return c.ApplyOrg(ctx, files, *message)
		})
	}
	return cmd
}

func addApplyFlags(cmd *cobra.Command) (dryRun *bool, message *string) {
	addOperatorFlag(cmd)
	return cmd.Flags().Bool("dry-run", false, "say what would become looser or stricter, and change nothing"),
		cmd.Flags().StringP("message", "m", "", "`TEXT` to keep with the version")
}
