package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

// diffReport is the output of `devir diff`.
type diffReport struct {
	// MayBeLooser is set if any difference is not provably stricter or neutral.
	MayBeLooser bool                    `json:"may_be_looser"`
	Differences []schemas.OrgDifference `json:"differences"`
}

// errNotCompared gives exit status 3 to `devir diff`, since status 1 means that --fail-on matched.
var errNotCompared = errors.New("nothing was compared")

func newDiff() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Say what becomes looser or stricter between two organisation directories, offline",
		Long: "Compares two organisation directories, with no server and no token.\n" +
			"It exits 1 if --fail-on looser is given and a change is not provably stricter or neutral, and 3 if a directory does not load.",
		Example: "  devir diff base/org org --fail-on looser",
		Args:    cobra.ExactArgs(2),
	}
	failOn := cmd.Flags().String("fail-on", "", "with the `EFFECT` looser, exit 1 unless every change is provably stricter or neutral")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("fail-on") && *failOn != string(schemas.EffectLooser) {
			return newUsageError("--fail-on must be looser, not %q", *failOn)
		}
		previous, errPrevious := loadComparedOrganisation("OLD", args[0])
		current, errCurrent := loadComparedOrganisation("NEW", args[1])
		if err := errors.Join(errPrevious, errCurrent); err != nil {
			return fmt.Errorf("%w:\n%w", errNotCompared, err)
		}
		report, looseningCount := diffReport{Differences: policy.Diff(previous, current)}, 0
		for _, difference := range report.Differences {
			if difference.MayBeLooser() {
				report.MayBeLooser, looseningCount = true, looseningCount+1
			}
		}
		err := printOutput(cmd, report, func(w io.Writer, r diffReport) { render.WriteDiff(w, r.Differences) })
		if err != nil || *failOn == "" || !report.MayBeLooser {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "devir: %s not provably stricter or neutral.\n", formatCount(looseningCount, "change is", "changes are"))
		return errReported
	}
	return cmd
}

// loadComparedOrganisation is loadOrganisation, with argumentName and dir in its error.
func loadComparedOrganisation(argumentName, dir string) (*policy.Organisation, error) {
	organisation, err := loadOrganisation(dir)
	if err != nil {
		return nil, fmt.Errorf("%s, %s, does not load:\n%w", argumentName, dir, err)
	}
	return organisation, nil
}
