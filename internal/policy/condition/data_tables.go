package condition

import (
	"fmt"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/datatable"
	"github.com/devir-dev/devir/internal/policy/value"
)

// ListTables returns the data tables that are read, including those that computed fields and totals read.
func (r Dependencies) ListTables() []*datatable.Table { return r.tables }

// findTable returns the data table that e names, or nil. A field or a loop variable hides a table with its name.
func (c *compiler) findTable(e ast.Expr) *datatable.Table {
	name := keyword.FoldCase(c.syntax.getIdentifierName(e))
	table := c.Tables[name]
	if table == nil || c.FindField != nil && c.FindField(name) != nil || slices.ContainsFunc(c.locals, func(l loopVariable) bool { return l.name == name }) {
		return nil
	}
	return table
}

// cellReference is the syntax `table[key].column`.
type cellReference struct {
	table *datatable.Table
	key   ast.Expr
	// rowText is the source text of `table[key]`.
	rowText, column string
}

func (c *compiler) matchCellReference(e ast.Expr) (cellReference, bool) {
	row, column, isMember := c.splitMemberAccess(e)
	if !isMember || row.AsCall().FunctionName() != operators.Index {
		return cellReference{}, false
	}
	args := row.AsCall().Args()
	table := c.findTable(args[0])
	if table == nil {
		return cellReference{}, false
	}
	return cellReference{table, args[1], c.syntax.getIndexText(args[0]), column}, true
}

// getIndexText returns the source text from the identifier owner to the end of the square brackets after it.
func (s *Syntax) getIndexText(owner ast.Expr) string {
	first, depth := parseTokenIndex(owner.AsIdent()), 0
	for _, t := range s.tokens[first+1:] {
		switch t.text {
		case "[":
			depth++
		case "]":
			depth--
			if depth == 0 {
				return s.text[s.tokens[first].start:t.end]
			}
		}
	}
	return s.text
}

// compileRow compiles the search for a row. The value's Items are its cells, or nil if there is no such row.
func (c *compiler) compileRow(table *datatable.Table, keyNode ast.Expr) (term, error) {
	key, err := c.compileNode(keyNode, table.KeyType())
	switch {
	case err != nil:
		return key, err
	case key.typ.Kind == value.Number && table.HasZeroPaddedKey:
		return key, source.NewDiagnostic("declare the field as `text`, or the key column as `whole number`", "a number cannot match the keys of %s that have leading zeros", table.Name)
	case key.typ.Kind != value.Number && (!key.typ.IsTextual() || table.KeyType().IsInteger):
		return key, source.NewDiagnostic("give the field and the key column the same type", "%s cannot be a key of %s, whose keys are %s", describeType(key.typ), table.Name, table.KeyType())
	}
	c.dependencies.merge(Dependencies{tables: []*datatable.Table{table}})
	c.staticCost += functionCallCost
	return newUnaryTerm(table.Columns, key, func(e *Env, v value.Value) (value.Value, error) {
		if err := e.chargeSteps(len(v.Text) / foldedBytesPerStep); err != nil {
			return v, err
		}
		row, err := table.FindRow(datatable.FormatKey(v))
		if err != nil {
			return v, fmt.Errorf("in the data table %s, %w", table.Name, err)
		}
		return value.Value{Items: row}, nil
	}), nil
}

func (c *compiler) compileInTable(table *datatable.Table, key ast.Expr) (term, error) {
	row, err := c.compileRow(table, key)
	return newUnaryTerm(boolType, row, func(_ *Env, v value.Value) (value.Value, error) { return value.Value{Bool: v.Items != nil}, nil }), err
}

// compileCell compiles ref, and returns its label. A missing row or an empty cell is an error if isRequired is set, and otherwise Absent.
func (c *compiler) compileCell(ref cellReference, isRequired bool) (term, string, error) {
	row, err := c.compileRow(ref.table, ref.key)
	if err != nil {
		return row, "", err
	}
	index, found := ref.table.Columns.FindMember(ref.column)
	if !found {
		return row, "", source.NewDiagnostic(source.SuggestName(ref.column, ref.table.Columns.MemberNames()),
			"org.yaml declares no column %s of %s", source.QuoteText(ref.column), ref.table.Name)
	}
	column := ref.table.Columns.Members[index]
	// The requester reads these errors, so they omit rowText, which may quote a key.
	keyText := "that key"
	if name := c.syntax.getIdentifierName(ref.key); name != "" {
		keyText = "that `" + name + "`"
	}
	errNoRow := fmt.Errorf("the data table %s has no row for %s", ref.table.Name, keyText)
	errEmptyCell := fmt.Errorf("`%s` is empty for %s in the data table %s", column.Name, keyText, ref.table.Name)
	cell := newUnaryTerm(column.Type, row, func(_ *Env, v value.Value) (value.Value, error) {
		switch {
		case v.Items != nil && v.Items[index].State == value.Present:
			return v.Items[index], nil
		case !isRequired:
			return value.Value{State: value.Absent}, nil
		case v.Items == nil:
			return v, errNoRow
		}
		return v, errEmptyCell
	})
	label := ref.rowText + "." + column.Name
	if len(c.locals) == 0 { // A probe has no loop variables.
		c.addProbe(label, cell)
	}
	return cell, label, nil
}

func newBareTableError(table *datatable.Table) error {
	return source.NewDiagnostic(fmt.Sprintf("write `field in %s` or `%[1]s[field].column`", table.Name), "the data table %s is not a value", table.Name)
}

// listVerifiedSources reports whether every value that e can have is a table's cell or a verified field, and returns those fields.
func (c *compiler) listVerifiedSources(e ast.Expr) (fields []*Field, isVerified bool) {
	if _, isCell := c.matchCellReference(e); isCell {
		return nil, true
	}
	if call := e.AsCall(); call.FunctionName() == operators.Conditional {
		for _, branch := range call.Args()[1:] {
			if branch.Kind() == ast.LiteralKind {
				continue
			}
			sources, isBranchVerified := c.listVerifiedSources(branch)
			if !isBranchVerified {
				return nil, false
			}
			fields, isVerified = append(fields, sources...), true
		}
		return fields, isVerified
	}
	name := keyword.FoldCase(c.syntax.getIdentifierName(e))
	index := slices.IndexFunc(c.dependencies.fields, func(f *Field) bool { return keyword.FoldCase(f.Name) == name && f.Origin != FromResult })
	if index < 0 {
		return nil, false
	}
	f := c.dependencies.fields[index]
	if f.Origin == Computed {
		return append([]*Field{f}, f.Formula.VerifiedSources...), f.Formula.IsVerified
	}
	return []*Field{f}, f.IsLookedUp
}
