package apidoc

import (
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// describeType returns the schema of t for use in the file from. A named type is defined once, and referenced.
func (g *generator) describeType(from *schemaFile, t reflect.Type) *schema {
	switch {
	case t == reflect.TypeFor[time.Time]():
		return &schema{Type: "string", Format: "date-time"}
	case t == reflect.TypeFor[jsontext.Value]():
		return &schema{}
	case t == reflect.TypeFor[schemas.Decimal]():
		return &schema{Type: "number"}
	case t.Kind() == reflect.Pointer:
		return g.describeType(from, t.Elem())
	case t.PkgPath() == "":
		return g.describeInline(from, t)
	}
	// A request forbids additional properties and a reply allows them, so a struct may be defined once for each.
	owner := g.types
	if from == g.commands && (t.Kind() == reflect.Struct || t.Kind() == reflect.Slice) {
		owner = g.commands
	}
	if owner.Defs.get(t.Name()) == nil {
		def := new(schema)
		owner.Defs.add(t.Name(), def) // First, because a type may contain itself.
		*def = *g.describeInline(owner, t)
	}
	return owner.newRef(from, t.Name())
}

func (g *generator) describeInline(in *schemaFile, t reflect.Type) *schema {
	s := &schema{Description: g.source.formatDoc(t.Name(), nil)}
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[schemas.Duration]():
		s.Type, s.Pattern = "string", durationPattern
	case kind == reflect.Struct:
		return g.describeStruct(in, t)
	case kind == reflect.String:
		return g.source.describeEnum(t.Name())
	case kind == reflect.Bool:
		s.Type = "boolean"
	case kind >= reflect.Int && kind <= reflect.Uint64:
		s.Type = "integer"
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		s.Type, s.Pattern = "string", base64Pattern
	case kind == reflect.Slice:
		s.Type, s.Items = "array", g.describeType(in, t.Elem())
	case kind == reflect.Map:
		s.Type, s.Additional = "object", g.describeType(in, t.Elem())
	default:
		g.errs = append(g.errs, fmt.Errorf("%s has no schema: add a case to generator.describeInline", t))
	}
	return s
}

func (g *generator) describeStruct(in *schemaFile, t reflect.Type) *schema {
	members := listMembers(t)
	names := map[string]string{}
	for _, m := range members {
		names[m.field.Name] = m.name
	}
	// In a type's own comment, a word that could be a field or a type is the type.
	unambiguous := maps.Clone(names)
	maps.DeleteFunc(unambiguous, func(field, _ string) bool { return g.source.docs[field] != "" && g.source.values[field] == "" })

	s := &schema{Type: "object", Description: g.source.formatDoc(t.Name(), unambiguous)}
	for _, m := range members {
		property := g.describeType(in, m.field.Type)
		property.Description = g.source.formatDoc(m.key, names)
		s.Properties.add(m.name, property)
		if m.required {
			s.Required = append(s.Required, m.name)
		}
		if in == g.commands {
			g.errs = append(g.errs, applyConstraints(m.field, property))
		}
	}
	if in == g.commands {
		s.Additional, s.OneOf = falseSchema, alternatives[t]
	}
	return s
}

// member is a struct field with its JSON name.
type member struct {
	field reflect.StructField
	// key is "Type.Field", with the type that declares it.
	key      string
	name     string
	required bool
}

// listMembers returns t's members in declaration order, with embedded structs flattened.
func listMembers(t reflect.Type) (members []member) {
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "":
			members = append(members, listMembers(field.Type)...)
		case field.IsExported() && name != "-":
			members = append(members, member{field, t.Name() + "." + field.Name, name, !strings.Contains(options, "omit")})
		}
	}
	return members
}
