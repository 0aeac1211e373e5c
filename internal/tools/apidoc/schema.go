package apidoc

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"

	"github.com/devir-dev/devir/internal/protocol/rawjson"
)

// schema is a JSON Schema. It keeps to keywords that mean the same in 2020-12
// and in draft 7, on which AsyncAPI's own schema format is based.
type schema struct {
	Dialect     string `json:"$schema,omitzero"`
	Title       string `json:"title,omitzero"`
	Description string `json:"description,omitzero"`
	Ref         string `json:"$ref,omitzero"`

	Type      string         `json:"type,omitzero"`
	Const     jsontext.Value `json:"const,omitzero"`
	Enum      []string       `json:"enum,omitzero"`
	Format    string         `json:"format,omitzero"`
	Pattern   string         `json:"pattern,omitzero"`
	MinLength int            `json:"minLength,omitzero"`
	MaxLength int            `json:"maxLength,omitzero"`
	Minimum   *int           `json:"minimum,omitzero"`
	Maximum   *int           `json:"maximum,omitzero"`
	MaxItems  *int           `json:"maxItems,omitzero"`
	Items     *schema        `json:"items,omitzero"`

	Required      []string            `json:"required,omitempty"`
	Properties    orderedMap[*schema] `json:"properties,omitzero"`
	Additional    *schema             `json:"additionalProperties,omitzero"`
	MaxProperties *int                `json:"maxProperties,omitzero"`

	AllOf []*schema `json:"allOf,omitzero"`
	AnyOf []*schema `json:"anyOf,omitzero"`
	OneOf []*schema `json:"oneOf,omitzero"`
	Not   *schema   `json:"not,omitzero"`

	Defs orderedMap[*schema] `json:"$defs,omitzero"`
}

// falseSchema is the schema that no value matches. It is encoded as false.
var falseSchema = new(schema)

var marshalFalseSchema = json.WithMarshalers(json.MarshalToFunc(func(enc *jsontext.Encoder, s *schema) error {
	if s != falseSchema {
		return errors.ErrUnsupported
	}
	return enc.WriteToken(jsontext.False)
}))

func newConstSchema(text string) *schema { return &schema{Const: rawjson.QuoteString(text)} }

func requireMembers(members ...string) *schema { return &schema{Required: members} }

// orderedMap is a JSON object that keeps insertion order, so that properties are in the order of the Go fields.
type orderedMap[T any] []entry[T]

type entry[T any] struct {
	name  string
	value T
}

func (t *orderedMap[T]) add(name string, value T) { *t = append(*t, entry[T]{name, value}) }

func (t orderedMap[T]) get(name string) (value T) {
	for _, e := range t {
		if e.name == name {
			return e.value
		}
	}
	return value
}

// MarshalJSONTo implements json.MarshalerTo.
func (t orderedMap[T]) MarshalJSONTo(enc *jsontext.Encoder) error {
	err := enc.WriteToken(jsontext.BeginObject)
	for _, e := range t {
		err = cmp.Or(err, enc.WriteToken(jsontext.String(e.name)), json.MarshalEncode(enc, e.value))
	}
	return cmp.Or(err, enc.WriteToken(jsontext.EndObject))
}

// schemaFile is one JSON Schema document. Its $defs has messages under their wire names, and Go types under their Go names.
type schemaFile struct {
	name string
	schema
	// component, if set, is the prefix of every reference to a definition, because the file is embedded in an OpenAPI document.
	component string
}

func newSchemaFile(name, title, description string) *schemaFile {
	return &schemaFile{name: name, Dialect: "https://json-schema.org/draft/2020-12/schema", Title: title, Description: description}
}

// formatPointer returns the reference to f's definition name from another file in the same directory.
func (f *schemaFile) formatPointer(name string) string { return f.name + "#/$defs/" + name }

// newRef returns a reference to f's definition name from the file from.
func (f *schemaFile) newRef(from *schemaFile, name string) *schema {
	if f.component != "" {
		return &schema{Ref: f.component + name}
	}
	if from == f {
		return &schema{Ref: "#/$defs/" + name}
	}
	return &schema{Ref: f.formatPointer(name)}
}

// addMessage defines a message, and lets the file as a whole accept it.
func (f *schemaFile) addMessage(name string, s *schema) {
	f.Defs.add(name, s)
	f.AnyOf = append(f.AnyOf, f.newRef(f, name))
}

func (f *schemaFile) encode() ([]byte, error) {
	data, err := json.Marshal(&f.schema, marshalFalseSchema, jsontext.WithIndent("  "))
	return append(data, '\n'), err
}
