package gateway

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"reflect"
	"strings"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// checkJSON checks the syntax, size and nesting depth of a message before any library decodes it.
// It accepts duplicate member names, which the decoder of that object rejects.
func checkJSON(message []byte) error { return checkNestedJSON(message, 0) }

// checkNestedJSON is checkJSON with depth levels of nesting already counted.
func checkNestedJSON(message []byte, depth int) error {
	if len(message) > schemas.MaxCommandBytes {
		return schemas.Errorf(schemas.CodeTooLarge,
			"The message has %d bytes, and the limit is %d. Send a reference to large data instead.", len(message), schemas.MaxCommandBytes)
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(message), jsontext.AllowDuplicateNames(true))
	for {
		if _, err := dec.ReadToken(); err != nil {
			return newMalformedError(err)
		}
		if depth+dec.StackDepth() > schemas.MaxNestingDepth {
			return schemas.Errorf(schemas.CodeTooNested, "The JSON nests more than %d deep. Flatten it.", schemas.MaxNestingDepth)
		}
		if dec.StackDepth() == 0 {
			break
		}
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return schemas.Errorf(schemas.CodeMalformed, "The message goes on after its JSON value.")
	}
	return nil
}

func newMalformedError(err error) error {
	return schemas.Errorf(schemas.CodeMalformed, "The message is not valid JSON: %s.", truncateEcho(strings.TrimPrefix(err.Error(), "jsontext: ")))
}

// decodeData decodes a verb's data. Empty data gives the zero T.
func decodeData[T any](data []byte, options ...json.Options) (*T, error) {
	value := new(T)
	if len(data) == 0 {
		return value, nil
	}
	err := json.Unmarshal(data, value, append(options, json.RejectUnknownMembers(true))...)
	if semanticErr, ok := errors.AsType[*json.SemanticError](err); ok {
		return nil, describeSemanticError(semanticErr)
	}
	if err != nil {
		return nil, newMalformedError(err)
	}
	return value, nil
}

func describeSemanticError(semanticErr *json.SemanticError) error {
	member := truncateEcho(strings.ReplaceAll(strings.TrimPrefix(string(semanticErr.JSONPointer), "/"), "/", "."))
	switch {
	case member == "":
		return newBadRequestError("The data must be a JSON object.")
	case errors.Is(semanticErr.Err, json.ErrUnknownName):
		return newBadRequestError("%q is not a member that this takes. Remove it, or check its spelling.", member)
	case semanticErr.Err != nil:
		return newBadRequestError("%s must be %s: %s.", member, describeType(semanticErr.GoType), truncateEcho(semanticErr.Err.Error()))
	}
	return newBadRequestError("%s has the wrong type. It must be %s.", member, describeType(semanticErr.GoType))
}

// describeType names the JSON type that decodes into t.
func describeType(t reflect.Type) string {
	switch t {
	case nil:
		return "another value"
	case reflect.TypeFor[schemas.Duration]():
		return `a string with a duration, such as "30s"`
	case reflect.TypeFor[time.Time]():
		return `a string with an RFC 3339 time, such as "2030-01-31T09:00:00Z"`
	}
	switch t.Kind() {
	case reflect.Pointer:
		return describeType(t.Elem())
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "a boolean"
	case reflect.Slice, reflect.Array:
		return "an array"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Float32, reflect.Float64:
		return "a number"
	}
	return "an integer"
}
