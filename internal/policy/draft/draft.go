// Package draft writes a policy.md from skills, fields, rules and examples. Names and descriptions may come from
// any source: they are escaped, so that they stay text in their own cell. The caller validates the output with policy.Load.
package draft

import (
	"cmp"
	"strings"
	"unicode/utf8"
)

// Policy is the content of a policy.md.
type Policy struct {
	// Settings are the lines of the front matter, such as "capacity: 4". They are not escaped.
	Settings []string
	// Title is the first heading, and Guidance has one paragraph in each item. Both are plain text, and may be empty.
	Title    string
	Guidance []string
	Skills   []Skill
	Fields   []Field
	Rules    []Rule
	Examples []Example
}

// Skill is a row of the Skills table. Who defaults to "anyone".
type Skill struct{ Name, Who, Description string }

// Field is a row of the Fields table.
type Field struct {
	// Name is a path such as "items.price". Skill is one skill, several with ", " between them, or "all".
	Name, Skill string
	// Type is a Type cell, such as "list of text". FormatChoices builds one for an enumeration.
	Type               string
	IsResult, Optional bool
	Description        string
}

// FormatSource returns the From cell of f.
func (f Field) FormatSource() string {
	source := "request"
	if f.IsResult {
		source = "result"
	}
	if f.Optional {
		source += ", optional"
	}
	return source
}

// Rule is a row of the Rules table. When defaults to "always". Notes is plain text for readers.
type Rule struct{ Name, Skill, When, Then, Notes string }

// Example is a row of the Examples table. Given is one line: the inside of a YAML flow mapping. From may be empty.
type Example struct{ Skill, Given, Expect, From string }

// Render returns the whole file. Each table that has rows gets a heading.
func (p Policy) Render() string {
	blocks := []string{"---\n" + strings.Join(p.Settings, "\n") + "\n---\n"}
	if p.Title != "" {
		blocks = append(blocks, "# "+EscapeText(p.Title)+"\n")
	}
	for _, paragraph := range p.Guidance {
		blocks = append(blocks, escapeParagraph(paragraph)+"\n")
	}
	for _, t := range p.buildTables() {
		if len(t.rows) > 0 {
			blocks = append(blocks, "## "+t.heading+"\n", t.render())
		}
	}
	return strings.Join(blocks, "\n")
}

// RenderTables returns only the tables that have rows, for appending to an existing file.
func (p Policy) RenderTables() string {
	var blocks []string
	for _, t := range p.buildTables() {
		if len(t.rows) > 0 {
			blocks = append(blocks, t.render())
		}
	}
	return strings.Join(blocks, "\n")
}

func (p Policy) buildTables() []table {
	skills := table{heading: "Skills", header: []string{"Skill", "Who may ask", "Description"}}
	for _, s := range p.Skills {
		skills.addRow(formatLiteral(s.Name), formatLiteral(cmp.Or(s.Who, "anyone")), EscapeText(s.Description))
	}
	rules := table{heading: "Rules", header: []string{"Rule", "Skill", "When", "Then", "Notes"}}
	for _, r := range p.Rules {
		when := "always"
		if r.When != "" && r.When != when {
			when = formatCode(r.When)
		}
		rules.addRow(EscapeText(r.Name), formatLiteral(r.Skill), when, formatLiteral(r.Then), EscapeText(r.Notes))
	}
	fields := table{heading: "Fields", header: []string{"Field", "Skill", "Type", "From", "Description"}}
	for _, f := range p.Fields {
		fields.addRow(formatLiteral(f.Name), formatLiteral(f.Skill), formatLiteral(f.Type), f.FormatSource(), EscapeText(f.Description))
	}
	examples := table{heading: "Examples", header: []string{"Skill", "Given", "Expect", "From"}}
	for _, e := range p.Examples {
		examples.addRow(formatLiteral(e.Skill), formatCode(e.Given), formatLiteral(e.Expect), formatLiteral(e.From))
	}
	return []table{skills, rules, fields, examples}
}

// table is a pipe table of escaped cells. Its last column is optional, and is omitted if it is empty.
type table struct {
	heading string
	header  []string
	rows    [][]string
}

func (t *table) addRow(cells ...string) { t.rows = append(t.rows, cells) }

// maxAlignedWidth is the width, in runes, of the longest cell that widens its column.
const maxAlignedWidth = 44

func (t *table) render() string {
	columnCount := len(t.header) - 1
	rows := append([][]string{t.header}, t.rows...)
	widths := make([]int, len(t.header))
	for rowIndex, row := range rows {
		for i, cell := range row {
			if width := utf8.RuneCountInString(cell); width <= maxAlignedWidth {
				widths[i] = max(widths[i], width)
			}
			if rowIndex > 0 && cell != "" {
				columnCount = max(columnCount, i+1)
			}
		}
	}
	var out strings.Builder
	for rowIndex, row := range rows {
		for i, cell := range row[:columnCount] {
			out.WriteString("| " + cell + strings.Repeat(" ", max(0, widths[i]-utf8.RuneCountInString(cell))+1))
		}
		out.WriteString("|\n")
		if rowIndex == 0 {
			for _, width := range widths[:columnCount] {
				out.WriteString("|" + strings.Repeat("-", width+2))
			}
			out.WriteString("|\n")
		}
	}
	return out.String()
}
