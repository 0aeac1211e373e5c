package access

import (
	"fmt"
	"slices"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// explainRouting returns why d's open ask reached the caller, who must be able to answer it. worker is the agent that the ask concerns.
func (v Viewer) explainRouting(d *state.Delegation, worker string) []schemas.RoutingStep {
	ask := d.Approval.Ask
	steps := []schemas.RoutingStep{v.explainApproverGroup(d, worker)}
	if excluded := ask.Group.InsteadOf; excluded != "" {
		steps = append(steps, newRoutingStep(schemas.RoutingExcluded, excluded, "%s is party to the request, so it went to a manager."))
	}
	if ask.Assignee != "" {
		steps = append(steps, newRoutingStep(schemas.RoutingEscalated, ask.Group.Who, "%s did not answer in time, so it moved up the chart."))
	}
	votes := d.ListEligibleVotes(v.ActiveDeputyOf)
	vote := votes[slices.IndexFunc(votes, func(a approval.Vote) bool { return a.By == v.ID })]
	if vote.Deputy {
		principal := vote.For
		if ask.Assignee != "" {
			principal = ask.Assignee
		}
		steps = append(steps, newRoutingStep(schemas.RoutingDeputy, principal, "You are the deputy of %s."))
	}
	return steps
}

func (v Viewer) explainApproverGroup(d *state.Delegation, worker string) schemas.RoutingStep {
	pending := &d.Approval
	if pending.Spec().Routing == approval.RouteToResponsible {
		worker = d.Workers[d.Attempt()-1]
	}
	group, responsible := &pending.Ask.Group, v.ResponsiblePerson(worker)
	switch {
	case d.IsFinalReview():
		return newRoutingStep(schemas.RoutingLastRound, worker, "A reviewer still objects after the last rework, so the person responsible for %s decides.")
	case group.Kind == schemas.AskException && !v.Org.Policy(worker).HasExceptionApprover():
		return schemas.RoutingStep{
			Code: schemas.RoutingCommonManager, Message: fmt.Sprintf("It goes to the nearest manager of both %s and %s.", d.Request.From, worker),
		}
	case len(group.Rules) > 0:
		named := group.Who
		if group.InsteadOf != "" {
			named = group.InsteadOf
		}
		return newRoutingStep(schemas.RoutingRule, named, "Policy calls for %s.")
	case pending.IsAbout(approval.SubjectUnreleasedResult) && (responsible == "" || group.Who != responsible && group.InsteadOf != responsible):
		return newRoutingStep(schemas.RoutingFallback, worker, "Nobody who is responsible for %s can answer.")
	}
	return newRoutingStep(schemas.RoutingResponsible, worker, "It goes to the person responsible for %s.")
}

// newRoutingStep formats the message with subject as its one argument.
func newRoutingStep(code schemas.RoutingCode, subject, format string) schemas.RoutingStep {
	return schemas.RoutingStep{Code: code, Subject: subject, Message: fmt.Sprintf(format, subject)}
}
