package suggest

import (
	"encoding/json/jsontext"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/internal/protocol/rawjson"
	"github.com/devir-dev/devir/schemas"
)

// Limits on what a shape records. A value beyond them is typed as json.
const (
	maxMembers = 50
	// maxDepth counts objects and lists below the input or the result.
	maxDepth     = 3
	maxListItems = 10_000
	maxTextBytes = 256 << 10
	// maxDigits applies on each side of the decimal point, and leaves room to round a threshold up.
	maxDigits = 30
)

// shape is the narrowest type that fits every JSON value seen at one path. It retains no value, except for the magnitudes of numbers.
type shape struct {
	// name is the member's spelling, and is empty for a list's items.
	name string
	// valueCount counts the values other than null, and kind is their type.
	valueCount int
	kind       value.Kind
	// hasFraction and hasNegative apply to numbers.
	hasFraction, hasNegative bool
	// magnitudes counts the numbers by their value rounded up to one significant digit.
	magnitudes map[string]int
	item       *shape
	// members is keyed by the folded name.
	members map[string]*shape
	// hasUndeclarable is set if an object had a member that members omits.
	hasUndeclarable bool
	// hasOtherSpelling is set if the member was also sent in another letter case, which a declaration would change.
	hasOtherSpelling bool
	// isRouteField is set if the member is a placeholder of an HTTP route, and so must be required.
	isRouteField bool
}

// addValue widens s to fit data. budget is the number of members that all shapes may still add.
func (s *shape) addValue(data jsontext.Value, depth int, budget *int) {
	if data.Kind() == 'n' {
		return
	}
	kind, number := classifyValue(data)
	if depth > maxDepth && (kind == value.List || kind == value.Object) {
		kind = value.JSON
	}
	s.widenKind(kind)
	switch s.kind {
	case value.Number:
		s.addNumber(number)
	case value.List:
		s.addItems(data, depth, budget)
	case value.Object:
		s.addMembers(data, depth, budget)
	}
}

func classifyValue(data jsontext.Value) (value.Kind, *apd.Decimal) {
	switch data.Kind() {
	case '{':
		return value.Object, nil
	case '[':
		return value.List, nil
	case 't', 'f':
		return value.Bool, nil
	case '"':
		return classifyText(data), nil
	}
	if len(data) > 2*maxDigits {
		return value.JSON, nil
	}
	number, _, err := apd.NewFromString(string(data))
	if err != nil || number.Exponent < -maxDigits || number.NumDigits()+int64(number.Exponent) > maxDigits {
		return value.JSON, nil
	}
	return value.Number, number
}

func classifyText(data jsontext.Value) value.Kind {
	text, err := jsontext.AppendUnquote(nil, data)
	if err != nil || len(text) > maxTextBytes {
		return value.JSON
	}
	for kind, layout := range map[value.Kind]string{value.Date: time.DateOnly, value.Time: time.RFC3339} {
		if _, err := time.Parse(layout, string(text)); err == nil {
			return kind
		}
	}
	return value.Text
}

func (s *shape) widenKind(kind value.Kind) {
	stringKinds := []value.Kind{value.Text, value.Date, value.Time}
	switch {
	case s.valueCount == 0 || s.kind == kind:
		s.kind = kind
	case slices.Contains(stringKinds, s.kind) && slices.Contains(stringKinds, kind):
		s.kind = value.Text
	default:
		s.kind = value.JSON
	}
	s.valueCount++
}

var roundUpContext = apd.Context{Precision: 1, Rounding: apd.RoundCeiling, MaxExponent: apd.MaxExponent, MinExponent: apd.MinExponent}

func (s *shape) addNumber(number *apd.Decimal) {
	_, isWhole := value.TruncateFraction(number)
	s.hasFraction, s.hasNegative = s.hasFraction || !isWhole, s.hasNegative || number.Sign() < 0
	var magnitude apd.Decimal
	if number.Sign() > 0 {
		_, _, _ = roundUpContext.Reduce(&magnitude, number) // The context traps no condition.
	}
	if s.magnitudes == nil {
		s.magnitudes = map[string]int{}
	}
	s.magnitudes[magnitude.Text('f')]++
}

func (s *shape) addItems(data jsontext.Value, depth int, budget *int) {
	if s.item == nil {
		s.item = &shape{}
	}
	itemCount := 0
	for _, item := range rawjson.IterateChildren(data) {
		itemCount++
		if item.Kind() == 'n' {
			s.item.widenKind(value.JSON)
		}
		s.item.addValue(item, depth+1, budget)
	}
	if itemCount > maxListItems {
		s.kind = value.JSON
	}
}

func (s *shape) addMembers(data jsontext.Value, depth int, budget *int) {
	if s.members == nil {
		s.members = map[string]*shape{}
	}
	for name, item := range rawjson.IterateChildren(data) {
		folded := keyword.FoldCase(name)
		member := s.members[folded]
		if member == nil && (len(s.members) == maxMembers || *budget == 0 || condition.CheckFieldName(name, false) != nil) {
			s.hasUndeclarable = true
			continue
		}
		if member == nil {
			member = &shape{name: name}
			s.members[folded] = member
			*budget--
		}
		if member.name != name {
			member.hasOtherSpelling, s.hasUndeclarable = true, true
		}
		if depth == 0 && name == schemas.MCPResultField {
			// Its members vary from call to call, and object fields would make the first isError an invalid result.
			member.widenKind(value.JSON)
			continue
		}
		member.addValue(item, depth+1, budget)
	}
}

// listMembers returns the members that can be declared, sorted by their folded names.
func (s *shape) listMembers() (members []*shape) {
	for _, key := range slices.Sorted(maps.Keys(s.members)) {
		if !s.members[key].hasOtherSpelling {
			members = append(members, s.members[key])
		}
	}
	return members
}

// isOptionalIn reports whether s, a member of parent, is to be declared optional.
func (s *shape) isOptionalIn(parent *shape) bool {
	return s.valueCount < parent.valueCount && !s.isRouteField
}

// requireRouteFields makes each of names a required scalar member of s, as an HTTP route needs. One with no such type becomes text.
func (s *shape) requireRouteFields(names []string) {
	if s.members == nil {
		s.members = map[string]*shape{}
	}
	for _, name := range names {
		folded := keyword.FoldCase(name)
		if member := s.members[folded]; member == nil || !member.buildType().IsScalar() {
			s.members[folded] = &shape{name: name, kind: value.Text, valueCount: 1}
		}
		s.members[folded].isRouteField, s.members[folded].hasOtherSpelling = true, false
	}
}

// getKind returns the kind to declare. An object whose members cannot all be declared is json, like a value that was always null.
func (s *shape) getKind() value.Kind {
	if s.valueCount == 0 || s.kind == value.Object && (s.hasUndeclarable || len(s.members) == 0) {
		return value.JSON
	}
	return s.kind
}

// buildType returns the type of s, without an object's members.
func (s *shape) buildType() *value.Type {
	t := &value.Type{Kind: s.getKind()}
	if t.Kind == value.List {
		t.Elem = s.item.buildType()
	}
	if t.Kind == value.Number {
		t.IsInteger, t.IsSigned = !s.hasFraction, s.hasNegative
	}
	return t
}

// formatPlaceholder returns a fixed JSON value that fits s.
func (s *shape) formatPlaceholder() string {
	if s.getKind() == value.Object {
		return "{" + s.formatMembers(nil) + "}"
	}
	return placeholders[s.getKind()]
}

var placeholders = map[value.Kind]string{
	value.Number: "1", value.Text: `"example"`, value.Bool: "true", value.List: "[]", value.JSON: "{}",
	value.Date: `"2027-01-31"`, value.Time: `"2027-01-31T09:00:00Z"`,
}

// formatMembers returns the inside of a JSON object that has values, and a placeholder for each other required member of s.
func (s *shape) formatMembers(values map[*shape]string) string {
	var pairs []string
	for _, member := range s.listMembers() {
		text, isGiven := values[member]
		if !isGiven && member.isOptionalIn(s) {
			continue
		}
		if !isGiven {
			text = member.formatPlaceholder()
		}
		pairs = append(pairs, strconv.Quote(member.name)+": "+text)
	}
	return strings.Join(pairs, ", ")
}
