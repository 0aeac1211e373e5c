package engine

import (
	"cmp"
	"encoding/json/jsontext"
	"time"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
)

// BuildVersionRequest returns version v of d as policy evaluates it, at that version's evaluation time.
func BuildVersionRequest(d *state.Delegation, v state.RequestVersion) policy.Request {
	r := d.Request
	return policy.Request{
		From: r.From, To: v.To, Skill: v.Skill, Input: v.Input, Now: v.Time, RequestedAt: r.CreatedAt, Currencies: v.Currencies,
		Urgency: r.Urgency, Estimate: r.Estimate, Resources: r.Resources, Task: r.Task, Chain: r.Chain, Inherited: r.Inherited, RedirectedBy: r.RedirectedBy,
		RootID: cmp.Or(r.Root, d.ID), Facts: v.Facts, Parent: r.Parent, IsLookup: r.IsLookup, ExecuteAs: r.Execution.Worker, IsSubmitted: true,
		IsErased: d.Erased,
	}
}

// BuildPolicyRequest returns d as its requester or latest editor wrote it, to be evaluated at now.
func BuildPolicyRequest(d *state.Delegation, now time.Time) policy.Request {
	input := d.Request.Input
	if input.Kind() == '"' {
		// The gateway stores an input with duplicate member names as a JSON string, so that policy rejects it.
		input, _ = jsontext.AppendUnquote(nil, input)
	}
	r := BuildVersionRequest(d, state.RequestVersion{To: d.Request.To, Skill: d.Request.Skill, Input: input, Time: now, Facts: d.Policy.Facts})
	r.Currencies, r.SpendingAt = d.Policy.Currencies, now
	return r
}

// BuildVerdictRequest returns d as the policy-checker must evaluate it at now. A request that has been evaluated keeps its evaluation time.
func BuildVerdictRequest(d *state.Delegation, now time.Time) policy.Request {
	r := BuildPolicyRequest(d, now)
	r.StartAt = d.Policy.StartAt
	switch {
	case d.Policy.PositionTime.IsZero():
	case d.Policy.OrgVersion == 0:
		r.Now, r.Reevaluation = d.Policy.PositionTime, policy.NewVersion
	default:
		r.Now, r.Reevaluation, r.Totals = d.Policy.PositionTime, policy.SameVersion, d.Policy.Totals
	}
	return r
}

// BuildClearedRequest returns the current version of d, which has been allowed, with the totals that its verdict read.
func BuildClearedRequest(d *state.Delegation) policy.Request {
	r := BuildVersionRequest(d, d.CurrentVersion())
	r.Reevaluation, r.Totals = policy.SameVersion, d.Policy.Totals
	return r
}

// BuildResult returns a result of request, to be evaluated at position or, if that is zero, at now.
func BuildResult(request policy.Request, value jsontext.Value, position state.ResultPosition, now time.Time) policy.Result {
	if position.Time.IsZero() {
		return policy.Result{Request: request, Value: value, Now: now}
	}
	return policy.Result{Request: request, Value: value, Now: position.Time, Reevaluation: policy.SameVersion, Totals: position.Totals}
}

// BuildEditedRequest returns what BuildVerdictRequest will return once input has replaced d's input.
func BuildEditedRequest(d *state.Delegation, input jsontext.Value, now time.Time) policy.Request {
	r := BuildPolicyRequest(d, now)
	r.Input = input
	if position := d.Policy.GetPosition(); !position.IsZero() {
		r.Now, r.Reevaluation = position, policy.NewVersion
	}
	return r
}
