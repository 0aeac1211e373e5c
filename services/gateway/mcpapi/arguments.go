package mcpapi

import (
	"encoding/json/jsontext"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/devir-dev/devir/internal/protocol/rawjson"
)

// normalizeArguments corrects two common deviations of models and their providers: null or "" for an optional argument, and
// JSON text in place of a value that is not a string. Anything else is left for the decoder to refuse.
func normalizeArguments(arguments jsontext.Value, schema *jsonschema.Schema) jsontext.Value {
	arguments = parseJSONText(arguments, "object")
	if arguments.Kind() != jsontext.KindBeginObject || !arguments.IsValid(jsontext.AllowDuplicateNames(true)) {
		return arguments
	}
	normalized := append(make(jsontext.Value, 0, len(arguments)), '{')
	for name, value := range rawjson.IterateChildren(arguments) {
		if property := schema.Properties[name]; property != nil {
			value = parseJSONText(value, property.Type)
			isEmpty := value.Kind() == jsontext.KindNull || string(value) == `""`
			if isEmpty && !slices.Contains(schema.Required, name) {
				continue
			}
		}
		normalized = rawjson.AppendMember(normalized, name, value)
	}
	return append(normalized, '}')
}

// kindsByType maps each JSON Schema type but string to the kinds of its values.
var kindsByType = map[string][]jsontext.Kind{
	"object":  {jsontext.KindBeginObject, jsontext.KindNull},
	"array":   {jsontext.KindBeginArray, jsontext.KindNull},
	"integer": {jsontext.KindNumber},
	"boolean": {jsontext.KindTrue, jsontext.KindFalse},
}

// parseJSONText returns the content of a string that holds one JSON value of schemaType. It returns any other value unchanged.
func parseJSONText(value jsontext.Value, schemaType string) jsontext.Value {
	if value.Kind() != jsontext.KindString || kindsByType[schemaType] == nil {
		return value
	}
	text, err := jsontext.AppendUnquote(nil, value)
	content := jsontext.Value(strings.TrimSpace(string(text)))
	if err != nil || !slices.Contains(kindsByType[schemaType], content.Kind()) || !content.IsValid(jsontext.AllowDuplicateNames(true)) {
		return value
	}
	return content
}
