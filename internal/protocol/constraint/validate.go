package constraint

import (
	"crypto/sha256"
	"encoding/json/jsontext"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/devir-dev/devir/schemas"
)

// fieldCheck is the constraints of one field of a request type, parsed once.
type fieldCheck struct {
	Set
	// member is the field's JSON name, and index its argument for reflect.Value.FieldByIndex.
	member     string
	index      []int
	enumValues []string
}

// checksByType has the request type of every verb. An invalid tag panics when the program starts.
var checksByType = compileRequestTypes()

func compileRequestTypes() map[reflect.Type][]fieldCheck {
	compiled := map[reflect.Type][]fieldCheck{}
	for _, spec := range schemas.ListVerbSpecs() {
		compiled[spec.RequestType] = compileChecks(spec.RequestType)
	}
	return compiled
}

func compileChecks(requestType reflect.Type) (checks []fieldCheck) {
	for _, field := range reflect.VisibleFields(requestType) {
		set, err := ParseTag(field)
		if err != nil {
			panic(fmt.Errorf("%s: %w", requestType, err))
		}
		member, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		enumValues := EnumValues[field.Type]
		if !set.IsDeferred && (set != Set{} || enumValues != nil) {
			checks = append(checks, fieldCheck{Set: set, member: member, index: field.Index, enumValues: enumValues})
		}
	}
	return checks
}

// Validate returns a *schemas.Error for the first field of request that violates a constraint. The code is
// CodeTooLarge for maxBytes, and otherwise CodeBadRequest. T must be the RequestType of a schemas.VerbSpec.
func Validate[T any](request *T) error {
	value := reflect.ValueOf(request).Elem()
	checks, ok := checksByType[value.Type()]
	if !ok {
		panic(fmt.Sprintf("%s is not the request type of any verb", value.Type()))
	}
	for i := range checks {
		if err := checks[i].checkValue(value.FieldByIndex(checks[i].index)); err != nil {
			return err
		}
	}
	return nil
}

func (c *fieldCheck) checkValue(value reflect.Value) error {
	isZero := value.IsZero()
	switch {
	case isZero && c.IsRequired:
		return c.newError("is required.")
	case isZero:
		return nil
	case c.MaxBytes != nil && countBytes(value) > *c.MaxBytes:
		return NewSizeError(c.member, countBytes(value), *c.MaxBytes)
	case c.MaxItems != nil && value.Len() > *c.MaxItems:
		return c.newError("has %d items, and the limit is %d.", value.Len(), *c.MaxItems)
	case c.Min != nil && value.Int() < int64(*c.Min):
		return c.newError("must be at least %d, not %d.", *c.Min, value.Int())
	case c.Max != nil && value.Int() > int64(*c.Max):
		return c.newError("must be at most %d, not %d.", *c.Max, value.Int())
	case c.IsSHA256 && !isSHA256(value.String()):
		return c.newError("must be the SHA-256 of a secret, in lower-case hex.")
	case c.IsObject && jsontext.Value(value.Bytes()).Kind() != jsontext.KindBeginObject:
		return c.newError(`must be a JSON object, such as {"count": 3}.`)
	case c.enumValues != nil && !slices.Contains(c.enumValues, value.String()):
		return c.newError("must be one of %s, not %.100q.", strings.Join(c.enumValues, ", "), value.String())
	}
	return nil
}

func (c *fieldCheck) newError(format string, args ...any) error {
	return schemas.Errorf(schemas.CodeBadRequest, c.member+" "+format, args...)
}

// NewSizeError returns the CodeTooLarge error for subject, which has size bytes.
func NewSizeError(subject string, size, limit int) error {
	return schemas.Errorf(schemas.CodeTooLarge, "%s has %d bytes, and the limit is %d.", subject, size, limit)
}

// countBytes returns the length of a string, or of a list of strings joined by spaces.
func countBytes(value reflect.Value) int {
	if value.Kind() == reflect.String {
		return value.Len()
	}
	size := value.Len() - 1
	for i := range value.Len() {
		size += value.Index(i).Len()
	}
	return size
}

func isSHA256(text string) bool {
	return len(text) == 2*sha256.Size && strings.Trim(text, "0123456789abcdef") == ""
}
