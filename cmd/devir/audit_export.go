package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

// exportResult is what `audit export` prints.
type exportResult struct {
	File string `json:"file"`
	// Size is that of the checkpoint with which the file ends.
	Size       int64  `json:"size"`
	Content    bool   `json:"content"`
	Delegation string `json:"delegation,omitzero"`
}

func newAuditExport() *cobra.Command {
	var q schemas.ExportRequest
	cmd := &cobra.Command{
		Use:   "export FILE",
		Short: "Write every event to FILE, or to stdout for -, as JSON Lines that can be verified offline",
		Example: `  devir audit export trail.jsonl
  devir audit export case.jsonl --delegation ID --no-content`,
		Args: cobra.ExactArgs(1),
	}
	addOperatorFlag(cmd)
	cmd.Flags().BoolVar(&q.NoContent, "no-content", false, "leave out inputs, results and people's words")
	cmd.Flags().StringVar(&q.Delegation, "delegation", "", "only the delegation with this `ID`, each event with its proof")
	paths := cmd.Flags().StringArray("checkpoint", nil, "with --delegation, prove that it extends the checkpoint in `FILE`, however old (repeatable)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("delegation") && q.Delegation == "" {
			return newUsageError("--delegation is empty: give an id, or leave it out to export everything")
		}
		kept, err := readCheckpoints(*paths)
		if err != nil {
			return err
		}
		for _, checkpoint := range kept {
			q.Extends = append(q.Extends, checkpoint.N)
		}
		return runExport(cmd, args[0], q)
	}
	return cmd
}

func runExport(cmd *cobra.Command, path string, q schemas.ExportRequest) error {
	done := exportResult{File: path, Content: !q.NoContent, Delegation: q.Delegation}
	write := func(ctx context.Context, c *client.Client, w io.Writer) error {
		bar := render.NewProgress(cmd.ErrOrStderr(), "Exporting")
		defer bar.Clear()
		return c.ExportTrail(ctx, w, q, func(reached, size int64) {
			done.Size = size
			bar.Update(reached, size)
		})
	}
	if path == "-" {
		c, err := connectClient(cmd)
		if err != nil {
			return err
		}
		defer c.Close()
		return write(cmd.Context(), c, cmd.OutOrStdout())
	}
	return callServer(cmd, printExportResult, func(ctx context.Context, c *client.Client) (*exportResult, error) {
		return &done, replaceFile(path, func(w io.Writer) error { return write(ctx, c, w) })
	})
}

func printExportResult(w io.Writer, e *exportResult) {
	what := fmt.Sprintf("%d events", e.Size)
	if e.Delegation != "" {
		what = "the events of " + e.Delegation
	}
	if !e.Content {
		what += ", without content,"
	}
	fmt.Fprintf(w, "Wrote %s to %s.\n", what, render.EscapeLine(e.File))
}

// replaceFile gives path to a new file once that is whole and synced. Only its owner can read it.
func replaceFile(path string, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: name one, or - for stdout", path)
	}
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.partial")
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot write %s, since there is no directory %s: make it first", path, filepath.Dir(path))
	} else if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	defer os.Remove(f.Name())
	if err := errors.Join(write(f), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
