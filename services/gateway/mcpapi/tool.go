package mcpapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/protocol/httpwire"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

// Most MCP clients time out after 60 seconds.
const (
	defaultWait = schemas.Duration(25 * time.Second)
	maxWait     = schemas.Duration(45 * time.Second)
	callTimeout = 50 * time.Second
)

// maxErrorRunes keeps an error within maxReplyBytes even if each of its runes is escaped.
const maxErrorRunes = 3000

var errCallTimeout = schemas.Errorf(schemas.CodeUnavailable, "Devir did not answer in time.")

// clampWait returns given, or defaultValue if it is nil, capped at maxWait.
func clampWait(given *schemas.Duration, defaultValue schemas.Duration) schemas.Duration {
	return min(*cmp.Or(given, &defaultValue), maxWait)
}

// caller holds the client and the request headers of one tool call.
type caller struct {
	*client.Client
	traceparent string
	// headerKey is the HTTP request's Idempotency-Key, which applies if the arguments have no key.
	headerKey string
	// key is the idempotency key of the call's command, if it has sent one.
	key string
}

// keyArgument is embedded in the arguments of each tool that sends a command.
type keyArgument struct {
	Key string `json:"key,omitzero" jsonschema:"Any unique text. Repeating the call with the same key gets the same outcome and does nothing twice."`
}

func (c *caller) buildOptions(k keyArgument) []client.Option {
	c.key = cmp.Or(k.Key, c.headerKey, rand.Text())
	return []client.Option{client.Key(c.key), client.Traceparent(c.traceparent)}
}

type tool struct {
	*mcp.Tool
	run func(ctx context.Context, c *caller, arguments []byte) ([]byte, error)
}

var (
	readOnlyHints    = &mcp.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)}
	additiveHints    = &mcp.ToolAnnotations{DestructiveHint: new(false)}
	destructiveHints = &mcp.ToolAnnotations{DestructiveHint: new(true)}
)

var argumentTypes = &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
	reflect.TypeFor[jsontext.Value]():   {Type: "object"},
	reflect.TypeFor[schemas.Duration](): {Type: "string"},
	reflect.TypeFor[schemas.Decimal]():  {Type: "number"},
	reflect.TypeFor[time.Time]():        {Type: "string", Format: "date-time"},
	reflect.TypeFor[schemas.Urgency]():  newEnumSchema(schemas.Urgencies),
	reflect.TypeFor[schemas.State]():    newEnumSchema(schemas.States),
}}

func newEnumSchema[T ~string](values []T) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	for _, value := range values {
		schema.Enum = append(schema.Enum, string(value))
	}
	return schema
}

// newTool does its own decoding and encoding, since the SDK's typed tools pass numbers through float64.
func newTool[Arguments any](name string, hints *mcp.ToolAnnotations, description string,
	handle func(context.Context, *caller, *Arguments) (jsontext.Value, error),
) tool {
	schema, err := jsonschema.For[Arguments](argumentTypes)
	if err != nil {
		panic(err) // The type is a constant of this package.
	}
	for _, property := range schema.Properties {
		if len(property.Types) == 2 {
			// Some models' providers refuse ["null", T].
			property.Type, property.Types = property.Types[1], nil
		}
	}
	run := func(ctx context.Context, c *caller, raw []byte) ([]byte, error) {
		arguments, err := gateway.DecodeMessage[Arguments](normalizeArguments(raw, schema))
		if err != nil {
			return nil, err
		}
		return handle(ctx, c, arguments)
	}
	return tool{&mcp.Tool{Name: name, Description: description, InputSchema: schema, Annotations: hints}, run}
}

// invokeWithTimeout runs the tool under callTimeout, and returns its reply or its error as JSON.
func (t tool) invokeWithTimeout(ctx context.Context, c *caller, arguments []byte) (reply []byte, failed bool) {
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, errCallTimeout)
	defer cancel()
	reply, err := t.run(ctx, c, arguments)
	if err != nil {
		apiErr := c.convertError(cmp.Or(context.Cause(ctx), err))
		reply = gateway.NewLazyJSON(schemas.ErrorReply{Error: schemas.Errorf(apiErr.Code, "%.*s", maxErrorRunes, apiErr.Message)})()
	}
	return reply, err != nil
}

func (t tool) newHandler(resolveClient clientResolver) mcp.ToolHandler {
	return func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		ctx, agent := resolveClient(ctx)
		c := &caller{Client: agent, traceparent: getTraceparent(request)}
		if request.Extra != nil {
			c.headerKey = httpwire.UnquoteKey(request.Extra.Header.Get(httpwire.KeyHeader))
		}
		reply, failed := t.invokeWithTimeout(ctx, c, request.Params.Arguments)
		return &mcp.CallToolResult{
			Content: []mcp.Content{&mcp.TextContent{Text: string(reply)}}, StructuredContent: jsontext.Value(reply), IsError: failed,
		}, nil
	}
}

func getTraceparent(request *mcp.CallToolRequest) string {
	given, _ := request.Params.Meta["traceparent"].(string)
	if given == "" && request.Extra != nil {
		return request.Extra.Header.Get("Traceparent")
	}
	return given
}

// convertError returns err as a *schemas.Error. If the command's outcome is unknown, the message gives the key with which to retry.
func (c *caller) convertError(err error) *schemas.Error {
	apiErr, ok := errors.AsType[*schemas.Error](err)
	if !ok {
		apiErr = schemas.Errorf(schemas.CodeUnavailable, "Devir cannot do this now: %v.", err)
	}
	if apiErr.Code != schemas.CodeUnavailable || c.key == "" {
		return apiErr
	}
	return &schemas.Error{Code: apiErr.Code, Message: fmt.Sprintf("%s It may have been done, so repeat the call with the key %q.", apiErr.Message, c.key)}
}
