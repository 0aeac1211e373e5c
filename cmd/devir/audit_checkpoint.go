package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/schemas"
)

func newAuditCheckpoint() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "checkpoint",
		Short: "Print a signed checkpoint of everything so far, to keep elsewhere",
		Example: `  devir audit checkpoint > monday.txt
  devir audit checkpoint --extends monday.txt > tuesday.txt`,
		Args: cobra.NoArgs,
	}
	addOperatorFlag(cmd)
	extends := cmd.Flags().String("extends", "", "fail unless it provably extends the checkpoint in `FILE`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		asNote := func(w io.Writer, c *schemas.Checkpoint) { fmt.Fprint(w, c.Text) }
		return callServer(cmd, asNote, func(ctx context.Context, c *client.Client) (*schemas.Checkpoint, error) {
			if !cmd.Flags().Changed("extends") {
				return c.GetCheckpoint(ctx, schemas.CheckpointRequest{})
			}
			older, err := readCheckpoint(*extends)
			if err != nil {
				return nil, err
			}
			newer, err := c.GetCheckpoint(ctx, schemas.CheckpointRequest{Extends: older.N})
			if err != nil {
				return nil, err
			}
			if err := older.CheckExtends(newer); err != nil {
				return nil, fmt.Errorf("%w. Keep %s as evidence, with the server's new checkpoint:\n\n%s", err, *extends, newer.Text)
			}
			return newer, nil
		})
	}
	return cmd
}

func newAuditKey() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "key",
		Short: "Print the public key that signs checkpoints, or rotate it",
		Args:  cobra.NoArgs,
	}
	addOperatorFlag(cmd)
	all := cmd.Flags().Bool("all", false, "print the retired keys too, oldest first")
	rotate := cmd.Flags().Bool("rotate", false, "retire the key, and print the next (operator or admin)")
	reason := cmd.Flags().String("reason", "", "`TEXT` to record with --rotate")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *reason != "" && !*rotate {
			return newUsageError("--reason goes with --rotate")
		}
		asLines := func(w io.Writer, key *schemas.SigningKey) {
			for _, h := range key.Handovers {
				if *all {
					fmt.Fprintln(w, h.Old)
				}
			}
			fmt.Fprintln(w, key.Key)
		}
		return callServer(cmd, asLines, func(ctx context.Context, c *client.Client) (*schemas.SigningKey, error) {
			if *rotate {
				return c.RotateKey(ctx, *reason)
			}
			return c.GetSigningKey(ctx)
		})
	}
	return cmd
}
