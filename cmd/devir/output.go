package main

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

func isJSONOutput(cmd *cobra.Command) bool {
	on, _ := cmd.Flags().GetBool("json")
	return on
}

// printOutput prints data as JSON under --json, and otherwise calls printText.
func printOutput[T any](cmd *cobra.Command, data T, printText func(io.Writer, T)) error {
	out := cmd.OutOrStdout()
	if !isJSONOutput(cmd) {
		printText(out, data)
		return nil
	}
	if err := json.MarshalWrite(out, data, jsontext.WithIndent("  "), json.Deterministic(true), jsontext.AllowDuplicateNames(true)); err != nil {
		return err
	}
	_, err := fmt.Fprintln(out)
	return err
}

// getProgressWriter returns stdout for progress text, or io.Discard under --json.
func getProgressWriter(cmd *cobra.Command) io.Writer {
	if isJSONOutput(cmd) {
		return io.Discard
	}
	return cmd.OutOrStdout()
}

// newLogger writes to stderr: JSON under --json, and otherwise key=value.
func newLogger(cmd *cobra.Command) *slog.Logger {
	if isJSONOutput(cmd) {
		return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil))
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
}

// printStartupMessage tells people that a server has started. Under --json it is a log line like any other.
func printStartupMessage(cmd *cobra.Command, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); isJSONOutput(cmd) {
		newLogger(cmd).Info(text)
	} else {
		fmt.Fprintln(cmd.ErrOrStderr(), text)
	}
}

// codeFailed is the code of a failure that did not come from the server, such as a missing file.
const codeFailed schemas.ErrorCode = "failed"

// printError tells people on stderr and, under --json, programs on stdout.
func printError(cmd *cobra.Command, err error) {
	fmt.Fprintf(cmd.ErrOrStderr(), "devir: %s\n", render.EscapeBlock(err.Error()))
	code := cmp.Or(client.CodeOf(err), codeFailed)
	if errors.As(err, new(policy.Problems)) {
		code = schemas.CodeBadOrganisation
	}
	failure := schemas.ErrorReply{Error: &schemas.Error{Code: code, Message: strings.ToValidUTF8(err.Error(), "?")}}
	_ = printOutput(cmd, failure, func(io.Writer, schemas.ErrorReply) {}) // The command fails either way.
}
