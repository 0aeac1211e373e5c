package main

import "github.com/spf13/cobra"

func newRoot() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "devir",
		Short: "Devir makes each hand-off between AI agents permitted, bounded and on record",
		Long: `Devir makes each hand-off between AI agents permitted, bounded and on record.

Commands that talk to a server read DEVIR_URL and DEVIR_TOKEN.`,
		Version:       getVersionReport().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.PersistentFlags().Bool("json", false, "print data as JSON")
	addGroup(root, "Try it:", newDev(), newDemo(), newBench())
	addGroup(root, "Write policy:", newInit(), newImport(), newCheck(), newExplain(), newDiff(), newSuggest(), newApply(), newOrg())
	addGroup(root, "Run a server:", newUp(), newRun(), newStatus(), newSetup(), newToken(), newBackup(), newRestore(), newVersion())
	addGroup(root, "Request and do work:", newAgents(), newDelegate(), newShow(), newList(), newCancel(), newReport(), newAcknowledge(), newWork(), newMCP(), newExecute(), newHook())
	addGroup(root, "Decide:", newApprovals(), newApprove(), newReject(), newRedirect(), newRevise(), newAccept(), newDeputy())
	addGroup(root, "Oversee:", newReports(), newPause(), newResume(), newAudit(), newErase(), newLegalHold())
	wrapArgumentChecks(root)
	return root
}

// addGroup lists commands together in the help.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}

// newParentCommand is a command that only holds others. Without Args and RunE, cobra would exit 0 for an unknown one.
func newParentCommand(name, short string, members ...*cobra.Command) *cobra.Command {
	family := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	family.AddCommand(members...)
	return family
}
