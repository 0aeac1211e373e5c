package gateway

import (
	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

func (g *Server) handleGet(viewer access.Viewer, s *state.State, call *Call, request *schemas.GetRequest) LazyJSON {
	d := s.GetUnsettled(request.ID)
	if request.Wait == 0 || viewer.AccessLevel(d) == access.LevelNone || isGetSatisfied(call, request, d) {
		return presentGet(viewer, s, call, request)
	}
	poll := &pendingGet{Call: call, request: request, executes: call.mayExecute(d)}
	if err := g.enqueueGet(poll); err != nil {
		return NewErrorReply(err)
	}
	if poll.executes {
		g.watchExecution(s, d)
	}
	return nil
}

func presentGet(viewer access.Viewer, s *state.State, call *Call, request *schemas.GetRequest) LazyJSON {
	d, err := getVisibleDelegation(viewer, s, request.ID)
	switch {
	case err != nil:
		return NewErrorReply(err)
	case request.Detail:
		call.expensiveReply = true
		buildDetail, started := viewer.PrepareDetail(s, d), call.hasStarted(d)
		return func() []byte {
			detail, err := buildDetail()
			if err == nil {
				detail.Started = started
			}
			return NewReply(detail, err)()
		}
	}
	visible := viewer.ProjectDelegation(d)
	visible.Started = call.hasStarted(d)
	return NewLazyJSON(visible)
}

func (g *Server) handleList(viewer access.Viewer, s *state.State, call *Call, list *schemas.ListRequest) LazyJSON {
	return g.searchDelegations(viewer, s, call, list, viewer.RestrictQuery)
}

func (g *Server) handleReports(viewer access.Viewer, s *state.State, call *Call, list *schemas.ListRequest) LazyJSON {
	return g.searchDelegations(viewer, s, call, list, func(request query.Query) query.Query {
		return request.And(query.NewTagGroup(viewer.ID, query.ReportReader))
	})
}

// searchDelegations reads a snapshot and the archive on its own goroutine, so that a long search does not block the event loop.
func (g *Server) searchDelegations(viewer access.Viewer, s *state.State, call *Call, list *schemas.ListRequest, restrict func(query.Query) query.Query) LazyJSON {
	page, after, err := access.NewPage(list.Page)
	if err != nil {
		return NewErrorReply(err)
	}
	snapshot := query.NewSnapshot(s, g.Archive)
	go g.runForCall(call, func() {
		visit := func(d *state.Delegation) bool {
			visible := viewer.ProjectDelegation(d)
			if visible == nil || list.Open && d.IsFinal() {
				return true
			}
			visible.Cursor = query.GetCursor(d).String()
			return page.Add(visible)
		}
		restricted := restrict(query.New(list.Filter))
		pageHasSpace := snapshot.VisitOpen(restricted, after, visit)
		if pageHasSpace && !list.Open {
			err = snapshot.VisitReported(restricted, after, visit)
		}
		if err == nil && page.IsEmpty() && list.After == "" {
			err = viewer.CheckFilterNames(list.Filter)
		}
		call.Respond(NewReply(page, err))
	})
	return nil
}

func (*Server) handleAsks(viewer access.Viewer, s *state.State, _ *Call, p *schemas.Page) LazyJSON {
	page, after, err := access.NewPage(*p)
	if err != nil {
		return NewErrorReply(err)
	}
	inbox := s.SnapshotInbox(append(viewer.ListPrincipals(), viewer.ID)...)
	return func() []byte {
		for _, e := range inbox.ListEntries() {
			if e.Seq <= after.Seq || !viewer.CanAnswer(e) {
				continue
			}
			ask := viewer.ProjectAsk(e.ReadDelegation())
			ask.Cursor = (query.Cursor{Seq: e.Seq}).String()
			if !page.Add(ask) {
				break
			}
		}
		return NewLazyJSON(page)()
	}
}

func (g *Server) handleStatus(viewer access.Viewer, s *state.State, call *Call, _ *struct{}) LazyJSON {
	overview, ok := viewer.ProjectOverview(s)
	if !ok {
		return NewErrorReply(newForbiddenError("Only the operator, an admin or an auditor can read the status."))
	}
	snapshot := query.NewSnapshot(s, g.Archive)
	go g.runForCall(call, func() {
		var err error
		if viewer.Org != nil {
			overview.Observed, overview.ObservedOmitted, err = viewer.ListObservations(snapshot, viewer.Org.AgentIDs()...)
		}
		overview.InstanceList, overview.Drift = g.DiscoverInstances(), g.listDrift(overview.Time)
		call.Respond(NewReply(overview, err))
	})
	return nil
}
