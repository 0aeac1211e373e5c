package oracle

import (
	"encoding/json/v2"
	"fmt"
	"slices"

	"github.com/devir-dev/devir/schemas"
)

// computeTotals returns worker's total SkillPay amount and its number of open SkillWrite requests.
// A request that has not started is included if isCounted returns true for it.
func (o *Oracle) computeTotals(worker string, isCounted func(*Delegation) bool) (spent, openWrites int) {
	spent = o.paidByWorker[worker]
	for _, d := range o.open {
		switch {
		case d.To != worker || !d.started && (d.provisional || !isCounted(d)):
		case d.Skill == SkillWrite:
			openWrites++
		case !d.started:
			spent += d.paymentAmount()
		}
	}
	return spent, openWrites
}

// checkTotals checks the limits of d's worker against every request that the current policy has let proceed.
func (o *Oracle) checkTotals(d *Delegation) error {
	if d.provisional && !d.started {
		return nil
	}
	switch spent, openWrites := o.computeTotals(d.To, func(other *Delegation) bool { return other.verdictOrgVersion == o.version }); {
	case d.Skill == SkillPay && spent > o.rules.Budget:
		return Totals.Violationf("%s brings %s to %d, past its budget of %d", d.ID, d.To, spent, o.rules.Budget)
	case d.Skill == SkillWrite && openWrites > o.rules.MaxOpenWrites:
		return Totals.Violationf("%s brings %s to %d open requests, past its limit of %d", d.ID, d.To, openWrites, o.rules.MaxOpenWrites)
	}
	return nil
}

// CheckExactTotals checks that an idle policy-checker has the same totals as the
// oracle, by having it explain requests on either side of each limit.
func (o *Oracle) CheckExactTotals(worker string, explain func(schemas.Request) schemas.Verdict) error {
	denies := func(rule, skill, input string) bool {
		verdict := explain(schemas.Request{To: worker, Skill: skill, Input: []byte(input)})
		return slices.ContainsFunc(verdict.Rules, func(r schemas.Rule) bool { return r.Name == rule })
	}
	spent, openWrites := o.computeTotals(worker, func(d *Delegation) bool { return d.verdictOrgVersion != 0 })
	remaining := max(0, o.rules.Budget-spent)
	for _, amount := range []int{remaining, remaining + 1} {
		if denies("Budget", SkillPay, fmt.Sprintf(`{"amount":%d}`, amount)) != (spent+amount > o.rules.Budget) {
			return Totals.Violationf("%s has spent %d of %d, but the policy-checker gives the wrong verdict on %d more", worker, spent, o.rules.Budget, amount)
		}
	}
	if denies("Crowd", SkillWrite, "{}") != (openWrites >= o.rules.MaxOpenWrites) {
		return Totals.Violationf("%s has %d open requests of %d, but the policy-checker gives the wrong verdict on one more", worker, openWrites, o.rules.MaxOpenWrites)
	}
	return nil
}

func (d *Delegation) paymentAmount() int {
	var input struct {
		Amount int `json:"amount"`
	}
	if d.Skill != SkillPay || json.Unmarshal(d.effectiveInput, &input) != nil {
		return 0
	}
	return input.Amount
}
