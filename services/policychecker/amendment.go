package policychecker

import (
	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// evaluateAmendment applies a person's edit, redirect or rerun, or reopens their ask if the request would then be denied.
// The gateway has made the same check, but without the running totals.
func (c *Checker) evaluateAmendment(v *engine.ReadTx, d *state.Delegation) engine.Decision {
	reply, excluded := d.Approval.Reply, d
	if d.Policy.Started && !reply.Recheck {
		// A version that may have run still counts after it is replaced.
		excluded = nil
	}
	var denial schemas.Reason
	c.totals.withTotalsExcluding(v, excluded, func(others *policy.Totals) {
		amendment := engine.Amendment{By: reply.By, Input: reply.Input, Target: reply.Target}
		denial = engine.CheckAmendment(v, d, amendment, func(r policy.Request) policy.Evaluation {
			r.ReadDelegation = access.NewDelegationReader(v, r.From, r.Parent)
			return v.Org.Evaluate(r, others)
		})
	})
	author := schemas.EventBase{By: reply.By}
	switch {
	case denial.Code != "":
		return engine.Emit(schemas.ApprovalReopened, &schemas.ApprovalReopenedData{EventBase: engine.NewEventBase(denial.Message), Reason: denial.Code})
	case reply.Decision == schemas.Revise:
		return engine.DecideRework(v, d)
	case reply.Recheck:
		return engine.EmitEmpty(schemas.ApprovalGranted)
	case reply.Decision == schemas.Redirect:
		return engine.Emit(schemas.RequestRedirected, &schemas.RequestRedirectedData{EventBase: author, Target: reply.Target})
	}
	return engine.Emit(schemas.RequestEdited, &author)
}
