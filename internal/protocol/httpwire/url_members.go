package httpwire

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/devir-dev/devir/internal/protocol/rawjson"
	"github.com/devir-dev/devir/schemas"
)

// BuildTarget converts a verb's data to the request target (path and query) and the body of an HTTP request.
func BuildTarget(spec schemas.VerbSpec, data []byte) (target string, body []byte, err error) {
	target, parameter, query := spec.Path, PathParameter(spec), url.Values{}
	if HasBody(spec) {
		body = data
		if parameter == "" {
			return target, body, nil
		}
	}
	for name, value := range rawjson.IterateChildren(data) {
		if name != parameter && !HasBody(spec) {
			query[name] = toQueryValues(value)
		} else if name == parameter && toQueryValues(value)[0] != "" {
			// A bare dot would be taken for a relative path.
			segment := strings.ReplaceAll(url.PathEscape(toQueryValues(value)[0]), ".", "%2E")
			target = strings.Replace(target, "{"+name+"}", segment, 1)
			if HasBody(spec) {
				break
			}
		}
	}
	if strings.Contains(target, "{") {
		return "", nil, schemas.Errorf(schemas.CodeBadRequest, "%s is required.", parameter)
	}
	if len(query) > 0 {
		target += "?" + query.Encode()
	}
	return target, body, nil
}

// toQueryValues converts a member's value to query values: one for a scalar, or one for each item of an array.
func toQueryValues(value jsontext.Value) (all []string) {
	var items []jsontext.Value
	if value.Kind() != jsontext.KindBeginArray || json.Unmarshal(value, &items) != nil {
		items = []jsontext.Value{value}
	}
	for _, item := range items {
		if text, err := jsontext.AppendUnquote(nil, item); err == nil {
			item = text
		}
		all = append(all, string(item))
	}
	return all
}

// MergeURLMembers adds the members in req's path and query to data, which is valid JSON or empty. It leaves an unknown member or
// an invalid value for the gateway to reject.
func MergeURLMembers(spec schemas.VerbSpec, req *http.Request, data []byte) ([]byte, error) {
	values, err := url.ParseQuery(req.URL.RawQuery)
	if err != nil {
		return nil, schemas.Errorf(schemas.CodeMalformed, "The URL's query is not valid: %.200s.", err)
	}
	if name := PathParameter(spec); name != "" {
		values.Add(name, req.PathValue(name))
	}
	if len(values) == 0 || len(data) > 0 && jsontext.Value(data).Kind() != jsontext.KindBeginObject {
		return data, nil
	}
	merged := append(make([]byte, 0, len(data)+128), '{')
	for name, value := range rawjson.IterateChildren(data) {
		if values.Has(name) && !slices.Equal(values[name], toQueryValues(value)) {
			return nil, schemas.Errorf(schemas.CodeBadRequest, "The URL and the body give different values for %.200q. Give it once.", name)
		}
		values.Del(name)
		merged = rawjson.AppendMember(merged, name, value)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		merged = rawjson.AppendMember(merged, name, fromQueryValues(findMemberType(spec.RequestType, name), values[name]))
	}
	return append(merged, '}'), nil
}

// fromQueryValues inverts toQueryValues for a member of type t. A boolean member without a value is true.
func fromQueryValues(t reflect.Type, values []string) []byte {
	if t.Kind() == reflect.Slice || len(values) > 1 {
		if t.Kind() == reflect.Slice {
			t = t.Elem()
		}
		items := make([][]byte, len(values))
		for i := range values {
			items[i] = fromQueryValues(t, values[i:i+1])
		}
		return slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
	}
	switch text := values[0]; t {
	case reflect.TypeFor[bool]():
		if yes, err := strconv.ParseBool(text); err == nil || text == "" {
			return strconv.AppendBool(nil, yes || text == "")
		}
	case reflect.TypeFor[int](), reflect.TypeFor[int64](), reflect.TypeFor[uint64]():
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return strconv.AppendInt(nil, n, 10)
		}
	}
	return rawjson.QuoteString(values[0])
}

// findMemberType returns the type of the struct t's JSON member name, or string if there is none.
func findMemberType(t reflect.Type, name string) reflect.Type {
	for field := range t.Fields() {
		if tagged, _, _ := strings.Cut(field.Tag.Get("json"), ","); tagged == name && !field.Anonymous {
			return field.Type
		} else if field.Anonymous {
			if inner := findMemberType(field.Type, name); inner != stringType {
				return inner
			}
		}
	}
	return stringType
}

var stringType = reflect.TypeFor[string]()
