package main

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/schemas"
)

// The direction in which addTimeFlag counts a duration from now.
const (
	directionPast   = -1
	directionFuture = 1
)

// addTimeFlag takes an RFC 3339 time, a date in the local time zone, or a duration from now.
func addTimeFlag(cmd *cobra.Command, t *time.Time, direction time.Duration, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		*t, err = time.Parse(time.RFC3339, text)
		if err == nil {
			return nil
		}
		if date, err := time.Parse(time.DateOnly, text); err == nil {
			*t = org.StartOfDay(date, time.Local)
			return nil
		}
		span, err := schemas.ParseDuration(text)
		if err != nil {
			return errors.New(`write a time like 2027-01-31T09:00:00Z, a date like 2027-01-31, or a duration like "2 days"`)
		}
		*t = time.Now().Add(direction * time.Duration(span))
		return nil
	})
}

// addChoiceFlag takes one of a few words.
func addChoiceFlag[T ~string](cmd *cobra.Command, choice *T, choices []T, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		*choice = T(strings.ToLower(text))
		if !slices.Contains(choices, *choice) {
			return fmt.Errorf("choose from %v", choices)
		}
		return nil
	})
	var words []string
	for _, word := range choices {
		words = append(words, string(word))
	}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}

// addRequestFlags adds what delegate and explain both say about a request. Its input is left to readInput.
func addRequestFlags(cmd *cobra.Command, request *schemas.Request) {
	addInputFlag(cmd, "the skill's input")
	flags := cmd.Flags()
	flags.StringVar(&request.Task, "task", "", "free `TEXT` for the worker and for approvers")
	flags.Func("urgency", "the `LEVEL`: low, normal, high or critical", func(text string) error {
		request.Urgency = schemas.Urgency(strings.ToLower(text))
		return nil
	})
	flags.Func("estimate", "how long the work should take, as a `DURATION` such as 90m or \"2 days\"", func(text string) error {
		request.Estimate = new(schemas.Duration)
		return request.Estimate.UnmarshalText([]byte(text))
	})
	flags.StringSliceVar(&request.Resources, "resources", nil, "what the work needs, as a `LIST` with commas between")
}

// addInputFlag adds --input, which readInput reads.
func addInputFlag(cmd *cobra.Command, usage string) {
	cmd.Flags().String("input", "", usage+": a `JSON` object, @FILE, or - for stdin")
}

// readInput returns nil if --input was not given.
func readInput(cmd *cobra.Command) (jsontext.Value, error) {
	flag := cmd.Flags().Lookup("input")
	if flag == nil || !flag.Changed {
		return nil, nil
	}
	text := flag.Value.String()
	var source io.Reader = strings.NewReader(text)
	if path, isFile := strings.CutPrefix(text, "@"); isFile {
		file, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("reading --input: %w", err)
		}
		defer file.Close()
		source = file
	} else if text == "-" {
		source = cmd.InOrStdin()
	}
	// Windows tools write a byte-order mark, and PowerShell's redirection writes UTF-16.
	source = transform.NewReader(source, unicode.BOMOverride(transform.Nop))
	input, err := io.ReadAll(io.LimitReader(source, schemas.MaxCommandBytes+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading --input: %w", err)
	case len(input) > schemas.MaxCommandBytes:
		return nil, schemas.Errorf(schemas.CodeTooLarge, "--input is over the limit of %d bytes: send a reference to large data instead", schemas.MaxCommandBytes)
	}
	// A repeated name is for policy to refuse.
	if input, err = jsontext.AppendFormat(nil, input, jsontext.AllowDuplicateNames(true)); err != nil {
		return nil, newUsageError(`--input is not JSON; write it like '{"count": 3}' (%w)`, err)
	}
	return input, nil
}
