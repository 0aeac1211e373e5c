package markdown

import (
	"fmt"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
)

// Row is one row of an enforced table.
type Row struct {
	Line int
	// columns has nil for a comment column.
	columns []*keyword.Word
	cells   []string
}

// Cell returns the result of DecodeCell for column, or "" if the table lacks the column.
func (r Row) Cell(column *keyword.Word) string {
	if i := slices.Index(r.columns, column); i >= 0 {
		return DecodeCell(r.cells[i])
	}
	return ""
}

var wordMarks = strings.NewReplacer("`", "", "**", "", `\_`, "_")

// PlainCell is Cell for a column of keywords and names. It also removes inner bold and code marks, and collapses whitespace.
func (r Row) PlainCell(column *keyword.Word) string {
	return strings.Join(strings.Fields(wordMarks.Replace(r.Cell(column))), " ")
}

// table is an enforced table, or malformed text that resembles one.
type table struct {
	kind        *TableKind
	columnCount int
	// endIndex is the index of the first line after the table.
	endIndex int
}

// findClosestTableKind returns the kind that has the most column names equal or close to cells, and that count.
func (s *scanner) findClosestTableKind(cells []string) (best *TableKind, matchCount int) {
	if len(cells) < 2 {
		return nil, 0
	}
	names := make([]string, len(cells))
	for i, cell := range cells {
		names[i] = extractColumnName(cell)
	}
	bestExact := 0
	for _, kind := range s.kinds {
		columns := kind.listColumns()
		spellings := keyword.ListSpellings(columns...)
		near, exact := 0, 0
		for _, name := range names {
			if keyword.Find(name, columns...) != nil {
				exact++
			} else if source.FindNearestName(name, spellings) != "" {
				near++
			}
		}
		if near+exact > matchCount || (near+exact == matchCount && exact > bestExact) {
			best, matchCount, bestExact = kind, near+exact, exact
		}
	}
	return best, matchCount
}

// readTable reads the table whose header is at index start, and returns nil if it is only guidance.
func (s *scanner) readTable(start int) *table {
	header := splitRow(s.Lines[start])
	kind, matchCount := s.findClosestTableKind(header)
	if matchCount < 2 {
		return nil
	}
	t := &table{kind: kind, columnCount: len(header), endIndex: start + 1}
	for t.endIndex < len(s.Lines) && s.lineKinds[t.endIndex] == tableBodyLine {
		t.endIndex++
	}
	problemCount := len(s.Problems)
	columns := s.readHeader(start+1, header, kind)
	if delimiterCount := len(splitRow(s.Lines[start+1])); delimiterCount != t.columnCount {
		s.Errorf(start+2, "give each column one run of dashes", "the header has %d cells, but the line of dashes has %d", t.columnCount, delimiterCount)
	}
	for i, isHeaderValid := start, len(s.Problems) == problemCount; i < t.endIndex; i++ {
		s.lineKinds[i] = enforcedTableLine
		if isHeaderValid && i > start+1 {
			s.readRow(Row{Line: i + 1, columns: columns, cells: splitRow(s.Lines[i])}, kind)
		}
	}
	if len(s.Problems) > problemCount {
		s.doc.HasErrors[kind] = true
	}
	return t
}

func (s *scanner) readHeader(line int, header []string, kind *TableKind) []*keyword.Word {
	var columns []*keyword.Word
	problemCount := len(s.Problems)
	for _, cell := range header {
		name := DecodeCell(cell)
		column := keyword.Find(name, kind.listColumns()...)
		switch {
		case column == nil && keyword.Find(name, keyword.CommentColumns...) != nil:
		case column == nil:
			s.reportUnknownColumn(line, name, kind)
		case slices.Contains(columns, column):
			s.Errorf(line, "keep one of them", "the column %s is repeated", source.QuoteText(name))
		}
		columns = append(columns, column)
	}
	missing := slices.DeleteFunc(slices.Clone(kind.Required), func(w *keyword.Word) bool { return slices.Contains(columns, w) })
	if len(missing) > 0 && len(s.Problems) == problemCount {
		s.Errorf(line, "add what is missing; or, if the table is only guidance, rename its columns",
			"this looks like a %s table, but has no column %s", kind.Name, source.JoinNames(keyword.ListEnglish(missing...)))
	}
	return columns
}

func (s *scanner) reportUnknownColumn(line int, name string, kind *TableKind) {
	displayed := extractColumnName(name)
	if keyword.Find(displayed, kind.listColumns()...) != nil {
		s.Errorf(line, "write only "+source.QuoteText(displayed), "the column name %s has markup or punctuation", source.QuoteText(name))
		return
	}
	fix := source.SuggestKeyword(displayed, kind.listColumns()...) + " (a column that is only for readers can be named `Notes`)"
	s.Errorf(line, fix, "unknown column %s in what looks like a %s table", source.QuoteText(name), kind.Name)
}

func (s *scanner) readRow(row Row, kind *TableKind) {
	if cellCount, expected := len(row.cells), len(row.columns); cellCount != expected {
		fix := "add the missing `|`; or, if this is not a row, put a blank line above it"
		if cellCount > expected {
			fix = "a `|` always ends a cell, even between backticks: write `or` for `||`, and `\\|` for the character"
		}
		s.Errorf(row.Line, fix, "this row has %s, but the header has %d", formatCellCount(cellCount), expected)
		return
	}
	problemCount := len(s.Problems)
	for i, cell := range row.cells {
		if row.columns[i] != nil {
			s.ReportError(row.Line, checkCell(cell, row.columns[i], s.linkLabels))
		}
	}
	if isBlank := strings.Join(row.cells, "") == ""; !isBlank && len(s.Problems) == problemCount {
		s.doc.Rows[kind] = append(s.doc.Rows[kind], row)
	}
}

func formatCellCount(n int) string {
	if n == 1 {
		return "1 cell"
	}
	return fmt.Sprintf("%d cells", n)
}
