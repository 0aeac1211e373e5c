package schemas

import "encoding/json/jsontext"

// Explanation is a verdict together with the checks and rules that produced it.
type Explanation struct {
	Verdict
	Reason Reason `json:"reason,omitzero"`
	// Checks lists the checks in order, up to the one that determined the verdict.
	Checks []ExplanationCheck `json:"checks"`
	// Conditions lists every rule on the skill, whether or not it matched.
	Conditions []RuleEvaluation `json:"conditions"`
	// Approvers has one entry for each of Approvals.
	Approvers []ApproverExplanation `json:"asks"`
	Notify    []string              `json:"notify,omitempty"`
	// Hold is set if a rule would keep the job from starting.
	Hold *Hold `json:"hold,omitzero"`
	// Input is what the worker would receive.
	Input jsontext.Value `json:"input,omitzero"`
}

// ExplanationCheck is one step of a request's evaluation.
type ExplanationCheck struct {
	// Name is list, skill, fields, rules, risk or approvers.
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	Detail string `json:"detail"`
}

// RuleEvaluation is the outcome of one rule for one request.
type RuleEvaluation struct {
	Rule
	Outcome         RuleOutcome      `json:"outcome"`
	Error           string           `json:"error,omitzero"`
	EvaluatedValues []EvaluatedValue `json:"readings"`
}

// RuleOutcome says whether a rule applies.
type RuleOutcome string

// The outcomes of a rule.
const (
	RuleMatched    RuleOutcome = "matched"
	RuleNotMatched RuleOutcome = "not_matched"
	RuleFailed     RuleOutcome = "error"
	// RuleAfterWork is a rule that reads the result, and so has not run.
	RuleAfterWork RuleOutcome = "after_work"
)

// ApproverExplanation is an approver group, with the reasons why its members were selected.
type ApproverExplanation struct {
	ApproverGroup
	Reasons []string `json:"why"`
}
