package render

import (
	"encoding/json/jsontext"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/truncate"
)

// FormatTime formats t in the local time zone, or returns "" for the zero time.
func FormatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

// FormatJSON formats value on one line, and keeps the spelling of its numbers.
func FormatJSON(value jsontext.Value) string {
	line, err := jsontext.AppendFormat(nil, value, jsontext.AllowDuplicateNames(true),
		jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true))
	if err != nil {
		return string(value)
	}
	return string(line)
}

// FormatUnquoted returns the content of a JSON string, or FormatJSON of any other value.
func FormatUnquoted(value jsontext.Value) string {
	if text, err := jsontext.AppendUnquote(nil, value); err == nil {
		return string(text)
	}
	return FormatJSON(value)
}

// fieldList is a two-column table of labels and values.
type fieldList [][]string

// addField appends a row for each line of text, and none if text is empty. Only the first row has
// label, so user input cannot forge one.
func (s *fieldList) addField(label, text string) {
	for line := range strings.Lines(strings.TrimRight(text, "\r\n")) {
		*s = append(*s, []string{"  " + label, strings.TrimRight(line, "\r\n")})
		label = ""
	}
}

func (s *fieldList) addFieldf(label, format string, args ...any) {
	s.addField(label, fmt.Sprintf(format, args...))
}

// writeListing writes header, whose columns are separated by `|`, and one row per item. With no items it writes emptyMessage.
func writeListing[T any](w io.Writer, items []T, emptyMessage, header string, row func(T) []string) {
	if len(items) == 0 {
		fmt.Fprintln(w, emptyMessage)
		return
	}
	rows := [][]string{strings.Split(header, "|")}
	for _, item := range items {
		rows = append(rows, row(item))
	}
	WriteTable(w, rows)
}

// maxCellRunes is the maximum length of free text in a table cell.
const maxCellRunes = 60

func truncateCell(text string) string { return truncate.RunesWithEllipsis(text, maxCellRunes) }

func joinWithCommas(names []string) string { return strings.Join(names, ", ") }

func joinWithArrows(chain []string) string { return strings.Join(chain, " → ") }

// joinNonEmpty joins the parts that are not empty.
func joinNonEmpty(separator string, parts ...string) string {
	var nonEmpty []string
	for _, part := range parts {
		if part != "" {
			nonEmpty = append(nonEmpty, part)
		}
	}
	return strings.Join(nonEmpty, separator)
}

// prefixIfNonEmpty returns prefix + text, or "" if text is empty.
func prefixIfNonEmpty(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}
