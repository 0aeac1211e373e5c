package a2a

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/protocol/a2aparts"
	"github.com/devir-dev/devir/schemas"
)

// buildMessage converts job to the form that Devir's own A2A server accepts. data is the part for job.Input, and p may be nil.
func buildMessage(job *schemas.Delegation, data *a2a.Part, p *policy.Policy, acceptsJSON bool) *a2a.Message {
	m := &a2a.Message{
		ID: job.ID + "-" + strconv.Itoa(job.Attempt), Role: a2a.MessageRoleUser, Parts: buildInputParts(job, data, p),
		Metadata: map[string]any{"skill": job.Skill, "urgency": job.Urgency, "delegation": job.ID},
	}
	for _, text := range []string{job.Task, job.Feedback} {
		if text != "" {
			m.Parts = append(m.Parts, a2a.NewTextPart(text))
		}
	}
	// The input is repeated for agents that read only text. A large one is not if the card
	// lists JSON, since the copy could take the request past the server's size limit.
	if slices.Contains(m.Parts, data) && (!acceptsJSON || len(job.Input) <= schemas.MaxTextBytes) {
		duplicate := a2a.NewTextPart(fmt.Sprintf("Skill: %s\nInput: %s", job.Skill, job.Input))
		duplicate.SetMeta(a2aparts.DuplicateKey, true)
		m.Parts = append(m.Parts, duplicate)
	}
	if job.Estimate != nil {
		m.SetMeta("estimate", job.Estimate.String())
	}
	if job.Resources != nil {
		m.SetMeta("resources", job.Resources)
	}
	if !job.Deadline.IsZero() {
		m.SetMeta("deadline", job.Deadline)
	}
	return m
}

// buildInputParts returns data, preceded by the policy's plain_text field as text. It omits data if that field is the whole input.
func buildInputParts(job *schemas.Delegation, data *a2a.Part, p *policy.Policy) a2a.ContentParts {
	if p == nil || p.PlainText == nil || p.PlainText.Skill != job.Skill {
		return a2a.ContentParts{data}
	}
	var fields map[string]jsontext.Value
	var text string
	switch {
	case json.Unmarshal(job.Input, &fields) != nil, json.Unmarshal(fields[p.PlainText.Field], &text) != nil:
		return a2a.ContentParts{data}
	case len(fields) > 1:
		return a2a.ContentParts{a2a.NewTextPart(text), data}
	}
	return a2a.ContentParts{a2a.NewTextPart(text)}
}
