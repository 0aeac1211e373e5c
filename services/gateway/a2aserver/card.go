package a2aserver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/protocol/a2acard"
	"github.com/devir-dev/devir/schemas"
)

const (
	modeJSON     = "application/json"
	modeText     = "text/plain"
	bearerScheme = "bearer"
)

var bearerAuth = a2a.HTTPAuthSecurityScheme{Scheme: "Bearer"}

// newPublicCard lists the interfaces and the security scheme. It does not reveal whether the agent exists.
func newPublicCard(agent, base, description string) *a2a.AgentCard {
	return &a2a.AgentCard{
		Name: agent, Description: description, Version: "1",
		SupportedInterfaces: []*a2a.AgentInterface{
			a2a.NewAgentInterface(base, a2a.TransportProtocolJSONRPC), a2a.NewAgentInterface(base, a2a.TransportProtocolHTTPJSON),
			{URL: base, ProtocolBinding: a2a.TransportProtocolJSONRPC, ProtocolVersion: a2acard.LegacyVersion},
		},
		Capabilities:      a2a.AgentCapabilities{Streaming: true, ExtendedAgentCard: true},
		DefaultInputModes: []string{modeJSON}, DefaultOutputModes: []string{modeJSON, modeText}, Skills: []a2a.AgentSkill{},
		SecuritySchemes:      a2a.NamedSecuritySchemes{bearerScheme: bearerAuth},
		SecurityRequirements: a2a.SecurityRequirementsOptions{{bearerScheme: {}}},
	}
}

// findAgent returns the agent in the URL if the caller may delegate to it, and otherwise nil.
func (rc *requestContext) findAgent(ctx context.Context) (*schemas.AgentInfo, error) {
	agents, err := rc.ListAgents(ctx)
	if i := slices.IndexFunc(agents, func(o schemas.AgentInfo) bool { return keyword.FoldCase(o.ID) == keyword.FoldCase(rc.agent) }); i >= 0 {
		return &agents[i], nil
	}
	return nil, err
}

func (rc *requestContext) buildCard(ctx context.Context) (*a2a.AgentCard, error) {
	agentInfo, err := rc.findAgent(ctx)
	if agentInfo == nil {
		return newPublicCard(rc.agent, rc.baseURL, fmt.Sprintf("%s may not delegate to an agent of this name.", rc.ID())), err
	}
	card := newPublicCard(cmp.Or(agentInfo.Name, agentInfo.ID), rc.baseURL, cmp.Or(agentInfo.Guidance, agentInfo.Name, agentInfo.ID))
	for _, s := range agentInfo.Skills {
		skill := convertSkill(agentInfo, s)
		if len(skill.InputModes) > 1 {
			card.DefaultInputModes = skill.InputModes
		}
		card.Skills = append(card.Skills, skill)
	}
	return card, nil
}

// convertSkill puts the input and result schemas in the description, since an A2A skill has no member for them.
func convertSkill(agentInfo *schemas.AgentInfo, s schemas.SkillInfo) a2a.AgentSkill {
	skill := a2a.AgentSkill{ID: s.Name, Name: s.Name, Tags: []string{"risk:" + string(s.Risk)}, InputModes: []string{modeJSON}}
	usage := fmt.Sprintf("Set the message's metadata.skill to %q, and send a data part that fits %s. The result fits %s.", s.Name, s.Input, s.Result)
	if len(agentInfo.Require) > 0 {
		usage += " The metadata must also give " + strings.Join(agentInfo.Require, ", ") + "."
	} else if agentInfo.PlainText != nil && agentInfo.PlainText.Skill == s.Name {
		skill.InputModes, usage = []string{modeText, modeJSON}, usage+" Plain text alone will do too."
	}
	skill.Description = strings.TrimSpace(s.Description + "\n\n" + usage)
	return skill
}
