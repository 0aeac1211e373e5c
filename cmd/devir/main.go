// Command devir governs the work that AI agents hand to each other.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/internal/render"
)

func main() { os.Exit(runMain()) }

// runMain returns the exit status: 0 for success, 1 for a failure or refusal, 2 for wrong usage, 3 for errNotCompared.
func runMain() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	root := newRoot()
	flagsValid := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		// Cobra checks these after this hook, too late to tell them from a failure.
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		flagsValid = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errReported):
		return 1
	case errors.Is(err, errBlocked):
		return 2
	case !flagsValid || errors.As(err, new(usageError)):
		// Cobra indents its suggestions with tabs, which Block would escape.
		message := strings.TrimSpace(strings.ReplaceAll(err.Error(), "\n\t", "\n  "))
		fmt.Fprintf(os.Stderr, "devir: %s\nRun '%s --help' for usage.\n", render.EscapeBlock(message), cmd.CommandPath())
		return 2
	}
	printError(cmd, err)
	if errors.Is(err, errNotCompared) {
		return 3
	}
	return 1
}

// errReported gives exit status 1 to a command that has already printed its error.
var errReported = errors.New("already reported")

// usageError is an error in the command line, which exits with status 2.
type usageError struct{ error }

func newUsageError(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }
