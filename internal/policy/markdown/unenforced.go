package markdown

import (
	"regexp"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
)

// checkUnenforcedLine reports the line at index i, which is outside the enforced tables, if it resembles a header or a row of one.
// previousTable is the nearest such table before it, or nil. The result is previousTable for the next line.
func (s *scanner) checkUnenforcedLine(i int, previousTable *table) *table {
	line, blockKind := s.Lines[i], s.lineKinds[i]
	if !strings.Contains(strings.ReplaceAll(line, `\|`, ""), "|") && s.checkForeignHeader(i) || !strings.Contains(line, "|") {
		return previousTable
	}
	trimmed := strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(strings.TrimLeft(line, containerMarks+"#"), "<!--"), "-->"))
	cells := splitRow(trimmed)
	kind, matchCount := s.findClosestTableKind(cells)
	switch {
	case blockKind == closedFenceLine:
		if matchCount >= 2 {
			s.Notef(i+1, "remove the fence if the table should apply", "not enforced: this %s table is in a code block", kind.Name)
		}
	case matchCount >= 2 && (blockKind != tableBodyLine || matchCount == len(cells)):
		s.reportMisplacedTable(i, kind)
		return s.skipRows(i, kind, len(cells))
	case previousTable != nil && i < previousTable.endIndex:
	case blockKind == tableHeaderLine || blockKind == tableBodyLine:
	case previousTable != nil && s.continuesTable(previousTable, i, trimmed):
		s.Errorf(i+1, "remove the blank line or the text between the table and this row", "this row is cut off from the %s table above", previousTable.kind.Name)
		return s.skipRows(i, previousTable.kind, previousTable.columnCount)
	case blockKind == proseLine && (strings.HasPrefix(line, "|") || delimiterRowPattern.MatchString(line)):
		s.Errorf(i+1, "a table needs a header, then a line like `|---|---|` with as many cells, then its rows", "this row belongs to no table")
		s.markAllTablesInvalid()
		return s.skipRows(i, s.kinds[0], len(cells))
	}
	return previousTable
}

// maxColumns exceeds the column count of any enforced table.
const maxColumns = 12

var delimiterRowPattern = regexp.MustCompile(`^[\s|:]*-[\s|:-]*$`)

// continuesTable reports whether the line at index i has the column count of t, or is the first non-blank line after t.
func (s *scanner) continuesTable(t *table, i int, trimmed string) bool {
	next := t.endIndex
	for next < i && s.Lines[next] == "" {
		next++
	}
	if s.lineKinds[i] == nestedTableLine && next < i {
		return false
	}
	trimmed = codeSpan.ReplaceAllString(trimmed, "x")
	width := len(splitRow(trimmed))
	return (next == i && strings.Contains(trimmed, "|") && (i == t.endIndex || width >= t.columnCount-1)) ||
		(width == t.columnCount && (width > 2 || strings.HasPrefix(trimmed, "|")))
}

func (s *scanner) markAllTablesInvalid() {
	for _, kind := range s.kinds {
		s.doc.HasErrors[kind] = true
	}
}

// skipRows returns a table that spans the rows from index i on, so that one malformed table yields one problem.
func (s *scanner) skipRows(i int, kind *TableKind, width int) *table {
	s.doc.HasErrors[kind] = true
	for i < len(s.Lines) && (strings.Contains(s.Lines[i], "|") || gridBorder.MatchString(s.Lines[i])) {
		i++
	}
	return &table{kind: kind, columnCount: width, endIndex: i}
}

func (s *scanner) reportMisplacedTable(i int, kind *TableKind) {
	const moveOut = "move it out, or delete it; to show a table as an illustration, put it between two ``` lines"
	line := s.Lines[i]
	switch blockKind := s.lineKinds[i]; {
	case blockKind == htmlLine:
		s.Errorf(i+1, moveOut, "a %s table is inside a comment or HTML", kind.Name)
	case blockKind == unclosedFenceLine:
		s.Errorf(i+1, "close the ``` block above it", "a %s table is inside a code block that is never closed", kind.Name)
	case blockKind == indentedCodeLine:
		s.Errorf(i+1, "remove the spaces before each row", "a %s table is indented, which makes it a code block", kind.Name)
	case blockKind == nestedTableLine || strings.HasPrefix(line, ">"):
		s.Errorf(i+1, "move it out, unindented and after a blank line", "a %s table is inside a quote or a list", kind.Name)
	case blockKind == tableBodyLine && s.lineKinds[i-2] == tableHeaderLine && len(extractWords(s.Lines[i-2], "")) == 0:
		s.Errorf(i+1, "delete the empty header row, and move this row above the line of dashes",
			"the header row of a %s table is empty, and its column names are in the first row of its body", kind.Name)
	case i > 0 && gridBorder.MatchString(s.Lines[i-1]):
		s.Errorf(i+1, pipeTableFix, "a %s table is written as a grid table, with `+---+` borders", kind.Name)
	case blockKind == tableBodyLine:
		s.Errorf(i+1, "put a blank line above it", "a %s table is joined to the table above", kind.Name)
	default:
		s.Errorf(i+1, "put a blank line above it, and below it a line like `|---|---|` with as many cells",
			"this looks like the header of a %s table, but no table starts here", kind.Name)
	}
}

// checkStraySetting reports a setting that is outside the front matter. A key that is also an ordinary word, such as "Queue:",
// may begin a sentence, so it is reported only in lower case and with a value of at most three words.
func (s *scanner) checkStraySetting(i int) {
	key, value, found := strings.Cut(s.Lines[i], ":")
	key = strings.TrimSpace(key)
	if !found || s.lineKinds[i] == closedFenceLine || keyword.Find(key, s.settings...) == nil {
		return
	}
	if words := len(strings.Fields(value)); strings.Contains(key, "_") || key == strings.ToLower(key) && words > 0 && words <= 3 {
		s.Errorf(i+1, "move it up between the two `---` lines; or, if it is only guidance, reword it",
			"the setting %s is outside the front matter, where it has no effect", source.QuoteText(key))
	}
}

// ruleLikePattern matches folded text. Turkish words match with any suffix.
var ruleLikePattern = regexp.MustCompile(`(^|\PL)((must|mustn't|never|shall|forbidden|prohibited|may not|not allowed|not permitted|` +
	`(needs?|requires?|without) (\pL+('s)? ){0,3}approval|be approved)(\PL|$)|onay|yasak|asla(\PL|$)|zorunlu|\pL+m[ae]lidir)|` +
	`(→|->|=>|then:?) *(deny|approve:|review:)`)

func (s *scanner) noteRuleLikeProse(i int) {
	if blockKind := s.lineKinds[i]; blockKind != closedFenceLine && s.Lines[i] != "" && ruleLikePattern.MatchString(keyword.FoldCase(s.Lines[i])) {
		s.Notef(i+1, "add a row to a Rules table if Devir should enforce it", "not enforced: this reads like a rule, but is only guidance")
	}
}
