package source

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/devir-dev/devir/internal/truncate"
)

// File is one of the organisation's files, with the problems found in it.
type File struct {
	Path string
	// Lines is the text in NFC, without a byte-order mark, line terminators, trailing whitespace or no-break spaces.
	Lines []string
	// Problems are errors, which make the organisation invalid. Notes are warnings.
	Problems, Notes Problems
}

var whitespaceNormalizer = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ", "\u202f", " ", "\u2007", " ")

// NewFile normalises text and splits it into Lines.
func NewFile(path, text string) *File {
	text = norm.NFC.String(whitespaceNormalizer.Replace(strings.TrimLeft(text, "\ufeff")))
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " \t")
	}
	return &File{Path: path, Lines: lines}
}

// Errorf appends a Problem for the 1-based line to f.Problems. fix is the suggested correction.
func (f *File) Errorf(line int, fix, format string, args ...any) {
	f.Problems = append(f.Problems, f.newProblem(line, fmt.Sprintf(format, args...), fix))
}

// Notef appends a warning for the 1-based line to f.Notes.
func (f *File) Notef(line int, fix, format string, args ...any) {
	f.Notes = append(f.Notes, f.newProblem(line, fmt.Sprintf(format, args...), fix))
}

// ReportError records err, or each error that it joins, as a Problem at line. It reports whether err is non-nil.
func (f *File) ReportError(line int, err error) bool {
	var joined interface{ Unwrap() []error }
	var diagnostic *Diagnostic
	switch {
	case errors.As(err, &joined):
		for _, cause := range joined.Unwrap() {
			f.ReportError(line, cause)
		}
	case errors.As(err, &diagnostic):
		f.Errorf(line, diagnostic.Fix, "%s", diagnostic.Message)
	case err != nil && !errors.Is(err, ErrAlreadyReported):
		f.Errorf(line, "", "%v", err)
	}
	return err != nil
}

func (f *File) newProblem(line int, message, fix string) Problem {
	line = min(line, len(f.Lines))
	p := Problem{File: f.Path, Line: line, Message: truncate.BytesWithEllipsis(message, 1000), Fix: fix}
	if line > 0 {
		p.Text = truncate.BytesWithEllipsis(strings.TrimSpace(f.Lines[line-1]), 400)
	}
	return p
}

// NormalizeQuotes replaces the curly double quotes in line with straight ones, except inside straight quotes.
func NormalizeQuotes(line string) string {
	const curly = "“”„"
	if !strings.ContainsAny(line, curly) {
		return line
	}
	var opener, last rune
	return strings.Map(func(r rune) rune {
		escaped := last == '\\'
		last = r
		switch {
		case escaped:
			last = 0
			return r
		case r != '"' && (opener == '"' || !strings.ContainsRune(curly, r)):
			return r
		case opener == 0:
			opener = r
		default:
			opener = 0
		}
		return '"'
	}, line)
}
