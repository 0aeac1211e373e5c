package datatable

import (
	"encoding/csv"
	"regexp"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
)

// maxHeaderRecords is the number of leading records in which the header is searched for, since titles may precede it.
const maxHeaderRecords = 20

var (
	whitespaceNormalizer = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ", "\u202f", " ")
	headerSeparators     = strings.NewReplacer("_", " ", "-", " ")
	// delimiterHintPattern matches the first line with which Excel is told the delimiter.
	delimiterHintPattern = regexp.MustCompile(`^"?(?i:sep)=([,;\t|])`)
)

// header is the header record of a file, with the reader positioned after it.
type header struct {
	reader *csv.Reader
	names  []string
	line   int
	// fieldIndexes has the index in a record of each declared column, or -1. foundCount counts the others.
	fieldIndexes []int
	foundCount   int
}

func foldHeaderName(name string) string { return value.FoldLookalikes(headerSeparators.Replace(name)) }

// findHeader returns the first record that names every column, under any delimiter. Otherwise it returns the closest one.
func findHeader(text string, columns []string) header {
	text = whitespaceNormalizer.Replace(strings.TrimLeft(text, "\ufeff"))
	delimiters := ",;\t|"
	if hint := delimiterHintPattern.FindStringSubmatch(text); hint != nil {
		delimiters = hint[1]
	}
	best := header{line: 1, fieldIndexes: slices.Repeat([]int{-1}, len(columns))}
	for _, delimiter := range delimiters {
		reader := csv.NewReader(strings.NewReader(text))
		reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace, reader.ReuseRecord = delimiter, -1, delimiter != '\t', true
		for range maxHeaderRecords {
			record, err := reader.Read()
			if err != nil {
				continue // A title may have a bare quote.
			}
			candidate := matchHeader(reader, record, columns)
			isComplete := candidate.foundCount == len(columns)
			if candidate.foundCount > best.foundCount || isComplete && candidate.line < best.line {
				best = candidate
			}
			if isComplete {
				break
			}
		}
	}
	return best
}

func matchHeader(reader *csv.Reader, record, columns []string) header {
	h := header{reader: reader}
	h.line, _ = reader.FieldPos(0)
	for _, name := range trimEmptyFields(record) {
		h.names = append(h.names, foldHeaderName(name))
	}
	for _, column := range columns {
		index := slices.Index(h.names, foldHeaderName(column))
		h.fieldIndexes = append(h.fieldIndexes, index)
		if index >= 0 {
			h.foundCount++
		}
	}
	return h
}

// checkColumns reports each of columns that the header lacks or repeats.
func (h header) checkColumns(p *parser, columns []string) {
	for i, index := range h.fieldIndexes {
		switch name := source.QuoteText(columns[i]); {
		case index < 0:
			p.reportLine(h.line, "name it in the header row, and separate columns with commas, semicolons or tabs", "the header has no column %s", name)
		case slices.Contains(h.names[index+1:], h.names[index]):
			p.reportLine(h.line, "rename or remove one of them", "the header has the column %s twice", name)
		}
	}
}

// trimEmptyFields returns record without its trailing blank fields.
func trimEmptyFields(record []string) []string {
	for len(record) > 0 && strings.TrimSpace(record[len(record)-1]) == "" {
		record = record[:len(record)-1]
	}
	return record
}
