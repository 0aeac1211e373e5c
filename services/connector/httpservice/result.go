package httpservice

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/devir-dev/devir/internal/policy/value"
)

// The members that receive a body which is no JSON object. The policy's extra_fields applies to them if it declares no result fields.
const (
	valueMember = "result"
	textMember  = "text"
)

// buildResult converts the body of a successful response to a result with the given fields. The policy-checker validates it.
func buildResult(resp *http.Response, body []byte, fields *value.Type) (jsontext.Value, error) {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	document := jsontext.Value(bytes.TrimSpace(body))
	mediaType, _, _ := strings.Cut(strings.ToLower(resp.Header.Get("Content-Type")), ";")
	isText := !strings.HasSuffix(strings.TrimSpace(mediaType), "json") && utf8.Valid(body)
	// Text goes only to a field named textMember. In any other, an error page would pass for a result.
	_, declaresText := fields.FindMember(textMember)
	switch {
	case len(document) == 0:
		return nil, nil
	case document.Kind() == '{' && document.IsValid():
		return document, nil
	case isText && declaresText:
		return json.Marshal(map[string]string{textMember: string(body)})
	case document.IsValid():
		return wrapValue(document, fields)
	case isText && string(document) == http.StatusText(resp.StatusCode):
		// Frameworks send this when a handler sets only a status.
		return nil, nil
	case isText && len(fields.Members) == 0:
		return json.Marshal(map[string]string{textMember: string(body)})
	}
	return nil, fmt.Errorf("its reply is not valid JSON: %q", formatExcerpt(body))
}

// wrapValue returns the result for valid JSON that is no object.
func wrapValue(document jsontext.Value, fields *value.Type) (jsontext.Value, error) {
	switch {
	case document.Kind() == 'n':
		return nil, nil
	case len(fields.Members) == 0:
		return json.Marshal(map[string]jsontext.Value{valueMember: document})
	case len(fields.Members) == 1:
		return json.Marshal(map[string]jsontext.Value{fields.Members[0].Name: document})
	}
	return nil, fmt.Errorf("its reply is no JSON object, and the result has %d fields: %s", len(fields.Members), formatExcerpt(document))
}
