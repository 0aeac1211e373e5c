package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/cli/execworker"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

func newExecute() *cobra.Command {
	var request schemas.Request
	cmd := &cobra.Command{
		Use:   "execute TO SKILL -- COMMAND [ARG...]",
		Short: "Run a command here, once an in_process agent's policy allows it",
		Long: `Request SKILL of the in_process agent TO, and run COMMAND once it is cleared.

COMMAND reads the job on stdin, with the input as approved, and writes the result
as for "devir work". It gets no token. The delegation is printed when it is
final, and the exit status is 1 unless it completed.`,
		Example: `  devir execute shell Bash --input '{"command": "make"}' -- ./run.sh`,
		Args:    cobra.MinimumNArgs(3),
	}
	addRequestFlags(cmd, &request)
	key := cmd.Flags().String("key", "", "an idempotency `KEY`: the same request under it resumes the same delegation, and runs once")
	cmd.Flags().StringVar(&request.Parent, "parent", "", "the `JOB` that this is a part of, or none")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		request.To, request.Skill = args[0], args[1]
		if request.Input, err = readInput(cmd); err != nil {
			return err
		}
		if _, err := exec.LookPath(args[2]); err != nil {
			return fmt.Errorf("%w: give a program on PATH, or a path such as ./run.sh", err)
		}
		var d *schemas.Delegation
		err = callServer(cmd, render.WriteDelegation, func(ctx context.Context, c *client.Client) (_ *schemas.Delegation, err error) {
			command := execworker.Command{Args: args[2:], URL: c.URL(), Stderr: cmd.ErrOrStderr()}
			d, err = c.Execute(ctx, request, command.Handle, client.Key(*key), client.Traceparent(os.Getenv(client.EnvTraceparent)))
			return d, err
		})
		if err == nil && d.State != schemas.Completed {
			fmt.Fprintf(cmd.ErrOrStderr(), "devir: delegation %s ended as %s\n", d.ID, d.State)
			return errReported
		}
		return err
	}
	return cmd
}
