// Package source normalises the text of the organisation's files, parses their YAML, and collects problems by file and line.
package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/truncate"
)

// Problem is an error or a warning, with its location in a file.
type Problem struct {
	File string `json:"file"`
	// Line is 1-based, or 0 for a problem with the whole file.
	Line int `json:"line"`
	// Text is the source line.
	Text    string `json:"text"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

// String formats the location and Message, followed by Text and Fix on indented lines.
func (p Problem) String() string {
	text := p.File
	if p.Line > 0 {
		text += fmt.Sprintf(":%d", p.Line)
	}
	text += ": " + p.Message
	if p.Text != "" {
		text += "\n    " + p.Text
	}
	if p.Fix != "" {
		text += "\n    fix: " + p.Fix
	}
	return text
}

// Problems is a list of Problem values, usable as an error.
type Problems []Problem

// Error returns the String of each problem, joined by newlines.
func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Sorted returns the problems without duplicates, ordered by the first appearance of their file and then by line.
func (ps Problems) Sorted() Problems {
	rank := map[string]int{}
	seen := map[Problem]bool{}
	var sorted Problems
	for _, p := range ps {
		if _, ok := rank[p.File]; !ok {
			rank[p.File] = len(rank)
		}
		if !seen[p] {
			seen[p] = true
			sorted = append(sorted, p)
		}
	}
	slices.SortStableFunc(sorted, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(rank[a.File], rank[b.File]), cmp.Compare(a.Line, b.Line))
	})
	return sorted
}

// Diagnostic is an error message with a suggested fix. File.ReportError adds a location, which makes it a Problem.
type Diagnostic struct{ Message, Fix string }

func (m *Diagnostic) Error() string { return m.Message }

// NewDiagnostic returns a Diagnostic with the suggested fix and the formatted message.
func NewDiagnostic(fix, format string, args ...any) error {
	return &Diagnostic{Message: fmt.Sprintf(format, args...), Fix: fix}
}

// ErrAlreadyReported replaces an error that is a consequence of one already reported. File.ReportError does not record it.
var ErrAlreadyReported = errors.New("caused by an error that is already reported")

// QuoteText returns user input in backticks, truncated for use in a message.
func QuoteText(text string) string { return "`" + truncate.BytesWithEllipsis(text, 80) + "`" }

// JoinNames joins the first twenty names with commas, and appends the count of the rest.
func JoinNames(names []string) string {
	const maxListed = 20
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	return strings.Join(names, ", ")
}
