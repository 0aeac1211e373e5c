package main

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/cli/hook"
	"github.com/devir-dev/devir/internal/render"
)

const (
	// defaultHookTimeout is below 60 s, the shortest default timeout that Claude Code has had for a hook.
	defaultHookTimeout = 50 * time.Second
	// hookReplyMargin is the most of --timeout that is reserved for the last reply. It is also the client's retry timeout.
	hookReplyMargin = 5 * time.Second
)

// errBlocked gives exit status 2 to a hook that has printed its error. A coding agent runs the tool after any other failure.
var errBlocked = errors.New("blocked")

func newHook() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hook --agent ID",
		Short: "Govern a coding agent's own tools, as its hook",
		Long: `Govern a coding agent's own tools, as its hook.

It reads one event of Claude Code's hook format on stdin. PreToolUse requests
the tool as a skill of the in_process agent ID. PostToolUse submits the result.
PostToolUseFailure and PermissionDenied fail the job, and Stop, SubagentStop and
SessionEnd fail the jobs that are still running.

If Devir cannot be reached, or anything else fails, it exits with status 2,
which blocks the tool call.`,
		Args: cobra.NoArgs,
	}
	agent := cmd.Flags().String("agent", "", "the in_process agent `ID` whose skills are the tools")
	timeout := cmd.Flags().Duration("timeout", defaultHookTimeout, "answer within this time, which must be below the coding agent's timeout for the hook")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *timeout <= 0 {
			return newUsageError("--timeout must be positive, not %s", *timeout)
		}
		waitUntil := time.Now().Add(*timeout - min(hookReplyMargin, *timeout/2))
		ctx, cancel := context.WithTimeoutCause(cmd.Context(), *timeout, fmt.Errorf("the hook did not finish within its --timeout of %s", *timeout))
		defer cancel()
		event, err := runUntilDone(ctx, func() (*hook.Event, error) { return hook.ReadEvent(cmd.InOrStdin()) })
		if err != nil {
			return reportBlocked(cmd, err)
		}
		output, err := runUntilDone(ctx, func() (*hook.Output, error) {
			return handleHookEvent(ctx, hook.Hook{Agent: *agent, WaitUntil: waitUntil}, event)
		})
		if err == nil && output != nil {
			err = json.MarshalWrite(cmd.OutOrStdout(), output)
		}
		if err != nil && !event.EndsTurn() {
			return reportBlocked(cmd, err)
		}
		return err
	}
	return cmd
}

func handleHookEvent(ctx context.Context, h hook.Hook, event *hook.Event) (_ *hook.Output, err error) {
	if h.Agent == "" {
		return nil, errors.New("--agent is required: name the in_process agent whose skills are the tools")
	}
	h.Client, err = client.Connect(client.Config{Patience: hookReplyMargin})
	if err != nil {
		return nil, err
	}
	defer h.Client.Close()
	return h.Handle(ctx, event)
}

// runUntilDone returns the result of run, or the cause of ctx as soon as that ends. Neither stdin nor a dial takes a context.
func runUntilDone[T any](ctx context.Context, run func() (*T, error)) (*T, error) {
	type outcome struct {
		value *T
		err   error
	}
	outcomes := make(chan outcome, 1)
	go func() {
		value, err := run()
		outcomes <- outcome{value, err}
	}()
	select {
	case o := <-outcomes:
		return o.value, o.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// reportBlocked prints err to stderr, which the coding agent gives to its model, and returns errBlocked.
func reportBlocked(cmd *cobra.Command, err error) error {
	fmt.Fprintf(cmd.ErrOrStderr(), "devir hook: %s\n", render.EscapeBlock(err.Error()))
	return errBlocked
}
