package schemas

import "encoding/json/jsontext"

// AgentInfo describes an agent to a caller that may delegate to it.
type AgentInfo struct {
	ID   string `json:"id"`
	Name string `json:"name,omitzero"`
	// Guidance is the prose of the agent's policy.
	Guidance string `json:"guidance,omitzero"`
	// Require lists the template attributes that every request must give: urgency, estimate or resources.
	Require []string `json:"require"`
	// Capacity is the maximum number of running jobs. Running and Queued count the agent's jobs now.
	Capacity int  `json:"capacity"`
	Running  int  `json:"running"`
	Queued   int  `json:"queued"`
	Paused   bool `json:"paused"`
	// InProcess is set if the requester runs the agent's jobs itself, so that each request needs execute.
	InProcess bool `json:"in_process,omitzero"`
	// LoadHidden is set if the caller may ask for none of the agent's skills. Capacity, Running, Queued and Paused are then zero.
	LoadHidden bool `json:"load_hidden,omitzero"`
	// Mode is set if the agent's policy is only observed. It then also takes unlisted skills, and inputs that do not fit their schema.
	Mode Mode `json:"mode,omitzero"`
	// PlainText is set if the policy maps a text-only A2A message to a skill.
	PlainText *PlainTextTarget `json:"plain_text,omitzero"`
	// Skills lists only the skills that the caller may request.
	Skills []SkillInfo `json:"skills"`
}

// PlainTextTarget names the skill, and the text field of its input, that receives a text-only A2A message.
type PlainTextTarget struct {
	Skill string `json:"skill"`
	Field string `json:"field"`
}

// SkillInfo describes one skill of an agent.
type SkillInfo struct {
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
	// Risk is the level before any rule raises it.
	Risk Risk `json:"risk"`
	// Input and Result are JSON Schemas.
	Input  jsontext.Value `json:"input"`
	Result jsontext.Value `json:"result"`
}
