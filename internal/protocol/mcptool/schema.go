package mcptool

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/protocol/rawjson"
)

// jsonSchema is the part of a JSON Schema that this package reads. Type is a string or a list.
type jsonSchema struct {
	Type        any                       `json:"type"`
	Description string                    `json:"description"`
	Properties  map[string]jsontext.Value `json:"properties"`
	Required    []string                  `json:"required"`
	Items       jsontext.Value            `json:"items"`
	Enum        []any                     `json:"enum"`
	Default     any                       `json:"default"`
}

// parseSchema returns the zero jsonSchema, which accepts any value, if raw is not a schema object.
func parseSchema(raw jsontext.Value) (schema jsonSchema) {
	if json.Unmarshal(raw, &schema) != nil {
		return jsonSchema{}
	}
	return schema
}

// hasTypeOf reports whether s and other have the same type, or either has no single type. An integer is a number.
func (s jsonSchema) hasTypeOf(other jsonSchema) bool {
	a, _ := s.Type.(string)
	b, _ := other.Type.(string)
	return a == "" || b == "" || strings.Replace(a, "integer", "number", 1) == strings.Replace(b, "integer", "number", 1)
}

// listChoices returns the strings of Enum, sorted.
func (s jsonSchema) listChoices() (choices []string) {
	for _, value := range s.Enum {
		if choice, ok := value.(string); ok {
			choices = append(choices, choice)
		}
	}
	slices.Sort(choices)
	return choices
}

// hasProperty ignores letter case, as a policy's Fields do.
func (s jsonSchema) hasProperty(name string) bool {
	for declared := range s.Properties {
		if strings.EqualFold(declared, name) {
			return true
		}
	}
	return false
}

// extractFields returns the object from which the result's fields come, or nil. It is structuredContent, or else a
// text that is a JSON object with a declared member, or else the text as the value of the only text field.
func (s jsonSchema) extractFields(result toolResult) jsontext.Value {
	if result.StructuredContent.Kind() == '{' {
		return result.StructuredContent
	}
	text := result.joinText()
	if object := jsontext.Value(text); object.Kind() == '{' && object.IsValid() {
		for name := range rawjson.IterateChildren(object) {
			if isOwnField(name) && s.hasProperty(name) {
				return object
			}
		}
	}
	var textFields []string
	for name, property := range s.Properties {
		if field := parseSchema(property); field.Type == "string" && field.Enum == nil {
			textFields = append(textFields, name)
		}
	}
	if len(textFields) != 1 || text == "" {
		return nil
	}
	return append(rawjson.AppendMember([]byte("{"), textFields[0], rawjson.QuoteString(text)), '}')
}
