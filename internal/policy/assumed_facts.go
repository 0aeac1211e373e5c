package policy

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// AssumeFacts sets r.AssumedFacts from facts, a JSON object that is keyed by field name. null stands for a source that gives no value.
func (o *Organisation) AssumeFacts(r *Request, facts jsontext.Value) error {
	var values map[string]jsontext.Value
	if err := json.Unmarshal(facts, &values); err != nil {
		return fmt.Errorf("the facts must be a JSON object: %w", err)
	}
	p := o.Policy(r.To)
	if p == nil {
		return nil // The verdict names the unknown agent.
	}
	s := p.getSkill(r.Skill)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		f := s.findFactField(name)
		if f == nil {
			return fmt.Errorf("%s is not a verified field of that skill, which has: %s", source.QuoteText(name), chooseIf(len(s.facts) > 0, strings.Join(s.factNames, ", "), "none"))
		}
		if err := o.assumeFact(r, f, values[name]); err != nil {
			return err
		}
	}
	s.assumeEarlierFacts(r, false)
	return nil
}

// findFactField returns the fact field with this name, or nil. The member in "trip.input" may be in Turkish.
func (s *skill) findFactField(name string) *factField {
	owner, member, _ := strings.Cut(name, ".")
	if word := keyword.Find(member, condition.DelegationMembers...); word != nil {
		name = owner + "." + word.English
	}
	index := slices.IndexFunc(s.factNames, func(declared string) bool { return keyword.FoldCase(declared) == keyword.FoldCase(name) })
	if index < 0 {
		return nil
	}
	return s.facts[index]
}

// assumeFact validates data as the value of f, and adds it to r.AssumedFacts.
func (o *Organisation) assumeFact(r *Request, f *factField, data jsontext.Value) error {
	if findFact(r.AssumedFacts, f.field.Name) != nil {
		return source.NewDiagnostic("keep one of them", "the fact %s is repeated", source.QuoteText(f.field.Name))
	}
	fact := schemas.Fact{Field: f.field.Name, Failure: "It is assumed to have no value."}
	if data.Kind() != 'n' {
		holder, _ := json.Marshal(map[string]jsontext.Value{f.field.Name: data}) // data is valid JSON.
		if violations := (value.Reader{Hierarchy: o.Hierarchy}).Read(holder, f.holder).Violations; len(violations) > 0 {
			return source.NewDiagnostic("correct the value", "the fact %s does not fit: %s", source.QuoteText(f.field.Name), strings.Join(violations, "; "))
		}
		fact.Value, fact.Failure = data, ""
	}
	r.AssumedFacts = append(r.AssumedFacts, fact)
	return nil
}

// assumeEarlierFacts completes the members of each earlier delegation of which r assumes one or, with includesNamed,
// whose id is in r.Input. The defaults are an empty input and result, and the requester of r.
func (s *skill) assumeEarlierFacts(r *Request, includesNamed bool) {
	input := value.Reader{AllowUndeclared: true}.Read(r.Input, s.input)
	isAssumed := func(f *condition.Field) bool { return findFact(r.AssumedFacts, f.Name) != nil }
	for _, f := range s.facts {
		earlier, ok := f.resolver.(*earlierResolver)
		if !ok || isAssumed(f.field) {
			continue
		}
		isNamed := includesNamed && len(input.Items) > 0 && input.Items[earlier.idField.Index].State == value.Present
		if !isNamed && !slices.ContainsFunc(earlier.idField.DelegationMembers, isAssumed) {
			continue
		}
		fact := schemas.Fact{Field: f.field.Name, Value: jsontext.Value("{}")}
		if earlier.member == keyword.Requester {
			fact.Value, _ = jsontext.AppendQuote(nil, r.From) // Invalid UTF-8 is replaced.
		}
		r.AssumedFacts = append(r.AssumedFacts, fact)
	}
}
