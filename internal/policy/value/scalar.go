package value

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/schemas"
)

// readScalar converts valid JSON to a value of the scalar type t. Its errors are predicates that follow the field's name in a message.
func readScalar(raw jsontext.Value, t *Type, hierarchy *org.Hierarchy) (Value, error) {
	switch kind := raw.Kind(); {
	case t.Kind == Bool && (kind == 't' || kind == 'f'):
		return Value{Bool: kind == 't'}, nil
	case t.Kind <= Money && kind == '0':
		n, err := ParseDecimal(string(raw))
		if err != nil {
			return Value{}, err
		}
		return ApplyNumberConstraints(Value{Number: n}, t)
	case kind == '"':
		var buffer [256]byte
		text, err := jsontext.AppendUnquote(buffer[:0], raw)
		if err == nil {
			return ParseText(string(text), t, hierarchy)
		}
	}
	return Value{}, errWrongType
}

// ApplyNumberConstraints checks v against t.IsSigned and t.IsInteger. Its errors are predicates that
// follow the field's name in a message.
func ApplyNumberConstraints(v Value, t *Type) (Value, error) {
	if t.Kind <= Money && !t.IsSigned && v.Number.Sign() < 0 {
		return Value{}, errors.New("cannot be negative")
	}
	if t.IsInteger {
		var whole bool
		v.Number, whole = TruncateFraction(v.Number)
		if !whole {
			return Value{}, errors.New("must be a whole number")
		}
	}
	return v, nil
}

// ParseText parses a value of a type that JSON encodes as a string. Its errors never contain text.
func ParseText(text string, t *Type, hierarchy *org.Hierarchy) (Value, error) {
	if len(text) > maxTextBytes {
		return Value{}, fmt.Errorf("must be at most %d KiB long", maxTextBytes>>10)
	}
	switch t.Kind {
	case Text:
		if t.DelegationOf != "" {
			// An id has one spelling, so that it has one group in a total.
			text = strings.ToLower(strings.TrimSpace(text))
		}
		return NewText(text), nil
	case Choice:
		if choice, ok := t.FindChoice(text); ok {
			return Value{Text: choice}, nil
		}
	case Person:
		if hierarchy == nil {
			return Value{Text: text}, nil
		}
		if person := hierarchy.Person(text); person != nil {
			return Value{Text: person.ID}, nil
		}
	case Duration:
		d, err := schemas.ParseDuration(text)
		if err != nil {
			return Value{}, fmt.Errorf("is not usable: %w", err)
		}
		return Value{Number: NewDuration(time.Duration(d)).Number, Text: text}, nil
	case Date, Time:
		layout := time.RFC3339
		if t.Kind == Date {
			layout = time.DateOnly
		}
		if at, err := time.Parse(layout, text); err == nil {
			return Value{Number: NewTime(at).Number, Text: text}, nil
		}
	}
	return Value{}, errWrongType
}

// NewText returns a Text value. Conditions read it in NFC, like their literals, and EncodeJSON writes the original text.
func NewText(text string) Value {
	if normalized := norm.NFC.String(text); normalized != text {
		return Value{Text: normalized, originalText: new(text)}
	}
	return Value{Text: text}
}

// DescribeType returns the accepted values of t, for use in a violation.
func DescribeType(t *Type) string {
	switch t.Kind {
	case Money:
		return "a number, in " + t.Currency
	case Duration:
		return `a duration such as "90m" or "2 days"`
	case Date:
		return `a date such as "2027-01-31"`
	case Time:
		return `a time such as "2027-01-31T09:00:00Z"`
	case Text:
		if t.DelegationOf != "" {
			return "the id of a completed delegation of " + t.DelegationOf
		}
		return "text"
	case Person:
		return "the id of a person in the organisation"
	case Choice:
		return "one of " + source.JoinNames(t.Choices)
	case Bool:
		return "true or false"
	case Object:
		return "an object"
	case JSON:
		return "any JSON value"
	}
	return "a " + t.String()
}
