package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

func newDelegate() *cobra.Command {
	var request schemas.Request
	cmd := &cobra.Command{
		Use:   "delegate TO SKILL",
		Short: "Ask an agent for work",
		Long: `Ask an agent for work, and print the delegation.

It exits 0 once the request is on record, even if policy denied it. With --wait
it prints the delegation when it is final, and exits 1 unless it completed.`,
		Example: `  devir delegate HR_assistant open_position --input '{"count": 3}' --wait`,
		Args:    cobra.ExactArgs(2),
	}
	addRequestFlags(cmd, &request)
	addTimeFlag(cmd, &request.Deadline, directionFuture, "deadline", "when it expires: a `TIME`, date or duration from now")
	key := cmd.Flags().String("key", "", "an idempotency `KEY`: the same request under it finds the same delegation")
	parent := cmd.Flags().String("parent", "", "the `JOB` that this is a part of, or none (default $"+client.EnvJob+")")
	cmd.Flags().BoolVar(&request.Fresh, "fresh", false, "make a new delegation even if an earlier attempt of the parent made the same request")
	cmd.Flags().BoolVar(&request.Attach, "attach", false, "return the same earlier request's delegation until it is acknowledged")
	wait := cmd.Flags().Bool("wait", false, "wait until the delegation is final")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		request.To, request.Skill, request.Parent = args[0], args[1], cmp.Or(*parent, os.Getenv(client.EnvJob))
		if request.Input, err = readInput(cmd); err != nil {
			return err
		}
		trace := client.Traceparent(os.Getenv(client.EnvTraceparent))
		var d *schemas.Delegation
		err = callServer(cmd, render.WriteDelegation, func(ctx context.Context, c *client.Client) (_ *schemas.Delegation, err error) {
			d, err = c.Delegate(ctx, request, client.Key(*key), trace)
			if err == nil && *wait && !d.State.IsFinal() {
				d, err = waitUntilFinal(cmd, c, d)
			}
			return d, err
		})
		if err == nil && *wait && d.State != schemas.Completed {
			fmt.Fprintf(cmd.ErrOrStderr(), "devir: delegation %s ended as %s\n", d.ID, d.State)
			return errReported
		}
		return err
	}
	return cmd
}

func waitUntilFinal(cmd *cobra.Command, c *client.Client, d *schemas.Delegation) (*schemas.Delegation, error) {
	if len(d.WaitingFor) > 0 && d.Waiting != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s waits for %s.\n", d.ID, render.EscapeLine(d.Waiting.For))
	}
	final, err := c.Wait(cmd.Context(), d.ID)
	if err != nil {
		return nil, fmt.Errorf("stopped waiting: %w. The delegation goes on: see `devir show %s`", cmp.Or(context.Cause(cmd.Context()), err), d.ID)
	}
	return final, nil
}
