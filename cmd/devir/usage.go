package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/internal/org/source"
)

// wrapArgumentChecks makes the subcommands of parent name a missing or extra argument, which cobra only counts.
func wrapArgumentChecks(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		wrapArgumentChecks(cmd)
		if check := cmd.Args; check != nil {
			cmd.Args = func(cmd *cobra.Command, args []string) error { return checkArguments(cmd, args, check) }
		}
	}
}

func checkArguments(cmd *cobra.Command, args []string, check cobra.PositionalArgs) error {
	err := check(cmd, args)
	if err == nil {
		return nil
	}
	if cmd.HasSubCommands() && len(args) > 0 {
		return fmt.Errorf("%w; %s", err, source.SuggestName(args[0], listCommandNames(cmd)))
	}
	form := cmd.Parent().CommandPath() + " " + cmd.Use
	if required := listRequiredArguments(cmd); len(args) < len(required) {
		return fmt.Errorf("%s is missing: write `%s`", required[len(args)], form)
	}
	for i, arg := range slices.Backward(args) {
		if check(cmd, args[:i]) == nil {
			return fmt.Errorf("%q is one argument too many: write `%s`", arg, form)
		}
	}
	return err
}

// listRequiredArguments returns the words in capitals that follow the command's name in its usage.
func listRequiredArguments(cmd *cobra.Command) (names []string) {
	for _, word := range strings.Fields(cmd.Use)[1:] {
		if word == "--" || strings.HasPrefix(word, "[--") && strings.HasSuffix(word, "]") {
			continue
		}
		if word[0] < 'A' || word[0] > 'Z' {
			break
		}
		names = append(names, word)
	}
	return names
}

func listCommandNames(parent *cobra.Command) (names []string) {
	for _, cmd := range parent.Commands() {
		names = append(names, cmd.Name())
	}
	return names
}
