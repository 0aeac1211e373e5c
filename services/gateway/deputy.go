package gateway

import (
	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/schemas"
)

func nameDeputy(cc *commandContext, d *schemas.Deputy) (err error) {
	if !cc.viewer.IsPerson() {
		return newForbiddenError("Only a person can name a deputy.")
	}
	named := *d
	if d.ID != "" {
		named.ID, err = cc.Org.RequirePerson(d.ID)
		switch {
		case err != nil:
			return newBadRequestError("%v.", err)
		case named.ID == cc.viewer.ID:
			return newBadRequestError("You cannot be your own deputy.")
		case cc.IsDue(d.Until):
			return newBadRequestError("until has already passed.")
		}
		if err := cc.Org.CheckDeputy(org.Deputy(named), cc.Now); err != nil {
			return newBadRequestError("%v.", err)
		}
	}
	return cc.recordEvent(schemas.DeputyNamed, "", &schemas.DeputyNamedData{Deputy: named})
}

func presentDeputy(viewer access.Viewer, _ *state.State, _ *state.Receipt) LazyJSON {
	return NewLazyJSON(viewer.Global.Deputies[viewer.ID])
}
