package gateway

import (
	"bytes"
	"encoding/json/jsontext"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// amendmentCheckTimeout is how long the reply to an edit, a redirect or a rerun waits for a policy-checker
// in another process. It is below the client's timeout for a reply.
const amendmentCheckTimeout = 3 * time.Second

// handleReply records the answer to an ask. If the policy-checker must check it, the reply waits for that verdict.
func (g *Server) handleReply(call *Call, reply *schemas.Reply) error {
	present := func(viewer access.Viewer, s *state.State, r *state.Receipt) LazyJSON {
		d := s.GetUnsettled(r.Subject)
		if d == nil || r.Number == 0 || !d.AwaitsAmendmentCheck() {
			return presentAnswer(viewer, s, r)
		}
		err := g.enqueueGet(&pendingGet{
			Call: call, request: &schemas.GetRequest{ID: d.ID, SeenRevision: d.EffectiveRevision, Wait: schemas.Duration(amendmentCheckTimeout)},
			present: func(viewer access.Viewer, s *state.State) LazyJSON { return presentAnswer(viewer, s, r) },
		})
		if err != nil {
			return presentAnswer(viewer, s, r)
		}
		return nil
	}
	return executeCommand(call, reply, recordAnswer, present)
}

func recordAnswer(cc *commandContext, r *schemas.Reply) error {
	d, vote, err := findEligibleVote(cc, r.Ask)
	if err != nil {
		return err
	}
	if d.Approval.IsAbout(approval.SubjectUnreleasedResult) && (r.Decision == schemas.Revise || r.Decision == schemas.Redirect) {
		return schemas.Errorf(schemas.CodeOutdatedAsk,
			"The delegation has ended as %s, so its work cannot run again. Ask %s now takes only approve or reject.", d.State(), r.Ask)
	}
	if allowed := d.AllowedDecisions(); !slices.Contains(allowed, r.Decision) {
		return newBadRequestError("This ask takes %s, and not %s.", joinWithCommas(allowed), r.Decision)
	}
	answer := &schemas.ApprovalAnsweredData{
		Content: &schemas.Content{Message: r.Reason},
		Ask:     r.Ask, Decision: r.Decision, For: vote.For, Deputy: vote.Deputy,
	}
	switch {
	case r.Input != nil:
		answer.Content.Input, err = checkEdit(cc, d, r)
		answer.Edited = answer.Content.Input != nil
	case r.Decision == schemas.Redirect:
		answer.Target, err = resolveRedirectTarget(cc, d, r.To)
	}
	answer.Recheck = !answer.Edited && startsAttempt(cc, d, r.Decision) && needsNewVerdict(cc, d)
	if err == nil && (answer.Edited || answer.Target != "" || answer.Recheck) {
		err = checkAmendment(cc, d, engine.Amendment{By: cc.viewer.ID, Input: answer.Content.Input, Target: answer.Target})
	}
	if err != nil {
		return err
	}
	return cc.recordEvent(schemas.ApprovalAnswered, d.ID, answer)
}

// startsAttempt reports whether decision sends the job d back to its worker's queue.
func startsAttempt(cc *commandContext, d *state.Delegation, decision schemas.Decision) bool {
	if decision == schemas.Revise {
		return engine.MayRework(&cc.ReadTx, d)
	}
	return decision == schemas.Approve && d.Approval.Spec().OnGrant == approval.GrantQueuesJob
}

// needsNewVerdict reports whether d would be evaluated again before an attempt that started now.
func needsNewVerdict(cc *commandContext, d *state.Delegation) bool {
	return !cc.AwaitsCorrectedPolicy(d) && (d.Policy.OrgVersion != cc.OrgVersion() || needsStartVerdict(&cc.ReadTx, d))
}

// checkAmendment refuses an edit, a redirect or a rerun after which the request would be denied.
// The gateway has no running totals, so a denial that may depend on them is left to the policy-checker.
func checkAmendment(cc *commandContext, d *state.Delegation, amendment engine.Amendment) error {
	needsTotals := false
	denial := engine.CheckAmendment(&cc.ReadTx, d, amendment, func(r policy.Request) policy.Evaluation {
		r.ReadDelegation = access.NewDelegationReader(&cc.ReadTx, r.From, r.Parent)
		verdict := cc.Org.Evaluate(r, nil)
		if settings := cc.Org.Policy(verdict.To); settings != nil {
			needsTotals = slices.ContainsFunc(verdict.Rules, settings.ReadsTotals)
		}
		return verdict
	})
	if denial.Code == "" || needsTotals {
		return nil
	}
	return newAmendmentError(amendment.Input != nil, amendment.Target, denial)
}

// newAmendmentError reports a denied edit, a denied redirect to target, or else a denied rerun.
func newAmendmentError(isEdit bool, target string, denial schemas.Reason) error {
	switch {
	case isEdit:
		return newBadRequestError("The edit was not taken, and the ask is still open. %s", denial.Message)
	case target != "":
		return newBadRequestError("The redirect was not taken, and the ask is still open. %s", denial.Message)
	}
	return newBadRequestError("The answer was not taken, because policy denies another attempt. The ask is still open. %s", denial.Message)
}

// presentAnswer is presentDelegation, unless the policy-checker has refused the answer.
func presentAnswer(viewer access.Viewer, s *state.State, r *state.Receipt) LazyJSON {
	if d := s.Get(r.Subject); d != nil {
		if refused := d.FindRefusedAnswer(r.Number); refused != nil {
			return NewErrorReply(newAmendmentError(len(refused.Changes) > 0, refused.Target, *refused.Refusal))
		}
	}
	return presentDelegation(viewer, s, r)
}

// findEligibleVote returns the delegation of an open ask, and the vote that the caller may cast on it, in person or as a deputy.
func findEligibleVote(cc *commandContext, ask string) (*state.Delegation, approval.Vote, error) {
	var none approval.Vote
	if !cc.viewer.IsPerson() {
		return nil, none, newForbiddenError("Only a person can answer an ask.")
	}
	d := cc.State.Get(schemas.DelegationIDFromAsk(ask))
	if cc.viewer.AccessLevel(d) == access.LevelNone || !d.HadAsk(ask) {
		return nil, none, schemas.Errorf(schemas.CodeNotFound, "There is no ask %q that you may see. `devir approvals` shows yours.", ask)
	}
	votes := d.ListEligibleVotes(cc.ActiveDeputyOf)
	if len(votes) == 0 || d.Approval.Ask.ID != ask {
		return nil, none, schemas.Errorf(schemas.CodeOutdatedAsk,
			"Ask %s has been answered, replaced or withdrawn, and the delegation is now %s. `devir approvals` shows what is open.", ask, d.State())
	}
	if i := slices.IndexFunc(votes, func(a approval.Vote) bool { return a.By == cc.viewer.ID }); i >= 0 {
		return d, votes[i], nil
	}
	waiting := joinWithCommas(approval.ListVoters(votes))
	if slices.Contains(approval.ListVoters(d.CurrentApprovals()), cc.viewer.ID) {
		return nil, none, newForbiddenError("You have already approved this, and a person counts once. It waits for %s.", waiting)
	}
	return nil, none, newForbiddenError("You cannot answer ask %s. It waits for %s.", ask, waiting)
}

// checkEdit rejects an edit that does not match the policy's fields, so that an approver's typo does not end the
// request. It returns the edited input with the current defaults applied, or nil if the edit changes nothing.
func checkEdit(cc *commandContext, d *state.Delegation, r *schemas.Reply) (jsontext.Value, error) {
	if !approval.GetKindSpec(d.Approval.Ask.Group.Kind).CanEditInput() {
		return nil, newBadRequestError("Only an approval or an exception can edit the input.")
	}
	edited := engine.BuildPolicyRequest(d, cc.Now)
	edited.Input, edited.ReadDelegation = r.Input, access.NewDelegationReader(&cc.ReadTx, edited.From, edited.Parent)
	evaluation := cc.Org.Evaluate(edited, nil)
	switch {
	case evaluation.Kind == schemas.VerdictInvalid:
		return nil, newAmendmentError(true, "", evaluation.Reason)
	case evaluation.Input == nil:
		return r.Input, nil
	case bytes.Equal(evaluation.Input, d.Input()):
		return nil, nil
	}
	return evaluation.Input, nil
}

func resolveRedirectTarget(cc *commandContext, d *state.Delegation, to string) (string, error) {
	target, err := cc.viewer.ResolveAgent(to)
	if err != nil {
		return "", err
	}
	if target == d.Request.To {
		return "", newBadRequestError("It is already addressed to %s. Name another agent, or approve it.", target)
	}
	return target, nil
}
