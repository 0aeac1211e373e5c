// Package httpwire is the HTTP encoding of verbs: members in URLs, error statuses and server-sent events.
// The routes are in schemas.VerbSpec. The server, the Go client and the OpenAPI generator all use it.
package httpwire

import (
	"encoding/json/jsontext"
	"net/http"
	"strings"

	"github.com/devir-dev/devir/internal/protocol/rawjson"
	"github.com/devir-dev/devir/schemas"
)

// The paths that belong to no single verb.
const (
	CommandsPath = "/v1/commands"
	EventsPath   = "/v1/events"
	InboxPath    = "/v1/inbox"
	OpenAPIPath  = "/v1/openapi.json"
)

// KeyHeader carries a command's idempotency key, bare or as a JSON string.
const KeyHeader = "Idempotency-Key"

// QuoteKey encodes any key as a valid value of KeyHeader.
func QuoteKey(key string) string {
	return strings.ReplaceAll(string(rawjson.QuoteString(key)), "\x7f", `\u007f`)
}

// UnquoteKey decodes a value of KeyHeader.
func UnquoteKey(header string) string {
	if key, err := jsontext.AppendUnquote(nil, header); err == nil {
		return string(key)
	}
	return header
}

// PathParameter returns the name of the member that spec.Path carries, or "".
func PathParameter(spec schemas.VerbSpec) string {
	_, suffix, _ := strings.Cut(spec.Path, "{")
	name, _, _ := strings.Cut(suffix, "}")
	return name
}

// HasBody reports whether spec's data is sent as the request body. Otherwise it is sent as the query.
func HasBody(spec schemas.VerbSpec) bool {
	return spec.Method == http.MethodPost || spec.Method == http.MethodPut
}
