package a2aserver

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/json/jsontext"
	"io"
	"iter"
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/internal/protocol/a2aparts"
	"github.com/devir-dev/devir/internal/protocol/rawjson"
	"github.com/devir-dev/devir/schemas"
)

// jsonRPCRequest is decoded with encoding/json, as in the SDK, so that both match member names alike.
type jsonRPCRequest struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
}

// routeByVersion passes a JSON-RPC request to legacy if its method is one of A2A 0.3, all of which
// contain a slash, and otherwise to current. Each handler refuses an A2A-Version other than its own.
func routeByVersion(current, legacy http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request jsonRPCRequest
		if r.Header.Get(a2a.SvcParamVersion) != string(a2a.Version) {
			_ = json.Unmarshal(getRequestContext(r.Context()).body, &request) // The SDK reports any error.
		}
		if !strings.Contains(request.Method, "/") {
			current.ServeHTTP(w, r)
			return
		}
		if request.lacksMessage() {
			// The SDK panics on a pushNotificationConfig without a message. With empty params, checkMessage reports what is missing.
			request.Params = json.RawMessage("{}")
			body, _ := json.Marshal(request) // It was read from JSON.
			r.Body = io.NopCloser(bytes.NewReader(body))
		}
		// The SDK sets no Content-Type on an error.
		w.Header().Set("Content-Type", modeJSON)
		legacy.ServeHTTP(w, r)
	})
}

// lacksMessage reports whether r is a message/send or message/stream without a message object.
func (r *jsonRPCRequest) lacksMessage() bool {
	var params struct{ Message *struct{} }
	return strings.HasPrefix(r.Method, "message/") && (json.Unmarshal(r.Params, &params) != nil || params.Message == nil)
}

// legacyHandler adapts handler's replies to A2A 0.3, where the SDK's conversion is not enough.
type legacyHandler struct{ handler }

func (h legacyHandler) SendMessage(ctx context.Context, req *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	result, err := h.handler.SendMessage(ctx, req)
	if task, ok := result.(*a2a.Task); ok {
		adaptArtifacts(task.Artifacts...)
	}
	return result, err
}

func (h legacyHandler) GetTask(ctx context.Context, req *a2a.GetTaskRequest) (*a2a.Task, error) {
	task, err := h.handler.GetTask(ctx, req)
	if err == nil {
		adaptArtifacts(task.Artifacts...)
	}
	return task, err
}

func (h legacyHandler) SendStreamingMessage(ctx context.Context, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return adaptStream(h.handler.SendStreamingMessage(ctx, req))
}

// SubscribeToTask also accepts a task that has ended, which only A2A 1.0 forbids.
func (legacyHandler) SubscribeToTask(ctx context.Context, req *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return adaptStream(streamTask(ctx, nil, func(rc *requestContext) (*schemas.Delegation, error) { return rc.findDelegation(ctx, req.ID) }))
}

// adaptStream adapts the artifacts of events, and ends the stream of an ended task with a status update, which 0.3 marks as final.
func adaptStream(events iter.Seq2[a2a.Event, error]) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		for event, err := range events {
			var final a2a.Event
			switch event := event.(type) {
			case *a2a.Task:
				adaptArtifacts(event.Artifacts...)
				if event.Status.State.Terminal() {
					final = &a2a.TaskStatusUpdateEvent{TaskID: event.ID, ContextID: event.ContextID, Status: event.Status, Metadata: event.Metadata}
				}
			case *a2a.TaskArtifactUpdateEvent:
				adaptArtifacts(event.Artifact)
			case *a2a.TaskStatusUpdateEvent:
				removeWaitingText(event)
			}
			if !yield(event, err) || final != nil && !yield(final, nil) {
				return
			}
		}
	}
}

// removeWaitingText removes the text that says what a submitted or working task waits for, since CrewAI
// joins the text of every status update into its answer. The worker's own progress message stays.
func removeWaitingText(event *a2a.TaskStatusUpdateEvent) {
	var d struct{ State schemas.State }
	encoded, _ := event.Metadata["delegation"].(jsontext.Value)
	_ = json.Unmarshal(encoded, &d) // convertToTask encoded it.
	if !d.State.IsFinal() && d.State != schemas.Running && d.State != schemas.AwaitingApproval {
		event.Status.Message = nil
	}
}

// adaptArtifacts rewrites each artifact of convertToArtifact that has a data part. The part becomes a map of raw members, since the
// SDK nests any other type under "value". Its JSON is repeated as a text part, since CrewAI, Mastra and Strands read only text.
func adaptArtifacts(artifacts ...*a2a.Artifact) {
	for _, artifact := range artifacts {
		result, isData := artifact.Parts[0].Data().(jsontext.Value)
		if !isData {
			continue
		}
		members := map[string]any{}
		for name, value := range rawjson.IterateChildren(result) {
			members[name] = value
		}
		duplicate := a2a.NewTextPart(string(result))
		duplicate.SetMeta(a2aparts.DuplicateKey, true)
		artifact.Parts = a2a.ContentParts{a2a.NewDataPart(members), duplicate}
	}
}
