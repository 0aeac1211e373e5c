package policychecker

import (
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// addFacts stores facts in the content of base.
func addFacts(base *schemas.EventBase, facts []schemas.Fact) {
	if len(facts) == 0 {
		return
	}
	if base.Content == nil {
		base.Content = &schemas.Content{}
	}
	base.Content.Facts = facts
}

// hasChangedFacts reports whether evaluation read other facts than the previous verdict on d did.
func hasChangedFacts(d *state.Delegation, evaluation *policy.Evaluation) bool {
	previous := d.Policy.Facts
	if d.Policy.OrgVersion == 0 {
		previous = d.Policy.SupersededFacts
	}
	return !schemas.HaveEqualValues(previous, evaluation.Facts)
}
