package value

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"
)

// jsonSchema is the part of JSON Schema that describes a Type.
type jsonSchema struct {
	Type        string                 `json:"type,omitzero"`
	Description string                 `json:"description,omitzero"`
	Format      string                 `json:"format,omitzero"`
	Enum        []string               `json:"enum,omitzero"`
	Minimum     *int                   `json:"minimum,omitzero"`
	Default     jsontext.Value         `json:"default,omitzero"`
	Items       *jsonSchema            `json:"items,omitzero"`
	Properties  map[string]*jsonSchema `json:"properties,omitzero"`
	Required    []string               `json:"required,omitzero"`
	Additional  *bool                  `json:"additionalProperties,omitzero"`
}

// MarshalSchema returns the JSON Schema of t. A Reader accepts whatever it accepts, apart from the
// size limits and the formats of durations and person ids.
func MarshalSchema(t *Type) jsontext.Value {
	out, _ := json.Marshal(buildSchema(t), json.Deterministic(true)) // Every part is valid JSON already.
	return out
}

func buildSchema(t *Type) *jsonSchema {
	s := &jsonSchema{Type: "string", Enum: t.Choices}
	switch t.Kind {
	case Number, Money:
		s.Type = "number"
		if t.IsInteger {
			s.Type = "integer"
		}
		if !t.IsSigned {
			s.Minimum = new(0)
		}
	case Date:
		s.Format = "date"
	case Time:
		s.Format = "date-time"
	case Bool:
		s.Type = "boolean"
	case JSON:
		s.Type = ""
	case List:
		s.Type, s.Items = "array", buildSchema(t.Elem)
	case Object:
		s.Type, s.Properties, s.Additional = "object", map[string]*jsonSchema{}, new(t.ExtraFields != RejectExtra)
		for _, m := range t.Members {
			s.addMember(m)
		}
	}
	if t.Kind == Money || t.Kind == Duration || t.Kind == Person || t.DelegationOf != "" {
		s.Description = "(" + DescribeType(t) + ")"
	}
	return s
}

func (s *jsonSchema) addMember(m *Member) {
	member := buildSchema(m.Type)
	member.Description = strings.TrimSpace(m.Description + " " + member.Description)
	if m.Default != nil {
		member.Default = EncodeJSON(*m.Default, m.Type)
	} else if !m.Optional {
		s.Required = append(s.Required, m.Name)
	}
	s.Properties[m.Name] = member
}
