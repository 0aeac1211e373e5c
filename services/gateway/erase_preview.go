package gateway

import (
	"context"
	"slices"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// searchPageEvents is the number of events that one page of a search reads.
const searchPageEvents = 100_000

func checkMayErase(viewer access.Viewer) error {
	if !viewer.IsAdmin() {
		return newForbiddenError("Only an admin can erase content, or place or release a legal hold.")
	}
	return nil
}

func checkErasureSelection(r *schemas.ErasurePreviewRequest) error {
	isSearch := r.Where != "" || r.Contains != ""
	if isSearch == (len(r.IDs) > 0) || r.Where != "" && r.Contains != "" {
		return newBadRequestError("Give exactly one of ids, where and contains.")
	}
	return nil
}

func (g *Server) handleErasurePreview(viewer access.Viewer, s *state.State, call *Call, request *schemas.ErasurePreviewRequest) LazyJSON {
	if err := checkMayErase(viewer); err != nil {
		return NewErrorReply(err)
	}
	lastSeq := s.Position().Seq
	go g.runForCall(call, func() {
		plan, next := g.newErasurePlan(), uint64(0)
		if len(request.IDs) > 0 {
			plan.addNamed(request.IDs)
		} else {
			var ids []string
			ids, next, plan.err = g.searchContent(request, lastSeq)
			plan.addTargets(ids, schemas.ErasureMatched, "")
		}
		plan.addRelated()
		reply := plan.buildReply()
		reply.Next = next
		call.Respond(NewReply(reply, plan.err))
	})
	return nil
}

// searchContent returns the delegations that have a matching event in the page after request.After, at most
// schemas.MaxPageSize of them. It reads events, since a delegation's state drops overwritten messages and versions.
// next is 0 if the page reaches lastSeq.
func (g *Server) searchContent(request *schemas.ErasurePreviewRequest, lastSeq uint64) (ids []string, next uint64, err error) {
	matches, err := query.NewContentMatcher(request.ErasureSelection)
	if err != nil || request.After >= lastSeq {
		return nil, 0, err
	}
	next = min(lastSeq, request.After+searchPageEvents)
	err = g.ScanStream(context.Background(), request.After+1, next, func(seq uint64, e *schemas.Event) {
		content := e.Data.Base().Content
		if seq > next || content == nil || !e.Kind.HasErasableContent() || !matches(content) || slices.Contains(ids, e.Delegation) {
			return
		}
		ids = append(ids, e.Delegation)
		if len(ids) == schemas.MaxPageSize {
			next = seq
		}
	})
	if next == lastSeq {
		next = 0
	}
	return ids, next, err
}
