package a2aserver

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"maps"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/clock"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/protocol/a2aparts"
	"github.com/devir-dev/devir/schemas"
)

// unnamedSkill is the skill of a message that names none and goes to an agent outside the caller's list, so that its denial is recorded.
const unnamedSkill = "unnamed"

// messageMetadata holds the members of a message's metadata that Devir reads.
type messageMetadata struct {
	Skill     string            `json:"skill"`
	Parent    string            `json:"parent"`
	Urgency   schemas.Urgency   `json:"urgency"`
	Estimate  *schemas.Duration `json:"estimate"`
	Resources []string          `json:"resources"`
	Deadline  *time.Time        `json:"deadline"`
	Fresh     bool              `json:"fresh"`
	// SkillID is CrewAI's name for Skill.
	SkillID string `json:"skill_id"`
}

func (rc *requestContext) submitMessage(ctx context.Context, req *a2a.SendMessageRequest) (*schemas.Delegation, error) {
	if err := rc.checkMessage(ctx, req); err != nil {
		return nil, err
	}
	request, err := rc.parseMetadata(req.Message)
	if err == nil {
		err = rc.readParts(ctx, request, req.Message.Parts)
	}
	if err != nil {
		return nil, err
	}
	d, err := rc.Delegate(ctx, *request, client.Key(req.Message.ID), client.Traceparent(rc.traceparent))
	return d, convertError(err, nil)
}

func (rc *requestContext) checkMessage(ctx context.Context, req *a2a.SendMessageRequest) error {
	switch m := req.Message; {
	case m == nil || m.ID == "" || len(m.Parts) == 0 || m.Role != a2a.MessageRoleUser:
		return newInvalidParamsError("The message needs a messageId, the role ROLE_USER (user in A2A 0.3) and at least one part.")
	case req.Config != nil && req.Config.PushConfig != nil:
		return errPushUnsupported
	case m.TaskID != "":
		if _, err := rc.findDelegation(ctx, m.TaskID); err != nil {
			return err
		}
		return a2a.NewError(a2a.ErrUnsupportedOperation,
			"A task takes no further messages, and only people can approve one. Subscribe to it, or leave taskId out for a new task.")
	}
	return nil
}

func (rc *requestContext) parseMetadata(m *a2a.Message) (*schemas.Request, error) {
	var meta messageMetadata
	// Clients that fill in every key send "" for one that has no value.
	maps.DeleteFunc(m.Metadata, func(_ string, value any) bool { return value == "" })
	encoded, err := json.Marshal(m.Metadata)
	if err == nil {
		err = json.Unmarshal(encoded, &meta)
	}
	if err != nil {
		return nil, newInvalidParamsError("In the message's metadata, skill, parent and urgency are text, estimate is like \"90m\", " +
			"resources is a list of text, fresh is true or false, and deadline is an RFC 3339 time.")
	}
	return &schemas.Request{
		To: rc.agent, Skill: cmp.Or(meta.Skill, meta.SkillID), Parent: cmp.Or(meta.Parent, schemas.InheritParent), Context: m.ContextID,
		Urgency: meta.Urgency, Estimate: meta.Estimate, Resources: meta.Resources, Deadline: clock.ToDeadline(meta.Deadline), Fresh: meta.Fresh,
	}, nil
}

// readParts sets r.Input from the data part and r.Task from the text. Without a data part, the text becomes the policy's plain_text field.
func (rc *requestContext) readParts(ctx context.Context, r *schemas.Request, parts []*a2a.Part) error {
	content, err := rc.dataParts.ReadContent(parts, "\n")
	switch {
	case err != nil:
		return newInvalidParamsError("The message cannot be read: %v.", err)
	case content.FileCount > 0:
		return a2a.NewError(a2a.ErrUnsupportedContentType, "Devir takes text and data parts, and no files. Put a reference in the data instead.")
	case len(content.Data) > 1:
		return newInvalidParamsError("The message has %d data parts. Send the input as one.", len(content.Data))
	case len(content.Data) == 1:
		r.Input = content.Data[0]
	}
	r.Task = content.Text
	if r.Skill != "" && r.Input != nil {
		return nil
	}
	switch agentInfo, err := rc.findAgent(ctx); {
	case err != nil:
		return convertError(err, nil)
	case agentInfo == nil:
		r.Skill = cmp.Or(r.Skill, unnamedSkill)
	case r.Input == nil && agentInfo.PlainText != nil && (r.Skill == "" || keyword.FoldCase(r.Skill) == keyword.FoldCase(agentInfo.PlainText.Skill)):
		r.Skill, r.Input, r.Task = agentInfo.PlainText.Skill, a2aparts.WrapText(agentInfo.PlainText.Field, content.Text), ""
	case r.Skill == "":
		return newInvalidParamsError("Name a skill in the message's metadata.skill, since Devir does not guess one. You may ask %s for: %s.", agentInfo.ID, joinSkillNames(agentInfo))
	}
	return nil
}

func joinSkillNames(agentInfo *schemas.AgentInfo) string {
	names := make([]string, len(agentInfo.Skills))
	for i, s := range agentInfo.Skills {
		names[i] = s.Name
	}
	return cmp.Or(strings.Join(names, ", "), "nothing")
}
