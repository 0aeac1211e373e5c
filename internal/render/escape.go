// Package render formats Devir's data as text for a terminal. It escapes all user input.
package render

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
)

// IsVisible reports whether r has a visible glyph or is a space. Some letters and marks have no glyph, and can encode hidden text.
func IsVisible(r rune) bool {
	const blankBraille = '\u2800'
	return unicode.IsGraphic(r) && r != blankBraille && !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// EscapeLine replaces control, invisible and bidirectional formatting characters in text with escape sequences.
func EscapeLine(text string) string {
	var b strings.Builder
	for _, r := range text {
		if IsVisible(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		}
	}
	return b.String()
}

// EscapeBlock is EscapeLine, but keeps line breaks.
func EscapeBlock(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = EscapeLine(line)
	}
	return strings.Join(lines, "\n")
}

// WriteTable writes rows in aligned columns, passing each cell through EscapeLine.
func WriteTable(w io.Writer, rows [][]string) {
	var b strings.Builder
	tw := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = EscapeLine(cell)
		}
		fmt.Fprintln(tw, strings.Join(cells, "\t"))
	}
	_ = tw.Flush() // A strings.Builder never fails.
	for line := range strings.Lines(b.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}
