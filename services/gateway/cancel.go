package gateway

import (
	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/protocol/constraint"
	"github.com/devir-dev/devir/schemas"
)

func mayCancel(viewer access.Viewer, d *state.Delegation) bool {
	return d.Request.From == viewer.ID && !d.Request.IsLookup || viewer.CanManage(d.Request.From) || viewer.CanManage(d.Request.To)
}

func newCancellationData(by, message string) *schemas.TerminalData {
	reason := engine.NewReason(schemas.ReasonCancelled, "%s cancelled it.", by)
	if message != "" {
		reason = engine.NewReason(schemas.ReasonCancelled, "%s cancelled it: %s", by, message)
	}
	return engine.NewTerminalData(schemas.Cancelled, reason)
}

func cancelDelegation(cc *commandContext, request *schemas.MessageRequest) error {
	d, err := getVisibleDelegation(cc.viewer, cc.State, request.ID)
	switch {
	case err != nil:
		return err
	case !mayCancel(cc.viewer, d):
		return newForbiddenError("Only its requester, a person above either side or an admin can cancel %s.", request.ID)
	case d.State() == schemas.Cancelled:
		cc.receipt.Subject = d.ID
		return nil
	case d.IsFinal():
		return newWrongStateError("%s has already ended as %s.", request.ID, d.State())
	}
	return cc.recordEvent(schemas.RequestCancelled, d.ID, newCancellationData(cc.viewer.ID, request.Message))
}

func addToReport(cc *commandContext, request *schemas.MessageRequest) error {
	d, err := getVisibleDelegation(cc.viewer, cc.State, request.ID)
	switch {
	case err != nil:
		return err
	case request.Message == "":
		return newBadRequestError("message is required.")
	case d.Request.From != cc.viewer.ID:
		return newForbiddenError("Only its requester, %s, can add to the report of %s.", d.Request.From, request.ID)
	case !d.IsFinal():
		return newWrongStateError("%s is still %s. Add to its report once it has ended.", request.ID, d.State())
	}
	if size := len(d.Outcome.Summary) + len(request.Message); size > schemas.MaxTextBytes {
		return constraint.NewSizeError("With what it already holds, the summary", size, schemas.MaxTextBytes)
	}
	return cc.recordEvent(schemas.ReportAdded, d.ID, new(engine.NewEventBase(request.Message)))
}
