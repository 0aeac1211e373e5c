// Package markdown extracts the front matter and the enforced tables from a policy.md. It accepts only tables that a Markdown viewer
// renders as tables. It reports any text that resembles an enforced table or row but would not be enforced.
package markdown

import (
	"regexp"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
)

// TableKind describes one kind of enforced table.
type TableKind struct {
	Name               string
	Required, Optional []*keyword.Word
}

func (k *TableKind) listColumns() []*keyword.Word { return slices.Concat(k.Required, k.Optional) }

// Document is a parsed policy.md.
type Document struct {
	// FrontMatter is nil if it is missing or invalid. A problem has then been reported.
	FrontMatter *source.Node
	// Rows holds the rows of all tables of each kind, in the file's order.
	Rows map[*TableKind][]Row
	// HasErrors is true for each kind that has a table or a row that could not be parsed.
	HasErrors map[*TableKind]bool
	// Guidance is the text without front matter and enforced tables.
	Guidance string
	// GuidanceRows are the lines of Guidance that have several cells.
	GuidanceRows []GuidanceRow
}

type scanner struct {
	*source.File
	settings []*keyword.Word
	kinds    []*TableKind
	doc      *Document
	// lineKinds has the lineKind of each of Lines.
	lineKinds []lineKind
	// linkLabels holds the folded labels of the file's link reference definitions.
	linkLabels            map[string]bool
	isFrontMatterOptional bool
}

// Parse parses f and records its problems in it. settings are the valid front matter keys, and kinds the enforced tables.
func Parse(f *source.File, settings []*keyword.Word, kinds ...*TableKind) *Document {
	return parseDocument(scanner{File: f, settings: settings, kinds: kinds})
}

// ParseWithOptionalFrontMatter is Parse for a file that may have no front matter.
func ParseWithOptionalFrontMatter(f *source.File, settings []*keyword.Word, kinds ...*TableKind) *Document {
	return parseDocument(scanner{File: f, settings: settings, kinds: kinds, isFrontMatterOptional: true})
}

func parseDocument(s scanner) *Document {
	f := s.File
	s.doc = &Document{Rows: map[*TableKind][]Row{}, HasErrors: map[*TableKind]bool{}}
	bodyStart := s.readFrontMatter()
	if !s.checkNesting(bodyStart) || !s.checkCellCount(bodyStart) {
		s.markAllTablesInvalid()
		return s.doc
	}
	s.lineKinds, s.linkLabels = classifyLines(f.Lines, bodyStart), collectLinkLabels(f.Lines[bodyStart:])
	var previousTable *table
	for i := bodyStart; i < len(f.Lines); i++ {
		if s.lineKinds[i] == tableHeaderLine {
			if t := s.readTable(i); t != nil {
				previousTable, i = t, t.endIndex-1
				continue
			}
		}
		previousTable = s.checkUnenforcedLine(i, previousTable)
		s.recordGuidanceRow(i)
		if s.doc.FrontMatter != nil {
			s.checkStraySetting(i)
		}
		s.noteRuleLikeProse(i)
	}
	s.doc.Guidance = s.extractGuidance(bodyStart)
	return s.doc
}

// readFrontMatter parses the YAML between two `---` lines, and returns the index of the next line.
func (s *scanner) readFrontMatter() int {
	open := slices.IndexFunc(s.Lines, func(line string) bool { return line != "" })
	if open >= 0 && isAlteredDelimiter(s.Lines[open]) {
		s.Errorf(open+1, delimiterFix, "the front matter starts with %s instead of `---`", source.QuoteText(s.Lines[open]))
		return open + 1
	}
	if open < 0 || s.Lines[open] != "---" {
		if s.isFrontMatterOptional {
			s.doc.FrontMatter = &source.Node{Kind: source.Mapping}
		} else {
			s.Errorf(max(open, 0)+1, "start the file with three lines: `---`, `capacity: 1` and `---`", "the file has no front matter")
		}
		return 0
	}
	length := slices.Index(s.Lines[open+1:], "---")
	if length >= 0 {
		s.doc.FrontMatter = s.ParseYAML(s.Lines[open+1:open+1+length], open+2)
		return open + length + 2
	}
	if altered := slices.IndexFunc(s.Lines[open+1:], isAlteredDelimiter); altered >= 0 {
		closing := open + 1 + altered
		s.Errorf(closing+1, delimiterFix, "the front matter ends with %s instead of `---`", source.QuoteText(s.Lines[closing]))
		return closing + 1
	}
	s.Errorf(open+1, "add a line with only `---` after the last key", "the front matter is never closed")
	return open + 1
}

const delimiterFix = "write exactly `---` on the lines before and after the settings; an editor that does not support front matter may have changed them"

// alteredDelimiter matches what editors turn `---` into: an escaped or typographic form, or another thematic break.
var alteredDelimiter = regexp.MustCompile(`^[\s\\]*([-*_+.][\s\\]*){3,}$|^\s*[–—][-–—]*$`)

func isAlteredDelimiter(line string) bool { return line != "---" && alteredDelimiter.MatchString(line) }

// maxNesting is the maximum number of block quote and list markers on one line. Goldmark's time is quadratic in it.
const maxNesting = 64

func (s *scanner) checkNesting(bodyStart int) bool {
	for i := bodyStart; i < len(s.Lines); i++ {
		line := s.Lines[i]
		marks := line[:len(line)-len(strings.TrimLeft(line, containerMarks))]
		if strings.Count(marks, ">")+len(strings.Fields(strings.ReplaceAll(marks, ">", " "))) > maxNesting {
			s.Errorf(i+1, "flatten it", "quotes and lists are nested more than %d levels deep", maxNesting)
			return false
		}
	}
	return true
}

// maxCells is the maximum number of table cells in one file. Goldmark pads every short row to the header's width.
const maxCells = 100_000

func (s *scanner) checkCellCount(bodyStart int) bool {
	width, cells := 0, 0
	for i := bodyStart; i < len(s.Lines); i++ {
		if line := s.Lines[i]; line == "" {
			width = 0
		} else if strings.Trim(line, containerMarks+"|:") == "" {
			width = max(width, strings.Count(line, "|"))
		}
		cells += width
		if cells > maxCells {
			s.Errorf(i+1, "move large tables of guidance elsewhere", "the file's tables have more than %d cells", maxCells)
			return false
		}
	}
	return true
}

// extractGuidance returns the body without the enforced tables, and without any heading whose section is then empty.
func (s *scanner) extractGuidance(bodyStart int) string {
	var kept []string
	for i := bodyStart; i < len(s.Lines); i++ {
		last := len(kept) - 1
		switch {
		case s.lineKinds[i] != enforcedTableLine:
			if s.Lines[i] != "" || (last >= 0 && kept[last] != "") || s.lineKinds[i] == closedFenceLine {
				kept = append(kept, s.Lines[i])
			}
		case s.endsSection(i):
			if last >= 0 && kept[last] == "" {
				last--
			}
			if last >= 0 && strings.HasPrefix(kept[last], "##") {
				kept = kept[:last]
			}
		}
	}
	return strings.TrimSpace(strings.Join(kept, "\n"))
}

func (s *scanner) endsSection(i int) bool {
	for _, line := range s.Lines[i+1:] {
		if line != "" {
			return strings.HasPrefix(line, "#")
		}
	}
	return true
}
