package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/markdown"
	"github.com/devir-dev/devir/internal/policy/value"
)

// fieldRow is a row of the Fields table.
type fieldRow struct {
	line   int
	name   string
	path   []string
	skills skillSelector

	typeText, description string
	origin                condition.Origin
	optional              bool
	// defaultNode is the unvalidated default value, or nil.
	defaultNode *source.Node
	formula     *condition.Syntax
	// factSource is set if origin is condition.FromFact, unless hasError is.
	factSource factSource
	// sourceText is the Type and From cells, and definition is their canonical form.
	sourceText, definition string
	// hasError is set if a problem was reported for the row.
	hasError bool
}

func (f *fieldRow) isJSON() bool { return keyword.JSON.Matches(f.typeText) }

func (pc *policyCompiler) readFields() {
	var rows []*fieldRow
	for _, row := range pc.doc.Rows[fieldsTable] {
		rows = append(rows, pc.readField(row))
	}
	// Fields for `all` come first, and an object before its members.
	rank := func(f *fieldRow) int {
		if f.skills.selectsAll() {
			return len(f.path) - value.MaxFieldDepth - 1
		}
		return len(f.path)
	}
	slices.SortStableFunc(rows, func(a, b *fieldRow) int { return cmp.Compare(rank(a), rank(b)) })

	pc.scopes = map[*skill]*fieldScope{}
	for _, s := range pc.policy.expandSkill(pc.policy.unlistedSkill) {
		s.input.ExtraFields, s.output.ExtraFields = pc.policy.ExtraFields, pc.policy.ExtraFields
		pc.scopes[s] = &fieldScope{policyCompiler: pc, skill: s, entries: map[string]*fieldEntry{}}
	}
	var declared []*fieldEntry
	for _, row := range rows {
		for _, s := range row.skills {
			if entry := pc.scopes[s].declareField(row); entry != nil {
				declared = append(declared, entry)
			}
		}
	}
	// The default of an object includes those of its members, so members are read first.
	for _, entry := range slices.Backward(declared) {
		pc.readDefault(entry)
	}
	pc.declaredFields = declared
}

// compileFields compiles the formulas and sources of the fields, which may depend on the fields of other policies.
func (pc *policyCompiler) compileFields() {
	for _, entry := range pc.declaredFields {
		entry.bindEarlierFacts()
	}
	for _, entry := range pc.declaredFields {
		entry.compileFormula()
	}
}

func (pc *policyCompiler) readField(row markdown.Row) *fieldRow {
	problemCount := len(pc.Problems)
	f := &fieldRow{
		line: row.Line, name: row.PlainCell(keyword.Field), skills: pc.readSkillSelector(row),
		typeText: row.PlainCell(keyword.Type), description: row.Cell(keyword.Description),
	}
	f.path = strings.Split(f.name, ".")
	if len(f.path) > value.MaxFieldDepth {
		pc.Errorf(f.line, "flatten it", "the field is nested more than %d levels deep", value.MaxFieldDepth)
	}
	if t, err := value.ParseType(f.typeText); !pc.ReportError(f.line, err) {
		f.definition = t.String()
	}
	f.sourceText = f.typeText + "; " + strings.ReplaceAll(row.Cell(keyword.Source), "`", "")
	pc.readSource(f, row.Cell(keyword.Source))
	for _, part := range f.path {
		pc.ReportError(f.line, condition.CheckFieldName(part, f.origin == condition.Computed))
	}
	f.hasError = len(pc.Problems) > problemCount
	if len(f.skills) == 0 {
		pc.doc.HasErrors[fieldsTable] = true
	}
	return f
}

// readSource parses the From cell into f.
func (pc *policyCompiler) readSource(f *fieldRow, cell string) {
	if formula, ok := strings.CutPrefix(cell, "="); ok {
		f.origin = condition.Computed
		var err error
		f.formula, err = condition.Parse(markdown.TrimMarks(formula))
		if !pc.ReportError(f.line, err) {
			f.definition += "; = " + f.formula.CanonicalText()
		}
		return
	}
	if pc.readFactSource(f, cell) {
		return
	}
	origin, rest, qualified := strings.Cut(cell, ",")
	origin, rest = markdown.TrimMarks(origin), markdown.TrimMarks(rest)
	word := keyword.Find(origin, keyword.Request, keyword.Result)
	if word == nil {
		pc.Errorf(f.line, "write `request`, `result`, `request, optional`, `request, default 0`, `lookup agent.skill(…).member` or `= expression`", "unknown source %s", source.QuoteText(origin))
		return
	}
	f.definition += "; " + word.English
	if word == keyword.Result {
		f.origin = condition.FromResult
	}
	switch text, isDefault := keyword.Default.CutPrefix(rest); {
	case !qualified:
	case keyword.Optional.Matches(rest):
		f.optional = true
		f.definition += ", optional"
	case !isDefault || text == "":
		pc.Errorf(f.line, "write `optional`, or `default` and a value", "%s cannot follow %s", source.QuoteText(rest), source.QuoteText(origin))
	default:
		f.definition += ", default " + source.NormalizeQuotes(markdown.TrimMarks(text))
		if list := pc.parseYAMLFlow("[", markdown.TrimMarks(text), "]", f.line); list != nil && len(list.Items) == 1 {
			f.defaultNode = list.Items[0]
		} else if list != nil {
			pc.Errorf(f.line, "put text in quotes, and a list in [brackets]", "a default is one value")
		}
	}
}

// parseYAMLFlow parses inside, between the brackets open and closing, as a YAML flow collection. It
// returns nil after reporting an error.
func (pc *policyCompiler) parseYAMLFlow(open, inside, closing string, line int) *source.Node {
	if pc.ReportError(line, checkCommaInNumber(inside)) {
		return nil
	}
	return pc.ParseYAML([]string{open + inside + closing}, line)
}

// checkCommaInNumber rejects an unquoted number such as 5,000, which YAML would parse as two values.
func checkCommaInNumber(text string) error {
	for i, part := range strings.Split(source.NormalizeQuotes(text), `"`) {
		for word := range strings.FieldsFuncSeq(part, func(r rune) bool { return strings.ContainsRune(" []{}:", r) }) {
			word = strings.TrimRight(word, ",")
			if i%2 == 0 && strings.Contains(word, ",") && value.CheckAmbiguousNumber(word) != nil {
				return value.CheckAmbiguousNumber(word)
			}
		}
	}
	return nil
}

func (pc *policyCompiler) readDefault(entry *fieldEntry) {
	row, member := entry.row, entry.member
	if row.defaultNode == nil || member == nil {
		return
	}
	written := *row.defaultNode
	written.Quoted = written.Quoted || member.Type.Kind == value.Text
	json, err := value.ConvertYAML(&written, member.Type)
	if pc.ReportError(row.line, err) {
		return
	}
	holder := &value.Type{Kind: value.Object}
	holder.AddMember(&value.Member{Name: "default", Type: member.Type})
	record := value.Reader{Hierarchy: pc.org.Hierarchy}.Read(slices.Concat([]byte(`{"default":`), json, []byte("}")), holder)
	if len(record.Violations) > 0 {
		pc.Errorf(row.line, "change the default, or the Type", "the default of %s does not fit: %s", source.QuoteText(row.name), strings.Join(record.Violations, "; "))
		return
	}
	member.Default = &record.Items[0]
}

// newFieldKey returns the key of a field in fieldScope.entries and skill.fields. A result has its own namespace.
func newFieldKey(origin condition.Origin, path ...string) string {
	if origin == condition.FromResult {
		return "result " + joinFoldedPath(path)
	}
	return joinFoldedPath(path)
}

func joinFoldedPath(path []string) string { return keyword.FoldCase(strings.Join(path, ".")) }
