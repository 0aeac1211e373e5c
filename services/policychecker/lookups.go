package policychecker

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// addLookupResults gives request the outcomes of the lookups that were made for this verdict on d. If the job is about to
// start and one looked-up fact is stale, it drops all of them, so that they become stale together.
func addLookupResults(v *engine.ReadTx, d *state.Delegation, request *policy.Request) {
	if d.Policy.StartPending && v.Org.Policy(d.Request.To).HasStaleFacts(d.Policy.Facts, d.Policy.StartAt) {
		request.Facts = slices.DeleteFunc(slices.Clone(request.Facts), schemas.Fact.IsLookedUp)
	}
	refs := d.ListPendingLookups()
	if len(refs) == 0 {
		return
	}
	request.LookupResults = map[string]policy.LookupResult{}
	var latest time.Time
	for _, ref := range refs {
		if child := v.State.Get(ref.ID); child != nil && child.IsFinal() {
			request.LookupResults[child.Request.Digest] = buildLookupResult(v, d, child)
			if child.Outcome.Time.After(latest) {
				latest = child.Outcome.Time
			}
		}
	}
	// All facts are as old as the last one. Otherwise a slow lookup would make the others stale each time.
	for key, result := range request.LookupResults {
		result.Time = latest
		request.LookupResults[key] = result
	}
}

// buildLookupResult returns the outcome of child, a final lookup of d.
func buildLookupResult(v *engine.ReadTx, d, child *state.Delegation) policy.LookupResult {
	result, target := policy.LookupResult{Delegation: child.ID}, child.Request.To+"."+child.Request.Skill
	switch reason := child.Outcome.Reason; {
	case child.State() == schemas.Completed:
		result.Value, result.Currencies = child.Job.Result, child.Policy.Currencies
	case reason.Code == schemas.ReasonDeadline:
		result.Failure = fmt.Sprintf("The lookup %s timed out: it gave no result within the lookup_timeout of %s.", target, schemas.Duration(child.Request.Deadline.Sub(child.Request.CreatedAt)))
	default:
		result.Failure = fmt.Sprintf("The lookup %s ended as %s: %s", target, child.State(), reason.Message)
		// The worker's message can quote the input, which can hold the result of another lookup.
		if child.Job.Message != "" && !child.Policy.MayHold && len(d.Lookups) == 1 && v.Org.MayAsk(d.Request.From, child.Request.To, child.Request.Skill) {
			result.Failure += " It said: " + child.Job.Message
		}
	}
	return result
}

// checkCancelledLookups returns the reason to deny d if a caller cancelled a lookup for its verdict. Otherwise a
// cancellation would remove an optional fact.
func checkCancelledLookups(v *engine.ReadTx, d *state.Delegation) (schemas.Reason, bool) {
	for _, ref := range d.ListPendingLookups() {
		if child := v.State.Get(ref.ID); child != nil && child.Outcome.Reason.Code == schemas.ReasonCancelled {
			return engine.NewReason(schemas.ReasonFactUnavailable, "The lookup %s.%s was cancelled, which denies. Ask again with a new key.", child.Request.To, child.Request.Skill), true
		}
	}
	return schemas.Reason{}, false
}

// submitNextLookup submits the first of calls that has not been made, on the authority of worker. If all have been, it
// returns the zero Decision, and the end of each lookup evaluates d again.
func submitNextLookup(v *engine.ReadTx, d *state.Delegation, worker string, calls []policy.LookupCall) engine.Decision {
	isSubmitted := map[string]bool{}
	for _, ref := range d.ListPendingLookups() {
		if child := v.State.Get(ref.ID); child != nil {
			isSubmitted[child.Request.Digest] = true
		}
	}
	index := slices.IndexFunc(calls, func(call policy.LookupCall) bool { return !isSubmitted[call.Key] })
	if index < 0 {
		return engine.Decision{}
	}
	if len(d.Lookups) >= schemas.MaxLookups {
		return engine.Emit(schemas.RequestDenied, engine.NewTerminalData(schemas.Denied, engine.NewReason(schemas.ReasonFactUnavailable,
			"It has already made %d lookups, which is the limit. Ask again with a new key.", len(d.Lookups))))
	}
	call, r := calls[index], d.Request
	decision := engine.Emit(schemas.RequestSubmitted, &schemas.RequestSubmittedData{
		From: worker, To: call.To, Content: &schemas.Content{Input: call.Input, RequestDigest: call.Key},
		Skill: call.Skill, Urgency: cmp.Or(r.Urgency, schemas.UrgencyNormal), Deadline: v.Now.Add(v.Org.Policy(worker).LookupTimeout),
		Parent: d.ID, Lookup: len(d.Lookups) + 1, Chain: slices.Concat(r.Chain, []string{worker}), Inherited: r.Inherited,
		Owner: v.ResponsiblePerson(worker), Traceparent: r.Traceparent,
	})
	// The id is random, since the stream would drop a second event with the id of one that was a no-op.
	decision.Delegation = schemas.CommandID(d.ID, strconv.FormatUint(v.Rand.Uint64(), 10)+strconv.FormatUint(v.Rand.Uint64(), 10))
	return decision
}

// restrictLookupResult changes j, the evaluation of a lookup's result, so that it asks nobody.
func restrictLookupResult(d *state.Delegation, j *policy.ResultEvaluation) {
	j.Samples = nil
	if len(j.Reviews) > 0 {
		j.Reason = engine.NewReason(schemas.ReasonNeedsPerson, "The policy of %s requires a review of this result, and a lookup never waits for a person.", d.Request.To)
	}
}
