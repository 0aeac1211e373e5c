// Package a2atransport runs the Go client through the official A2A client, so that
// scenarios and benchmarks can use A2A as they do the other interfaces.
package a2atransport

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/protocol/a2aparts"
	"github.com/devir-dev/devir/internal/protocol/httpwire"
	"github.com/devir-dev/devir/schemas"
)

// errNoMethod is the error of a call that A2A has no method for.
var errNoMethod = schemas.Errorf(schemas.CodeNotFound, "No A2A method does this.")

// Transport calls one agent's endpoint. It can request, get, wait and cancel, and
// receives no pushes. Its replies lack the input and the task, as an A2A task does.
type Transport struct {
	sdk  *a2aclient.Client
	pool *http.Transport
}

// Dial prepares calls to an agent of the gateway at an HTTP address.
func Dial(ctx context.Context, url, token, agent string, binding a2a.TransportProtocol) (*Transport, error) {
	pool := &http.Transport{MaxIdleConnsPerHost: 4096, DisableCompression: true}
	web := &http.Client{Transport: rawPayloadTransport{"Bearer " + token, pool}}
	sdk, err := a2aclient.NewFromEndpoints(ctx, []*a2a.AgentInterface{a2a.NewAgentInterface(url+"/agents/"+agent, binding)},
		a2aclient.WithJSONRPCTransport(web), a2aclient.WithRESTTransport(web))
	return &Transport{sdk: sdk, pool: pool}, err
}

// rawPayload is what one call adds to its HTTP request, and keeps of its reply.
type rawPayload struct {
	traceparent string
	input       *a2aparts.OutgoingData
	data        a2aparts.RawDataParts
}

type rawPayloadKey struct{}

type rawPayloadTransport struct {
	authorization string
	next          http.RoundTripper
}

func (w rawPayloadTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	x := r.Context().Value(rawPayloadKey{}).(*rawPayload)
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", w.authorization)
	if x.traceparent != "" {
		r.Header.Set("Traceparent", x.traceparent)
	}
	if err := x.input.ReplacePlaceholder(r); err != nil {
		return nil, err
	}
	response, err := w.next.RoundTrip(r)
	if err != nil || response.Header.Get("Content-Type") == "text/event-stream" {
		return response, err
	}
	defer response.Body.Close()
	body, err := httpwire.ReadBody(response.Body, response.ContentLength)
	if err != nil {
		return nil, err
	}
	body, x.data = a2aparts.ExtractDataParts(body)
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// Send implements client.Transport.
func (t *Transport) Send(ctx context.Context, m client.Message) ([]byte, error) {
	x := &rawPayload{traceparent: m.Traceparent}
	task, err := t.callSDK(context.WithValue(ctx, rawPayloadKey{}, x), m, x)
	if err != nil {
		return nil, findAPIError(err)
	}
	delegation, _ := task.Metadata["delegation"].(map[string]any)
	for _, artifact := range task.Artifacts {
		content, err := x.data.ReadContent(artifact.Parts, "")
		if err != nil {
			return nil, err
		}
		if len(content.Data) > 0 {
			delegation["result"] = content.Data[0]
		} else {
			delegation["result"] = a2aparts.WrapText(content.Field, content.Text)
		}
	}
	return json.Marshal(delegation)
}

func (t *Transport) callSDK(ctx context.Context, m client.Message, x *rawPayload) (*a2a.Task, error) {
	if m.Verb == schemas.VerbRequest {
		return t.sendRequest(ctx, m, x)
	}
	var get schemas.GetRequest
	switch err := json.Unmarshal(m.Data, &get); {
	case err != nil:
		return nil, err
	case m.Verb == schemas.VerbCancel:
		return t.sdk.CancelTask(ctx, &a2a.CancelTaskRequest{ID: a2a.TaskID(get.ID)})
	case m.Verb != schemas.VerbGet || get.Detail:
		return nil, errNoMethod
	case get.Wait > 0:
		t.waitUntilFinal(ctx, get)
	}
	return t.sdk.GetTask(ctx, &a2a.GetTaskRequest{ID: a2a.TaskID(get.ID)})
}

func (t *Transport) sendRequest(ctx context.Context, m client.Message, x *rawPayload) (*a2a.Task, error) {
	var r struct {
		Input    jsontext.Value `json:"input"`
		Task     string         `json:"task"`
		Context  string         `json:"context"`
		Wait     string         `json:"wait"`
		Metadata map[string]any `json:",embed"` //nolint:staticcheck // This JSON package has the option.
	}
	if err := json.Unmarshal(m.Data, &r, jsontext.AllowDuplicateNames(true)); err != nil {
		return nil, err
	}
	if r.Input == nil {
		r.Input = jsontext.Value("{}")
	}
	x.input = a2aparts.NewOutgoingData(r.Input)
	message := &a2a.Message{ID: m.Key, ContextID: r.Context, Role: a2a.MessageRoleUser, Metadata: r.Metadata, Parts: a2a.ContentParts{x.input.PlaceholderPart()}}
	if r.Task != "" {
		message.Parts = append(message.Parts, a2a.NewTextPart(r.Task))
	}
	result, err := t.sdk.SendMessage(ctx, &a2a.SendMessageRequest{Message: message, Config: &a2a.SendMessageConfig{ReturnImmediately: r.Wait == ""}})
	if err != nil {
		return nil, err
	}
	return result.(*a2a.Task), nil
}

// waitUntilFinal reads a task's stream until it closes, for whatever reason.
func (t *Transport) waitUntilFinal(ctx context.Context, get schemas.GetRequest) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(get.Wait))
	defer cancel()
	for _, err := range t.sdk.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: a2a.TaskID(get.ID)}) {
		if err != nil {
			return
		}
	}
}

// findAPIError finds Devir's own code in an A2A error.
func findAPIError(err error) error {
	if refusal, ok := errors.AsType[*a2a.Error](err); ok {
		if meta, _ := refusal.ErrorInfo().Value["metadata"].(map[string]string); meta["code"] != "" {
			return &schemas.Error{Code: schemas.ErrorCode(meta["code"]), Message: refusal.Message}
		}
	}
	return err
}

// Listen implements client.Transport.
func (*Transport) Listen(context.Context, func([]byte)) error { return nil }

// Close implements client.Transport.
func (t *Transport) Close() { t.pool.CloseIdleConnections() }
