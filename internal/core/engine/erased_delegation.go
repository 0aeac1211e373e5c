package engine

import (
	"encoding/json/v2"
	"fmt"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// BuildErasedDelegation returns what totals can read of d if its content is gone, and otherwise the zero value.
func BuildErasedDelegation(d *state.Delegation) (erased policy.ErasedDelegation) {
	if !d.Erased {
		return erased
	}
	if d.Residue != nil {
		err := json.Unmarshal(d.Residue, &erased.Residue)
		if err != nil {
			panic(fmt.Errorf("decode the residue of %s: %w", d.ID, err)) // The policy-checker encoded it.
		}
	}
	erased.EndedAt = d.Outcome.Time
	for _, version := range d.PreviousVersions {
		erased.Versions = append(erased.Versions, BuildVersionRequest(d, version))
	}
	if d.Policy.OrgVersion != 0 && !d.Policy.Provisional && (d.Policy.Started || d.State() == schemas.Completed) {
		erased.Versions = append(erased.Versions, BuildVersionRequest(d, d.CurrentVersion()))
	}
	for attempt := 1; attempt <= d.Attempt(); attempt++ {
		version, _ := d.FindVersion(attempt)
		erased.Attempts = append(erased.Attempts, policy.Spending{Request: BuildVersionRequest(d, version)})
	}
	for _, report := range d.RetainedUsage {
		spending := &erased.Attempts[report.Attempt-1]
		spending.Usage = append(spending.Usage, policy.UsageSample{Time: report.Time, Usage: report.Usage})
	}
	return erased
}
