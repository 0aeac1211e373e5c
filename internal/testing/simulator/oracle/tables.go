package oracle

import (
	"encoding/json/v2"
	"slices"
)

// ListedAmount is the key of the one row in the simulated data table.
const ListedAmount = 2

// checkTableOwner checks, without package policy, that the person in the table's row, or a manager of theirs, approved d.
func (o *Oracle) checkTableOwner(d *Delegation, approvals []approval) error {
	owner := o.rules.TableOwner
	if owner == "" || d.Skill != "pay" {
		return nil
	}
	var input struct {
		Amount float64 `json:"amount"`
	}
	if err := json.Unmarshal(d.effectiveInput, &input); err != nil {
		return err
	}
	isByOwner := func(a approval) bool {
		return a.by == owner || a.onBehalfOf == owner || o.rules.IsAbove(a.onBehalfOf, owner) || o.rules.IsAbove(a.by, owner)
	}
	if input.Amount == ListedAmount && !slices.ContainsFunc(approvals, isByOwner) {
		return Approvals.Violationf("%s started without the approval of %s, whom the data table names; approvals: %+v", d.ID, owner, approvals)
	}
	return nil
}
