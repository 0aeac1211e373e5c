package policy

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/value"
)

// fieldScope holds the fields of one skill during compilation.
type fieldScope struct {
	*policyCompiler
	skill *skill
	// entries is keyed by newFieldKey. Those for `all` are shared by every scope.
	entries map[string]*fieldEntry
}

// fieldEntry is a fieldRow compiled for one of its skills.
type fieldEntry struct {
	row   *fieldRow
	scope *fieldScope
	typ   *value.Type
	// member is nil for a computed field. field is nil for a member of an object.
	member *value.Member
	field  *condition.Field
	// fact is set for a top-level field with the origin condition.FromFact.
	fact *factField
	// earlierFacts is set for the type `delegation of`.
	earlierFacts []*factField
	// isCompiling is set while the formula is being compiled, to detect cycles.
	isCompiling, hasError bool
}

// declareField adds row to the skill's input or result type. It returns nil if the row has an error.
func (s *fieldScope) declareField(row *fieldRow) *fieldEntry {
	key := newFieldKey(row.origin, row.path...)
	if earlier := s.entries[key]; earlier != nil {
		s.Errorf(max(row.line, earlier.row.line), "keep one of them",
			"the field %s repeats line %d", source.QuoteText(row.name), min(row.line, earlier.row.line))
		return nil
	}
	e := &fieldEntry{row: row, scope: s, hasError: row.hasError}
	if !e.hasError {
		e.typ, _ = value.ParseType(row.typeText) // Each skill gets its own, as members may differ.
		e.typ.LeafType().ExtraFields = s.policy.ExtraFields
		s.checkSharedCurrency(e)
		if row.formula == nil {
			e.member = &value.Member{Name: row.path[len(row.path)-1], Description: row.description, Type: e.typ, Optional: row.optional}
		}
		if len(row.path) > 1 {
			e.hasError = s.ReportError(row.line, s.addMember(e))
		} else {
			s.addField(e)
		}
		s.addEarlierFacts(e)
	}
	for _, target := range s.policy.expandSkill(s.skill) {
		s.scopes[target].entries[key], target.fields[key] = e, row
	}
	if e.hasError {
		if rootField := s.entries[newFieldKey(row.origin, row.path[0])]; rootField != nil {
			rootField.hasError = true
		}
		return nil
	}
	return e
}

// checkSharedCurrency reports a name that has one currency in the request and another in the result, since a verdict records currencies by name.
func (s *fieldScope) checkSharedCurrency(e *fieldEntry) {
	for _, origin := range []condition.Origin{condition.FromRequest, condition.FromResult} {
		other := s.entries[newFieldKey(origin, e.row.path...)]
		if other == nil || other.typ == nil {
			continue
		}
		if a, b := other.typ.LeafType().Currency, e.typ.LeafType().Currency; a != "" && b != "" && a != b {
			s.Errorf(e.row.line, "use one currency, or declare one of them as `number`", "%s is in %s here, but in %s on line %d", source.QuoteText(e.row.name), b, a, other.row.line)
		}
	}
}

func (s *fieldScope) addField(e *fieldEntry) {
	e.field = &condition.Field{Name: e.row.name, Type: e.typ, Origin: e.row.origin, Definition: joinFoldedPath(e.row.path) + ": " + e.row.definition}
	for _, target := range s.policy.expandSkill(s.skill) {
		owner := target.input
		switch e.row.origin {
		case condition.Computed:
			target.computedNames = append(target.computedNames, e.row.name)
			continue
		case condition.FromFact:
			e.addFact(target)
			continue
		case condition.FromResult:
			owner = target.output
		}
		e.field.Index = len(owner.Members)
		owner.AddMember(e.member)
	}
}

func (s *fieldScope) addMember(e *fieldEntry) error {
	row := e.row
	parentPath := joinFoldedPath(row.path[:len(row.path)-1])
	switch parent := cmp.Or(s.entries[newFieldKey(row.origin, parentPath)], s.findEntry(parentPath)); {
	case (parent == nil && s.doc.HasErrors[fieldsTable]) || (parent != nil && parent.hasError):
		return source.ErrAlreadyReported
	case parent == nil || parent.scope != s:
		return source.NewDiagnostic("declare it as `object` or `list of object`, with the same Skill cell", "%s is not declared for the same skills as its member", source.QuoteText(parentPath))
	case parent.typ.LeafType().Kind != value.Object:
		return source.NewDiagnostic("declare it as `object` or `list of object`", "%s cannot have members", source.QuoteText(parentPath))
	case row.origin == condition.Computed || row.origin != parent.row.origin:
		return source.NewDiagnostic("write `request` or `result`, as for the object", "a member comes from the same place as its object, and cannot be computed")
	default:
		parent.typ.LeafType().AddMember(e.member)
		s.entries[newFieldKey(row.origin, row.path[0])].field.Definition += "\n" + joinFoldedPath(row.path) + ": " + row.definition
		return nil
	}
}

// compileFormula compiles the formula of a computed field on the first call, and reports whether the field is usable.
func (e *fieldEntry) compileFormula() bool {
	if e.fact != nil {
		return e.compileFact()
	}
	if e.hasError || e.row.formula == nil || e.field.Formula != nil {
		return !e.hasError
	}
	e.isCompiling = true
	formula, err := e.row.formula.Compile(e.scope.newConditionScope(e.row.skills), e.typ)
	e.isCompiling = false
	e.hasError = e.scope.ReportError(e.row.line, err)
	if e.hasError {
		return false
	}
	e.field.Formula = formula
	if e.typ.LeafType().Kind == value.Person {
		for _, target := range e.scope.policy.expandSkill(e.scope.skill) {
			target.personFormulas = append(target.personFormulas, formula)
		}
	}
	return true
}

// newConditionScope returns the scope for a row's expressions. Their totals cover the skills that selector selects.
func (s *fieldScope) newConditionScope(selector skillSelector) *condition.Scope {
	return &condition.Scope{
		Hierarchy: s.org.Hierarchy, Tables: s.org.tables, LookupField: s.lookupField, LookupFieldFrom: s.lookupFieldFrom, FindField: s.findFieldType,
		HasEstimate: s.policy.requiresAttribute(keyword.Estimate), HasResources: s.policy.requiresAttribute(keyword.Resources),
		RegisterTotal: func(t *condition.Total) error {
			return cmp.Or(s.policy.registerTotal(t, s.skill, selector), s.org.checkRetention(t))
		},
	}
}

// findEntry returns the field that an unqualified name means, or nil. A request field hides a result field.
func (s *fieldScope) findEntry(name string) *fieldEntry {
	return cmp.Or(s.entries[newFieldKey(condition.FromRequest, name)], s.entries[newFieldKey(condition.FromResult, name)])
}

func (s *fieldScope) findFieldType(name string) *value.Type {
	if e := s.findEntry(name); e != nil {
		return e.typ
	}
	return nil
}

func (s *fieldScope) lookupField(name string) (*condition.Field, error) {
	return s.resolveEntry(s.findEntry(name), name)
}

func (s *fieldScope) lookupFieldFrom(origin condition.Origin, name string) (*condition.Field, error) {
	e := s.entries[newFieldKey(origin, name)]
	if other := s.findEntry(name); other != nil && (e == nil || len(e.row.path) > 1) {
		return nil, source.NewDiagnostic("check its From cell on line "+strconv.Itoa(other.row.line), "%s is not a top-level field there", source.QuoteText(name))
	}
	return s.resolveEntry(e, name)
}

// resolveEntry returns the field of e, which was looked up as name and may be nil.
func (s *fieldScope) resolveEntry(e *fieldEntry, name string) (*condition.Field, error) {
	switch {
	case e == nil && s.doc.HasErrors[fieldsTable]:
		return nil, source.ErrAlreadyReported
	case e == nil:
		return nil, s.newUnknownFieldError(name)
	case e.isCompiling && e.fact != nil:
		return nil, source.NewDiagnostic("give its source other arguments", "the field %s depends on itself, which is a cycle", source.QuoteText(e.row.name))
	case e.isCompiling:
		return nil, source.NewDiagnostic("compute it from other fields", "the computed field %s depends on itself", source.QuoteText(e.row.name))
	case !e.compileFormula():
		return nil, source.ErrAlreadyReported
	default:
		return e.field, nil
	}
}

func (s *fieldScope) newUnknownFieldError(name string) error {
	for _, other := range s.policy.skills {
		switch {
		case other.fields[newFieldKey(condition.FromRequest, name)] == nil && other.fields[newFieldKey(condition.FromResult, name)] == nil:
		case s.skill.isListed():
			return source.NewDiagnostic("add the skill to the field's Skill cell, or take it out of this row's", "%s is not a field of %s", source.QuoteText(name), s.skill.name)
		default:
			return source.NewDiagnostic("declare the field for `all`, or name skills in this row", "a row for `all` reads only fields declared for `all`, and %s is not", source.QuoteText(name))
		}
	}
	var known []string
	for _, key := range slices.Sorted(maps.Keys(s.entries)) {
		if row := s.entries[key].row; len(row.path) == 1 {
			known = append(known, row.name)
		}
	}
	known = append(known, keyword.ListEnglish(slices.Concat(condition.Variables, keywords{keyword.Today, keyword.RequestedAt})...)...)
	return &condition.UnknownFieldError{
		Cause:          source.NewDiagnostic(source.SuggestName(name, known), "unknown field %s", source.QuoteText(name)),
		HasSimilarName: source.FindNearestName(name, known) != "",
	}
}
