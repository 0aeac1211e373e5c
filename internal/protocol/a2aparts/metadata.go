package a2aparts

import (
	"slices"
	"strings"
)

// Metadata keys that Devir sets on a text part.
const (
	// FieldKey names the result field whose value the part is.
	FieldKey = "field"
	// DuplicateKey is true for a part that only repeats the message's skill and data part as text.
	DuplicateKey = "devir_duplicate"
)

// traceTypes are the values of a `type` key that mark a model's reasoning or its use of a tool.
var traceTypes = []string{
	"function_call", "function_response", "function_result", "executable_code", "code_execution_result",
	"tool_call", "tool_use", "tool_result", "tool_response", "thought", "thinking", "reasoning", "text_reasoning",
}

// IsTrace reports whether the metadata of a part, an artifact or a message marks it as reasoning or as a tool's trace.
// A2A defines no such marker. Frameworks use the keys `thought` and `type`, bare or after their own prefix, as in adk_thought.
func IsTrace(metadata map[string]any) bool {
	for key, value := range metadata {
		text, _ := value.(string)
		switch key[strings.LastIndex(key, "_")+1:] {
		case "thought":
			if value == true || strings.EqualFold(text, "true") {
				return true
			}
		case "type":
			if slices.Contains(traceTypes, strings.ToLower(text)) {
				return true
			}
		}
	}
	return false
}
