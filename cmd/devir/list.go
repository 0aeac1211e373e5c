package main

import (
	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

func newList() *cobra.Command {
	var list schemas.ListRequest
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the delegations that you may see, open ones first",
		Example: `  devir list --to HR_assistant --since "2 days"`,
	}
	cmd.Flags().BoolVar(&list.Open, "open", false, "leave out final delegations")
	addOperatorFlag(cmd)
	return completeListCommand(cmd, &list, render.WriteDelegations, (*client.Client).ListDelegations)
}

func newReports() *cobra.Command {
	cmd := &cobra.Command{Use: "reports", Short: "Read the reports addressed to you, latest first"}
	return completeListCommand(cmd, new(schemas.ListRequest), render.WriteReports, (*client.Client).ListReports)
}
