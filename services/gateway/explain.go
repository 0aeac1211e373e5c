package gateway

import (
	"cmp"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// handleExplain authorises the call, and forwards it to the policy-checker, which has the running totals.
func (g *Server) handleExplain(viewer access.Viewer, _ *state.State, call *Call, request *schemas.ExplainRequest) LazyJSON {
	from, known := viewer.Org.ResolveID(cmp.Or(request.From, viewer.ID))
	privileged := viewer.IsAuditor() || viewer.IsOverseerOf(request.To)
	switch {
	case !known:
		return NewErrorReply(newBadRequestError("from must be a person or an agent in org.yaml."))
	case from != viewer.ID && !privileged && !viewer.IsAdmin() && !viewer.IsOverseerOf(from):
		return NewErrorReply(newForbiddenError("You can explain only your own requests, and those of agents that you oversee."))
	case !viewer.MayReadPolicy(request.To) && !viewer.Org.MayAsk(from, request.To, request.Skill):
		return NewErrorReply(newForbiddenError("%s may not ask %q for %q, so you cannot have that explained. `devir agents` lists what may be asked.", from, request.To, request.Skill))
	}
	for i, id := range request.Chain {
		request.Chain[i], known = viewer.Org.ResolveID(id)
		if !known {
			return NewErrorReply(newBadRequestError("chain has %q, which is neither a person nor an agent in org.yaml.", truncateEcho(id)))
		}
	}
	request.From = from
	call.Data = NewLazyJSON(request)()
	g.Transport.ForwardRead(call)
	return nil
}
