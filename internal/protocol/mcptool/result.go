// Package mcptool calls the tools of an MCP server, and converts between tools and skills.
//
// Names are not translated: a skill has its tool's name, and a request's input is the call's arguments.
//
// A delegation's result has the members of the tool's structuredContent, which rules read, and
// EnvelopeField, which holds the CallToolResult as the server sent it.
package mcptool

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/protocol/rawjson"
	"github.com/devir-dev/devir/schemas"
)

// EnvelopeField is the member of a result that holds the CallToolResult. A skill that has other result fields must declare it.
const EnvelopeField = schemas.MCPResultField

// isOwnField reports whether name is not EnvelopeField. Field names are case-insensitive.
func isOwnField(name string) bool { return !strings.EqualFold(name, EnvelopeField) }

// toolResult is the part of a CallToolResult that this package reads.
type toolResult struct {
	Content []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	} `json:"content"`
	StructuredContent jsontext.Value `json:"structuredContent"`
	IsError           bool           `json:"isError"`
}

func parseToolResult(raw jsontext.Value) (result toolResult, err error) {
	err = json.Unmarshal(raw, &result)
	if err == nil && result.Content == nil && result.StructuredContent == nil {
		err = errors.New("it has neither content nor structuredContent")
	}
	return result, err
}

// joinText returns the text blocks, separated by line breaks.
func (r toolResult) joinText() string {
	var texts []string
	for _, block := range r.Content {
		if block.Type == "text" {
			texts = append(texts, block.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// ToolError is an error that the server reported for a call. The tool may have had side effects.
type ToolError struct{ Message string }

func (e *ToolError) Error() string { return "the tool reported an error: " + e.Message }

// BuildResult converts raw, a CallToolResult, to a result of skill. It returns a *ToolError for a result
// with isError that skill cannot hold, because it takes no EnvelopeField or requires other fields.
func BuildResult(raw jsontext.Value, skill schemas.OwnSkill) (jsontext.Value, error) {
	parsed, err := parseToolResult(raw)
	if err != nil {
		return nil, fmt.Errorf("the reply is not a tool result: %w", err)
	}
	schema := parseSchema(skill.Result)
	takesEnvelope := skill.KeepsExtraFields || schema.hasProperty(EnvelopeField)
	if parsed.IsError && (!takesEnvelope || slices.ContainsFunc(schema.Required, isOwnField)) {
		return nil, &ToolError{parsed.joinText()}
	}
	fields := schema.extractFields(parsed)
	result := []byte("{")
	for name, member := range rawjson.IterateChildren(fields) {
		// Without the envelope, undeclared members stay, so that the policy's extra_fields decides about them.
		if isOwnField(name) && (!takesEnvelope || skill.KeepsExtraFields || schema.hasProperty(name)) {
			result = rawjson.AppendMember(result, name, member)
		}
	}
	// Output that fits no field is not discarded here either.
	if takesEnvelope || fields == nil && len(parsed.Content) > 0 {
		result = rawjson.AppendMember(result, EnvelopeField, raw)
	}
	return append(result, '}'), nil
}

// ShouldFailAttempt reports whether err is a *ToolError, and a failed job of skill is final. With retries a
// failure would repeat the tool's side effects, so the job must be escalated instead.
func ShouldFailAttempt(err error, skill schemas.OwnSkill) bool {
	_, isToolError := errors.AsType[*ToolError](err)
	return isToolError && skill.Retries == 0
}

// RestoreResult returns the CallToolResult for a delegation's result: its EnvelopeField if
// it has one, and otherwise the result itself, as structuredContent and as text.
func RestoreResult(result jsontext.Value) jsontext.Value {
	if len(result) == 0 {
		result = jsontext.Value("{}")
	}
	for name, member := range rawjson.IterateChildren(result) {
		if name != EnvelopeField {
			continue
		}
		if _, err := parseToolResult(member); err == nil {
			return member
		}
	}
	return fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}],"structuredContent":%s}`, []byte(rawjson.QuoteString(string(result))), []byte(result))
}

// removeHopMembers removes from a CallToolResult what describes the connection to the server, and not the call.
func removeHopMembers(raw jsontext.Value) jsontext.Value {
	result := []byte("{")
	for name, member := range rawjson.IterateChildren(raw) {
		if name == "_meta" && member.Kind() == '{' {
			member = removeServerInfo(member)
		}
		if name != "resultType" && member != nil {
			result = rawjson.AppendMember(result, name, member)
		}
	}
	return append(result, '}')
}

// removeServerInfo returns nil if meta has no other member.
func removeServerInfo(meta jsontext.Value) jsontext.Value {
	kept := []byte("{")
	for name, member := range rawjson.IterateChildren(meta) {
		if name != "io.modelcontextprotocol/serverInfo" {
			kept = rawjson.AppendMember(kept, name, member)
		}
	}
	if len(kept) == 1 {
		return nil
	}
	return append(kept, '}')
}
