package policy

import (
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
)

// diffRoles compares the roles of the person d.subject.
func (d *differ) diffRoles(before, after []string) {
	for _, role := range subtractNames(after, before) {
		d.addDifference(looser, "%s gains the role %s", d.subject, role)
	}
	for _, role := range subtractNames(before, after) {
		d.addDifference(chooseIf(d.from.mayLoosenWithFewerHolders(role), changed, stricter), "%s loses the role %s", d.subject, role)
	}
}

// mayLoosenWithFewerHolders reports whether a request could need less once role has fewer holders: a
// condition or a formula may test the role, a majority of it is smaller, and `above` selects another person.
func (o *Organisation) mayLoosenWithFewerHolders(role string) bool {
	role = keyword.FoldCase(role)
	mentionsRole := func(text string) bool { return strings.Contains(keyword.FoldCase(text), role) }
	dependsOnHolders := func(approvers *approverExpr) bool {
		return approvers != nil && slices.ContainsFunc(approvers.terms, func(t approverTerm) bool {
			return keyword.FoldCase(t.aboveRole) == role || (t.word == keyword.MajorityOf && keyword.FoldCase(t.role.ID) == role)
		})
	}
	for _, r := range o.risk.approvalRules {
		if r != nil && dependsOnHolders(r.approvers) {
			return true
		}
	}
	for _, p := range o.listOwnerPolicies() {
		if p.exceptionRule != nil && dependsOnHolders(p.getExceptionApprovers()) {
			return true
		}
		for _, s := range slices.Concat(p.skills, []*skill{p.unlistedSkill}) {
			readsRole := func(r *rule) bool {
				return dependsOnHolders(r.approvers) || mentionsRole(r.syntax.CanonicalText())
			}
			if slices.ContainsFunc(s.rules, readsRole) {
				return true
			}
			for _, field := range s.fields {
				if mentionsRole(field.definition) {
					return true
				}
			}
		}
	}
	return false
}
