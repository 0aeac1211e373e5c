package policy

import (
	"slices"

	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// ListAgentInfo returns the agents to which caller may delegate, each with the skills for which caller
// may ask. It leaves the load fields, such as Running and Queued, zero.
func (o *Organisation) ListAgentInfo(caller string) []schemas.AgentInfo {
	caller, _ = o.ResolveID(caller)
	offers := []schemas.AgentInfo{}
	for _, id := range o.DelegatesTo(caller) {
		offers = append(offers, o.newAgentInfo(caller, o.Policy(id)))
	}
	return offers
}

// MayAsk reports whether the delegates_to of requester lists agent, and the policy of agent allows requester to
// ask for skillName. For an unlisted skill, it is enough that any skill is allowed.
func (o *Organisation) MayAsk(requester, agent, skillName string) bool {
	p := o.Policy(agent)
	if p == nil || !slices.Contains(o.DelegatesTo(requester), p.Agent) {
		return false
	}
	isOpen := func(s *skill) bool { return o.allowsRequester(p, s, requester) }
	if s := p.getSkill(skillName); s.isListed() || p.IsObserved() {
		return isOpen(s)
	}
	return slices.ContainsFunc(p.skills, isOpen)
}

func (o *Organisation) newAgentInfo(caller string, p *Policy) schemas.AgentInfo {
	offer := schemas.AgentInfo{
		ID: p.Agent, Name: o.Agent(p.Agent).Name, Guidance: p.Guidance, Capacity: p.Capacity, PlainText: p.PlainText, Mode: p.Mode,
		InProcess: o.Agent(p.Agent).InProcess, Require: p.RequiredAttributes(), Skills: []schemas.SkillInfo{},
	}
	for _, s := range p.skills {
		if o.allowsRequester(p, s, caller) {
			offer.Skills = append(offer.Skills, schemas.SkillInfo{
				Name: s.name, Description: s.description, Risk: o.getBaseRisk(s, s.name).toRisk(),
				Input: value.MarshalSchema(s.input), Result: value.MarshalSchema(s.output),
			})
		}
	}
	return offer
}
