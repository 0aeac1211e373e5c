package query

import (
	"bytes"
	"encoding/json/jsontext"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/protocol/rawjson"
	"github.com/devir-dev/devir/schemas"
)

// ContentMatcher reports whether the content of one event matches a search.
type ContentMatcher func(*schemas.Content) bool

// NewContentMatcher returns the matcher for selection.Where or, if that is empty, for selection.Contains.
// Its errors do not quote the searched value.
func NewContentMatcher(selection schemas.ErasureSelection) (ContentMatcher, error) {
	if selection.Where == "" {
		if len(selection.Contains) < schemas.MinErasureTextBytes {
			return nil, schemas.Errorf(schemas.CodeBadRequest, "contains must have at least %d bytes.", schemas.MinErasureTextBytes)
		}
		return func(content *schemas.Content) bool { return containsText(content, selection.Contains) }, nil
	}
	field, expected, _ := strings.Cut(selection.Where, "=")
	if field == "" || expected == "" {
		return nil, schemas.Errorf(schemas.CodeBadRequest, "where must have the form FIELD=VALUE, such as customer.email=ada@example.com.")
	}
	suffix, number := "."+keyword.FoldCase(field), jsontext.Value(expected)
	if number.IsValid() {
		number = rawjson.Canonicalize(number)
	}
	return func(content *schemas.Content) bool {
		return hasScalar(content, func(path string, scalar jsontext.Value) bool {
			return strings.HasSuffix(keyword.FoldCase(path), suffix) &&
				(formatScalar(scalar) == expected || scalar.Kind() == jsontext.KindNumber && bytes.Equal(rawjson.Canonicalize(scalar), number))
		})
	}, nil
}

func containsText(content *schemas.Content, text string) bool {
	texts := slices.Concat(content.Resources, []string{content.Task, content.Context, content.Message, content.ObservedMessage, content.Executor, content.RemoteTask})
	for _, evaluated := range content.EvaluatedValues {
		texts = append(texts, evaluated.Value)
	}
	for _, fact := range content.Facts {
		texts = append(texts, fact.Failure)
	}
	return slices.ContainsFunc(texts, func(candidate string) bool { return strings.Contains(candidate, text) }) ||
		hasScalar(content, func(path string, scalar jsontext.Value) bool {
			return strings.Contains(path, text) || strings.Contains(formatScalar(scalar), text)
		})
}

// scalarPredicate tests a JSON value that has no children. path has a dot before each member name, and nothing for the index of a list.
type scalarPredicate func(path string, scalar jsontext.Value) bool

// hasScalar reports whether matches is true for any scalar in the input, the result or the facts of content.
func hasScalar(content *schemas.Content, matches scalarPredicate) bool {
	input := content.Input
	if input.Kind() == jsontext.KindString {
		// The gateway stores an input with duplicate member names as a string.
		input = jsontext.Value(formatScalar(input))
	}
	return searchValue("", input, matches) || searchValue("", content.Result, matches) ||
		slices.ContainsFunc(content.Facts, func(fact schemas.Fact) bool { return searchValue("."+fact.Field, fact.Value, matches) })
}

func searchValue(path string, value jsontext.Value, matches scalarPredicate) bool {
	kind, hasChildren := value.Kind(), false
	if kind == jsontext.KindBeginObject || kind == jsontext.KindBeginArray {
		for name, child := range rawjson.IterateChildren(value) {
			childPath := path
			if kind == jsontext.KindBeginObject {
				childPath += "." + name
			}
			if searchValue(childPath, child, matches) {
				return true
			}
			hasChildren = true
		}
	}
	return !hasChildren && len(value) > 0 && matches(path, value)
}

// formatScalar returns the text of a JSON string, and the literal of any other scalar.
func formatScalar(scalar jsontext.Value) string {
	if scalar.Kind() != jsontext.KindString {
		return string(scalar)
	}
	text, _ := jsontext.AppendUnquote(nil, scalar) // It replaces invalid UTF-8, so text is usable despite an error.
	return string(text)
}
