package datatable

import (
	"crypto/sha256"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
)

// maxProblems is the number of problems after which the rest of a file is not checked.
const maxProblems = 20

var zeroPaddedPattern = regexp.MustCompile(`^0\d+$`)

// parser is the state of one Parse.
type parser struct {
	path      string
	problems  source.Problems
	table     *Table
	hierarchy *org.Hierarchy
	// texts has the trimmed text of each of table.cells, and lines the line on which each row starts.
	texts []string
	lines []int
}

// Parse reads text, the CSV file at path, as a table with these columns. If it returns problems, the table has no rows.
func Parse(name, path, text string, columns *value.Type, hierarchy *org.Hierarchy) (*Table, source.Problems) {
	digest := sha256.New()
	for _, column := range columns.Members {
		fmt.Fprintf(digest, "%q %q ", column.Name, column.Type)
	}
	fmt.Fprint(digest, text)
	table := &Table{Name: name, Columns: columns, Digest: fmt.Sprintf("%x", digest.Sum(nil))}
	p := parser{path: path, table: table, hierarchy: hierarchy}
	h := findHeader(text, columns.MemberNames())
	h.checkColumns(&p, columns.MemberNames())
	if len(p.problems) == 0 {
		p.readRecords(h)
	}
	if len(p.problems) == 0 {
		table.cells = make([]value.Value, len(p.texts))
		for columnIndex := range columns.Members {
			p.parseColumn(columnIndex)
		}
	}
	if len(p.problems) == 0 {
		p.indexRows()
	}
	if len(p.problems) > 0 {
		table.cells, table.rowIndexes = nil, nil
	}
	return table, p.problems
}

// readRecords fills p.texts and p.lines from the records after h, and skips the empty ones.
func (p *parser) readRecords(h header) {
	minFieldCount := slices.Max(h.fieldIndexes) + 1
	for len(p.problems) < maxProblems {
		record, err := h.reader.Read()
		if syntax, isSyntaxError := errors.AsType[*csv.ParseError](err); isSyntaxError {
			p.reportLine(syntax.StartLine, `put the whole cell in double quotes, and write a quote inside it as ""`,
				"the row is not valid CSV at line %d, column %d: %v", syntax.Line, syntax.Column, syntax.Err)
			return
		}
		if errors.Is(err, io.EOF) {
			return
		}
		line, _ := h.reader.FieldPos(0)
		switch filledCount := len(trimEmptyFields(record)); {
		case filledCount == 0:
		case filledCount > len(h.names) || len(record) < minFieldCount:
			p.reportLine(line, fmt.Sprintf("give each column one cell, and put a cell that contains %q in double quotes", h.reader.Comma),
				"the row has %d cells, but the header on line %d has %d columns", len(record), h.line, len(h.names))
		case len(p.lines) == MaxRows || len(p.texts)+len(h.fieldIndexes) > maxCells:
			p.reportLine(line, "remove rows or declared columns, or use a lookup", "a data table can have at most %d rows and %d cells", MaxRows, maxCells)
			return
		default:
			p.lines = append(p.lines, line)
			for _, index := range h.fieldIndexes {
				p.texts = append(p.texts, strings.TrimSpace(record[index]))
			}
		}
	}
}

// reportLine records a problem. Unlike source.File, it does not quote the row.
func (p *parser) reportLine(line int, fix, format string, args ...any) {
	p.problems = append(p.problems, source.Problem{File: p.path, Line: line, Message: fmt.Sprintf(format, args...), Fix: fix})
}

func (p *parser) reportCell(rowIndex, columnIndex int, err error) {
	members, fix := p.table.Columns.Members, "correct the cell, or the column's type in org.yaml"
	if diagnostic, hasFix := errors.AsType[*source.Diagnostic](err); hasFix {
		fix = diagnostic.Fix
	}
	p.reportLine(p.lines[rowIndex], fix, "column %s: %s %v",
		source.QuoteText(members[columnIndex].Name), source.QuoteText(p.texts[rowIndex*len(members)+columnIndex]), err)
}

func (p *parser) parseColumn(columnIndex int) {
	width := len(p.table.Columns.Members)
	cells := cellParser{typ: p.table.Columns.Members[columnIndex].Type, hierarchy: p.hierarchy}
	for i := columnIndex; i < len(p.texts) && cells.typ.Kind <= value.Money && cells.format == nil; i += width {
		cells.inferNumberFormat(p.texts[i])
	}
	for i := columnIndex; i < len(p.texts) && len(p.problems) < maxProblems; i += width {
		var err error
		p.table.cells[i], err = cells.parseCell(p.texts[i])
		if err != nil {
			p.reportCell(i/width, columnIndex, err)
		}
	}
}

func (p *parser) indexRows() {
	t := p.table
	t.rowIndexes = make(map[string]int, len(p.lines))
	headerKey := value.FoldLookalikes(t.Columns.Members[0].Name)
	for rowIndex := 0; rowIndex < len(p.lines) && len(p.problems) < maxProblems; rowIndex++ {
		key := FormatKey(t.getRow(rowIndex)[0])
		folded := value.FoldLookalikes(key)
		switch earlier, isDuplicate := t.rowIndexes[folded]; {
		case folded == "":
			p.reportLine(p.lines[rowIndex], "fill it in, or remove the row", "column %s: the key is empty", source.QuoteText(t.Columns.Members[0].Name))
		case folded == headerKey:
			p.reportCell(rowIndex, 0, source.NewDiagnostic("remove the row", "repeats the header"))
		case strings.ContainsAny(key, "\n\ufffd"):
			p.reportCell(rowIndex, 0, source.NewDiagnostic("check the quotes, and save the file as UTF-8", "has a line break or an undecodable character"))
		case isDuplicate:
			p.reportCell(rowIndex, 0, source.NewDiagnostic("keep one of the rows; keys that differ in letter case or look alike are the same key",
				"is a duplicate of the key on line %d", p.lines[earlier]))
		default:
			t.rowIndexes[folded] = rowIndex
			t.HasZeroPaddedKey = t.HasZeroPaddedKey || key[0] == '0' && zeroPaddedPattern.MatchString(key)
		}
	}
}
