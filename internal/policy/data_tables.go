package policy

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/datatable"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

func formatTablePath(name string) string { return "data/" + name + ".csv" }

// IsTablePath reports whether path has the form "data/<name>.csv".
func IsTablePath(path string) bool {
	name := strings.TrimSuffix(strings.TrimPrefix(path, "data/"), ".csv")
	return path == formatTablePath(name) && !strings.Contains(name, "/")
}

// readTableFiles adds the file of each table that org.yaml declares, and reads no other file in dir/data.
func (files Files) readTableFiles(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, "data")); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	hierarchy, _ := org.Parse(source.NewFile(orgFile, files[orgFile]))
	if hierarchy == nil {
		return nil
	}
	size := 0
	for _, table := range hierarchy.Tables {
		path := formatTablePath(table.Name)
		text, err := readTextFile(filepath.Join(dir, path), datatable.MaxBytes)
		if errors.Is(err, fs.ErrNotExist) {
			continue // compileTables reports it.
		} else if err != nil {
			return err
		}
		files[path], size = text, size+len(text)
		if size > maxTotalBytes {
			break
		}
	}
	return nil
}

// compileTables fills o.tables, and returns the problems of the CSV files. Those of the declarations go to orgSource.
func (o *Organisation) compileTables(files Files, orgSource *source.File) (problems Problems) {
	o.tables = map[string]*datatable.Table{}
	isDeclared := map[string]bool{}
	for _, declaration := range o.Tables {
		path, problemCount := formatTablePath(declaration.Name), len(orgSource.Problems)
		isDeclared[path] = true
		columns := readColumns(declaration, orgSource)
		text, found := files[path]
		if !found {
			orgSource.Errorf(declaration.Line, "save it as CSV, with exactly the name "+path, "the data table %s has no file", source.QuoteText(declaration.Name))
		}
		table := &datatable.Table{Name: declaration.Name, Columns: columns}
		if len(orgSource.Problems) == problemCount && declaration.Key != "" {
			var fileProblems Problems
			table, fileProblems = datatable.Parse(declaration.Name, path, text, columns, o.Hierarchy)
			problems = append(problems, fileProblems...)
		}
		o.tables[keyword.FoldCase(declaration.Name)] = table
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if IsTablePath(path) && !isDeclared[path] {
			problems = append(problems, Problem{File: path, Message: "org.yaml does not declare this data table", Fix: "add it under `data:`, or remove the file"})
		}
	}
	return problems
}

// readColumns returns the row type of a table. The key is its first member, and is text unless `columns` gives its type.
func readColumns(declaration org.TableDeclaration, f *source.File) *value.Type {
	columns := &value.Type{Kind: value.Object}
	columns.AddMember(&value.Member{Name: declaration.Key, Type: &value.Type{Kind: value.Text}})
	if len(declaration.Columns) > datatable.MaxColumns {
		f.Errorf(declaration.Line, "declare only the columns that rules read", "a data table can have at most %d columns", datatable.MaxColumns)
		return columns
	}
	for _, pair := range declaration.Columns {
		name, line := pair.Key.Text, pair.Key.Line
		typ, err := value.ParseType(pair.Value.Text)
		index, isKnown := columns.FindMember(name)
		switch {
		case f.ReportError(line, err):
		case !typ.IsScalar():
			f.Errorf(line, "use a type with one value, such as `text`", "the column %s cannot be a list, an object or json", source.QuoteText(name))
		case !isKnown:
			f.ReportError(line, condition.CheckFieldName(name, false))
			columns.AddMember(&value.Member{Name: name, Type: typ})
		case index > 0:
			f.Errorf(line, "keep one of them", "the column %s is declared twice", source.QuoteText(name))
		case !typ.IsTextual() && !typ.IsInteger:
			f.Errorf(line, "use `text`, `person`, `one of` or `whole number`", "the key %s cannot be of the type %s", source.QuoteText(name), typ)
		default:
			columns.Members[0].Type = typ
		}
	}
	return columns
}

// ReadsTables reports whether the policy's rule at ref.Line reads a data table, directly or through a computed field.
func (p *Policy) ReadsTables(ref schemas.Rule) bool {
	if ref.File == OrgPolicyFile && p.orgPolicy != nil {
		p = p.orgPolicy
	}
	return slices.ContainsFunc(p.expandSkill(p.unlistedSkill), func(s *skill) bool {
		return slices.ContainsFunc(s.rules, func(r *rule) bool {
			return r.File == ref.File && r.Line == ref.Line && len(r.when.Dependencies.ListTables()) > 0
		})
	})
}

// diffTables counts the rows that differ, and quotes none. Whether a row loosens or tightens depends on the rule that reads it.
func (d *differ) diffTables() {
	for _, name := range mergeNames(slices.Sorted(maps.Keys(d.from.tables)), slices.Sorted(maps.Keys(d.to.tables))) {
		switch before, after := d.from.tables[name], d.to.tables[name]; {
		case before == nil:
			d.addDifference(changed, "The data table %s is added, with %d rows", after.Name, after.RowCount())
		case after == nil:
			d.addDifference(changed, "The data table %s is removed", before.Name)
		case before.Digest != after.Digest:
			d.diffSetting("The declaration of the data table "+after.Name, describeColumns(before), describeColumns(after), changed)
			addedCount, removedCount, changedCount := datatable.CountChanges(before, after)
			if addedCount+removedCount+changedCount > 0 {
				d.addDifference(changed, "Rows of the data table %s: %d added, %d removed, %d changed", after.Name, addedCount, removedCount, changedCount)
			}
		}
	}
}

func describeColumns(table *datatable.Table) string {
	var columns []string
	for _, column := range table.Columns.Members {
		columns = append(columns, column.Name+": "+column.Type.String())
	}
	slices.Sort(columns[1:])
	return "{key " + strings.Join(columns, ", ") + "}"
}

func (d *differ) diffDeputyLimits() {
	before, after := d.from.DeputyLimits, d.to.DeputyLimits
	d.diffSetting("The role required of a deputy", before.Role, after.Role, chooseIf(before.Role == "", stricter, chooseIf(after.Role == "", looser, changed)))
	formatPeriod := func(limits org.DeputyLimits) string {
		return chooseIf(limits.MaxPeriod == 0, "", schemas.Duration(limits.MaxPeriod).String())
	}
	isLooser := after.MaxPeriod == 0 || before.MaxPeriod != 0 && after.MaxPeriod > before.MaxPeriod
	d.diffSetting("max_period of a deputy", formatPeriod(before), formatPeriod(after), chooseIf(isLooser, looser, stricter))
}
