package policychecker

import (
	"bytes"
	"encoding/json/jsontext"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

func (c *Checker) evaluateRequest(v *engine.ReadTx, d *state.Delegation) engine.Decision {
	if reason, isDenied := checkSubmission(d); isDenied {
		return engine.Emit(schemas.RequestDenied, engine.NewTerminalData(schemas.Denied, reason))
	}
	if reason, isDenied := checkCancelledLookups(v, d); isDenied {
		return engine.Emit(schemas.RequestDenied, engine.NewTerminalData(schemas.Denied, reason))
	}
	evaluation, request := c.evaluateAtPositionTime(v, d)
	if evaluation.Reason.Code == schemas.ReasonFactPending {
		return submitNextLookup(v, d, evaluation.To, evaluation.Lookups)
	}
	if pause, isDue := pauseRequester(v, d, &evaluation); isDue {
		return pause
	}
	judgement := schemas.Judgement{
		Verdict: evaluation.Verdict, Skill: evaluation.Skill, Notify: evaluation.Notify, Excluded: evaluation.Excluded,
		MayHold: evaluation.MayHoldResult, Currencies: evaluation.Currencies,
	}
	judgement.Observed = evaluation.Observed.WithMessage("")
	if !request.Now.Equal(v.Now) {
		judgement.CountedAt = request.Now
	}
	if worker := v.Org.Agent(evaluation.To); worker != nil {
		judgement.Worker = worker.ID
	}

	switch evaluation.Kind {
	case schemas.VerdictAllow, schemas.VerdictApprove, schemas.VerdictException:
		if reason, exceeded := exceedsAskLimits(v, d, evaluation.Kind); exceeded {
			return engine.Emit(schemas.RequestDenied, engine.NewTerminalData(schemas.Denied, reason))
		}
		judgement.Amended, judgement.Provisional = isAmended(d, &evaluation), isProvisional(v, d, &evaluation)
		return emitPassingVerdict(v, d, &evaluation, judgement)
	case schemas.VerdictRedirect:
		return engine.EmitRedirect(d, evaluation.Redirect, evaluation.Reason)
	}
	denial := engine.NewTerminalData(schemas.Denied, evaluation.Reason)
	denial.Judgement, denial.Content = &judgement, newContent(evaluation.Reason.Message+describePause(v, d), evaluation.EvaluatedValues)
	addObservedMessage(&denial.EventBase, evaluation.Observed)
	addFacts(&denial.EventBase, evaluation.Facts)
	return engine.Emit(schemas.RequestDenied, denial)
}

// evaluateAtPositionTime evaluates d as of PolicyState.PositionTime, or as of v.Now if it was provisional and is now permitted.
func (c *Checker) evaluateAtPositionTime(v *engine.ReadTx, d *state.Delegation) (evaluation policy.Evaluation, request policy.Request) {
	request = engine.BuildVerdictRequest(d, v.Now)
	// The verdict that follows an apply reuses the totals of spending. Only a check before the job's start reads them again.
	request.RefreshesSpending = d.Policy.StartPending || d.Step == state.StepQueued && !d.AwaitsVerdict(v.OrgVersion())
	request.ReadDelegation = access.NewDelegationReader(v, request.From, request.Parent)
	addLookupResults(v, d, &request)
	c.totals.withTotalsExcluding(v, d, func(others *policy.Totals) {
		evaluation = v.Org.Evaluate(request, others)
		if request.Reevaluation == policy.SameVersion && evaluation.Input != nil && hasChangedFacts(d, &evaluation) {
			// As after an edit, other amounts must fit beside the requests that were permitted since.
			request.Reevaluation, request.Totals = policy.NewVersion, nil
			evaluation = v.Org.Evaluate(request, others)
		}
		if d.Policy.Provisional && evaluation.Input != nil && !isProvisional(v, d, &evaluation) {
			request.Now, request.Reevaluation, request.Totals = v.Now, policy.FirstVerdict, nil
			evaluation = v.Org.Evaluate(request, others)
		}
	})
	return evaluation, request
}

// isAmended reports whether evaluation changes an input or a fact that has been evaluated or approved. An edit has its editor's approval before its first verdict.
func isAmended(d *state.Delegation, evaluation *policy.Evaluation) bool {
	return (d.Policy.OrgVersion != 0 || len(d.Policy.Approvals) > 0) && (!bytes.Equal(evaluation.Input, d.Input()) || hasChangedFacts(d, evaluation))
}

// isProvisional reports whether evaluation is an exception that nobody has permitted yet, and that would count toward a total.
func isProvisional(v *engine.ReadTx, d *state.Delegation, evaluation *policy.Evaluation) bool {
	if evaluation.Kind != schemas.VerdictException || d.Policy.Started || !v.Org.Policy(evaluation.To).IsCounted(evaluation.Skill) {
		return false
	}
	return isAmended(d, evaluation) || !approval.Tally{Groups: evaluation.ApproverGroups, Approvals: d.Policy.Approvals}.IsExceptionPermitted()
}

// exceedsAskLimits checks the requester's limits on open asks. They apply only before a request's first ask, so that
// neither a person's answer nor a new organisation can make it exceed them.
func exceedsAskLimits(v *engine.ReadTx, d *state.Delegation, kind schemas.VerdictKind) (schemas.Reason, bool) {
	if kind == schemas.VerdictAllow || d.Step != state.StepJudging || d.AskCount > 0 {
		return schemas.Reason{}, false
	}
	return engine.CheckAskLimits(v.State, d.Request, kind == schemas.VerdictException)
}

// checkSubmission returns the reason to deny d if its requester was paused, or its tree full, when it was submitted.
func checkSubmission(d *state.Delegation) (schemas.Reason, bool) {
	switch r := d.Request; {
	case r.WhilePaused:
		return engine.NewReason(schemas.ReasonPaused,
			"%s is paused, and may not request work. Once it is resumed, ask again with a new key.", r.From), true
	case r.PastTreeLimit:
		return engine.NewReason(schemas.ReasonTreeTooLarge,
			"The chain's first request, %s, already has %d descendants. Split the work into fewer parts.",
			r.Root, schemas.MaxDescendants), true
	}
	return schemas.Reason{}, false
}

func emitPassingVerdict(v *engine.ReadTx, d *state.Delegation, evaluation *policy.Evaluation, judgement schemas.Judgement) engine.Decision {
	base := schemas.EventBase{Content: newContent(evaluation.Reason.Message, evaluation.EvaluatedValues)}
	if input := omitIfUnchanged(d.Request.Input, evaluation.Input); input != nil || len(evaluation.Totals) > 0 {
		base.Content = &schemas.Content{Input: input, Message: evaluation.Reason.Message, EvaluatedValues: evaluation.EvaluatedValues, Totals: evaluation.Totals}
	}
	addObservedMessage(&base, evaluation.Observed)
	addFacts(&base, evaluation.Facts)
	if evaluation.Kind == schemas.VerdictAllow {
		return engine.Emit(schemas.RequestAllowed, &schemas.RequestAllowedData{EventBase: base, Judgement: judgement})
	}
	return engine.Emit(schemas.ApprovalNeeded, &schemas.ApprovalNeededData{
		EventBase: base, Judgement: &judgement,
		ApprovalRequirement: v.NewApprovalRequirement(judgement.Worker, schemas.CausePolicy, evaluation.Reason.Code, evaluation.ApproverGroups...),
	})
}

func newContent(message string, values []schemas.EvaluatedValue) *schemas.Content {
	if message == "" && len(values) == 0 {
		return nil
	}
	return &schemas.Content{Message: message, EvaluatedValues: values}
}

// addObservedMessage stores the message of observed, which may be nil, in the content of base.
func addObservedMessage(base *schemas.EventBase, observed *schemas.ObservedVerdict) {
	if observed == nil || observed.Message == "" {
		return
	}
	if base.Content == nil {
		base.Content = &schemas.Content{}
	}
	base.Content.ObservedMessage = observed.Message
}

// omitIfUnchanged returns checked, or nil if it equals sent, so that the stream does not store the value twice.
func omitIfUnchanged(sent, checked jsontext.Value) jsontext.Value {
	if bytes.Equal(sent, checked) {
		return nil
	}
	return checked
}
