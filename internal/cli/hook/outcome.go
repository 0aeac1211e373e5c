package hook

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/truncate"
	"github.com/devir-dev/devir/schemas"
)

const (
	// maxResultBytes bounds the result that is submitted for a tool_response.
	maxResultBytes = 256 << 10
	// minStringBytes is the shortest length to which a result's strings are truncated.
	minStringBytes = 256
	// maxSearchedJobs bounds the search for a job that is no longer running.
	maxSearchedJobs = 200
)

// omittedResult replaces a tool_response that cannot be submitted.
var omittedResult = jsontext.Value(`{"omitted":"The tool ran, but its response is too large, too deeply nested or has a duplicate member name."}`)

// submitResponse handles PostToolUse.
func (h Hook) submitResponse(ctx context.Context, event *Event) error {
	job, err := h.findJob(ctx, event)
	if err != nil {
		return err
	}
	key := client.Key("hook-result-" + job.ID)
	_, err = h.Client.Complete(ctx, job, buildResult(event.ToolResponse), key)
	if slices.Contains([]schemas.ErrorCode{schemas.CodeMalformed, schemas.CodeTooLarge, schemas.CodeTooNested, schemas.CodeBadRequest}, client.CodeOf(err)) {
		_, err = h.Client.Complete(ctx, job, omittedResult, key)
	}
	return err
}

// failJobs fails each running job that event concerns.
func (h Hook) failJobs(ctx context.Context, event *Event, message string) error {
	jobs, err := h.listRunningJobs(ctx, event)
	for _, job := range jobs {
		_, failErr := h.Client.Fail(ctx, job, truncate.BytesWithEllipsis(message, schemas.MaxTextBytes/2))
		if client.CodeOf(failErr) != schemas.CodeStaleAttempt {
			err = errors.Join(err, failErr)
		}
	}
	return err
}

// listRunningJobs returns the running jobs that event concerns, newest first.
func (h Hook) listRunningJobs(ctx context.Context, event *Event) ([]*schemas.Delegation, error) {
	filter, prefix := schemas.Filter{From: h.Client.ID(), To: h.Agent, State: schemas.Running}, event.getExecutorPrefix()
	jobs, err := client.Collect(h.Client.ListDelegations(ctx, schemas.ListRequest{Filter: filter, Open: true}), 0)
	return slices.DeleteFunc(jobs, func(job *schemas.Delegation) bool { return !strings.HasPrefix(job.Executor, prefix) }), err
}

// findJob returns the job of event's tool call. It may have ended while the tool ran, and its result is then recorded as late.
func (h Hook) findJob(ctx context.Context, event *Event) (*schemas.Delegation, error) {
	running, err := h.listRunningJobs(ctx, event)
	if err != nil {
		return nil, err
	}
	if len(running) > 0 {
		return running[0], nil
	}
	filter, executor, jobCount := schemas.Filter{From: h.Client.ID(), To: h.Agent, Skill: event.ToolName}, event.getExecutorPrefix(), 0
	for job, err := range h.Client.ListDelegations(ctx, schemas.ListRequest{Filter: filter}) {
		if err != nil || job.Executor == executor {
			return job, err
		}
		if job.State.IsFinal() {
			jobCount++
		}
		if jobCount == maxSearchedJobs {
			break
		}
	}
	return nil, fmt.Errorf("no job has the tool_use_id %.64q, so its result was not recorded: check that this hook also runs for %s", event.ToolUseID, preToolUse)
}

// buildResult returns response as a JSON object of at most maxResultBytes, with valid UTF-8.
func buildResult(response jsontext.Value) jsontext.Value {
	switch response.Kind() {
	case jsontext.KindInvalid, jsontext.KindNull:
		return nil
	case jsontext.KindBeginObject:
	default:
		response = slices.Concat([]byte(`{"output":`), response, []byte("}"))
	}
	for maxStringBytes := maxResultBytes; maxStringBytes >= minStringBytes; maxStringBytes /= 2 {
		var err error
		response, err = truncateStrings(response, maxStringBytes)
		if err != nil {
			break
		}
		if len(response) <= maxResultBytes {
			return response
		}
	}
	return omittedResult
}

// truncateStrings copies value, with each string as valid UTF-8 of about maxBytes at most.
func truncateStrings(value jsontext.Value, maxBytes int) (jsontext.Value, error) {
	var output bytes.Buffer
	decoder, encoder := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowInvalidUTF8(true)), jsontext.NewEncoder(&output)
	for {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return bytes.TrimSpace(output.Bytes()), nil
		}
		if err != nil {
			return nil, err
		}
		if token.Kind() == jsontext.KindString {
			token = jsontext.String(truncate.BytesWithEllipsis(token.String(), maxBytes))
		}
		if err := encoder.WriteToken(token); err != nil {
			return nil, err
		}
	}
}

// decodeText returns the text of a JSON string, or the JSON of any other value, as valid UTF-8.
func decodeText(value jsontext.Value) string {
	text := []byte(value)
	if value.Kind() == jsontext.KindString {
		text, _ = jsontext.AppendUnquote(nil, value) // It reports invalid UTF-8, and replaces it.
	}
	return strings.ToValidUTF8(string(text), "\ufffd")
}
