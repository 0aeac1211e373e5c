package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/internal/server/backup"
)

type restoreResult struct {
	File string `json:"file"`
	Data string `json:"data"`
	backup.Summary
	// Paused is always true. It tells a program that it must resume.
	Paused bool `json:"paused"`
}

func newRestore() *cobra.Command {
	result := restoreResult{Paused: true}
	cmd := &cobra.Command{
		Use:   "restore FILE --data DIR",
		Short: "Unpack a backup into an empty data directory",
		Long: `Restore brings back everything as it was at the backup, with everyone paused. What
happened after the backup is unknown to the new directory, so restore lists what to
check before 'devir resume --all --data DIR'. Stop the old server first.

The directory must be empty. To move onto a cluster, give the directory from 'devir setup'
instead, once its NATS servers run and before any service has started.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			result.File = args[0]
			progress := render.NewLoggedProgress(cmd.ErrOrStderr(), "Restoring")
			result.Summary, err = backup.Restore(cmd.Context(), result.File, result.Data, progress.Update)
			progress.Clear()
			if err != nil {
				return err
			}
			return printOutput(cmd, result, printRestoreResult)
		},
	}
	cmd.Flags().StringVar(&result.Data, "data", "", "the new data directory")
	_ = cmd.MarkFlagRequired("data")
	return cmd
}

func printRestoreResult(w io.Writer, r restoreResult) {
	fmt.Fprintf(w, "Restored %d events. Devir can now be started on %s, with everyone paused.\n", r.Events, r.Data)
	fmt.Fprintf(w, "Jobs queued: %d. Jobs running: %d. Open asks: %d. Valid tokens: %d. Console sessions have ended.\n",
		r.QueuedJobs, r.RunningJobs, r.OpenAsks, r.Tokens)
	render.WriteRestoreChecklist(w, r.LastEventTime)
}
