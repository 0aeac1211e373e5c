package access

import (
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// ProjectChange returns the notice that an event of the given kind changed d, or nil for LevelNone. d may be nil.
func (v Viewer) ProjectChange(kind schemas.Kind, d *state.Delegation) *schemas.Change {
	switch projected := v.ProjectDelegation(d); {
	case projected == nil:
		return nil
	case projected.MetadataOnly:
		return &schemas.Change{Delegation: projected}
	default:
		return &schemas.Change{Event: kind, Delegation: projected}
	}
}
