package main

import (
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/internal/policy/starter"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

// initReport is the output of `devir init`.
type initReport struct {
	Files []string `json:"files"`
	Next  []string `json:"next"`
}

func newInit() *cobra.Command {
	return &cobra.Command{
		Use:   "init DIR",
		Short: "Write a starter organisation",
		Long:  "Writes two people, two agents and one approval rule into DIR. It never overwrites a file.",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			files, err := starter.WriteFiles(args[0])
			if err != nil {
				return err
			}
			return printOutput(cmd, initReport{Files: files, Next: listNextCommands(args[0])}, printInit)
		},
	}
}

// listNextCommands returns the commands for a first approved delegation. A fixed key fixes the ask's id, so they can be pasted.
func listNextCommands(dir string) []string {
	const key = "first"
	data := " --data " + quoteForShell(getDataDirPath(dir))
	as := func(id string) string { return "DEVIR_TOKEN=$(devir token issue " + id + data + ") devir " }
	return []string{
		"devir up --org " + quoteForShell(dir) + data + " &",
		as("purchaser") + `work -- echo '{"receipt": "R-1"}' &`,
		as("assistant") + `delegate purchaser order --key ` + key + ` --input '{"item": "Laptop", "amount": 900}'`,
		as("manager") + "approve " + schemas.AskID(schemas.CommandID("assistant", key), 1) + ` --reason "In budget"`,
	}
}

var plainShellWord = regexp.MustCompile(`^[\pL\pN_./:=+-]+$`)

func quoteForShell(word string) string {
	if plainShellWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func printInit(w io.Writer, r initReport) {
	for _, file := range r.Files {
		fmt.Fprintln(w, "Wrote", render.EscapeLine(file))
	}
	fmt.Fprintln(w, "\nNext, start a server and a worker, ask for a laptop, and approve it:")
	for _, command := range r.Next {
		fmt.Fprintln(w, " ", render.EscapeLine(command))
	}
}

// getDataDirPath returns the path of a data directory outside dir, since dir is meant to be shared and the data holds secrets.
func getDataDirPath(dir string) string {
	dir = filepath.Clean(dir)
	if strings.Trim(filepath.Base(dir), ".") == "" {
		return filepath.Join(dir, "..", "devir-data")
	}
	return dir + "-data"
}
