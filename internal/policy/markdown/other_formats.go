package markdown

import (
	stdhtml "html"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/devir-dev/devir/internal/org/keyword"
)

// This file detects enforced tables in formats other than a pipe table: Pandoc's simple, multiline
// and grid tables, HTML, CSV, text copied from a spreadsheet, and one cell per line.

// hiddenMarkup matches source text that a viewer does not display: comments, tags, link targets, attributes and footnote marks.
var hiddenMarkup = regexp.MustCompile(`<!--.*?-->|</?[a-zA-Z][a-zA-Z0-9]*(\s[^<>]*)?/?>|\]\([^()]*\)|\{[.#][^{}]*\}|\{\w+=[^{}]*\}|\[\^\w+\]`)

// extractWords returns the words that a viewer displays for text. tagReplacement replaces each tag.
func extractWords(text, tagReplacement string) []string {
	visible := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, stdhtml.UnescapeString(hiddenMarkup.ReplaceAllString(text, tagReplacement)))
	return strings.FieldsFunc(visible, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsMark(r) })
}

// extractColumnName returns a header cell without markup and punctuation.
func extractColumnName(cell string) string { return strings.Join(extractWords(cell, ""), " ") }

// maxHeaderLines bounds the lines of a header with one cell per line, including blank lines and tags.
const maxHeaderLines = 40

// findHeaderKind returns the kind whose required columns are all named by the lines from index start on, with no other word
// among them. Separators and line breaks are ignored, so the format of the table does not matter.
func (s *scanner) findHeaderKind(start int) *TableKind {
	words := extractWords(s.Lines[start], " ")
	if len(words) == 0 || strings.HasPrefix(s.Lines[start], "#") {
		return nil
	}
	candidates := slices.Clone(s.kinds)
	for i := start; i < min(start+maxHeaderLines, len(s.Lines)) && len(candidates) > 0; i++ {
		if i > start {
			lineWords := extractWords(s.Lines[i], " ")
			if len(lineWords) == 0 {
				continue
			}
			words = append(words, lineWords...)
		}
		candidates = slices.DeleteFunc(candidates, func(kind *TableKind) bool { return matchColumns(words, kind) == nil })
		for _, kind := range candidates {
			columns := matchColumns(words, kind)
			if !slices.ContainsFunc(kind.Required, func(column *keyword.Word) bool { return !slices.Contains(columns, column) }) {
				return kind
			}
		}
	}
	return nil
}

// matchColumns returns the columns of kind that words name. It returns nil if a word is not part of a column
// name, if a column repeats, or if there is more than one comment column, which bounds the lines that are joined.
func matchColumns(words []string, kind *TableKind) []*keyword.Word {
	if len(words) > maxColumns {
		return nil
	}
	var matched []*keyword.Word
	unmatched, commentColumns := kind.listColumns(), keyword.CommentColumns
	for rest := strings.Join(words, " "); rest != ""; {
		column, after := cutColumn(rest, unmatched)
		if column == nil {
			column, after = cutColumn(rest, commentColumns)
			commentColumns = nil
		}
		if column == nil {
			return nil
		}
		unmatched = slices.DeleteFunc(unmatched, func(other *keyword.Word) bool { return other == column })
		matched, rest = append(matched, column), after
	}
	return matched
}

// cutColumn returns the candidate with which text starts and the text after it, or nil.
func cutColumn(text string, candidates []*keyword.Word) (column *keyword.Word, rest string) {
	for _, candidate := range candidates {
		if rest, found := candidate.CutPrefix(text); found {
			return candidate, rest
		}
	}
	return nil, text
}

var (
	// cellSeparator separates cells in a spreadsheet's text, in HTML, and where an editor has escaped or replaced each `|`.
	cellSeparator = regexp.MustCompile(`(?i)[\t｜│¦]|\\\||&#124;|</?t(able|head|body|r|h|d)\b[^>]*>`)
	columnPadding = regexp.MustCompile(` {2,}`)
	// columnRuler matches the line below the header of Pandoc's simple and multiline tables.
	columnRuler = regexp.MustCompile(`^[\s>]*[-=]{2,}( +[-=]{2,})+$`)
	// csvRow matches a line with three separators that no space follows, which prose does not have.
	csvRow     = regexp.MustCompile(`([,;]\S[^,;]*){3}`)
	gridBorder = regexp.MustCompile(`^\s*(\+[-=:]+)+\+$`)
)

// splitForeignRow returns the non-empty cells of the row that starts at index i, for a line that has no `|` separators.
func (s *scanner) splitForeignRow(i int, splitAtPadding bool) []string {
	text := s.Lines[i]
	if strings.Contains(strings.ToLower(text), "<tr") {
		// In HTML each cell may have its own line.
		text, _, _ = strings.Cut(strings.ToLower(strings.Join(s.Lines[i:min(i+maxColumns, len(s.Lines))], "")), "</tr")
	}
	if splitAtPadding {
		text = columnPadding.ReplaceAllString(text, "\t")
	}
	return slices.DeleteFunc(cellSeparator.Split(text, 2*maxColumns), func(cell string) bool { return strings.TrimSpace(cell) == "" })
}

const pipeTableFix = "put `|` between the cells of each row, and a line like `|---|---|` below the header; " +
	"`pandoc --standalone --to gfm` converts a file to that format"

// checkForeignHeader reports the line at index i if it starts the header of an enforced table that is not a pipe table.
func (s *scanner) checkForeignHeader(i int) bool {
	if s.lineKinds[i] == closedFenceLine || s.Lines[i] == "" {
		return false
	}
	if strings.Trim(s.Lines[i], `\[] `) == "TABLE" {
		s.Errorf(i+1, "restore the table from the original file", "a converter has replaced a table with this placeholder")
		s.markAllTablesInvalid()
		return true
	}
	hasRuler := i+1 < len(s.Lines) && columnRuler.MatchString(s.Lines[i+1])
	kind, matchCount := s.findClosestTableKind(s.splitForeignRow(i, hasRuler))
	if matchCount < 2 {
		kind = s.findHeaderKind(i)
		if kind == nil {
			return false
		}
		if s.doc.HasErrors[kind] {
			return true // An HTML header matches at its <tr> and again at its first cell.
		}
	}
	s.Errorf(i+1, pipeTableFix, "this looks like the header of a %s table, but it has no `|` between its cells", kind.Name)
	s.doc.HasErrors[kind] = true
	return true
}

// GuidanceRow is a line outside the enforced tables and closed code fences that has several cells.
type GuidanceRow struct {
	// Line is 1-based.
	Line int
	// Cells are the texts that a viewer displays.
	Cells []string
}

// recordGuidanceRow adds the line at index i to Document.GuidanceRows if it has several cells.
func (s *scanner) recordGuidanceRow(i int) {
	if s.lineKinds[i] == closedFenceLine || s.Lines[i] == "" {
		return
	}
	cells := splitRow(strings.TrimLeft(s.Lines[i], " \t>"))
	if len(cells) < 2 {
		cells = s.splitForeignRow(i, true)
	}
	if len(cells) < 2 && csvRow.MatchString(s.Lines[i]) {
		cells = strings.FieldsFunc(s.Lines[i], func(r rune) bool { return r == ',' || r == ';' })
	}
	if len(cells) < 2 {
		return
	}
	for j, cell := range cells {
		cells[j] = strings.Trim(DecodeCell(stdhtml.UnescapeString(hiddenMarkup.ReplaceAllString(cell, ""))), `_"`)
	}
	s.doc.GuidanceRows = append(s.doc.GuidanceRows, GuidanceRow{Line: i + 1, Cells: cells})
}
