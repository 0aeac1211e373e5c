package importer

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// object is a decoded JSON object.
type object = map[string]any

// getAs returns the member name of parent, or the zero T if it is missing or has another type.
func getAs[T any](parent object, name string) T {
	member, _ := parent[name].(T)
	return member
}

// Limits on the conversion of schemas. A value beyond them is declared as json.
const (
	maxObjectDepth = 3
	// maxNestedRows bounds the rows of one field with its members.
	maxNestedRows = 24
	// maxResolveSteps bounds the references and combinators that are followed for one schema.
	maxResolveSteps = 200
)

// schemaReader converts JSON Schemas to Fields rows. A row accepts at least what its schema accepts.
type schemaReader struct {
	// root is the document that local references point into.
	root object
}

// followReference returns the object that node refers to, with node's other members. It returns nil for an external,
// dangling or cyclic reference.
func (r schemaReader) followReference(node any) object {
	current, _ := node.(object)
	for range maxResolveSteps {
		reference, isReference := current["$ref"].(string)
		if !isReference {
			return current
		}
		target := maps.Clone(r.findPointer(reference))
		if target == nil {
			return nil
		}
		for name, member := range current {
			if name != "$ref" {
				target[name] = member
			}
		}
		current = target
	}
	return nil
}

var pointerUnescaper = strings.NewReplacer("~1", "/", "~0", "~")

func (r schemaReader) findPointer(reference string) object {
	pointer, err := url.PathUnescape(reference)
	segments := strings.Split(pointer, "/")
	if err != nil || segments[0] != "#" {
		return nil
	}
	var current any = r.root
	for _, segment := range segments[1:] {
		items, _ := current.([]any)
		parent, _ := current.(object)
		current = parent[pointerUnescaper.Replace(segment)]
		if index, err := strconv.Atoi(segment); err == nil && index >= 0 && index < len(items) {
			current = items[index]
		}
	}
	target, _ := current.(object)
	return target
}

// resolveSchema returns node without references and allOf, and with a union of one type and null as that type with `nullable`.
// Any other union has no type. The result is never nil.
func (r schemaReader) resolveSchema(node any) object {
	remainingSteps := maxResolveSteps
	return r.resolveWithin(node, &remainingSteps)
}

func (r schemaReader) resolveWithin(node any, remainingSteps *int) object {
	*remainingSteps--
	schema := maps.Clone(r.followReference(node))
	if schema == nil || *remainingSteps < 0 {
		return object{"additionalProperties": true}
	}
	parts := slices.Clone(getAs[[]any](schema, "allOf"))
	variants := slices.Concat(getAs[[]any](schema, "anyOf"), getAs[[]any](schema, "oneOf"))
	for _, name := range getAs[[]any](schema, "type") {
		variants = append(variants, object{"type": name})
	}
	if len(variants) > 0 && getAs[string](schema, "type") == "" {
		delete(schema, "type")
	}
	others := slices.DeleteFunc(slices.Clone(variants), func(variant any) bool { return getAs[string](r.followReference(variant), "type") == "null" })
	if len(others) < len(variants) {
		schema["nullable"] = true
	}
	if len(others) == 1 {
		parts = append(parts, others[0])
	} else if len(others) > 1 {
		schema["additionalProperties"] = true
	}
	for _, part := range parts {
		mergeSchema(schema, r.resolveWithin(part, remainingSteps))
	}
	return schema
}

// mergeSchema adds the properties of part to schema, and any keyword that schema lacks.
func mergeSchema(schema, part object) {
	properties := object{}
	maps.Copy(properties, getAs[object](part, "properties"))
	maps.Copy(properties, getAs[object](schema, "properties"))
	required := slices.Concat(getAs[[]any](schema, "required"), getAs[[]any](part, "required"))
	for name, member := range part {
		if _, exists := schema[name]; !exists {
			schema[name] = member
		}
	}
	schema["properties"], schema["required"] = properties, required
}
