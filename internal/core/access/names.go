package access

import (
	"errors"
	"slices"

	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/schemas"
)

// ResolveAgent returns the declared spelling of the agent id. If id is unknown, the error suggests names only to a person.
func (v Viewer) ResolveAgent(id string) (string, error) {
	agent, err := v.Org.RequireAgent(id)
	if diagnostic, ok := errors.AsType[*source.Diagnostic](err); ok && !v.IsAgent() {
		return "", schemas.Errorf(schemas.CodeBadRequest, "%s: %s", diagnostic.Message, diagnostic.Fix)
	}
	if err != nil {
		return "", schemas.Errorf(schemas.CodeBadRequest, "%v.", err)
	}
	return agent, nil
}

// CheckFilterNames returns an error if f names an id that is not in the organisation.
// Call it only for an empty result, since a removed person or agent still has past delegations.
func (v Viewer) CheckFilterNames(f schemas.Filter) error {
	for _, id := range []string{f.Agent, f.From, f.To, f.Person} {
		if _, known := v.Org.ResolveID(id); id == "" || known {
			continue
		}
		hint := ""
		if nearest := source.FindNearestName(id, slices.Concat(v.Org.AgentIDs(), v.Org.PersonIDs())); nearest != "" && !v.IsAgent() {
			hint = " Did you mean " + nearest + "?"
		}
		return schemas.Errorf(schemas.CodeBadRequest, "Nothing matches, and %q is not in the organisation.%s", id, hint)
	}
	return nil
}
