package gateway

import (
	"maps"
	"slices"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// newLegalHoldHandler returns the handler that emits kind for each requested delegation whose hold that changes.
func newLegalHoldHandler(kind schemas.Kind) func(*commandContext, *schemas.LegalHoldRequest) error {
	return func(cc *commandContext, request *schemas.LegalHoldRequest) error {
		ids, err := selectLegalHoldChanges(cc, request.IDs, kind == schemas.LegalHoldPlaced)
		for i := 0; i < len(ids) && err == nil; i++ {
			emit := cc.emitEvent
			if i == len(ids)-1 {
				emit = cc.recordEvent
			}
			err = emit(kind, ids[i], new(engine.NewEventBase(request.Reason)))
		}
		return err
	}
}

// selectLegalHoldChanges returns the distinct ids that have no hold if places is set, and otherwise those that have one.
func selectLegalHoldChanges(cc *commandContext, ids []string, places bool) (changed []string, err error) {
	if err := checkMayErase(cc.viewer); err != nil {
		return nil, err
	}
	for _, id := range ids {
		_, isHeld := cc.Global.LegalHolds[id]
		switch d := cc.State.Get(id); {
		case d == nil:
			return nil, access.NewNotFoundError(id)
		case isHeld == places, slices.Contains(changed, id):
		case places && d.RefusesContent():
			return nil, newWrongStateError("The content of %s has been erased, so no legal hold was placed.", id)
		default:
			changed = append(changed, id)
		}
	}
	if places && len(cc.Global.LegalHolds)+len(changed) > schemas.MaxLegalHolds {
		return nil, newWrongStateError("There are %d legal holds, and the limit is %d. A hold on a delegation also covers its descendants.",
			len(cc.Global.LegalHolds), schemas.MaxLegalHolds)
	}
	return changed, nil
}

func (*Server) handleLegalHoldList(viewer access.Viewer, s *state.State, _ *Call, _ *struct{}) LazyJSON {
	return presentLegalHolds(viewer, s, nil)
}

func presentLegalHolds(viewer access.Viewer, _ *state.State, _ *state.Receipt) LazyJSON {
	if !viewer.IsAdmin() && !viewer.IsAuditor() {
		return NewErrorReply(newForbiddenError("Only an admin or an auditor can list the legal holds."))
	}
	return func() []byte {
		var holds []schemas.LegalHold
		for _, id := range slices.Sorted(maps.Keys(viewer.Global.LegalHolds)) {
			hold := viewer.Global.LegalHolds[id]
			holds = append(holds, schemas.LegalHold{Delegation: id, By: hold.By, Time: hold.Time, Reason: hold.Reason})
		}
		slices.SortStableFunc(holds, func(a, b schemas.LegalHold) int { return a.Time.Compare(b.Time) })
		return NewLazyJSON(holds)()
	}
}
