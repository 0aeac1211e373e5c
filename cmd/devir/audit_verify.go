package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/internal/storage/trail"
	"github.com/devir-dev/devir/schemas"
)

// codeNotVerified is the code of an export that was read and found wrong.
const codeNotVerified schemas.ErrorCode = "not_verified"

// maxSignedNoteBytes bounds a file with a checkpoint or with keys.
const maxSignedNoteBytes = 1 << 20

func newAuditVerify() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "verify FILE --checkpoint FILE --key KEY",
		Short:   "Check an export offline, and say where it was changed",
		Example: "  devir audit verify trail.jsonl --checkpoint monday.txt --checkpoint tuesday.txt --key devir.pub",
		Args:    cobra.ExactArgs(1),
	}
	paths := cmd.Flags().StringArray("checkpoint", nil, "a `FILE` with a checkpoint that the export must extend (repeatable)")
	given := cmd.Flags().StringArray("key", nil, "a public `KEY` that you trust, or a file with such keys (repeatable)")
	_ = cmd.MarkFlagRequired("key") // The flag exists.
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		keys, err := readKeys(*given)
		if err != nil {
			return err
		}
		kept, err := readCheckpoints(*paths)
		if err != nil {
			return err
		}
		result, err := verifyFile(cmd, args[0], keys, kept)
		if fault, wrong := errors.AsType[*trail.VerificationError](err); wrong {
			return schemas.Errorf(codeNotVerified, "%s does NOT verify: %v", args[0], fault)
		}
		if err != nil {
			return err
		}
		return printOutput(cmd, result, render.WriteVerification)
	}
	return cmd
}

func verifyFile(cmd *cobra.Command, path string, keys []trail.Key, kept []trail.Checkpoint) (*trail.Result, error) {
	r := &progressReader{ctx: cmd.Context(), source: cmd.InOrStdin(), bar: render.NewProgress(cmd.ErrOrStderr(), "Verifying")}
	defer r.bar.Clear()
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		info, err := f.Stat()
		if err != nil {
			return nil, err
		}
		r.source, r.size = f, info.Size()
	}
	return trail.VerifyExport(r, keys, kept)
}

// progressReader shows progress, and stops at an interrupt.
type progressReader struct {
	ctx        context.Context
	source     io.Reader
	bar        *render.Progress
	read, size int64
}

func (r *progressReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.source.Read(p)
	r.read += int64(n)
	r.bar.Update(r.read, r.size)
	return n, err
}

// readKeys takes each argument for keys or, failing that, for the name of a file. It never quotes one, which could be a secret.
func readKeys(args []string) (all []trail.Key, err error) {
	for _, arg := range args {
		keys, err := trail.ParseKeys(arg)
		if err != nil {
			text, _ := readSignedNote(arg)
			keys, err = trail.ParseKeys(text)
		}
		if err != nil {
			return nil, errors.New("--key is neither a public key nor a readable file with one: give what `devir audit key` printed")
		}
		all = append(all, keys...)
	}
	return all, nil
}

func readCheckpoints(paths []string) (all []trail.Checkpoint, err error) {
	all = make([]trail.Checkpoint, len(paths))
	for i, path := range paths {
		if all[i], err = readCheckpoint(path); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func readCheckpoint(path string) (trail.Checkpoint, error) {
	text, err := readSignedNote(path)
	if err != nil {
		return trail.Checkpoint{}, err
	}
	checkpoint, err := trail.ParseCheckpoint(text)
	if err != nil {
		return checkpoint, fmt.Errorf("%s: %w", path, err)
	}
	return checkpoint, nil
}

func readSignedNote(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxSignedNoteBytes))
	return string(text), err
}
