package oracle

import (
	"encoding/json/v2"
	"fmt"
	"slices"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// The invariants on lookups.
const (
	VerifiedFacts    Invariant = "a fact is the result of its own lookup, and is fresh when its job starts"
	UnattendedLookup Invariant = "a lookup is made once for each verdict, and asks nobody"
)

// SkillRefund has one field that is looked up: the score of a result of SkillWrite.
const SkillRefund = "refund"

// checkLookupEvent checks the event e of d against the invariants on lookups.
func (o *Oracle) checkLookupEvent(d *Delegation, e *schemas.Event) error {
	switch {
	case d.IsLookup && (e.Kind == schemas.ApprovalNeeded || e.Kind == schemas.ApprovalAsked || e.Kind == schemas.RequestRedirected):
		return UnattendedLookup.Violationf("the lookup %s has the event %s", d.ID, e.Kind)
	case d.IsLookup && e.Kind == schemas.RequestSubmitted:
		isSibling := func(other *Delegation) bool { return other != d && other.IsLookup && other.parent == d.parent }
		if slices.ContainsFunc(o.open, isSibling) {
			return UnattendedLookup.Violationf("%s repeats an open lookup of %s", d.ID, d.parent)
		}
	case e.Kind == schemas.RequestAccepted && len(d.Facts) > 0 && d.Skill == SkillRefund:
		if age := e.Time.Sub(o.byID[d.Facts[0].Delegation].endedAt); age > o.rules.Policy(d.To).FactMaxAge {
			return VerifiedFacts.Violationf("%s started with a fact of the age %s", d.ID, age.Round(time.Second))
		}
	}
	return nil
}

// recordFacts checks that each fact of a passing verdict is from a completed lookup of d, and makes them the facts of d.
func (o *Oracle) recordFacts(d *Delegation, facts []schemas.Fact) error {
	previous := d.Facts
	d.Facts = facts
	if d.Skill == SkillClaim {
		return o.checkRelatedFacts(d, previous)
	}
	for _, fact := range facts {
		lookup := o.byID[fact.Delegation]
		if lookup == nil || !lookup.IsLookup || lookup.parent != d.ID || lookup.FinalState != schemas.Completed {
			return VerifiedFacts.Violationf("%s has a fact from %q, which is not its completed lookup", d.ID, fact.Delegation)
		}
		var result struct {
			Score int `json:"score"`
		}
		err := json.Unmarshal(lookup.result, &result)
		if err != nil || fmt.Sprint(result.Score) != string(fact.Value) {
			return VerifiedFacts.Violationf("%s has the fact %s, but its lookup returned %s", d.ID, fact.Value, lookup.result)
		}
	}
	return nil
}
