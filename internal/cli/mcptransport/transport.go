// Package mcptransport runs the Go client through the official MCP client, so that
// scenarios and benchmarks can use MCP as they do the other interfaces.
package mcptransport

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/schemas"
)

// Dial opens a session with the gateway at an HTTP address.
func Dial(ctx context.Context, url, token string) (*mcp.ClientSession, error) {
	return Open(ctx, &mcp.StreamableClientTransport{Endpoint: url + "/mcp", HTTPClient: &http.Client{Transport: bearerTransport(token)}})
}

// Open starts a session over any transport.
func Open(ctx context.Context, t mcp.Transport) (*mcp.ClientSession, error) {
	return mcp.NewClient(&mcp.Implementation{Name: "devir", Version: "1"}, nil).Connect(ctx, t, nil)
}

var httpTransport = &http.Transport{MaxIdleConnsPerHost: 4096, DisableCompression: true}

type bearerTransport string

func (b bearerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return httpTransport.RoundTrip(r)
}

// Connect calls Dial and NewClient.
func Connect(ctx context.Context, url, token string) (*client.Client, error) {
	session, err := Dial(ctx, url, token)
	if err != nil {
		return nil, err
	}
	id, _, _ := schemas.SplitToken(token)
	return NewClient(session, id), nil
}

// NewClient returns a client whose calls are id's tool calls. It has an agent's verbs, and receives no pushes.
func NewClient(session *mcp.ClientSession, id string) *client.Client {
	call := func(ctx context.Context, tool string, arguments []byte, traceparent string) ([]byte, error) {
		params := &mcp.CallToolParams{Name: tool, Arguments: jsontext.Value(arguments)}
		if traceparent != "" {
			params.Meta = mcp.Meta{"traceparent": traceparent}
		}
		return CallTool(ctx, session, params)
	}
	return client.NewWithTransport(transport{call, func() { _ = session.Close(); httpTransport.CloseIdleConnections() }}, id, client.DefaultRetryTimeout)
}

// tools names each verb's tool, and the member of its reply that holds a list.
var tools = map[schemas.Verb]struct{ name, list string }{
	schemas.VerbSelf:     {name: "whoami"},
	schemas.VerbAgents:   {"list_agents", "agents"},
	schemas.VerbRequest:  {name: "delegate"},
	schemas.VerbGet:      {name: "get_delegation"},
	schemas.VerbList:     {"list_delegations", "delegations"},
	schemas.VerbCancel:   {name: "cancel_delegation"},
	schemas.VerbReport:   {name: "report_outcome"},
	schemas.VerbTake:     {name: "take_job"},
	schemas.VerbProgress: {name: "report_progress"},
	schemas.VerbResult:   {name: "finish_job"},
	schemas.VerbDecline:  {name: "decline_job"},
	schemas.VerbFail:     {name: "fail_job"},
	schemas.VerbEscalate: {name: "escalate_job"},
}

type transport struct {
	call  func(ctx context.Context, tool string, arguments []byte, traceparent string) ([]byte, error)
	close func()
}

// arguments are a verb's data, with the additional arguments of its tool.
type arguments struct {
	Key  string         `json:"key,omitzero"`
	Wait string         `json:"wait,omitzero"`
	Rest jsontext.Value `json:",embed"` //nolint:staticcheck // This JSON package has the option.
}

func (t transport) Send(ctx context.Context, m client.Message) ([]byte, error) {
	tool, ok := tools[m.Verb]
	if !ok {
		return nil, schemas.Errorf(schemas.CodeNotFound, "No MCP tool does %s.", m.Verb)
	}
	a := arguments{Key: m.Key, Rest: m.Data}
	if m.Verb == schemas.VerbTake || m.Verb == schemas.VerbGet {
		a.Rest = nil
		if json.Unmarshal(m.Data, &a) == nil && m.Verb == schemas.VerbGet && a.Wait != "" {
			tool.name = "wait_for"
		} else if m.Verb == schemas.VerbTake && a.Wait == "" {
			a.Wait = "0s"
		}
	}
	raw, err := json.Marshal(a, jsontext.AllowDuplicateNames(true))
	if err != nil {
		return nil, err
	}
	reply, err := t.call(ctx, tool.name, raw, m.Traceparent)
	if err != nil || tool.list == "" {
		return reply, err
	}
	var members map[string]jsontext.Value
	err = json.Unmarshal(reply, &members)
	return members[tool.list], err
}

// CallTool returns a tool's JSON, or its error. It reads the text, since the SDK rounds the structured content's numbers.
func CallTool(ctx context.Context, session *mcp.ClientSession, params *mcp.CallToolParams) ([]byte, error) {
	result, err := session.CallTool(ctx, params)
	if err != nil {
		return nil, err
	}
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			return schemas.ParseReply([]byte(text.Text))
		}
	}
	return nil, errors.New("the tool's reply has no text")
}

func (transport) Listen(context.Context, func([]byte)) error { return nil }

func (t transport) Close() { t.close() }
