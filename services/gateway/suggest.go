package gateway

import (
	"fmt"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy/suggest"
	"github.com/devir-dev/devir/schemas"
)

// A suggestion reads the latest delegations, until it has visited maxSuggestDelegations or parsed maxSuggestBytes.
const (
	maxSuggestDelegations = 100_000
	maxSuggestBytes       = 512 << 20
)

func (g *Server) handleSuggest(viewer access.Viewer, s *state.State, call *Call, request *schemas.SuggestRequest) LazyJSON {
	if viewer.Org == nil {
		return NewErrorReply(newBadRequestError("No organisation is in force yet. Run `devir apply DIR`."))
	}
	agent, err := viewer.ResolveAgent(request.Agent)
	if err != nil {
		return NewErrorReply(err)
	}
	if !viewer.MayReadPolicy(agent) {
		return NewErrorReply(newForbiddenError("A policy for %s can be drafted only by the people above it, its observer, admins, auditors and the operator.", agent))
	}
	snapshot := query.NewSnapshot(s, g.Archive)
	go g.runForCall(call, func() {
		call.Respond(NewReply(buildSuggestion(viewer, snapshot, schemas.Filter{To: agent, Since: request.Since, Until: request.Until})))
	})
	return nil
}

// trafficScan adds the permitted requests that viewer may read to drafter.
type trafficScan struct {
	viewer  access.Viewer
	drafter *suggest.Drafter
	// hiddenCount counts the permitted requests whose content viewer may not see.
	visitCount, byteCount, hiddenCount int
	// isTruncated is set if a delegation was left unread because of the limits.
	isTruncated bool
}

func (scan *trafficScan) visitDelegation(d *state.Delegation) bool {
	scan.isTruncated = scan.visitCount >= maxSuggestDelegations || scan.byteCount >= maxSuggestBytes
	if scan.isTruncated {
		return false
	}
	scan.visitCount++
	switch level := scan.viewer.AccessLevel(d); {
	case !d.Policy.Granted || d.State() == schemas.Denied && !d.Policy.Started, level == access.LevelNone, d.Erased:
	case level == access.LevelMetadata:
		scan.hiddenCount++
	default:
		r := suggest.Request{From: d.Request.From, Skill: d.Request.Skill, Input: d.Request.Input, Originator: d.Request.Chain[0]}
		if d.State() == schemas.Completed {
			r.Result = d.Job.Result
		}
		scan.byteCount += len(r.Input) + len(r.Result)
		scan.drafter.AddRequest(r)
	}
	return true
}

// buildSuggestion drafts the policy of filter.To.
func buildSuggestion(viewer access.Viewer, snapshot query.Snapshot, filter schemas.Filter) (*schemas.Suggestion, error) {
	agent, search := filter.To, query.New(filter)
	scan := trafficScan{viewer: viewer, drafter: suggest.NewDrafter(viewer.Org, agent)}
	snapshot.VisitOpen(search, query.Cursor{}, scan.visitDelegation)
	err := snapshot.VisitReported(search, query.Cursor{}, scan.visitDelegation)
	switch {
	case err != nil:
		return nil, err
	case scan.drafter.RequestCount == 0 && scan.hiddenCount > 0:
		return nil, newForbiddenError("You may not see the content of the %d requests to %s. Ask a person above it or an auditor, or add --data DIR as the operator.", scan.hiddenCount, agent)
	case scan.drafter.RequestCount == 0:
		return nil, schemas.Errorf(schemas.CodeNotFound,
			"No permitted requests to %s are recorded, so there is no traffic to draft from. Set `mode: observe` in its policy, and send it real requests first.", agent)
	}
	text, notes, err := scan.drafter.RenderPolicy(viewer.Global.Org.Files)
	if err != nil {
		return nil, schemas.Errorf(schemas.CodeBadOrganisation, "The organisation does not compile with the draft for %s:\n%v", agent, err)
	}
	if scan.hiddenCount > 0 {
		notes = append(notes, fmt.Sprintf("%d requests were left out, because you may not see their content.", scan.hiddenCount))
	}
	if scan.isTruncated {
		notes = append(notes, fmt.Sprintf("Only the latest %d delegations were read. Use `until` for earlier ones.", scan.visitCount))
	}
	return &schemas.Suggestion{Agent: agent, Policy: text, Requests: scan.drafter.RequestCount, Notes: notes}, nil
}
