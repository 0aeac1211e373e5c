package apidoc

import (
	"encoding/json/jsontext"
	"reflect"

	"github.com/devir-dev/devir/internal/protocol/constraint"
	"github.com/devir-dev/devir/schemas"
)

const (
	// durationPattern leaves the units to the gateway, which knows them in several languages.
	durationPattern = `^\s*(0|([0-9]+(_[0-9]+)*(\.[0-9]+)?\s*[^\s0-9]+\s*)+)\s*$`
	base64Pattern   = `^[A-Za-z0-9+/]*={0,2}$`
	sha256Pattern   = `^[0-9a-f]{64}$`
)

// applyConstraints adds the constraints in field's `validate` tag to s, the field's schema.
func applyConstraints(field reflect.StructField, s *schema) error {
	set, err := constraint.ParseTag(field)
	s.Minimum, s.Maximum, s.MaxItems = set.Min, set.Max, set.MaxItems
	switch {
	case set.MaxBytes != nil && s.Items != nil:
		// JSON Schema cannot bound the sum of the items' lengths.
		s.Items.MaxLength = *set.MaxBytes
	case set.MaxBytes != nil && set.IsRequired:
		s.MinLength, s.MaxLength = 1, *set.MaxBytes
	case set.MaxBytes != nil:
		s.MaxLength = *set.MaxBytes
	case set.IsSHA256:
		s.Pattern = sha256Pattern
	case set.IsObject:
		s.Type = "object"
	}
	return err
}

// alternatives has the rules that span several members, which the gateway checks in validate.go. A request must match exactly one.
var alternatives = map[reflect.Type][]*schema{
	reflect.TypeFor[schemas.ApplyRequest]():      {requireMembers("digest"), requireMembers("version")},
	reflect.TypeFor[schemas.PauseRequest]():      {requireMembers("agent"), requireAllTrue},
	reflect.TypeFor[schemas.CancelManyRequest](): {requireAnyMember[schemas.Filter](), requireAllTrue},
	reflect.TypeFor[schemas.Deputy]():            {requireMembers("id", "until"), {Not: requireAnyMember[schemas.Deputy]()}},
	reflect.TypeFor[schemas.Reply](): {
		{Properties: orderedMap[*schema]{{"decision", newConstSchema(string(schemas.Approve))}, {"to", falseSchema}}},
		{Properties: orderedMap[*schema]{{"decision", newConstSchema(string(schemas.Redirect))}, {"input", falseSchema}}, Required: []string{"to"}},
		{Properties: orderedMap[*schema]{
			{"decision", &schema{Not: &schema{Enum: []string{string(schemas.Approve), string(schemas.Redirect)}}}},
			{"to", falseSchema}, {"input", falseSchema},
		}},
	},
}

var requireAllTrue = &schema{Required: []string{"all"}, Properties: orderedMap[*schema]{{"all", &schema{Const: jsontext.Value("true")}}}}

func requireAnyMember[T any]() *schema {
	s := new(schema)
	for _, m := range listMembers(reflect.TypeFor[T]()) {
		s.AnyOf = append(s.AnyOf, requireMembers(m.name))
	}
	return s
}
