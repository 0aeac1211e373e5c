package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/render"
)

// checkReport is the output of `devir check`.
type checkReport struct {
	OK       bool             `json:"ok"`
	Problems []policy.Problem `json:"problems"`
	Notes    []policy.Problem `json:"notes"`
	People   int              `json:"people"`
	Agents   int              `json:"agents"`
	Skills   int              `json:"skills"`
	Rules    int              `json:"rules"`
	Examples int              `json:"examples"`
}

func newCheck() *cobra.Command {
	return &cobra.Command{
		Use:   "check DIR",
		Short: "Validate an organisation and run its examples, offline",
		Long: "Reports every mistake in DIR at once, with its file, line, cause and likely fix, and exits 1 if there is one.\n" +
			"Notes do not fail the check. They list prose that reads like a rule, and rules that no example exercises.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o, err := loadOrganisation(args[0])
			if err != nil {
				return reportProblems(cmd, err)
			}
			report := checkReport{OK: true, Notes: o.Notes(), People: len(o.People()), Agents: len(o.Agents())}
			_, report.Rules, report.Examples = o.OrgPolicy().CountRows()
			for _, agent := range o.Agents() {
				skills, rules, examples := o.Policy(agent.ID).CountRows()
				report.Skills, report.Rules, report.Examples = report.Skills+skills, report.Rules+rules, report.Examples+examples
			}
			return printOutput(cmd, report, printCheck)
		},
	}
}

func loadOrganisation(dir string) (*policy.Organisation, error) {
	files, err := policy.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	return policy.Load(files)
}

// reportProblems prints an organisation's diagnostics, as JSON under --json. It returns any other error unchanged.
func reportProblems(cmd *cobra.Command, err error) error {
	problems, ok := errors.AsType[policy.Problems](err)
	if !ok {
		return err
	}
	render.WriteProblems(cmd.ErrOrStderr(), "error", problems)
	fmt.Fprintf(cmd.ErrOrStderr(), "The organisation has %s.\n", formatCount(len(problems), "mistake", "mistakes"))
	if err := printOutput(cmd, checkReport{Problems: problems}, func(io.Writer, checkReport) {}); err != nil {
		return err
	}
	return errReported
}

func printCheck(w io.Writer, r checkReport) {
	render.WriteProblems(w, "note", r.Notes)
	fmt.Fprintf(w, "OK: %s, %s, %s, %s; %s passed.\n", formatCount(r.People, "person", "people"), formatCount(r.Agents, "agent", "agents"),
		formatCount(r.Skills, "skill", "skills"), formatCount(r.Rules, "rule", "rules"), formatCount(r.Examples, "example", "examples"))
}

func formatCount(n int, one, several string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, several)
}
