package policy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/value"
)

// bindPolicy adds the organisation's fields and rules to each skill of pc.policy, listed or not.
func (oc *orgPolicyCompiler) bindPolicy(pc *policyCompiler) {
	p := pc.policy
	p.orgPolicy, p.hasHoldRules = oc.policy, p.hasHoldRules || oc.policy.hasHoldRules
	for _, attribute := range oc.policy.requiredAttributes {
		if !p.requiresAttribute(attribute) {
			p.requiredAttributes = append(p.requiredAttributes, attribute)
		}
	}
	unlistedByName := map[string]*skill{}
	for _, shared := range oc.policy.skills {
		if !p.getSkill(shared.name).isListed() {
			s := p.unlistedSkill.cloneSkill()
			oc.bindSkill(pc.scopes[p.unlistedSkill], s, shared)
			unlistedByName[keyword.FoldCase(shared.name)] = s
		}
	}
	for _, s := range p.expandSkill(p.unlistedSkill) {
		oc.bindSkill(pc.scopes[s], s, oc.policy.getSkill(s.name))
	}
	p.unlistedByName = unlistedByName
}

// cloneSkill returns a copy of s to which bindSkill can add without changing s.
func (s *skill) cloneSkill() *skill {
	cloneObject := func(t *value.Type) *value.Type {
		clone := &value.Type{Kind: value.Object, ExtraFields: t.ExtraFields}
		for _, member := range t.Members {
			clone.AddMember(member)
		}
		return clone
	}
	clone := *s
	clone.input, clone.output = cloneObject(s.input), cloneObject(s.output)
	return &clone
}

// bindSkill adds the fields and rules of shared, a skill of the organisation's policy, to s, whose own fields are in scope.
func (oc *orgPolicyCompiler) bindSkill(scope *fieldScope, s, shared *skill) {
	entries, indexes := oc.scopes[shared].entries, map[string]int{}
	keys := slices.SortedFunc(maps.Keys(entries), func(a, b string) int { return cmp.Compare(entries[a].row.line, entries[b].row.line) })
	for _, key := range keys {
		e := entries[key]
		if e.field == nil {
			continue
		}
		if !scope.checkOrgField(key, e) {
			return
		}
		if e.member != nil {
			indexes[key] = scope.bindMember(chooseIf(e.row.origin == condition.FromResult, s.output, s.input), e)
		}
	}
	bound := oc.compileBoundSkill(shared.name, indexes)
	s.rules, s.personFormulas = slices.Concat(s.rules, bound.rules), slices.Concat(s.personFormulas, bound.personFormulas)
	s.computedNames = slices.Concat(s.computedNames, bound.computedNames)
}

// checkOrgField reports, in the agent's file, a field that has the name of the organisation's field shared but
// another type or source. It returns false if it did, or if the agent's field already has an error.
func (s *fieldScope) checkOrgField(key string, shared *fieldEntry) bool {
	name, location := source.QuoteText(shared.row.name), fmt.Sprintf("%s:%d", OrgPolicyFile, shared.row.line)
	for _, origin := range []condition.Origin{condition.FromRequest, condition.FromResult} {
		ownKey := newFieldKey(origin, shared.row.path...)
		own := s.entries[ownKey]
		switch {
		case own == nil:
		case own.hasError:
			return false
		case ownKey == key && (own.row.origin != shared.row.origin || !hasSameType(own.typ, shared.typ)):
			s.Errorf(own.row.line, "give both the same type and source, and an object the same members in the same order; or rename one",
				"%s is %s here, but %s in the organisation's %s", name, source.QuoteText(own.row.sourceText), source.QuoteText(shared.row.sourceText), location)
			return false
		case ownKey != key && hasOtherCurrency(own.typ, shared.typ):
			s.Errorf(own.row.line, "use one currency, or rename one", "%s is in %s here, but in %s in the organisation's %s",
				name, own.typ.LeafType().Currency, shared.typ.LeafType().Currency, location)
			return false
		}
	}
	return true
}

func hasOtherCurrency(a, b *value.Type) bool {
	first, second := a.LeafType().Currency, b.LeafType().Currency
	return first != "" && second != "" && first != second
}

// hasSameType reports whether a condition that was compiled for a value of type a can read one of type b.
func hasSameType(a, b *value.Type) bool {
	return a.String() == b.String() && slices.EqualFunc(a.LeafType().Members, b.LeafType().Members, func(x, y *value.Member) bool {
		return keyword.FoldCase(x.Name) == keyword.FoldCase(y.Name) && x.Optional == y.Optional && hasSameType(x.Type, y.Type)
	})
}

// bindMember returns the index of the organisation's field shared in object, an input or a result, after adding it if
// the agent does not declare it. If only the agent makes it optional, the organisation's requirement or default applies.
func (s *fieldScope) bindMember(object *value.Type, shared *fieldEntry) int {
	index, isDeclared := object.FindMember(shared.member.Name)
	if !isDeclared {
		object.AddMember(shared.member)
		return len(object.Members) - 1
	}
	if own := *object.Members[index]; own.Optional && !shared.member.Optional {
		own.Optional, own.Default = false, shared.member.Default
		object.Members[index] = &own
		// A default changes what a stored request adds to the agent's own totals.
		s.policy.totalsSignature = fmt.Sprintf("%x", sha256.Sum256([]byte(s.policy.totalsSignature+shared.field.Definition)))
	}
	return index
}

// compileBoundSkill returns the organisation's skill with this name, compiled to read each field at its index in indexes.
func (oc *orgPolicyCompiler) compileBoundSkill(name string, indexes map[string]int) *skill {
	cacheKey := fmt.Sprint(name, " ", indexes)
	if bound := oc.boundSkills[cacheKey]; bound != nil {
		return bound
	}
	// Compilation is deterministic, so each Total.SeriesIndex of the copy is also valid in oc.policy.
	pc := oc.newCopyCompiler(oc.org, newOrgPolicy())
	pc.compileOrgTables(oc.skillNames)
	bound := pc.policy.getSkill(name)
	for key, index := range indexes {
		pc.scopes[bound].entries[key].field.Index = index
	}
	oc.boundSkills[cacheKey] = bound
	return bound
}
