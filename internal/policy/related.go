package policy

import (
	"encoding/json/jsontext"
	"fmt"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// RelatedDelegation is the parent of a request, or an earlier delegation that its input names.
type RelatedDelegation struct {
	From, To, Skill string
	// Input is the input that was cleared, after edits. Result is the released result, and nil unless IsCompleted.
	Input, Result jsontext.Value
	// Currencies is the Evaluation.Currencies of its verdict.
	Currencies             map[string]string
	IsCleared, IsCompleted bool
	// IsErased is set if Input and Result are gone, or about to be.
	IsErased bool
}

// DelegationReader returns the delegation id, or nil if it does not exist or the requester may not read its content.
type DelegationReader func(id string) *RelatedDelegation

// findStoredFact returns the fact that the previous verdict read for f under key, or nil.
func (ev *evaluator) findStoredFact(f *factField, key string) *schemas.Fact {
	if stored := findFact(ev.request.Facts, f.field.Name); stored != nil && stored.Key == key {
		return stored
	}
	return nil
}

// parentSource is the From cell `parent.member`.
type parentSource struct{ path []string }

func parseParentSource(cell string) (factSource, error) {
	path := strings.Split(cell, ".")
	if !keyword.Parent.Matches(path[0]) {
		return nil, nil
	}
	for _, name := range path[1:] {
		if err := condition.CheckFieldName(name, false); err != nil {
			return nil, err
		}
	}
	if len(path) == 1 {
		return nil, source.NewDiagnostic("write it like `parent.amount`", "`parent` needs the name of a field of the parent job")
	}
	return parentSource{path[1:]}, nil
}

func (s parentSource) String() string { return "parent." + joinFoldedPath(s.path) }

func (s parentSource) compileSource(*fieldEntry) (factResolver, error) { return s, nil }

func (s parentSource) resolveFact(ev *evaluator, f *factField) (fact schemas.Fact, isPending bool) {
	r := &ev.request
	fact = schemas.Fact{Kind: schemas.FactParent, Source: s.String(), Delegation: r.Parent, Key: s.String()}
	if r.Parent == "" {
		fact.Failure = "The request has no parent. Name the job as `parent`."
		if r.IsSubmitted && len(r.Chain) > 1 {
			// It is part of some job, so an optional field must not read as not given.
			fact.Failure, fact.IsInvalid = "The requester held several jobs, so `inherit` identifies no parent. Name the job as `parent`.", true
		}
		return fact, false
	}
	var parent *RelatedDelegation
	if r.ReadDelegation != nil {
		parent = r.ReadDelegation(r.Parent)
	}
	stored := ev.findStoredFact(f, fact.Key)
	switch {
	case parent != nil && parent.IsErased:
		fact.Failure, fact.IsInvalid = "The content of the parent job has been erased.", true
	case parent != nil && parent.IsCleared:
		s.readMember(ev.org, parent, f, &fact)
	case stored != nil:
		return *stored, false
	case r.ReadDelegation == nil:
		return fact, true
	default:
		fact.Failure, fact.IsInvalid = "The input of the parent job is not cleared.", true
	}
	return fact, false
}

// readMember sets fact.Value, or else fact.Failure. Only a declared field counts, since no policy checked any other member.
func (s parentSource) readMember(o *Organisation, parent *RelatedDelegation, f *factField, fact *schemas.Fact) {
	name := strings.Join(s.path, ".")
	fact.Failure = fmt.Sprintf("The parent job (%s of %s) has no field `%s`.", parent.Skill, parent.To, name)
	p := o.Policy(parent.To)
	if p == nil {
		return
	}
	t := ReplaceCurrencies(p.getSkill(parent.Skill).input, parent.Currencies)
	v := value.Reader{AllowUndeclared: true}.Read(parent.Input, t).Value
	for _, part := range s.path {
		index, found := t.FindMember(part)
		if !found || v.State != value.Present || v.Items[index].State == value.Absent {
			return
		}
		t, v = t.Members[index].Type, v.Items[index]
	}
	switch {
	case !hasSameShape(t, f.field.Type):
		fact.Failure = fmt.Sprintf("`%s` is %s in the parent job and %s here, and Devir converts no value.", name, t, f.field.Type)
	case containsInvalid(v):
		fact.Failure = fmt.Sprintf("`%s` of the parent job does not fit its policy.", name)
	default:
		fact.Value, fact.Failure = value.EncodeJSON(v, t), ""
	}
}

// hasSameShape reports whether from and to have the same kinds and currencies, at every depth that both declare.
func hasSameShape(from, to *value.Type) bool {
	if from.Kind != to.Kind || from.Currency != to.Currency {
		return from.Kind == value.Choice && to.Kind == value.Text
	}
	if from.Kind == value.List {
		return hasSameShape(from.Elem, to.Elem)
	}
	for _, member := range to.Members {
		index, found := from.FindMember(member.Name)
		if !found || !hasSameShape(from.Members[index].Type, member.Type) {
			return false
		}
	}
	return true
}
