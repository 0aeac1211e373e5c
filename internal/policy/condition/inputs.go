package condition

import (
	"slices"

	"github.com/devir-dev/devir/internal/org/keyword"
)

// ListRequestInputs names, in backticks, the request fields and template attributes on which the expression depends.
func (x *Expr) ListRequestInputs() (names []string) {
	for _, f := range x.Dependencies.fields {
		if f.Origin == FromRequest {
			names = append(names, "`"+f.Name+"`")
		}
	}
	for _, attribute := range keyword.ListEnglish(keyword.Urgency, keyword.Estimate, keyword.Resources, keyword.Task) {
		if slices.ContainsFunc(x.probes, func(p probe) bool { return p.name == attribute }) && !slices.Contains(names, "`"+attribute+"`") {
			names = append(names, "`"+attribute+"`")
		}
	}
	return names
}
