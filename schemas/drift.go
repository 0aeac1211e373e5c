package schemas

import (
	"encoding/json/jsontext"
	"time"
)

// MaxDriftNames bounds each list of a DriftReport.
const MaxDriftNames = 100

// MCPResultField is the member of a result that holds an MCP tool's CallToolResult, as its server sent it.
const MCPResultField = "_mcp"

// OwnSkillsRequest selects skills of the calling agent.
type OwnSkillsRequest struct {
	// Skill selects one skill, which need not be listed in the policy. The default is every listed skill.
	Skill string `json:"skill,omitzero" validate:"maxBytes=MaxNameBytes"`
}

// OwnSkill describes a skill to its worker.
type OwnSkill struct {
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
	// Input and Result are JSON Schemas.
	Input  jsontext.Value `json:"input"`
	Result jsontext.Value `json:"result"`
	// Retries is how often a failed job runs again.
	Retries int `json:"retries"`
	// KeepsExtraFields is set if undeclared members of an input or a result are passed on.
	KeepsExtraFields bool `json:"keeps_extra_fields"`
}

// DriftReport says how the tools of an agent's MCP server differ from the skills of its policy. It holds only names.
type DriftReport struct {
	// Unreachable is set if the server did not list its tools.
	Unreachable bool `json:"unreachable,omitzero"`
	// Added lists the tools that are not skills, and Removed the skills that are not tools.
	Added   []string `json:"added,omitempty" validate:"maxItems=MaxDriftNames,maxBytes=MaxTextBytes"`
	Removed []string `json:"removed,omitempty" validate:"maxItems=MaxDriftNames,maxBytes=MaxTextBytes"`
	// ChangedSchema and ChangedDescription list the skills that differ from their tools.
	ChangedSchema      []string `json:"changed_schema,omitempty" validate:"maxItems=MaxDriftNames,maxBytes=MaxTextBytes"`
	ChangedDescription []string `json:"changed_description,omitempty" validate:"maxItems=MaxDriftNames,maxBytes=MaxTextBytes"`
}

// IsEmpty reports whether the server's tools match the policy.
func (r DriftReport) IsEmpty() bool {
	return !r.Unreachable && len(r.Added)+len(r.Removed)+len(r.ChangedSchema)+len(r.ChangedDescription) == 0
}

// AgentDrift is an agent's latest DriftReport.
type AgentDrift struct {
	Agent    string    `json:"agent"`
	Reported time.Time `json:"reported"`
	DriftReport
}
