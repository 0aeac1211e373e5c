// Package constraint reads the field limits that package schemas declares in `validate` struct tags,
// and checks requests against them. The JSON Schemas are generated from the same tags.
//
// A tag is a list of these options, separated by commas. N is an integer, or the name of a limit in package schemas.
//
//	required    the value is not zero
//	maxBytes=N  a string has at most N bytes; so has a list of strings, joined by spaces
//	maxItems=N  a list has at most N items
//	min=N       an integer is at least N
//	max=N       an integer is at most N
//	sha256      a string is a SHA-256 in lower-case hex
//	object      a jsontext.Value is a JSON object
//	deferred    the JSON Schemas state the other options, but the verb's handler enforces them, with its own error code
//
// Only `required` applies to a zero value. A field whose type is in EnumValues needs no tag to be restricted to those values.
package constraint

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/devir-dev/devir/schemas"
)

// Set holds the constraints of one field. A nil bound is absent.
type Set struct {
	MaxBytes, MaxItems, Min, Max               *int
	IsRequired, IsSHA256, IsObject, IsDeferred bool
}

// namedLimits has the constants that a tag may name.
var namedLimits = map[string]int{
	"MaxNameBytes":        schemas.MaxNameBytes,
	"MaxTextBytes":        schemas.MaxTextBytes,
	"MaxShortTextBytes":   schemas.MaxShortTextBytes,
	"MaxSignOffNoteBytes": schemas.MaxSignOffNoteBytes,
	"MaxPageSize":         schemas.MaxPageSize,
	"MaxDescendants":      schemas.MaxDescendants,
	"MaxLegalHoldIDs":     schemas.MaxLegalHoldIDs,
	"MaxDriftNames":       schemas.MaxDriftNames,
}

// EnumValues lists the values of each string type that a request may only set to one of its constants.
var EnumValues = map[reflect.Type][]string{
	reflect.TypeFor[schemas.Urgency]():  toStrings(schemas.Urgencies...),
	reflect.TypeFor[schemas.State]():    toStrings(schemas.States...),
	reflect.TypeFor[schemas.Risk]():     toStrings(schemas.RiskLow, schemas.RiskMedium, schemas.RiskHigh, schemas.RiskCritical),
	reflect.TypeFor[schemas.Decision](): toStrings(schemas.Approve, schemas.Reject, schemas.Redirect, schemas.Revise, schemas.Accept),
}

func toStrings[T ~string](values ...T) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return texts
}

// ParseTag returns the constraints in field's `validate` tag. An unknown option or limit is an error.
func ParseTag(field reflect.StructField) (Set, error) {
	var set Set
	flags := map[string]*bool{"required": &set.IsRequired, "sha256": &set.IsSHA256, "object": &set.IsObject, "deferred": &set.IsDeferred}
	bounds := map[string]**int{"maxBytes": &set.MaxBytes, "maxItems": &set.MaxItems, "min": &set.Min, "max": &set.Max}
	for option := range strings.SplitSeq(field.Tag.Get("validate"), ",") {
		name, argument, _ := strings.Cut(option, "=")
		limit, isLimit := parseLimit(argument)
		switch {
		case option == "":
		case flags[option] != nil:
			*flags[option] = true
		case bounds[name] != nil && isLimit:
			*bounds[name] = &limit
		default:
			return Set{}, fmt.Errorf("the validate tag of field %s has the unknown option or limit %q", field.Name, option)
		}
	}
	return set, nil
}

func parseLimit(text string) (int, bool) {
	if limit, ok := namedLimits[text]; ok {
		return limit, true
	}
	limit, err := strconv.Atoi(text)
	return limit, err == nil
}
