package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/devir-dev/devir/schemas"
)

var factKindNames = map[schemas.FactKind]string{
	schemas.FactLookup: "lookup", schemas.FactTable: "data table", schemas.FactParent: "parent job", schemas.FactDelegation: "earlier delegation",
}

// DescribeEvaluatedValue returns the name and value of v, and whether it is verified or claimed. The text is not escaped.
func DescribeEvaluatedValue(v schemas.EvaluatedValue) string {
	text := v.Name + " = " + v.Value
	switch {
	case v.VerifiedBy != "":
		return fmt.Sprintf("%s (verified: %s, %s)", text, factKindNames[v.VerifiedBy], v.Source)
	case v.IsClaimed:
		return text + " (claimed)"
	}
	return text
}

// FormatFactValue returns the JSON of fact's value, followed by the currency of each amount in it. The text is not escaped.
func FormatFactValue(fact schemas.Fact) string {
	if currency := fact.Currencies[fact.Field]; currency != "" || len(fact.Currencies) == 0 {
		return strings.TrimSpace(string(fact.Value) + " " + currency)
	}
	var currencies []string
	for _, path := range slices.Sorted(maps.Keys(fact.Currencies)) {
		currencies = append(currencies, strings.TrimPrefix(path, fact.Field+".")+": "+fact.Currencies[path])
	}
	return fmt.Sprintf("%s [%s]", fact.Value, strings.Join(currencies, ", "))
}

// DescribeFact returns the field, value and source of fact. The text is not escaped.
func DescribeFact(fact schemas.Fact) string {
	origin := strings.TrimSpace(factKindNames[fact.Kind] + ", " + fact.Source + " " + fact.Delegation)
	if fact.Value == nil {
		return fmt.Sprintf("%s has no value (%s). %s", fact.Field, origin, cmp.Or(fact.Failure, "It was not given."))
	}
	// The source precedes the value, so that a truncated line keeps it.
	return fmt.Sprintf("%s (%s) = %s", fact.Field, origin, FormatFactValue(fact))
}

func (s *fieldList) addFacts(facts []schemas.Fact) {
	for _, fact := range facts {
		s.addField("Verified", EscapeLine(DescribeFact(fact)))
	}
}

// getInputLabel returns the label of an input that is shown beside facts.
func getInputLabel(facts []schemas.Fact) string {
	if len(facts) > 0 {
		return "Claimed input"
	}
	return "Input"
}
