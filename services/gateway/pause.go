package gateway

import (
	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

func newPauseHandler(kind schemas.Kind) func(*commandContext, *schemas.PauseRequest) error {
	return func(cc *commandContext, request *schemas.PauseRequest) (err error) {
		event := &schemas.PauseData{EventBase: engine.NewEventBase(request.Reason)}
		switch {
		case request.All && !cc.viewer.IsAdmin():
			return newForbiddenError("Only an admin can pause or resume everyone.")
		case request.All && kind != schemas.PauseStarted && !cc.Global.RestoredTo.IsZero() && !cc.viewer.IsOperator():
			return newForbiddenError("Only the operator can resume everyone after a restore, because tokens that were revoked after the backup " +
				"are valid again. Use --data with the server's data directory.")
		case request.All:
		case !cc.viewer.CanManage(request.Agent):
			return newForbiddenError("Only a person above %q, or an admin, can pause or resume it.", request.Agent)
		default:
			if event.Agent, err = cc.viewer.ResolveAgent(request.Agent); err != nil {
				return err
			}
		}
		return cc.recordEvent(kind, "", event)
	}
}

func presentPauses(viewer access.Viewer, _ *state.State, _ *state.Receipt) LazyJSON {
	return NewLazyJSON(viewer.Global.ListPauses())
}
