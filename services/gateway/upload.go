package gateway

import (
	"time"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/protocol/constraint"
	"github.com/devir-dev/devir/internal/truncate"
	"github.com/devir-dev/devir/schemas"
)

const (
	// uploadTTL is how long an upload is kept for the apply that names it.
	uploadTTL = 5 * time.Minute
	// maxUploadBytes bounds memory. The organisation's own limits are lower.
	maxUploadBytes = 128 << 20
)

// upload holds an organisation's files until an apply or a preview names them. It is only in memory, so a preview stores nothing.
type upload struct {
	chunks    []schemas.Chunk
	sizeBytes int
}

var errNoUpload = schemas.Errorf(schemas.CodeNotFound, "The gateway does not have those files. Upload them again, from the first chunk.")

func (g *Server) handleUpload(viewer access.Viewer, _ *state.State, call *Call, request *schemas.UploadRequest) LazyJSON {
	if !viewer.IsAdmin() {
		return NewErrorReply(errNotAdmin)
	}
	if request.Index == 0 {
		created := &upload{}
		g.uploads[viewer.ID] = created
		time.AfterFunc(uploadTTL, func() {
			g.ReadStateAsync(func(*engine.ReadTx) {
				if g.uploads[viewer.ID] == created {
					delete(g.uploads, viewer.ID)
				}
			})
		})
	}
	switch u := g.uploads[viewer.ID]; {
	case u == nil || request.Index < 0 || request.Index > len(u.chunks):
		return NewErrorReply(errNoUpload)
	case request.Index < len(u.chunks):
		// The chunk is a retry. If its content differs, the digest check fails.
	case u.sizeBytes+len(call.Data) > maxUploadBytes:
		return NewErrorReply(constraint.NewSizeError("The organisation", u.sizeBytes+len(call.Data), maxUploadBytes))
	default:
		u.chunks, u.sizeBytes = append(u.chunks, request.Chunk), u.sizeBytes+len(call.Data)
	}
	return emptyReply
}

// compiledOrg is an organisation that has been compiled and has passed its examples.
type compiledOrg struct {
	files  policy.Files
	digest string
	org    *policy.Organisation
}

// prepareCompile finds the files that request names. The function that it returns compiles them, and must run off the event loop.
func (g *Server) prepareCompile(viewer access.Viewer, request *schemas.ApplyRequest) (func() (compiledOrg, error), error) {
	switch {
	case !viewer.IsAdmin():
		return nil, errNotAdmin
	case request.Version != 0:
		return func() (compiledOrg, error) {
			old, err := g.loadOrgVersion(viewer.Global, request.Version)
			if err != nil {
				return compiledOrg{}, err
			}
			return g.compileFiles(old.Files, old.Digest)
		}, nil
	case g.uploads[viewer.ID] == nil:
		return nil, errNoUpload
	}
	chunks := g.uploads[viewer.ID].chunks
	return func() (compiledOrg, error) { return g.compileFiles(schemas.JoinChunks(chunks), request.Digest) }, nil
}

func (g *Server) compileFiles(files policy.Files, digest string) (compiledOrg, error) {
	if schemas.OrgDigest(files) != digest {
		return compiledOrg{}, errNoUpload
	}
	g.compileMu.Lock()
	defer g.compileMu.Unlock()
	o, err := policy.Load(files)
	if err != nil {
		text := err.Error()
		return compiledOrg{}, schemas.Errorf(schemas.CodeBadOrganisation, "Nothing was changed.\n%s",
			truncate.Bytes(text, schemas.MaxTextBytes))
	}
	return compiledOrg{files, digest, o}, nil
}
