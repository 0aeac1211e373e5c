// Package datatable parses the CSV data tables of an organisation, and finds their rows by key in constant time.
//
// A key matches in any letter case, and with any surrounding whitespace. A key that only looks like a row's key is neither
// a match nor a miss, but ErrLookalikeKey: a miss would pass a deny list, and a match would pass an allow list.
package datatable

import (
	"errors"
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/value"
)

// Limits on one table. MaxColumns and maxCells count declared columns only.
const (
	MaxRows    = 100_000
	MaxColumns = 100
	MaxBytes   = 32 << 20
	maxCells   = 2_000_000
)

// ErrLookalikeKey is the error for a key that differs from a row's key only in homoglyphs, invisible characters or inner whitespace.
var ErrLookalikeKey = errors.New("the key looks like a key of the table, but is spelled with other characters")

// Table is one data table. It is immutable after Parse.
type Table struct {
	Name string
	// Columns is an Object with a member for each declared column. The first is the key.
	Columns *value.Type
	// Digest changes with the file and with Columns.
	Digest string
	// HasZeroPaddedKey is set if a text key, such as 007, is a number with leading zeros.
	HasZeroPaddedKey bool

	// cells is in row-major order. An empty cell is Absent.
	cells []value.Value
	// rowIndexes is keyed by value.FoldLookalikes of the row's FormatKey.
	rowIndexes map[string]int
}

// KeyType returns the type of the key column.
func (t *Table) KeyType() *value.Type { return t.Columns.Members[0].Type }

// RowCount returns the number of rows, without the header.
func (t *Table) RowCount() int { return len(t.rowIndexes) }

func (t *Table) getRow(index int) []value.Value {
	width := len(t.Columns.Members)
	return t.cells[index*width:][:width]
}

// FormatKey returns the text under which a text or a number is looked up.
func FormatKey(v value.Value) string {
	if v.Number == nil {
		return v.Text
	}
	var reduced apd.Decimal
	reduced.Reduce(v.Number)
	return reduced.Text('f')
}

// FindRow returns the cells of the row with this key, in the order of Columns, or nil if there is none.
func (t *Table) FindRow(key string) ([]value.Value, error) {
	index, found := t.rowIndexes[value.FoldLookalikes(key)]
	if !found {
		return nil, nil
	}
	row := t.getRow(index)
	if declared := FormatKey(row[0]); declared != key && keyword.FoldCase(declared) != keyword.FoldCase(strings.TrimSpace(key)) {
		return nil, ErrLookalikeKey
	}
	return row, nil
}

// CountChanges compares the rows of two versions of a table by key. Only the columns that both declare can change a row.
func CountChanges(before, after *Table) (added, removed, changed int) {
	sharedColumns := [][2]int{{0, 0}}
	for afterIndex, column := range after.Columns.Members {
		if beforeIndex, found := before.Columns.FindMember(column.Name); found {
			sharedColumns = append(sharedColumns, [2]int{beforeIndex, afterIndex})
		}
	}
	for key, afterIndex := range after.rowIndexes {
		beforeIndex, found := before.rowIndexes[key]
		if !found {
			added++
			continue
		}
		beforeRow, afterRow := before.getRow(beforeIndex), after.getRow(afterIndex)
		if slices.ContainsFunc(sharedColumns, func(pair [2]int) bool { return !areEqual(beforeRow[pair[0]], afterRow[pair[1]]) }) {
			changed++
		}
	}
	return added, before.RowCount() - (after.RowCount() - added), changed
}

func areEqual(a, b value.Value) bool {
	if a.Number != nil && b.Number != nil {
		return a.Number.Cmp(b.Number) == 0
	}
	return a.Number == b.Number && a.State == b.State && a.Text == b.Text && a.Bool == b.Bool
}
