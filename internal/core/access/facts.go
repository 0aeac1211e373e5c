package access

import (
	"slices"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// NewDelegationReader returns the reader with which a request of requester is evaluated in tx. parent is the id of the
// job that the requester held when it made the request, or "". It stays readable if that job has since been redirected.
func NewDelegationReader(tx *engine.ReadTx, requester, parent string) policy.DelegationReader {
	return func(id string) *policy.RelatedDelegation {
		viewer := Viewer{GlobalSnapshot: tx.GlobalSnapshot, ID: requester}
		d := tx.State.Get(id)
		if d == nil || id != parent && viewer.AccessLevel(d) < LevelReleased {
			return nil
		}
		related := &policy.RelatedDelegation{
			From: d.Request.From, To: d.Request.To, Skill: d.Request.Skill, Input: d.Input(), Currencies: d.Policy.Currencies,
			IsCleared: d.Policy.Granted, IsCompleted: d.State() == schemas.Completed, IsErased: d.RefusesContent(),
		}
		if related.IsCompleted {
			related.Result = d.Job.Result
		}
		return related
	}
}

// NewExplainReader is NewDelegationReader for an explanation, in which both the caller and requester must be able to read a delegation.
func (v Viewer) NewExplainReader(tx *engine.ReadTx, requester string) policy.DelegationReader {
	readDelegation := NewDelegationReader(tx, requester, "")
	return func(id string) *policy.RelatedDelegation {
		if v.AccessLevel(tx.State.Get(id)) < LevelReleased {
			return nil
		}
		return readDelegation(id)
	}
}

// mayReadAllFacts reports whether the caller is an auditor, or a person who oversees d's worker or was asked about d.
func (v Viewer) mayReadAllFacts(d *state.Delegation) bool {
	return v.IsAuditor() || v.IsPerson() && v.AccessLevel(d) == LevelFull
}

// MayReadFacts reports whether the caller may read each fact of the verdict on d.
func (v Viewer) MayReadFacts(d *state.Delegation) bool {
	return len(v.projectFacts(d, d.Policy.Facts)) == len(d.Policy.Facts)
}

// projectFacts returns those of facts that the caller may read. The requester of d gets only what it could read at the source.
func (v Viewer) projectFacts(d *state.Delegation, facts []schemas.Fact) (visible []schemas.Fact) {
	for _, fact := range facts {
		isOwn := v.ID == d.Request.From && (fact.Kind == schemas.FactParent || fact.Kind == schemas.FactDelegation && v.Job == "")
		if isOwn || v.mayReadAllFacts(d) {
			fact.Key = ""
			visible = append(visible, fact)
		}
	}
	return visible
}

// projectEvaluatedValues returns the values that the rules of d's ask read. A total or a computed field can reveal a
// fact, so a caller who may not read every fact gets only the claimed values.
func (v Viewer) projectEvaluatedValues(d *state.Delegation) []schemas.EvaluatedValue {
	values, p := d.Approval.EvaluatedValues, v.Org.Policy(d.Request.To)
	isVerified := func(value schemas.EvaluatedValue) bool { return value.VerifiedBy != "" }
	hasFacts := len(d.Policy.Facts) > 0 || slices.ContainsFunc(values, isVerified) || p != nil && p.ReadsVerifiedValues(d.Request.Skill)
	if !hasFacts || v.mayReadAllFacts(d) {
		return values
	}
	return slices.DeleteFunc(slices.Clone(values), func(value schemas.EvaluatedValue) bool { return !value.IsClaimed })
}
