package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

func newErase() *cobra.Command {
	var (
		where, contains []string
		reason          string
		isDryRun        bool
		timeout         time.Duration
	)
	cmd := &cobra.Command{
		Use:   "erase [ID...]",
		Short: "Erase the content of delegations, and keep their records and proofs",
		Example: `  devir erase 5k2m9x0c4t7vbq3e8r1wz6hd --reason "A secret was pasted into the task"
  devir erase --where customer.email=ada@example.com --dry-run`,
		RunE: func(cmd *cobra.Command, ids []string) error {
			selection := schemas.ErasureSelection{IDs: ids, Where: strings.Join(where, ""), Contains: strings.Join(contains, "")}
			switch {
			case min(len(ids), 1)+len(where)+len(contains) != 1:
				return newUsageError("give either delegations' ids, or one --where, or one --contains")
			case isDryRun:
				return callServer(cmd, render.WriteErasurePreview, func(ctx context.Context, c *client.Client) (*schemas.Erasure, error) {
					return c.PreviewErasure(ctx, selection)
				})
			case strings.TrimSpace(reason) == "":
				return newUsageError("--reason is required, except with --dry-run")
			case timeout < 0:
				return newUsageError("--timeout must not be negative")
			}
			return runErase(cmd, selection, reason, timeout)
		},
	}
	cmd.Flags().StringArrayVar(&where, "where", nil, "select the delegations with `FIELD=VALUE` in an input, a result or a fact")
	cmd.Flags().StringArrayVar(&contains, "contains", nil, "select the delegations with `TEXT` anywhere in their content")
	cmd.Flags().StringVar(&reason, "reason", "", "`TEXT` for the record, which is never erased")
	cmd.Flags().BoolVar(&isDryRun, "dry-run", false, "list what would be erased, and why")
	cmd.Flags().DurationVar(&timeout, "timeout", 30*time.Second, "how long to wait for every process to remove the content")
	addOperatorFlag(cmd)
	return cmd
}

// runErase fails, after printing the erasure, unless every process has removed the content.
func runErase(cmd *cobra.Command, selection schemas.ErasureSelection, reason string, timeout time.Duration) error {
	var erasure *schemas.Erasure
	err := callServer(cmd, render.WriteErasure, func(ctx context.Context, c *client.Client) (_ *schemas.Erasure, err error) {
		erasure, err = c.Erase(ctx, selection, reason, timeout)
		return erasure, err
	})
	if err != nil || erasure.IsComplete {
		return err
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "devir: "+render.DescribeIncompleteErasure(erasure))
	return errReported
}

func newLegalHold() *cobra.Command {
	var (
		reason   string
		releases bool
	)
	cmd := &cobra.Command{
		Use:   "legal-hold [ID...]",
		Short: "Exempt delegations from erasure and retention, or list those that are",
		Example: `  devir legal-hold 5k2m9x0c4t7vbq3e8r1wz6hd --reason "Case 2027-114"
  devir legal-hold 5k2m9x0c4t7vbq3e8r1wz6hd --release --reason "The case is closed"`,
		RunE: func(cmd *cobra.Command, ids []string) error {
			switch {
			case len(ids) == 0 && (releases || reason != ""):
				return newUsageError("give the ids of the delegations")
			case len(ids) > 0 && strings.TrimSpace(reason) == "":
				return newUsageError("--reason is required")
			}
			request := schemas.LegalHoldRequest{IDs: ids, Reason: reason}
			return callServer(cmd, render.WriteLegalHolds, func(ctx context.Context, c *client.Client) ([]schemas.LegalHold, error) {
				switch {
				case len(ids) == 0:
					return c.ListLegalHolds(ctx)
				case releases:
					return c.ReleaseLegalHolds(ctx, request)
				}
				return c.PlaceLegalHolds(ctx, request)
			})
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "", "`TEXT` for the record, which is never erased")
	cmd.Flags().BoolVar(&releases, "release", false, "end the holds")
	addOperatorFlag(cmd)
	return cmd
}
