package gateway

import (
	"cmp"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// driftLifetime is how long the status shows a report. A worker repeats its report more often, so none is stored.
const driftLifetime = 2 * time.Minute

func (*Server) handleOwnSkills(viewer access.Viewer, _ *state.State, _ *Call, request *schemas.OwnSkillsRequest) LazyJSON {
	if !viewer.IsAgent() {
		return NewErrorReply(newForbiddenError("Only an agent has skills."))
	}
	p := viewer.Org.Policy(viewer.ID)
	return func() []byte {
		if request.Skill == "" {
			return NewLazyJSON(p.DescribeSkills())()
		}
		return NewLazyJSON([]schemas.OwnSkill{p.DescribeSkill(request.Skill)})()
	}
}

func (g *Server) handleDrift(viewer access.Viewer, _ *state.State, _ *Call, report *schemas.DriftReport) LazyJSON {
	if !viewer.IsAgent() {
		return NewErrorReply(newForbiddenError("Only an agent can report drift."))
	}
	drift := schemas.AgentDrift{Agent: viewer.ID, Reported: viewer.Now, DriftReport: *report}
	return func() []byte {
		g.RecordDrift(drift)
		if g.PublishDrift != nil {
			g.PublishDrift(drift)
		}
		return emptyReply()
	}
}

// RecordDrift keeps drift for the status, unless its agent has a later report.
func (g *Server) RecordDrift(drift schemas.AgentDrift) {
	previous, exists := g.driftReports.Load(drift.Agent)
	if !exists || !previous.(schemas.AgentDrift).Reported.After(drift.Reported) {
		g.driftReports.Store(drift.Agent, drift)
	}
}

// listDrift returns the reports within driftLifetime of now that are not empty, by agent.
func (g *Server) listDrift(now time.Time) []schemas.AgentDrift {
	list := []schemas.AgentDrift{}
	for _, stored := range g.driftReports.Range {
		if drift := stored.(schemas.AgentDrift); !drift.IsEmpty() && now.Sub(drift.Reported) < driftLifetime {
			list = append(list, drift)
		}
	}
	slices.SortFunc(list, func(a, b schemas.AgentDrift) int { return cmp.Compare(a.Agent, b.Agent) })
	return list
}
