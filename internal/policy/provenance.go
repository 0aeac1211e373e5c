package policy

import (
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/schemas"
)

// setProvenance sets VerifiedBy and Source, or IsClaimed, of evaluated, which the condition of r read.
func (ev *evaluator) setProvenance(evaluated *schemas.EvaluatedValue, r *rule) {
	dependencies := r.when.Dependencies
	for _, table := range dependencies.ListTables() {
		if strings.HasPrefix(keyword.FoldCase(evaluated.Name), keyword.FoldCase(table.Name)+"[") {
			evaluated.VerifiedBy, evaluated.Source = schemas.FactTable, table.Name
			return
		}
	}
	fields := dependencies.ListFields()
	index := slices.IndexFunc(fields, func(f *condition.Field) bool { return f.Name == evaluated.Name && f.Origin != condition.FromResult })
	if index < 0 {
		return
	}
	switch f := fields[index]; {
	case f.Origin == condition.FromRequest:
		evaluated.IsClaimed = f.DelegationMembers == nil
	case f.Origin == condition.FromFact:
		if fact := findFact(slices.Concat(ev.Facts, ev.request.Facts), f.Name); fact != nil && fact.Value != nil {
			evaluated.VerifiedBy, evaluated.Source = fact.Kind, fact.Source
		}
	case f.Formula.IsVerified && len(f.Formula.Dependencies.ListTables()) > 0:
		evaluated.VerifiedBy, evaluated.Source = schemas.FactTable, f.Formula.Dependencies.ListTables()[0].Name
	}
}

// ReadsVerifiedValues reports whether a rule of the skill reads a fact or a data table.
func (p *Policy) ReadsVerifiedValues(skill string) bool {
	s := p.getSkill(skill)
	return len(s.facts) > 0 || slices.ContainsFunc(s.rules, func(r *rule) bool { return len(r.when.Dependencies.ListTables()) > 0 })
}
