// Package value defines the types of policy fields and their values. It converts values from and to JSON without loss of precision.
package value

import (
	"regexp"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
)

// Kind is a type without its parameters.
type Kind int

// The values of Kind. IsNumeric, IsAmount, IsTextual and IsScalar depend on their order.
const (
	Number Kind = iota
	Money
	Duration
	Date
	Time
	Text
	Person
	Choice
	Bool
	List
	Object
	// JSON is any JSON value. Conditions cannot read it.
	JSON
	unknownKind
)

// Type is the type of a field or of a subexpression.
type Type struct {
	Kind Kind
	// IsInteger restricts a Number to integers. IsSigned allows a Number or Money to be negative.
	IsInteger, IsSigned bool
	Currency            string
	Choices             []string
	// DelegationOf is "agent.skill" for a Text that is the id of an earlier delegation.
	DelegationOf string
	// Elem is the type of a List's items.
	Elem    *Type
	Members []*Member
	// ExtraFields is the handling of an Object's undeclared members.
	ExtraFields ExtraFields

	memberIndexes map[string]int
	// memberSkeletons maps the foldMemberName of each member to its name. It is filled only under KeepExtra.
	memberSkeletons map[string]string
}

// Member is a named part of an Object. A request or a result is an Object whose members are its fields.
type Member struct {
	Name, Description string
	Type              *Type
	Optional          bool
	Default           *Value
}

// AddMember appends a member to an Object.
func (t *Type) AddMember(m *Member) {
	if t.memberIndexes == nil {
		t.memberIndexes = map[string]int{}
	}
	t.memberIndexes[m.Name], t.memberIndexes[keyword.FoldCase(m.Name)] = len(t.Members), len(t.Members)
	t.Members = append(t.Members, m)
	if t.ExtraFields == KeepExtra {
		if t.memberSkeletons == nil {
			t.memberSkeletons = map[string]string{}
		}
		t.memberSkeletons[foldMemberName(m.Name)] = m.Name
	}
}

// FindMember returns the index of the member with this name, ignoring case.
func (t *Type) FindMember(name string) (int, bool) {
	i, ok := t.memberIndexes[name]
	if !ok {
		i, ok = t.memberIndexes[keyword.FoldCase(name)]
	}
	return i, ok
}

// MemberNames lists an Object's members.
func (t *Type) MemberNames() []string {
	names := make([]string, len(t.Members))
	for i, m := range t.Members {
		names[i] = m.Name
	}
	return names
}

// FindChoice returns the declared spelling of a choice.
func (t *Type) FindChoice(text string) (string, bool) {
	if slices.Contains(t.Choices, text) {
		return text, true
	}
	text = keyword.FoldCase(text)
	for _, choice := range t.Choices {
		if keyword.FoldCase(choice) == text {
			return choice, true
		}
	}
	return "", false
}

// LeafType returns the type inside any number of lists.
func (t *Type) LeafType() *Type {
	for t.Kind == List {
		t = t.Elem
	}
	return t
}

// IsNumeric reports whether values of this type are stored in Value.Number, and so are ordered.
func (t *Type) IsNumeric() bool { return t.Kind <= Time }

// IsAmount reports whether values of this type can be summed.
func (t *Type) IsAmount() bool { return t.Kind <= Duration }

// IsTextual reports whether values of this type are stored in Value.Text.
func (t *Type) IsTextual() bool { return t.Kind >= Text && t.Kind <= Choice }

// IsScalar reports whether the type is not a List, an Object or JSON.
func (t *Type) IsScalar() bool { return t.Kind < List }

var simpleKinds = map[*keyword.Word]Kind{
	keyword.Number: Number, keyword.Text: Text, keyword.YesNo: Bool, keyword.Date: Date, keyword.Time: Time,
	keyword.Duration: Duration, keyword.Person: Person, keyword.Object: Object, keyword.JSON: JSON,
}

var typeKeywords = []*keyword.Word{
	keyword.WholeNumber, keyword.Number, keyword.Text, keyword.YesNo, keyword.Date, keyword.Time,
	keyword.Duration, keyword.Person, keyword.Object, keyword.JSON, keyword.Money, keyword.OneOf, keyword.ListOf, keyword.DelegationOf,
}

// String formats t in the syntax of a Type cell.
func (t *Type) String() string {
	sign := ""
	if t.IsSigned {
		sign = "signed "
	}
	switch {
	case t.DelegationOf != "":
		return "delegation of " + keyword.FoldCase(t.DelegationOf)
	case t.IsInteger:
		return sign + "whole number"
	case t.Kind == Money:
		return sign + "money " + t.Currency
	case t.Kind == Choice:
		return "one of " + strings.Join(t.Choices, ", ")
	case t.Kind == List:
		return "list of " + t.Elem.String()
	}
	for word, kind := range simpleKinds {
		if kind == t.Kind {
			return sign + word.English
		}
	}
	return "unknown"
}

var currencyCodePattern = regexp.MustCompile(`^[a-z]{3}$`)

// ParseCurrency parses a three-letter code in any letter case, and returns it in upper case.
func ParseCurrency(text string) (string, bool) {
	text = keyword.FoldCase(text)
	return strings.ToUpper(text), currencyCodePattern.MatchString(text)
}

// currencyNames maps folded symbols and common names to currency codes. They are only suggested, never accepted.
var currencyNames = map[string]string{
	"tl": "TRY", "₺": "TRY", "lira": "TRY", "$": "USD", "dollar": "USD", "dollars": "USD", "dolar": "USD",
	"€": "EUR", "euro": "EUR", "euros": "EUR", "avro": "EUR", "£": "GBP", "pounds": "GBP", "sterlin": "GBP",
}

// GuessCurrency returns the code for a currency's symbol or common name, or "".
func GuessCurrency(name string) string { return currencyNames[keyword.FoldCase(name)] }

// ParseType parses the Type cell of a field.
func ParseType(text string) (*Type, error) { return parseType(text, 0) }

func parseType(text string, depth int) (*Type, error) {
	if depth > MaxFieldDepth {
		return nil, source.NewDiagnostic("flatten it", "the type is nested more than %d levels deep", MaxFieldDepth)
	}
	if rest, ok := keyword.Signed.CutPrefix(text); ok {
		t, err := parseType(rest, depth+1)
		if err != nil {
			return nil, err
		}
		if t.LeafType().Kind > Money {
			return nil, source.NewDiagnostic("remove `signed`", "only numbers and money can be signed")
		}
		t.LeafType().IsSigned = true
		return t, nil
	}
	if rest, ok := keyword.ListOf.CutPrefix(text); ok {
		elem, err := parseType(rest, depth+1)
		if err != nil {
			return nil, err
		}
		return &Type{Kind: List, Elem: elem}, nil
	}
	if rest, ok := keyword.DelegationOf.CutPrefix(text); ok {
		return parseDelegationType(rest)
	}
	if rest, ok := keyword.OneOf.CutPrefix(text); ok {
		return parseChoices(rest)
	}
	if rest, ok := keyword.Money.CutPrefix(text); ok {
		if code, ok := ParseCurrency(rest); ok {
			return &Type{Kind: Money, Currency: code}, nil
		}
		if code := GuessCurrency(rest); code != "" {
			return nil, source.NewDiagnostic("write `money "+code+"`", "%s is not a three-letter currency code", source.QuoteText(rest))
		}
		return nil, source.NewDiagnostic("write it like `money USD` or `money TRY`", "money needs a three-letter currency")
	}
	word := keyword.Find(text, typeKeywords...)
	if kind, ok := simpleKinds[word]; ok || word == keyword.WholeNumber {
		return &Type{Kind: kind, IsInteger: word == keyword.WholeNumber}, nil
	}
	return nil, source.NewDiagnostic(source.SuggestKeyword(text, typeKeywords...), "unknown type %s", source.QuoteText(text))
}

func parseDelegationType(target string) (*Type, error) {
	if agent, skill, _ := strings.Cut(target, "."); agent == "" || skill == "" {
		return nil, source.NewDiagnostic("write it like `delegation of trips.book`", "`delegation of` needs an agent and a skill")
	}
	return &Type{Kind: Text, DelegationOf: target}, nil
}

func parseChoices(list string) (*Type, error) {
	t := &Type{Kind: Choice}
	for choice := range strings.SplitSeq(source.NormalizeQuotes(list), ",") {
		choice = strings.Trim(choice, ` "`)
		switch _, repeated := t.FindChoice(choice); {
		case choice == "":
			return nil, source.NewDiagnostic("write it like `one of small, large`", "a choice is empty")
		case repeated:
			return nil, source.NewDiagnostic("keep one of them", "the choice %s is listed twice", source.QuoteText(choice))
		case len(t.Choices) == maxChoices:
			return nil, source.NewDiagnostic("use `text`", "a type can have at most %d choices", maxChoices)
		}
		t.Choices = append(t.Choices, choice)
	}
	return t, nil
}
