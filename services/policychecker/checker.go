// Package policychecker is the service that evaluates each request, and later its result, against the organisation's
// policies. It maintains the running totals that policies read.
//
// The totals are not stored. They are loaded from the archive after a start, and for an owner whose totals a new
// organisation changes. Only the delegations that read them wait for that load, which UpdateSubtotals keeps short.
package policychecker

import (
	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// Checker is the policy-checker.
type Checker struct {
	totals totalsTracker
}

// New returns a Checker that loads totals inside Decide, from history, which must be the archive of the State that it is given.
func New(history History) *Checker { return &Checker{totals: totalsTracker{history: history}} }

// Name implements engine.Service.
func (c *Checker) Name() schemas.Service { return schemas.PolicyChecker }

// Observe implements engine.Observer.
func (c *Checker) Observe(before, after *state.Delegation) { c.totals.applyChange(before, after) }

// Decide implements engine.Service.
func (c *Checker) Decide(v *engine.ReadTx, d *state.Delegation) engine.Decision {
	needsRenewal := d.Approval.IsOutdated(v.OrgVersion()) && d.Approval.Spec().RenewedBy == c.Name()
	switch {
	case c.totals.awaitsLoad(v, d):
	case d.AwaitsPauseCheck():
		return c.checkReports(v, d)
	case v.AwaitsCorrectedPolicy(d):
	case d.CanCompleteErasure():
		return c.completeErasure(v, d)
	case d.AwaitsVerdict(v.OrgVersion()):
		return c.evaluateRequest(v, d)
	case d.AwaitsAmendmentCheck():
		return c.evaluateAmendment(v, d)
	case d.Step == state.StepChecking, needsRenewal && d.Approval.IsAbout(approval.SubjectHeldResult):
		return c.evaluateResult(v, d)
	case needsRenewal && d.Approval.IsAbout(approval.SubjectReleasedResult):
		return c.renewSample(v, d)
	case d.IsFinal() && (needsRenewal || !d.Approval.IsOpen()) && d.FindPendingResult() >= 0:
		return c.inspectUnreleased(v, d)
	case d.Step == state.StepQueued && v.Org.Policy(d.Request.To).LimitsSpending(d.Request.Skill) &&
		v.State.PeekQueue(d.Request.To).ID == d.ID && c.hasNewSpendingMatch(v, d):
		return c.evaluateRequest(v, d)
	}
	return engine.Decision{}
}
