package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

func newToken() *cobra.Command {
	family := newParentCommand("token", "Issue, list and revoke tokens, sign-in links and sessions", newTokenIssue(), newTokenLink(), newTokenList(), newTokenRevoke())
	for _, cmd := range family.Commands() {
		addOperatorFlag(cmd)
	}
	return family
}

func newTokenIssue() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "issue ID",
		Short:   "Print a new token for a person or an agent, once",
		Example: "  export DEVIR_TOKEN=$(devir token issue HR_assistant --data ./data)",
		Args:    cobra.ExactArgs(1),
	}
	replay := cmd.Flags().Bool("replay", false, "an auditor's token, for a stock JetStream client")
	expires := cmd.Flags().String("expires", "", "end the token and its connections after a `DURATION`, such as 90d")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		issue := schemas.IssueTokenRequest{For: args[0], Replay: *replay}
		if *expires != "" {
			issue.Lifetime, err = schemas.ParseDuration(*expires)
			if err != nil || issue.Lifetime == 0 {
				return newUsageError("--expires takes a duration above zero, such as 12h or 90d")
			}
		}
		alone := func(w io.Writer, token *client.IssuedToken) { fmt.Fprintln(w, token.Text) }
		return callServer(cmd, alone, func(ctx context.Context, c *client.Client) (*client.IssuedToken, error) {
			return c.IssueCustomToken(ctx, issue)
		})
	}
	return cmd
}

func newTokenLink() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "link PERSON",
		Short:   "Print a link that signs a person in to the web console, once",
		Example: "  devir token link hr_manager --data ./data",
		Args:    cobra.ExactArgs(1),
	}
	expires := cmd.Flags().String("expires", "24h", "the link is good for this `DURATION`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		life, err := schemas.ParseDuration(*expires)
		if err != nil || life == 0 {
			return newUsageError("--expires takes a duration above zero, such as 15m or 3d")
		}
		alone := func(w io.Writer, link *client.SignInLink) { fmt.Fprintln(w, link.URL) }
		return callServer(cmd, alone, func(ctx context.Context, c *client.Client) (*client.SignInLink, error) {
			return c.IssueSignInLink(ctx, args[0], life)
		})
	}
	return cmd
}

func newTokenList() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the tokens in force, without their secrets",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return callServer(cmd, render.WriteTokens, func(ctx context.Context, c *client.Client) ([]schemas.Token, error) {
				return c.ListTokens(ctx)
			})
		},
	}
}

func newTokenRevoke() *cobra.Command {
	return &cobra.Command{
		Use:   "revoke ID",
		Short: "End one token, or all of a person's or an agent's, and their connections",
		Long: `End tokens and their connections, and print those that remain for their holder.

ID is a token, its id from 'devir token list', or a person or an agent for all of theirs.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return callServer(cmd, printRevoked, func(ctx context.Context, c *client.Client) ([]schemas.Token, error) {
				// Someone who holds a leaked token should not have to look up its id.
				if _, secret, whole := schemas.SplitToken(args[0]); whole {
					return c.RevokeToken(ctx, schemas.TokenID(schemas.HashSecret(secret)))
				}
				return c.RevokeToken(ctx, args[0])
			})
		},
	}
}

func printRevoked(w io.Writer, remaining []schemas.Token) {
	if len(remaining) == 0 {
		fmt.Fprintln(w, "Revoked. Its holder has no tokens left.")
		return
	}
	fmt.Fprintln(w, "Revoked. Its holder still has:")
	render.WriteTokens(w, remaining)
}
