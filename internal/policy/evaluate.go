package policy

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/truncate"
	"github.com/devir-dev/devir/schemas"
)

// Request is the input to Evaluate: the members of a delegation that a policy can read.
type Request struct {
	// From is a declared id. To and Skill are spelled as the caller sent them.
	From, To, Skill string
	// Input is a JSON object. An empty value means {}.
	Input jsontext.Value
	// Urgency, Estimate and Resources are zero if they were not given.
	Urgency   schemas.Urgency
	Estimate  *schemas.Duration
	Resources []string
	// Task is the requester's free text.
	Task string
	// Chain lists the requesters from the originator to From. An empty Chain means [From].
	Chain []string
	// Inherited describes other chains that the request may belong to. A rule applies if it matches on any of them.
	Inherited schemas.Inheritance
	// RedirectedBy is the person who redirected the request to To. If that person is above both From and
	// To, delegates_to is not checked.
	RedirectedBy string
	// ExecuteAs is the worker that the requester named, if the request has execute. IsSubmitted is set for a real request, which
	// then needs execute for an in_process worker. An example or an explanation does not.
	ExecuteAs   string
	IsSubmitted bool
	// IsErased is set if the content is gone. The request then counts only in the totals that read none. See Residue.
	IsErased bool
	// Now is the request's position in time, which selects the windows in which it counts.
	Now time.Time
	// SpendingAt, unless zero, is the time at which the request's rules read the totals of usage and of result fields.
	// A value in Totals takes precedence, unless RefreshesSpending is set, as it is for a job that is about to start.
	SpendingAt        time.Time
	RefreshesSpending bool
	// RootID is the id of the chain's first request. Requests with the same RootID share the window `chain`.
	RootID string
	// RequestedAt is the submission time, and the value of `now` in the verdict. The default is Now.
	RequestedAt time.Time
	// StartAt, unless zero, is the start time of the job. A rule that reads the time also applies if it matches at StartAt.
	StartAt      time.Time
	Reevaluation Reevaluation
	// Totals is Evaluation.Totals of the previous verdict. It is set for SameVersion.
	Totals []schemas.RecordedTotal
	// Currencies is Evaluation.Currencies of the previous verdict. If one has changed since, the request is invalid,
	// its result is reviewed, and the totals that read that field omit it.
	Currencies map[string]string
	// Facts is Evaluation.Facts of the previous verdict.
	Facts []schemas.Fact
	// LookupResults holds the outcomes of earlier Evaluation.Lookups, by their Key.
	LookupResults map[string]LookupResult
	// IsLookup is set if this request is a lookup. It needs no delegates_to, adds nothing to the depth, and never waits for a person.
	IsLookup bool
	// AssumedFacts have a Field and a Value, and replace those fields' sources. Only examples, explanations and dry runs set them.
	AssumedFacts []schemas.Fact
	// Parent is the id of the parent job, or "".
	Parent string
	// ReadDelegation reads the parent and earlier delegations. If it is nil, their facts come from Facts, or are pending.
	ReadDelegation DelegationReader
}

// Evaluation is the output of Evaluate: a verdict, and the data needed to act on it.
type Evaluation struct {
	schemas.Verdict
	// Reason is set for deny, invalid, exception and redirect. It contains none of the input's values.
	Reason schemas.Reason
	// To and Skill have their declared spellings, where they are known.
	To, Skill string
	// Input is the normalised input, exactly as the worker receives it, or under observe mode the
	// input as sent if that violates the Fields. Normalisation is idempotent. Input
	// is nil if the request is denied, invalid or redirected.
	Input jsontext.Value
	// ApproverGroups has one entry for each of Approvals.
	ApproverGroups []schemas.ApproverGroup
	// EvaluatedValues are the values that the matching approve, deny and risk rules read.
	EvaluatedValues []schemas.EvaluatedValue
	// Notify lists the people to notify once the request is allowed.
	Notify []string
	// Excluded lists the people who may not answer its asks: the requester, the originator and the values of person fields.
	Excluded []string
	// Hold is set only for an example, if a rule would keep its job from starting.
	Hold *schemas.Hold
	// PauseRule is the first pause rule that matched, if Verdict.Pause is set.
	PauseRule *schemas.Rule
	// MayHoldResult is set if a review or deny rule could apply to the result.
	MayHoldResult bool
	// Currencies holds the currency of each money field of Input and of the result, by the field's path. It includes
	// Request.Currencies, even in a denial, so an entry never changes during a delegation.
	Currencies map[string]string
	// Totals holds the contribution of other requests to each total that the verdict read.
	Totals []schemas.RecordedTotal
	// Facts holds the values of the fact fields that were resolved, even in a denial. They are not part of Input.
	Facts []schemas.Fact
	// Lookups lists the calls that the verdict waits for, if Reason.Code is schemas.ReasonFactPending.
	Lookups []LookupCall
}

// Evaluate returns the verdict on r, and has no side effects. runningTotals may be nil. Otherwise it
// must not include r, and its SetOrganisation must have been called with o.
func (o *Organisation) Evaluate(r Request, runningTotals *Totals) Evaluation {
	ev := evaluator{org: o, request: r, runningTotals: runningTotals}
	ev.evaluateRequest()
	ev.checkLookupVerdict()
	ev.observeRequest()
	return ev.Evaluation
}

// evaluator is the state of evaluating one request or result. Its check methods return false once the verdict is final.
type evaluator struct {
	Evaluation
	org           *Organisation
	request       Request
	runningTotals *Totals
	policy        *Policy
	skill         *skill
	env           condition.Env
	// requestTotals is nil unless usePosition has attached env to runningTotals.
	requestTotals *requestTotalsView
	// approvalRules are the matched rules that require an approval, in the order of their asks.
	approvalRules []*rule
	// denyingRules are the rules that denied, and reviewRules those that hold the result.
	denyingRules, reviewRules []*rule
	// enforcesAll ignores observe mode. It is set for the ObservedVerdict and for examples.
	enforcesAll bool
	// hasUnknownParty is set if observe mode passed a person field that could not be read, so Excluded may be incomplete.
	hasUnknownParty bool
	// currencyChange is set by bindResult if an amount in the input or the result has changed currency.
	currencyChange currencyChange
	// factStatuses is indexed like skill.facts.
	factStatuses []factStatus
	// trace is set only by Explain.
	trace *schemas.Explanation
	// isExample skips the needs_parent check, since an example cannot have a parent.
	isExample bool
}

func (ev *evaluator) evaluateRequest() {
	r := &ev.request
	ev.Verdict = schemas.Verdict{Kind: schemas.VerdictAllow, Approvals: []string{}, Rules: []schemas.Rule{}}
	ev.To, ev.Skill, ev.Currencies = r.To, r.Skill, r.Currencies
	ev.policy = ev.org.Policy(r.To)
	if ev.policy != nil {
		ev.To, ev.skill = ev.policy.Agent, ev.policy.getSkill(r.Skill)
		ev.Skill = cmp.Or(ev.skill.name, r.Skill)
	}
	ev.prepareEnv()
	if !ev.checkDelegatesTo() || !ev.checkSkill() || !ev.checkFields() || !ev.checkFacts() || !ev.checkRules() || !ev.findApprovers() {
		ev.Input, ev.Notify, ev.Holds, ev.MayHoldResult = nil, nil, nil, false
		return
	}
	ev.recordTotals()
	if ev.isExample {
		ev.Hold = ev.findTrialHold()
	}
}

// prepareEnv initialises ev.env, except for the field values, and excludes the requester and the originators.
func (ev *evaluator) prepareEnv() {
	ev.env = ev.org.newEnv(ev.request)
	ev.excludePerson(ev.env.Requester)
	for originator := range ev.iterateOriginators() {
		ev.excludePerson(originator)
	}
	for _, person := range ev.request.Inherited.Excluded {
		ev.excludePerson(person)
	}
}

func (ev *evaluator) iterateOriginators() iter.Seq[string] {
	return ev.org.iterateOriginators(&ev.request, &ev.env)
}

// iterateOriginators yields each possible originator of r, after setting it in env.
func (o *Organisation) iterateOriginators(r *Request, env *condition.Env) iter.Seq[string] {
	return func(yield func(string) bool) {
		if len(r.Inherited.Originators) == 0 {
			yield(env.Originator)
			return
		}
		for _, id := range slices.Concat(r.Chain[:1], r.Inherited.Originators) {
			env.SetOriginator(id)
			if !yield(id) {
				return
			}
		}
	}
}

func (o *Organisation) newEnv(r Request) condition.Env {
	declared := func(id string) string {
		spelling, _ := o.ResolveID(id)
		return cmp.Or(spelling, id)
	}
	env := condition.Env{
		RootID: r.RootID, Requester: declared(r.From), Depth: max(len(r.Chain), 1), Now: r.Now, RequestedAt: cmp.Or(r.RequestedAt, r.Now),
		Urgency: cmp.Or(r.Urgency, schemas.UrgencyNormal), Estimate: r.Estimate, Resources: r.Resources, Task: r.Task,
	}
	env.Originator = env.Requester
	if len(r.Chain) > 0 {
		env.Originator = declared(r.Chain[0])
	}
	return env
}

// setVerdict sets the verdict's kind and reason, and traces the check as failed. It always returns false.
func (ev *evaluator) setVerdict(check string, kind schemas.VerdictKind, code schemas.ReasonCode, format string, args ...any) bool {
	ev.Kind, ev.Reason = kind, schemas.Reason{Code: code, Message: truncate.BytesWithEllipsis(fmt.Sprintf(format, args...), maxMessageBytes)}
	ev.traceCheck(check, false, func() string { return ev.Reason.Message })
	return false
}

const maxMessageBytes = 4000

func (ev *evaluator) setDenied(check string, code schemas.ReasonCode, format string, args ...any) bool {
	return ev.setVerdict(check, schemas.VerdictDeny, code, format, args...)
}
