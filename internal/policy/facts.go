package policy

import (
	"encoding/json/jsontext"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/markdown"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// A fact is the value of a field with the origin condition.FromFact. Evaluate asks each field's factSource for it, and
// returns all of them as Evaluation.Facts. The verdict's event stores those, and they come back as Request.Facts.
// Result rules, rules on time and totals read only Request.Facts, through readFacts.

// factSource is the parsed From cell of a fact field. It is shared by the skills of its row, and immutable.
type factSource interface {
	// String returns the canonical form of the cell, without `, optional`.
	String() string
	// compileSource binds the source to e, which is the field in one skill.
	compileSource(e *fieldEntry) (factResolver, error)
}

// factResolver gives the value of one fact field.
type factResolver interface {
	// resolveFact returns the fact, of which it need not set Field. Without a Value, Failure says why. isPending is set
	// instead if the value must first be fetched. The facts in f.field.Inputs are in ev.env by then.
	resolveFact(ev *evaluator, f *factField) (fact schemas.Fact, isPending bool)
}

// factSourceParsers has one function for each kind of source. It returns nil, nil for a From cell of another kind.
var factSourceParsers = []func(cell string) (factSource, error){parseParentSource, parseLookupSource}

// factField is a fact field, compiled for one skill.
type factField struct {
	// field.Index is the index in skill.facts and in Env.Facts.
	field *condition.Field
	row   *fieldRow
	// holder is an Object whose only member is the field.
	holder   *value.Type
	resolver factResolver
}

// readFactSource parses the From cell into f, and reports whether the cell names a source of facts.
func (pc *policyCompiler) readFactSource(f *fieldRow, cell string) bool {
	isOptional := false
	if comma := strings.LastIndexByte(cell, ','); comma >= 0 && keyword.Optional.Matches(strings.Trim(cell[comma+1:], " `*_")) {
		cell, isOptional = cell[:comma], true
	}
	if len(f.path) > 1 && keyword.Lookup.Matches(markdown.TrimMarks(cell)) {
		// A member of a looked-up object has no source of its own.
		f.origin, f.optional = condition.FromFact, isOptional
		f.definition += "; " + keyword.Lookup.English + chooseIf(isOptional, ", optional", "")
		return true
	}
	for _, parseSource := range factSourceParsers {
		parsed, err := parseSource(strings.Trim(markdown.TrimMarks(cell), "`"))
		if parsed == nil && err == nil {
			continue
		}
		f.origin, f.optional = condition.FromFact, isOptional
		if err == nil && len(f.path) > 1 {
			pc.Errorf(f.line, "give the source on the object's row, and write `lookup` here", "a member of an object cannot have a source of its own")
		} else if !pc.ReportError(f.line, err) {
			f.factSource = parsed
			f.definition += "; " + parsed.String() + chooseIf(isOptional, ", optional", "")
		}
		return true
	}
	return false
}

// getTrustLevel ranks a required fact above an optional one, and that above any other field.
func (f *fieldRow) getTrustLevel() int {
	if f.origin != condition.FromFact {
		return 0
	}
	return chooseIf(f.optional, 1, 2)
}

// addFact adds the fact field e to target.
func (e *fieldEntry) addFact(target *skill) {
	if e.fact == nil {
		e.fact = &factField{field: e.field, row: e.row, holder: &value.Type{Kind: value.Object}}
		e.fact.holder.AddMember(e.member)
	}
	e.field.Index = len(target.facts)
	target.facts, target.factNames = append(target.facts, e.fact), append(target.factNames, e.row.name)
}

// compileFact binds the source of a fact field on the first call, and reports whether the field is usable.
func (e *fieldEntry) compileFact() bool {
	if !e.hasError && e.fact.resolver == nil {
		e.isCompiling = true
		resolver, err := e.row.factSource.compileSource(e)
		e.fact.resolver, e.isCompiling = resolver, false
		e.hasError = e.scope.ReportError(e.row.line, err)
	}
	return !e.hasError
}

// findFact returns the entry of facts for the field name, ignoring case, or nil.
func findFact(facts []schemas.Fact, name string) *schemas.Fact {
	index := slices.IndexFunc(facts, func(fact schemas.Fact) bool { return fact.Field == name })
	if index < 0 {
		index = slices.IndexFunc(facts, func(fact schemas.Fact) bool { return keyword.FoldCase(fact.Field) == keyword.FoldCase(name) })
	}
	if index < 0 {
		return nil
	}
	return &facts[index]
}

// readValue validates data, which may be nil, against the field's type. It drops the undeclared members of an object.
func (f *factField) readValue(reader value.Reader, data jsontext.Value) value.Record {
	var object jsontext.Value
	if data != nil {
		object, _ = jsontext.AppendQuote([]byte("{"), f.field.Name) // A field's name is valid UTF-8.
		object = slices.Concat(object, []byte(":"), data, []byte("}"))
	}
	reader.DropUndeclared, reader.RedactNames = true, true
	return reader.Read(object, f.holder)
}

// readFacts returns Env.Facts for facts, which may predate the Fields table. A fact that is missing or has another
// type or currency now is Invalid, except that a missing optional one is Absent.
func (s *skill) readFacts(facts []schemas.Fact, change *currencyChange) []value.Value {
	if len(s.facts) == 0 {
		return nil
	}
	values := make([]value.Value, len(s.facts))
	for i, f := range s.facts {
		var fact schemas.Fact
		if stored := findFact(facts, f.field.Name); stored != nil {
			fact = *stored
		}
		values[i] = invalidateChangedAmounts(f.readValue(value.Reader{}, fact.Value).Value, f.holder, "", fact.Currencies, change).Items[0]
	}
	return values
}

// listCurrencies adds the currency of each amount in the type t, which is at path, to currencies, and returns that.
func listCurrencies(currencies map[string]string, path string, t *value.Type) map[string]string {
	leaf := t.LeafType()
	for _, member := range leaf.Members {
		currencies = listCurrencies(currencies, joinFieldPath(path, member.Name), member.Type)
	}
	if leaf.Kind != value.Money {
		return currencies
	}
	if currencies == nil {
		currencies = map[string]string{}
	}
	currencies[path] = leaf.Currency
	return currencies
}
