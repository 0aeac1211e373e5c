package policy

import (
	"slices"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
)

// FindRoute returns the route of skill in org.yaml, or the zero Route.
func (p *Policy) FindRoute(skill string) org.Route { return p.declaration.FindRoute(skill) }

// IsRequestField reports whether skill declares the request field name.
func (p *Policy) IsRequestField(skill, name string) bool {
	_, isDeclared := p.getSkill(skill).input.FindMember(name)
	return isDeclared
}

// RoutesDigest returns the agent's org.Agent.RoutesDigest, or "" if p is nil.
func (p *Policy) RoutesDigest() string {
	if p == nil {
		return ""
	}
	return p.declaration.RoutesDigest
}

// checkRoutes reports each route of the agent that names no skill, or has a placeholder that a request may leave without a scalar value.
func (pc *policyCompiler) checkRoutes(orgSource *source.File) {
	if pc.policy == nil || len(pc.Problems) > 0 {
		return
	}
	for _, route := range pc.agent.Routes {
		s := pc.policy.getSkill(route.Skill)
		if !s.isListed() {
			orgSource.Errorf(route.Line, source.SuggestName(route.Skill, pc.policy.skillNames()), "%s has no skill %s", pc.agent.ID, source.QuoteText(route.Skill))
			continue
		}
		for _, name := range route.ListFields() {
			switch index, declared := s.input.FindMember(name); {
			case !declared:
				orgSource.Errorf(route.Line, source.SuggestName(name, s.input.MemberNames()), "%s has no request field %s", s.name, source.QuoteText(name))
			case !s.input.Members[index].Type.IsScalar():
				orgSource.Errorf(route.Line, "name a field with a single value, such as `text`", "the field %s is not a scalar, so it cannot be in a route", source.QuoteText(name))
			case s.input.Members[index].Optional:
				orgSource.Errorf(route.Line, "make it required, or give it a default", "the field %s is optional, so it cannot be in a route", source.QuoteText(name))
			}
		}
	}
}

// diffRemote reports the changes to an agent's endpoint and routes. previous is the zero Agent for an agent that is added.
func (d *differ) diffRemote(previous, current *org.Agent) {
	servers := map[org.Protocol]string{org.ProtocolA2A: "A2A server", org.ProtocolMCP: "MCP server", org.ProtocolHTTP: "HTTP service"}
	for _, protocol := range []org.Protocol{org.ProtocolA2A, org.ProtocolMCP, org.ProtocolHTTP} {
		before := chooseIf(previous.Remote.Protocol == protocol, previous.Remote, org.Remote{})
		after := chooseIf(current.Remote.Protocol == protocol, current.Remote, org.Remote{})
		d.diffSetting("The "+servers[protocol]+" that gets the jobs of "+current.ID, before, after, changed)
	}
	isCompared := map[string]bool{}
	for _, route := range slices.Concat(current.Routes, previous.Routes) {
		skill := keyword.FoldCase(route.Skill)
		if !isCompared[skill] {
			d.diffSetting("The route of "+current.ID+"."+route.Skill, previous.FindRoute(skill), current.FindRoute(skill), changed)
		}
		isCompared[skill] = true
	}
}
