package condition

import (
	"slices"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
)

// DelegationMembers are the members of a field of the type `delegation of`.
var DelegationMembers = []*keyword.Word{keyword.Input, keyword.Result, keyword.Requester}

// compileDelegationMember compiles the member name of the field that has the type t, which is a `delegation of`.
func (c *compiler) compileDelegationMember(t *value.Type, name string) (term, string, error) {
	fieldIndex := slices.IndexFunc(c.dependencies.fields, func(f *Field) bool { return f.Type == t && f.DelegationMembers != nil })
	if fieldIndex < 0 {
		return term{}, "", source.NewDiagnostic("add a field of the type `delegation of` to this policy", "only the id of this delegation can be read")
	}
	word := keyword.Find(name, DelegationMembers...)
	if word == nil {
		return term{}, "", source.NewDiagnostic("write `.input`, `.result` or `.requester`", "a delegation has no member %s", source.QuoteText(name))
	}
	f := c.dependencies.fields[fieldIndex].DelegationMembers[slices.Index(DelegationMembers, word)]
	member := c.compileField(f)
	if word == keyword.Requester {
		member.typ = memberIDType
	}
	c.addProbe(f.Name, member)
	return member, f.Name, nil
}
