package a2a

import (
	"context"
	"encoding/json/jsontext"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/protocol/a2aparts"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/connector"
	"github.com/devir-dev/devir/services/connector/outbound"
)

// maxHistoryLength is how many of a task's last messages are searched for its answer. Those after the answer may be traces.
const maxHistoryLength = 16

// taskStates lacks the states that are connector.TaskRunning. AUTH_REQUIRED is one, since the task can be authorised elsewhere.
var taskStates = map[a2a.TaskState]connector.TaskState{
	a2a.TaskStateCompleted:     connector.TaskCompleted,
	a2a.TaskStateRejected:      connector.TaskDeclined,
	a2a.TaskStateFailed:        connector.TaskFailed,
	a2a.TaskStateCanceled:      connector.TaskCancelled,
	a2a.TaskStateInputRequired: connector.TaskNeedsInput,
}

// task implements connector.Task with one reply of the server.
type task struct {
	transport *Transport
	reply     *a2a.Task
	data      *callData
}

func (t *task) ID() string                 { return string(t.reply.ID) }
func (t *task) State() connector.TaskState { return taskStates[t.reply.Status.State] }

// ReadMessage fetches the history if the task has ended without a status text.
func (t *task) ReadMessage(ctx context.Context) string {
	text := t.readStatusText()
	if text == "" && t.State() != connector.TaskRunning {
		return t.fetchWithHistory(ctx).readStatusText()
	}
	return text
}

// ReadResult fetches the history if the reply has no answer.
func (t *task) ReadResult(ctx context.Context, p *policy.Policy, skill string) (jsontext.Value, error) {
	answer, err := t.readAnswer()
	if err == nil && answer.IsEmpty() && t.ID() != "" {
		// If the call fails, buildResult reports the required fields that are missing.
		answer, err = t.fetchWithHistory(ctx).readAnswer()
	}
	if err != nil {
		return nil, err
	}
	return newResultSchema(p, skill).buildResult(answer)
}

// ReadUsage implements connector.UsageReader.
func (t *task) ReadUsage() (*schemas.Usage, error) {
	usage := t.reply.Metadata[schemas.UsageMetadataKey]
	if usage == nil {
		return nil, nil
	}
	text, err := schemas.Marshal(usage)
	if err != nil {
		return nil, err
	}
	return schemas.ParseUsage(text)
}

// fetchWithHistory returns t itself if the call fails, or the task's state has changed.
func (t *task) fetchWithHistory(ctx context.Context) *task {
	fetched, err := t.transport.fetchTask(ctx, t.ID(), maxHistoryLength)
	if err != nil || fetched.State() != t.State() {
		return t
	}
	return fetched
}

// readStatusText returns the text of the task's status or, once the task has ended, of its last agent message.
func (t *task) readStatusText() string {
	content, _ := t.readMessageContent(t.reply.Status.Message) // An unreadable status counts as empty.
	if content.IsEmpty() && t.State() != connector.TaskRunning {
		content, _ = t.readLastAgentMessage()
	}
	return content.Text
}

// readAnswer returns the content of the task's artifacts, or else of its status, or else of its last agent message.
func (t *task) readAnswer() (a2aparts.Content, error) {
	answer, err := t.readArtifacts()
	if err == nil && answer.IsEmpty() {
		answer, err = t.readMessageContent(t.reply.Status.Message)
	}
	if err == nil && answer.IsEmpty() {
		answer, err = t.readLastAgentMessage()
	}
	return answer, err
}

// readArtifacts concatenates the text parts of one artifact, which are the chunks
// of a stream, and puts a line break between the texts of different artifacts.
func (t *task) readArtifacts() (a2aparts.Content, error) {
	var (
		all        a2aparts.Content
		text       strings.Builder
		previousID a2a.ArtifactID
	)
	for _, artifact := range t.reply.Artifacts {
		if artifact == nil || a2aparts.IsTrace(artifact.Metadata) {
			continue
		}
		content, err := t.data.received.ReadContent(artifact.Parts, "")
		if err != nil {
			return all, err
		}
		all.Data, all.FileCount = append(all.Data, content.Data...), all.FileCount+content.FileCount
		if content.Text == "" {
			continue
		}
		if text.Len() > 0 && (artifact.ID == "" || artifact.ID != previousID) {
			text.WriteByte('\n')
		}
		text.WriteString(content.Text)
		previousID, all.Field = artifact.ID, content.Field
	}
	// The RoundTripper has redacted each chunk, but a credential can span two of them.
	all.Text = outbound.RedactSecret(text.String(), t.data.secret)
	return all, nil
}

// readMessageContent puts a line break between text parts, as the A2A SDKs do. Only an artifact can be streamed in
// chunks, so each part of a message is complete, and concatenating "Pay 12" and "50 EUR" would invent an amount.
func (t *task) readMessageContent(message *a2a.Message) (a2aparts.Content, error) {
	if message == nil || a2aparts.IsTrace(message.Metadata) {
		return a2aparts.Content{}, nil
	}
	content, err := t.data.received.ReadContent(message.Parts, "\n")
	content.Text = outbound.RedactSecret(content.Text, t.data.secret)
	return content, err
}

func (t *task) readLastAgentMessage() (a2aparts.Content, error) {
	for _, message := range slices.Backward(t.reply.History) {
		if message == nil || message.Role != a2a.MessageRoleAgent {
			continue
		}
		content, err := t.readMessageContent(message)
		if err != nil || !content.IsEmpty() {
			return content, err
		}
	}
	return a2aparts.Content{}, nil
}
