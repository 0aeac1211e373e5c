package gateway

import (
	"cmp"
	"strconv"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

var errNotAdminOrAuditor = newForbiddenError("Only an admin, an auditor or the operator can read the organisation's files.")

// loadOrgVersion returns one version of the organisation. For an earlier version it waits for FlushArchive.
func (g *Server) loadOrgVersion(global *state.GlobalState, version int) (*state.Org, error) {
	switch {
	case version == global.Org.Version:
		return global.Org, nil
	case version < 1 || version > global.Org.Version:
		return nil, schemas.Errorf(schemas.CodeNotFound, "There is no version %d. They run from 1 to %d.", version, global.Org.Version)
	}
	if err := g.FlushArchive(); err != nil {
		return nil, err
	}
	return g.Archive.ReadOrg(version)
}

func (g *Server) handleVersions(viewer access.Viewer, _ *state.State, call *Call, p *schemas.Page) LazyJSON {
	if !viewer.IsAdmin() && !viewer.IsAuditor() {
		return NewErrorReply(errNotAdminOrAuditor)
	}
	page, after, err := access.NewPage(*p)
	if err != nil {
		return NewErrorReply(err)
	}
	first := viewer.OrgVersion()
	if after.Seq != 0 {
		first = int(min(after.Seq-1, uint64(first)))
	}
	go g.runForCall(call, func() {
		err := g.FlushArchive()
		for n, more := first, true; n > 0 && more && err == nil; n-- {
			var version schemas.OrgVersion
			version, err = g.Archive.ReadOrgVersion(n)
			version.Cursor = strconv.Itoa(n)
			more = page.Add(version)
		}
		call.Respond(NewReply(page, err))
	})
	return nil
}

func (g *Server) handleOrgFiles(viewer access.Viewer, _ *state.State, call *Call, request *schemas.OrgFilesRequest) LazyJSON {
	if !viewer.IsAdmin() && !viewer.IsAuditor() {
		return NewErrorReply(errNotAdminOrAuditor)
	}
	go g.runForCall(call, func() {
		var chunk schemas.Chunk
		o, err := g.loadOrgVersion(viewer.Global, cmp.Or(request.Version, viewer.OrgVersion()))
		if err == nil {
			if chunks := schemas.SplitIntoChunks(o.Files); request.Index >= 0 && request.Index < len(chunks) {
				chunk = chunks[request.Index]
			}
		}
		call.Respond(NewReply(chunk, err))
	})
	return nil
}
