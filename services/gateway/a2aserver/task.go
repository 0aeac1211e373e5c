package a2aserver

import (
	"cmp"
	"encoding/json/jsontext"
	"strconv"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/internal/protocol/a2aparts"
	"github.com/devir-dev/devir/schemas"
)

// taskStates maps an approval to AUTH_REQUIRED, the only state in which a blocking call returns while the task continues without further input.
var taskStates = map[schemas.State]a2a.TaskState{
	schemas.Requested:        a2a.TaskStateSubmitted,
	schemas.AwaitingApproval: a2a.TaskStateAuthRequired,
	schemas.Queued:           a2a.TaskStateSubmitted,
	schemas.Running:          a2a.TaskStateWorking,
	schemas.InReview:         a2a.TaskStateWorking,
	schemas.Stuck:            a2a.TaskStateWorking,
	schemas.Completed:        a2a.TaskStateCompleted,
	schemas.Denied:           a2a.TaskStateRejected,
	schemas.Declined:         a2a.TaskStateRejected,
	schemas.Failed:           a2a.TaskStateFailed,
	schemas.Cancelled:        a2a.TaskStateCanceled,
	schemas.Expired:          a2a.TaskStateFailed,
}

func getContextID(d *schemas.Delegation) string { return cmp.Or(d.Context, d.ID) }

// convertToTask converts d. historyLength is the caller's limit on the history, or nil for no limit.
func convertToTask(d *schemas.Delegation, historyLength *int) *a2a.Task {
	task := &a2a.Task{
		ID: a2a.TaskID(d.ID), ContextID: getContextID(d),
		Status: a2a.TaskStatus{State: taskStates[d.State]}, Metadata: map[string]any{"delegation": encodeWithoutContent(*d)},
	}
	if d.State.IsFinal() {
		task.Status.Timestamp = &d.Closed
	}
	if text := formatStatusText(d); text != "" {
		task.Status.Message = &a2a.Message{
			ID: d.ID + ":" + strconv.Itoa(d.Revision), TaskID: task.ID, ContextID: task.ContextID,
			Role: a2a.MessageRoleAgent, Parts: a2a.ContentParts{a2a.NewTextPart(text)},
		}
		// Some clients read only artifacts and history, and these are the states in which a blocking send returns without an artifact.
		isOutcome := d.State == schemas.AwaitingApproval || d.State.IsFinal() && d.State != schemas.Completed
		if isOutcome && (historyLength == nil || *historyLength > 0) {
			task.History = []*a2a.Message{task.Status.Message}
		}
	}
	if d.State == schemas.Completed && d.Result != nil {
		task.Artifacts = []*a2a.Artifact{convertToArtifact(d.Result)}
	}
	return task
}

// encodeWithoutContent returns d's JSON without the input, task, result and cursor.
func encodeWithoutContent(d schemas.Delegation) jsontext.Value {
	d.Input, d.Task, d.Result, d.Cursor = nil, "", nil, ""
	encoded, _ := schemas.Marshal(d) // It was read from JSON.
	return encoded
}

// convertToArtifact returns exactly one part, since clients concatenate all of them: text if result is one text field, and otherwise data.
func convertToArtifact(result jsontext.Value) *a2a.Artifact {
	part := a2a.NewDataPart(result)
	if field, text := a2aparts.UnwrapText(result); text != "" {
		part = a2a.NewTextPart(text)
		part.SetMeta(a2aparts.FieldKey, field)
	}
	return &a2a.Artifact{ID: "result", Name: "result", Parts: a2a.ContentParts{part}}
}

func formatStatusText(d *schemas.Delegation) string {
	switch {
	case d.State == schemas.Running:
		return d.Message
	case d.State.IsFinal() && d.Reason != nil:
		return d.Reason.Message
	case d.State.IsFinal() || d.Waiting == nil:
		return ""
	case len(d.WaitingFor) == 0:
		return "It waits for " + d.Waiting.For + "."
	}
	return "It waits for " + d.Waiting.For + ", until " + d.Waiting.Until.Format(time.RFC3339) +
		". Devir has asked, so there is nothing for you to do but subscribe to the task, or get it later."
}

// buildUpdateEvents returns the events for the change from before to d. A lease renewal produces none.
func buildUpdateEvents(before, d *schemas.Delegation) (events []a2a.Event) {
	if before.State == d.State && formatStatusText(before) == formatStatusText(d) {
		return nil
	}
	task := convertToTask(d, nil)
	for _, artifact := range task.Artifacts {
		events = append(events, &a2a.TaskArtifactUpdateEvent{TaskID: task.ID, ContextID: task.ContextID, Artifact: artifact, LastChunk: true})
	}
	return append(events, &a2a.TaskStatusUpdateEvent{TaskID: task.ID, ContextID: task.ContextID, Status: task.Status, Metadata: task.Metadata})
}
