package gateway

import (
	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

func (*Server) handleAgents(viewer access.Viewer, s *state.State, _ *Call, _ *schemas.Page) LazyJSON {
	if viewer.IsOperator() {
		return NewErrorReply(newForbiddenError("The operator may ask no agent. Use the token of an agent or a person."))
	}
	loads := map[string]*schemas.Load{}
	for _, agent := range viewer.Org.DelegatesTo(viewer.ID) {
		loads[agent] = viewer.AgentLoad(s, agent)
	}
	return func() []byte {
		agents := viewer.Org.ListAgentInfo(viewer.ID)
		for i, info := range agents {
			if len(info.Skills) == 0 && !viewer.MayReadPolicy(info.ID) {
				agents[i].Capacity, agents[i].LoadHidden = 0, true
				continue
			}
			load := loads[info.ID]
			agents[i].Running, agents[i].Queued, agents[i].Paused = load.Running, load.Queued, load.Paused
		}
		return NewLazyJSON(agents)()
	}
}

func (g *Server) handleSelf(viewer access.Viewer, s *state.State, _ *Call, _ *struct{}) LazyJSON {
	self := schemas.CallerInfo{ID: viewer.ID, Responsible: viewer.Org.Responsible(viewer.ID), Load: viewer.AgentLoad(s, viewer.ID)}
	if agent := viewer.Org.Agent(viewer.ID); agent != nil {
		self.Agent, self.Name, self.Guidance = true, agent.Name, viewer.Org.Policy(agent.ID).Guidance
	}
	if person := viewer.Org.Person(viewer.ID); person != nil {
		self.Name, self.Roles = person.Name, person.Roles
		if deputy, ok := viewer.FindDeputy(person.ID); ok {
			self.Deputy = &deputy
		}
	}
	if url := g.sessions.consoleURL.Load(); url != nil {
		self.Console = *url
	}
	return NewLazyJSON(self)
}
