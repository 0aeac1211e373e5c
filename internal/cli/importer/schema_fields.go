package importer

import (
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/draft"
)

// property is a member of an object's schema, which is not resolved.
type property struct {
	name       string
	schema     any
	isRequired bool
}

// listProperties returns the required properties in their order, and then the others by name. Those that a policy cannot name are in undeclarable.
func listProperties(schema object) (declarable, undeclarable []property) {
	schemas := getAs[object](schema, "properties")
	var names []string
	for _, required := range getAs[[]any](schema, "required") {
		if name, isText := required.(string); isText {
			names = append(names, name)
		}
	}
	requiredCount, spellings := len(names), map[string]string{}
	for i, name := range append(names, slices.Sorted(maps.Keys(schemas))...) {
		p := property{name, schemas[name], i < requiredCount}
		switch spelling, isSeen := spellings[keyword.FoldCase(name)]; {
		case isSeen && spelling == name:
		case isSeen || condition.CheckFieldName(name, false) != nil:
			undeclarable = append(undeclarable, p)
		default:
			declarable, spellings[keyword.FoldCase(name)] = append(declarable, p), name
		}
	}
	return declarable, undeclarable
}

// allowsUndeclared reports whether schema says that an object has members besides its properties.
func allowsUndeclared(schema object) bool {
	additional, isSet := schema["additionalProperties"]
	return (isSet && additional != false) || schema["patternProperties"] != nil
}

// convertProperty returns the row of p, followed by those of its members. prefix is the path of its object with a dot, or "".
func (r schemaReader) convertProperty(prefix string, p property) []draft.Field {
	schema := r.resolveSchema(p.schema)
	field := draft.Field{Name: prefix + p.name, Optional: !p.isRequired || schema["readOnly"] == true, Description: describeSchema(schema)}
	// Devir reads null in an optional field as absent, which means the same only if null is the default.
	defaultValue, hasDefault := schema["default"]
	if field.Optional && hasDefault && defaultValue == nil {
		delete(schema, "nullable")
	}
	listPrefix := ""
	for depth := 0; schema["type"] == "array" && schema["nullable"] != true && schema["prefixItems"] == nil && depth < maxObjectDepth; depth++ {
		listPrefix, schema = listPrefix+"list of ", r.resolveSchema(schema["items"])
	}
	members := r.convertMembers(field.Name, schema)
	field.Type = listPrefix + convertScalarType(schema)
	if members != nil {
		field.Type = listPrefix + "object"
	}
	return append([]draft.Field{field}, members...)
}

// convertMembers returns the rows of the members of the object at path, or nil if rows cannot describe it.
func (r schemaReader) convertMembers(path string, schema object) (rows []draft.Field) {
	if schema["type"] != "object" || schema["nullable"] == true || allowsUndeclared(schema) || strings.Count(path, ".")+1 >= maxObjectDepth {
		return nil
	}
	properties, undeclarable := listProperties(schema)
	if len(undeclarable) > 0 || len(properties) > maxNestedRows {
		return nil
	}
	for _, p := range properties {
		rows = append(rows, r.convertProperty(path+".", p)...)
		if len(rows) > maxNestedRows {
			return nil
		}
	}
	return rows
}

// convertScalarType returns the Type cell for schema, which is json unless schema has one scalar type.
func convertScalarType(schema object) string {
	sign := "signed "
	if isNonNegative(schema["minimum"]) || isNonNegative(schema["exclusiveMinimum"]) {
		sign = ""
	}
	var choices []string
	enum := getAs[[]any](schema, "enum")
	for _, choice := range enum {
		if text, isText := choice.(string); isText {
			choices = append(choices, text)
		}
	}
	switch typeName := getAs[string](schema, "type"); {
	case schema["nullable"] == true:
		return "json"
	case len(choices) > 0 && len(choices) == len(enum):
		return draft.FormatChoices(choices)
	case typeName == "string" && schema["format"] == "date":
		return "date"
	case typeName == "string":
		return "text"
	case typeName == "integer":
		return sign + "whole number"
	case typeName == "number":
		return sign + "number"
	case typeName == "boolean":
		return "yes/no"
	}
	return "json"
}

// describeSchema returns the description of schema with its default. The service applies that default, so the input passes unchanged.
func describeSchema(schema object) string {
	description := getAs[string](schema, "description")
	encoded, err := json.Marshal(schema["default"], json.Deterministic(true))
	if schema["default"] == nil || err != nil {
		return description
	}
	return strings.TrimSpace(fmt.Sprintf("%s (default: %s)", description, encoded))
}

// addProperties appends the request fields for the properties of schema to op. It returns an error if a required one cannot be declared.
func (r schemaReader) addProperties(op *Operation, schema object) error {
	properties, undeclarable := listProperties(schema)
	for _, p := range undeclarable {
		if p.isRequired {
			return fmt.Errorf("the required argument %q cannot name a field", p.name)
		}
		op.Omissions = append(op.Omissions, fmt.Sprintf("only its optional argument %q, which cannot name a field", p.name))
	}
	for _, p := range properties {
		op.Fields = append(op.Fields, r.convertProperty("", p)...)
	}
	return nil
}

// isNonNegative reports whether bound is a number, as JSON or YAML decodes it, and at least 0.
func isNonNegative(bound any) bool {
	switch number := bound.(type) {
	case float64:
		return number >= 0
	case uint64:
		return true
	}
	return false
}

// maxResultFields bounds the result fields of one operation.
const maxResultFields = 20

// convertResult returns an optional result field for each scalar property of schema, for rules to read. It ignores
// enumerations and bounds, since a service may go beyond them and its results must still be released.
func (r schemaReader) convertResult(schema object) (fields []draft.Field) {
	properties, _ := listProperties(schema)
	for _, p := range properties {
		member := r.resolveSchema(p.schema)
		typeCell := convertScalarType(object{"type": member["type"], "nullable": member["nullable"]})
		if typeCell != "json" && len(fields) < maxResultFields {
			fields = append(fields, draft.Field{Name: p.name, Type: typeCell, IsResult: true, Optional: true, Description: getAs[string](member, "description")})
		}
	}
	return fields
}
