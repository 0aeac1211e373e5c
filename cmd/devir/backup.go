package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/internal/server/backup"
)

type backupResult struct {
	File   string `json:"file"`
	Data   string `json:"data"`
	Events uint64 `json:"events"`
}

func newBackup() *cobra.Command {
	var result backupResult
	cmd := &cobra.Command{
		Use:   "backup FILE --data DIR",
		Short: "Copy a running server's data to one file, or to stdout for -",
		Long: `Backup writes every event acknowledged so far, with the trail's signing key.
It checks each, and if one is damaged it fails and leaves FILE as it was.
Whoever has the file can read everything and sign checkpoints, so
guard it like the directory itself.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			result.File = args[0]
			progress := render.NewProgress(cmd.ErrOrStderr(), "Backing up")
			write := func(w io.Writer) (err error) {
				defer progress.Clear()
				result.Events, err = backup.Write(cmd.Context(), result.Data, w, progress.Update)
				return err
			}
			if result.File == "-" {
				return write(cmd.OutOrStdout())
			}
			if err := replaceFile(result.File, write); err != nil {
				return err
			}
			return printOutput(cmd, result, func(w io.Writer, r backupResult) { fmt.Fprintf(w, "Wrote %d events to %s.\n", r.Events, r.File) })
		},
	}
	cmd.Flags().StringVar(&result.Data, "data", "", "the running server's data directory")
	_ = cmd.MarkFlagRequired("data")
	return cmd
}
