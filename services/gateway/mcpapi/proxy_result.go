package mcpapi

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/protocol/mcptool"
	"github.com/devir-dev/devir/internal/protocol/rawjson"
	"github.com/devir-dev/devir/internal/truncate"
	"github.com/devir-dev/devir/schemas"
)

const (
	// delegationMetaKey names the delegation in the _meta of a result that Devir wrote, or added a note to.
	delegationMetaKey = "devir/delegation"
	// staleOutcomeAge is the age from which a replayed result says when it was produced.
	staleOutcomeAge = 5 * time.Minute
	// maxQuotedBytes bounds a reason or an input that a result quotes.
	maxQuotedBytes = 8 << 10

	retryAdvice = "Make exactly the same call again to get its outcome. That will neither ask anyone again nor run the tool twice."
)

// newFailureResult reports that the call has no known delegation state.
func newFailureResult(err error) mcp.Result {
	apiErr, ok := errors.AsType[*schemas.Error](err)
	if ok && apiErr.Code != schemas.CodeUnavailable {
		return newErrorResult(fmt.Sprintf("Devir refused this call (%s): %.*s", apiErr.Code, maxErrorRunes, apiErr.Message), nil)
	}
	return newErrorResult(fmt.Sprintf("The call was interrupted, and may still run: %.*s\n%s", maxErrorRunes, err.Error(), retryAdvice), nil)
}

func newErrorResult(text string, meta mcp.Meta) mcp.Result {
	return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: text}}, Meta: meta}
}

// newDelegationResult returns the result of a call to agent. Any state but completed is an error, so that no model takes it for success.
func newDelegationResult(d *schemas.Delegation, agent string) mcp.Result {
	summary := map[string]any{"id": d.ID, "state": d.State}
	if d.Erased {
		summary["erased"] = true
	}
	meta := mcp.Meta{delegationMetaKey: summary}
	notes := listNotes(d, agent)
	if d.State != schemas.Completed {
		return newErrorResult(strings.Join(append(describeIncomplete(d), notes...), "\n"), meta)
	}
	if d.Erased {
		return newErrorResult(fmt.Sprintf("Devir: this call has completed, but its result has been erased (delegation %s). "+
			"The tool did run, and the same call now runs it again. Tell your user.", d.ID), meta)
	}
	result := &rawToolResult{raw: mcptool.RestoreResult(d.Result)}
	if len(notes) > 0 {
		result.note, result.Meta = "Note from Devir: "+strings.Join(notes, " "), meta
	}
	return result
}

// describeIncomplete returns the lines that say where d stands, why, and what the model should do.
func describeIncomplete(d *schemas.Delegation) []string {
	status, advice := fmt.Sprintf("Devir: this call has ended as %s, without a result (delegation %s).", d.State, d.ID), ""
	switch {
	case !d.State.IsFinal():
		status = fmt.Sprintf("Devir: this call has no result yet (delegation %s). %s", d.ID, describeProgress(d))
		advice = "Tell your user, and do not change the arguments or work around it. " + retryAdvice
		if d.State == schemas.Stuck {
			advice = "The tool may or may not have run, and it will not run again unless that person says so. " + advice
		}
	case d.Attempt > 0 && d.State != schemas.Declined:
		advice = "The tool was started, so it may have had an effect. Check that before you call it again, since the same call now runs it again."
	case d.Verdict != nil && d.Verdict.Kind == schemas.VerdictInvalid:
		advice = "The tool did not run. Correct the arguments, and call it again."
	case d.State == schemas.Denied || d.State == schemas.Cancelled:
		advice = "The tool did not run. Do not work around this, but tell your user."
	default:
		advice = "The tool did not run. The same call is now a new request."
	}
	if d.Reason == nil {
		return []string{status, advice}
	}
	return []string{status, fmt.Sprintf("Reason (%s): %s", d.Reason.Code, truncate.BytesWithEllipsis(d.Reason.Message, maxQuotedBytes)), advice}
}

// describeProgress says what the open delegation d waits for.
func describeProgress(d *schemas.Delegation) string {
	switch {
	case d.Waiting == nil:
		return fmt.Sprintf("It is %s.", d.State)
	case len(d.WaitingFor) > 0 && !d.Waiting.Until.IsZero():
		return fmt.Sprintf("It is %s, and is waiting for %s, until %s.", d.State, d.Waiting.For, d.Waiting.Until.UTC().Format(time.RFC3339))
	case d.State == schemas.Running && d.Message != "":
		return "It is running: " + truncate.BytesWithEllipsis(d.Message, schemas.MaxShortTextBytes)
	}
	return fmt.Sprintf("It is %s, and is waiting for %s.", d.State, d.Waiting.For)
}

// listNotes returns the ways in which d differs from a call to agent that ran just now with the model's arguments.
func listNotes(d *schemas.Delegation, agent string) (notes []string) {
	if d.Edited {
		notes = append(notes, fmt.Sprintf("An approver edited the arguments of this call, to %s.", truncate.BytesWithEllipsis(string(d.Input), maxQuotedBytes)))
	}
	if keyword.FoldCase(d.To) != keyword.FoldCase(agent) {
		notes = append(notes, fmt.Sprintf("The call was redirected to %s.", d.To))
	}
	if d.Replayed && time.Since(d.Closed) >= staleOutcomeAge {
		notes = append(notes, fmt.Sprintf("This is the outcome, from %s, of your earlier identical call. The same call is now a new request.",
			d.Closed.UTC().Format(time.RFC3339)))
	}
	return notes
}

// rawToolResult is a CallToolResult as JSON. The SDK's type would drop unknown members and reject unknown content blocks.
type rawToolResult struct {
	mcp.ResultBase
	raw jsontext.Value
	// note, if not empty, is appended to the content as a text block.
	note string
}

// MarshalJSON implements json.Marshaler. It adds r.Meta and r.note to r.raw.
func (r *rawToolResult) MarshalJSON() ([]byte, error) {
	var content []jsontext.Value
	meta := map[string]any{}
	result := []byte("{")
	for name, member := range rawjson.IterateChildren(r.raw) {
		switch name {
		case "content":
			for _, block := range rawjson.IterateChildren(member) {
				content = append(content, block)
			}
		case "_meta":
			for key, value := range rawjson.IterateChildren(member) {
				meta[key] = value
			}
		case "resultType", "inputRequests", "requestState":
			// These would ask the client to repeat the call.
		default:
			result = rawjson.AppendMember(result, name, member)
		}
	}
	if r.note != "" {
		content = append(content, fmt.Appendf(nil, `{"type":"text","text":%s}`, []byte(rawjson.QuoteString(r.note))))
	}
	maps.Copy(meta, r.Meta)
	added := struct {
		Content    []jsontext.Value `json:"content"`
		Meta       map[string]any   `json:"_meta,omitempty"`
		ResultType string           `json:"resultType,omitzero"`
		Others     jsontext.Value   `json:",embed"`
	}{Content: content, Meta: meta, Others: append(result, '}')}
	// The SDK adds the server's identity exactly if the protocol version also requires resultType.
	if r.Meta[mcp.MetaKeyServerInfo] != nil {
		added.ResultType = "complete"
	}
	return json.Marshal(added)
}
