package schemas

import (
	"bytes"
	"encoding/json/jsontext"
	"slices"
	"time"
)

// FactKind is the kind of source that verified a Fact.
type FactKind string

// The values of FactKind.
const (
	// FactLookup is a member of the result of another agent's skill.
	FactLookup FactKind = "lookup"
	// FactParent is a field of the input that was cleared for the parent job.
	FactParent FactKind = "parent"
	// FactDelegation is the input, the result or the requester of an earlier, completed delegation.
	FactDelegation FactKind = "delegation"
	// FactTable is a cell of a data table. Only an EvaluatedValue has it.
	FactTable FactKind = "table"
)

// Fact is the value of a field that the requester cannot supply. Events store it in their Content.
type Fact struct {
	// Field is the declared name of the field.
	Field string `json:"field"`
	// Value is normalised like an input. It is omitted if the source gave none.
	Value jsontext.Value `json:"value,omitzero"`
	// Currencies holds the currency of each amount in Value, by its path, which starts with Field.
	Currencies map[string]string `json:"currencies,omitempty"`
	// Kind and Source say where Value is from, such as FactLookup and "orders.get_order". Both are empty for a value
	// that an example or an explanation assumes.
	Kind   FactKind `json:"kind,omitzero"`
	Source string   `json:"source,omitzero"`
	// Delegation is the id of the delegation from which Value was read, and Time is when.
	Delegation string    `json:"delegation,omitzero"`
	Time       time.Time `json:"time,omitzero"`
	// Key is a digest of the source and its arguments. A later verdict reuses Value only under the same Key.
	Key string `json:"key,omitzero"`
	// Failure says why there is no Value, if the source failed. It contains nothing that the requester may not read.
	Failure string `json:"failure,omitzero"`
	// IsInvalid is set if Failure denies the request even though the field may be optional.
	IsInvalid bool `json:"invalid,omitzero"`
}

// MaxLookups is the number of lookups that one delegation can make in all.
const MaxLookups = 1000

// IsLookedUp reports whether a lookup was made for f, whether or not that gave a Value.
func (f Fact) IsLookedUp() bool { return f.Kind == FactLookup && f.Delegation != "" }

// HaveEqualValues reports whether a and b give the same values to the same fields, in any order.
func HaveEqualValues(a, b []Fact) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(fact Fact) bool {
		return !slices.ContainsFunc(b, func(other Fact) bool { return other.Field == fact.Field && bytes.Equal(other.Value, fact.Value) })
	})
}
