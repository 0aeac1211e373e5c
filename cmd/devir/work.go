package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/cli/execworker"
	"github.com/devir-dev/devir/internal/cli/mcpworker"
	"github.com/devir-dev/devir/schemas"
)

const workHelp = `Run COMMAND once per job, in parallel up to the agent's capacity.

COMMAND reads the job as JSON on stdin, and writes the result as a JSON object on
stdout (nothing means {}). Its exit status says what became of the job:

  0      hand in the result
  %d     decline it
  %d     escalate it to the agent's responsible person
  other  fail the attempt

The end of its stderr is the message. It gets DEVIR_JOB, DEVIR_URL, the job's
TRACEPARENT, and in DEVIR_TOKEN a token that can only pass on parts of this job.

Leases are renewed for it, and its process group is stopped if the job is cancelled.
A first SIGTERM or Ctrl+C lets running jobs finish. A second stops and fails them.

With --mcp, COMMAND is a stdio MCP server. It is started once, and again if it exits.
Each job calls the tool that has its skill's name, with its input as the arguments.
A call whose outcome is unknown is escalated. The server gets no DEVIR_ variable.`

func newWork() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "work [--mcp] -- COMMAND [ARG...]",
		Short:   "Do your agent's jobs by running a command for each",
		Long:    fmt.Sprintf(workHelp, execworker.ExitDecline, execworker.ExitEscalate),
		Example: "  devir work -- python3 hr_assistant.py\n  devir work --mcp -- npx -y @modelcontextprotocol/server-filesystem ./shared",
		Args:    cobra.MinimumNArgs(1),
	}
	cmd.Flags().SetInterspersed(false)
	parallel := cmd.Flags().Uint16("parallel", 0, "run at most `N` jobs at once here (default: the agent's capacity)")
	isMCP := cmd.Flags().Bool("mcp", false, "COMMAND is a stdio MCP server, whose tools do the jobs")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if _, err := exec.LookPath(args[0]); err != nil {
			return fmt.Errorf("%w: give a program on PATH, or a path such as ./worker.sh", err)
		}
		c, err := connectClient(cmd)
		if err != nil {
			return err
		}
		defer c.Close()
		return workUntilSignalled(cmd, c, args, int(*parallel), *isMCP)
	}
	return cmd
}

func workUntilSignalled(cmd *cobra.Command, c *client.Client, args []string, parallel int, isMCP bool) error {
	log := newLogger(cmd)
	aborted, stop := notifyOnSecondSignal(log)
	defer stop()

	self, err := c.GetSelf(cmd.Context())
	if err != nil {
		return err
	}
	if !self.Agent {
		return fmt.Errorf("%s is not an agent, and gets no jobs: set %s to an agent's token", self.ID, client.EnvToken)
	}
	log.Info("waiting for jobs", "agent", self.ID)
	if load := self.Load; load != nil && load.Capacity == 0 {
		log.Warn("this agent gets no jobs, since its policy.md says capacity: 0; raise that, or use another agent's token", "agent", self.ID)
	} else if load != nil && load.Paused {
		log.Warn("this agent is paused, and gets no jobs until `devir resume`", "agent", self.ID)
	}
	config := client.WorkConfig{Parallel: parallel, JobTokens: !isMCP, Abort: aborted.Done(), Logger: log}
	abortedState := schemas.Failed
	if isMCP {
		abortedState = schemas.Stuck
		err = mcpworker.Run(cmd.Context(), c, mcpworker.Config{Command: args, Stderr: cmd.ErrOrStderr(), Work: config})
	} else {
		command := execworker.Command{Args: args, URL: c.URL(), Stderr: cmd.ErrOrStderr()}
		err = c.Work(cmd.Context(), command.Handle, config)
	}
	if err == nil && aborted.Err() != nil {
		return fmt.Errorf("stopped before the running jobs had finished: see `devir list --state %s`", abortedState)
	}
	return err
}

// notifyOnSecondSignal returns a context that the second signal ends. The first ends the command's own.
func notifyOnSecondSignal(log *slog.Logger) (context.Context, func()) {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		defer cancel()
		defer signal.Stop(signals)
		for _, message := range []string{"draining: signal again to stop the running jobs", "stopping the running jobs"} {
			select {
			case <-signals:
				log.Info(message)
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, cancel
}
