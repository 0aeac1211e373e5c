package oracle

import (
	"encoding/json/v2"
	"fmt"
	"slices"

	"github.com/devir-dev/devir/schemas"
)

// RelatedFacts is the invariant on facts from other delegations.
const RelatedFacts Invariant = "a fact is from the cleared input of the parent, or of a completed delegation of its skill"

// SkillClaim reads the amount of its parent job, and of an earlier delegation of SkillPay.
const SkillClaim = "claim"

// checkRelatedFacts compares d.Facts with the oracle's record of their sources. previous holds the facts of the previous verdict.
func (o *Oracle) checkRelatedFacts(d *Delegation, previous []schemas.Fact) error {
	for _, fact := range d.Facts {
		isUnchanged := func(other schemas.Fact) bool {
			return other.Field == fact.Field && slices.Equal(other.Value, fact.Value)
		}
		if fact.Value == nil || slices.ContainsFunc(previous, isUnchanged) {
			continue
		}
		origin := o.byID[fact.Delegation]
		if origin == nil || fact.Kind == schemas.FactParent && origin.ID != d.parent {
			return RelatedFacts.Violationf("%s has the fact %s from %q", d.ID, fact.Field, fact.Delegation)
		}
		if fact.Kind == schemas.FactDelegation && (origin.FinalState != schemas.Completed || origin.Skill != SkillPay) {
			return RelatedFacts.Violationf("%s has a fact from %s, which is not a completed payment", d.ID, origin.ID)
		}
		if fact.Kind != schemas.FactParent {
			continue
		}
		var input struct {
			Amount int `json:"amount"`
		}
		err := json.Unmarshal(origin.effectiveInput, &input)
		if err != nil || fmt.Sprint(input.Amount) != string(fact.Value) {
			return RelatedFacts.Violationf("%s has the fact %s, but its parent was cleared with %s", d.ID, fact.Value, origin.effectiveInput)
		}
	}
	return nil
}
