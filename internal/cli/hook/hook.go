// Package hook governs a coding agent's own tools, in the hook format of Claude Code.
//
// Each event is handled by a new process. PreToolUse starts a job whose executor is derived from the session and
// tool_use_id, and later events find that job by its executor, so the processes share no files.
package hook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/schemas"
)

// maxEventBytes bounds the JSON of one event, which includes the tool's whole response.
const maxEventBytes = 256 << 20

// The values of Event.Name that Handle accepts.
const (
	preToolUse         = "PreToolUse"
	postToolUse        = "PostToolUse"
	postToolUseFailure = "PostToolUseFailure"
	permissionDenied   = "PermissionDenied"
	stop               = "Stop"
	subagentStop       = "SubagentStop"
	sessionEnd         = "SessionEnd"
)

// Event is the JSON that a coding agent writes to a hook's stdin.
type Event struct {
	Name      string `json:"hook_event_name"`
	SessionID string `json:"session_id"`
	// SubagentID is empty for the main agent of a session.
	SubagentID string `json:"agent_id"`
	Directory  string `json:"cwd"`

	ToolUseID    string         `json:"tool_use_id"`
	ToolName     string         `json:"tool_name"`
	ToolInput    jsontext.Value `json:"tool_input"`
	ToolResponse jsontext.Value `json:"tool_response"`
	// Error is set for PostToolUseFailure, and Reason for PermissionDenied.
	Error  jsontext.Value `json:"error"`
	Reason jsontext.Value `json:"reason"`
}

// ReadEvent reads and validates one event. A tool's response may have invalid UTF-8, but a call that has yet to run may not.
func ReadEvent(r io.Reader) (*Event, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxEventBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading stdin: %w", err)
	}
	if len(data) > maxEventBytes {
		return nil, fmt.Errorf("the event on stdin exceeds %d MiB", maxEventBytes>>20)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	event := &Event{}
	err = json.Unmarshal(data, event, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return nil, fmt.Errorf("stdin is not the JSON of a hook event: %w", err)
	}
	switch {
	case event.EndsTurn():
	case event.Name != preToolUse && event.Name != postToolUse && event.Name != postToolUseFailure && event.Name != permissionDenied:
		return nil, fmt.Errorf("hook_event_name is %.64q, which is not supported: see `devir hook --help`", event.Name)
	case event.ToolName == "" || event.ToolUseID == "":
		return nil, fmt.Errorf("the %s event needs tool_name and tool_use_id", event.Name)
	case event.Name == preToolUse && event.ToolInput.Kind() != jsontext.KindBeginObject:
		return nil, errors.New("tool_input must be a JSON object")
	case event.Name == preToolUse && !jsontext.Value(data).IsValid():
		return nil, errors.New("the event has invalid UTF-8 or a duplicate member name")
	}
	return event, nil
}

// EndsTurn reports whether e says that an agent has stopped. For such an event, exit status 2 would make the agent continue.
func (e *Event) EndsTurn() bool {
	return e.Name == stop || e.Name == subagentStop || e.Name == sessionEnd
}

// getExecutorPrefix returns the prefix of the executors that e concerns: those of its session for SessionEnd, those of its
// agent for Stop and SubagentStop, and otherwise the whole executor of its tool call.
func (e *Event) getExecutorPrefix() string {
	hashPart := func(part string) string { return schemas.HashSecret(part)[:16] }
	prefix := "hook-" + hashPart(e.SessionID)
	if e.Name != sessionEnd {
		prefix += "-" + hashPart(e.SubagentID)
	}
	if !e.EndsTurn() {
		prefix += "-" + hashPart(e.ToolUseID)
	}
	return prefix
}

// Hook handles the events of one coding agent, which is Client's caller.
type Hook struct {
	Client *client.Client
	// Agent is the in_process agent whose skills are the tools.
	Agent string
	// WaitUntil is when PreToolUse stops waiting for a person or a slot.
	WaitUntil time.Time
}

// Output is the JSON that a PreToolUse hook prints.
type Output struct {
	Specific decision `json:"hookSpecificOutput"`
}

type decision struct {
	EventName string `json:"hookEventName"`
	// Permission is allow, deny or "", which leaves the decision to the coding agent's own settings.
	Permission   string         `json:"permissionDecision,omitzero"`
	Reason       string         `json:"permissionDecisionReason,omitzero"`
	UpdatedInput jsontext.Value `json:"updatedInput,omitzero"`
	// Context is text that the model gets with the tool's result.
	Context string `json:"additionalContext,omitzero"`
}

// Handle carries out event, and returns the Output to print, or nil for none. After an error, the tool must not run.
func (h Hook) Handle(ctx context.Context, event *Event) (*Output, error) {
	switch event.Name {
	case preToolUse:
		return h.requestClearance(ctx, event)
	case postToolUse:
		return nil, h.submitResponse(ctx, event)
	case postToolUseFailure:
		return nil, h.failJobs(ctx, event, cmp.Or(decodeText(event.Error), "The tool failed."))
	case permissionDenied:
		return nil, h.failJobs(ctx, event, "The coding agent denied the call, so the tool did not run. "+decodeText(event.Reason))
	}
	return nil, h.failJobs(ctx, event, "The coding agent stopped without reporting a result. Its user may have refused or interrupted the call.")
}
