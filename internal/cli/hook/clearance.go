package hook

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/protocol/rawjson"
	"github.com/devir-dev/devir/schemas"
)

// maxRequestCount bounds the requests for one tool call. It needs another whenever an identical call has used the clearance.
const maxRequestCount = 64

// requestClearance handles PreToolUse.
func (h Hook) requestClearance(ctx context.Context, event *Event) (*Output, error) {
	request := schemas.Request{
		To: h.Agent, Skill: event.ToolName, Input: event.ToolInput, Parent: schemas.InheritParent,
		Execute: true, Executor: event.getExecutorPrefix(), Once: true, Attach: true,
	}
	if event.Directory != "" {
		// Approvers see the task, and a call in another directory does not attach.
		request.Task = "Working directory: " + event.Directory
	}
	digest := schemas.HashSecret(fmt.Sprintf("%q %q %q %s", request.To, request.Skill, request.Task, request.Input))[:16]
	for index := range maxRequestCount {
		d, err := h.waitForStart(ctx, request, fmt.Sprintf("%s-%s-%d", request.Executor, digest, index))
		switch {
		case err != nil:
			return nil, err
		case d.Started:
			return h.allowCall(ctx, event, d)
		case d.Attempt == 0:
			return h.denyCall(ctx, d), nil
		}
	}
	return nil, fmt.Errorf("identical calls used each of %d clearances", maxRequestCount)
}

// waitForStart sends request, and returns its delegation once that has started or ended, or at h.WaitUntil.
func (h Hook) waitForStart(ctx context.Context, request schemas.Request, key string) (*schemas.Delegation, error) {
	d, err := h.Client.Delegate(ctx, request, client.Key(key))
	for err == nil && d.Attempt == 0 && !d.State.IsFinal() {
		timeout := time.Until(h.WaitUntil).Truncate(time.Millisecond)
		if timeout <= 0 {
			break
		}
		d, err = h.Client.WaitToExecute(ctx, d, request.Executor, schemas.Duration(timeout))
	}
	return d, err
}

// allowCall returns the Output for the started job. It bypasses the coding agent's permission prompt only for an input that
// an approver wrote.
func (h Hook) allowCall(ctx context.Context, event *Event, job *schemas.Delegation) (*Output, error) {
	if bytes.Equal(rawjson.Canonicalize(job.Input), rawjson.Canonicalize(event.ToolInput)) {
		return nil, nil
	}
	detail, err := h.Client.GetDetail(ctx, job.ID)
	if err != nil {
		return nil, err
	}
	// Without an edit, the policy has filled in defaults or dropped members.
	output := &Output{decision{EventName: preToolUse, UpdatedInput: job.Input}}
	if slices.ContainsFunc(detail.Timeline, func(entry schemas.TimelineEntry) bool { return entry.Event == schemas.RequestEdited }) {
		output.Specific.Permission = "allow"
		output.Specific.Reason = fmt.Sprintf("An approver edited and approved this call in Devir (delegation %s).", job.ID)
		output.Specific.Context = output.Specific.Reason + " The tool runs with the edited input, not the one that you gave."
	}
	return output, nil
}

// denyCall returns the Output for d, which has not started.
func (h Hook) denyCall(ctx context.Context, d *schemas.Delegation) *Output {
	reason := fmt.Sprintf("Devir has not allowed this call, and the tool did not run. Delegation %s is %s.", d.ID, d.State)
	if d.Reason != nil {
		reason += " " + d.Reason.Message
	}
	if d.State.IsFinal() {
		reason += " Do not work around this."
		// If this fails, the next identical call gets the same denial.
		_ = h.Client.Acknowledge(ctx, d.ID)
	} else if d.Waiting != nil {
		reason += fmt.Sprintf(" It waits for %s. To keep waiting, make the same call again with exactly the same input: that does not ask twice.", d.Waiting.For)
	}
	return &Output{decision{EventName: preToolUse, Permission: "deny", Reason: reason}}
}
