package org

import (
	"regexp"
	"slices"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
)

// TableDeclaration is an entry of the `data` section. Package policy parses its types and its file.
type TableDeclaration struct {
	// Name is the table's name in conditions, and Key the name of its key column.
	Name, Key string
	// Columns maps each column's name to its type. It may include Key.
	Columns []source.Pair
	Line    int
}

// tableNamePattern matches a name that is both an identifier of a condition and a portable file name.
var tableNamePattern = regexp.MustCompile(`^\pL[\pL\p{Nd}_]{0,63}$`)

func (r *fileParser) readTables(section *source.Node) {
	for _, pair := range r.ReadEntries(section) {
		table, problemCount := TableDeclaration{Name: pair.Key.Text, Line: pair.Key.Line}, len(r.Problems)
		for key, n := range r.ReadKeys(pair.Value, keyword.Key, keyword.Columns) {
			if key == keyword.Key {
				table.Key = r.ReadText(n)
			} else {
				table.Columns = r.ReadEntries(n)
			}
		}
		hasSameName := func(other TableDeclaration) bool { return keyword.FoldCase(other.Name) == keyword.FoldCase(table.Name) }
		switch name := source.QuoteText(table.Name); {
		case !tableNamePattern.MatchString(table.Name):
			r.Errorf(table.Line, "use up to 64 letters, digits and _, and start with a letter", "%s cannot name a data table", name)
		case slices.ContainsFunc(r.hierarchy.Tables, hasSameName):
			r.Errorf(table.Line, "keep one of them", "the data table %s is declared twice", name)
		case table.Key == "" && len(r.Problems) == problemCount:
			r.Errorf(table.Line, "add `key:` and the column that identifies a row", "the data table %s has no key", name)
		default:
			r.hierarchy.Tables = append(r.hierarchy.Tables, table)
		}
	}
}
