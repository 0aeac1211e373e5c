package gateway

import (
	"slices"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

func retireKey(cc *commandContext, request *schemas.RotateKeyRequest) error {
	if !cc.viewer.IsAdmin() {
		return errNotAdmin
	}
	return cc.recordEvent(schemas.KeyRetired, "", new(engine.NewEventBase(request.Reason)))
}

func presentEmpty(access.Viewer, *state.State, *state.Receipt) LazyJSON { return emptyReply }

func signReport(cc *commandContext, request *schemas.SignOffRequest) error {
	agent, _ := cc.Org.ResolveID(request.Agent)
	switch p := cc.Org.Policy(agent); {
	case p == nil || p.Observer != cc.viewer.ID:
		return newForbiddenError("Only the observer of %q can sign its report off.", request.Agent)
	case request.Until.After(cc.Now):
		return newBadRequestError("A period cannot be signed off before it has ended.")
	}
	return cc.recordEvent(schemas.AuditSigned, "", &schemas.AuditSignedData{EventBase: engine.NewEventBase(request.Note), Agent: agent, Since: request.Since, Until: request.Until})
}

func presentSignOffs(viewer access.Viewer, _ *state.State, r *state.Receipt) LazyJSON {
	// The caller of a retry may no longer be the observer.
	isByOther := func(s schemas.SignOff) bool { return s.By != viewer.ID }
	return NewLazyJSON(slices.DeleteFunc(slices.Clone(viewer.Global.SignOffs[r.Subject]), isByOther))
}
