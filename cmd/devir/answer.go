package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

func newApprove() *cobra.Command {
	cmd := newAnswerCommand(schemas.Approve, "Let a request go on, release a result, or run a stuck job again")
	addInputFlag(cmd, "replace the request's whole input, which is then evaluated again")
	return cmd
}

func newReject() *cobra.Command {
	return newAnswerCommand(schemas.Reject, "Refuse a request, a result or a stuck job")
}

func newRedirect() *cobra.Command {
	cmd := newAnswerCommand(schemas.Redirect, "Send the work to another agent, under that agent's policy")
	cmd.Use, cmd.Args = "redirect ASK AGENT", cobra.ExactArgs(2)
	return cmd
}

func newRevise() *cobra.Command {
	return newAnswerCommand(schemas.Revise, "Send a result back to its worker, with your reason")
}

func newAccept() *cobra.Command {
	return newAnswerCommand(schemas.Accept, "Take the late result of a stuck job")
}

// newAnswerCommand answers an ask with decision.
func newAnswerCommand(decision schemas.Decision, short string) *cobra.Command {
	reply := schemas.Reply{Decision: decision}
	cmd := &cobra.Command{
		Use:   string(decision) + " ASK",
		Short: short,
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			reply.Ask = args[0]
			if decision == schemas.Redirect {
				reply.To = args[1]
			}
			if reply.Input, err = readInput(cmd); err != nil {
				return err
			}
			return callServer(cmd, render.WriteDelegation, func(ctx context.Context, c *client.Client) (*schemas.Delegation, error) {
				return c.Reply(ctx, reply)
			})
		},
	}
	cmd.Flags().StringVar(&reply.Reason, "reason", "", "`TEXT` for the record, and for whoever the answer affects")
	return cmd
}
