package schemas

import "time"

// Mode says whether the verdicts of a policy or a rule take effect.
type Mode string

// The modes. Where a Mode is optional, it is absent for ModeEnforce.
const (
	ModeEnforce Mode = "enforce"
	ModeObserve Mode = "observe"
)

// ObservedVerdict is the verdict that a request or a result would have got if its worker's policy were fully enforced.
// For a result, VerdictApprove means a review, and Approvals names the reviewers.
type ObservedVerdict struct {
	Kind      VerdictKind `json:"verdict"`
	Approvals []string    `json:"approvals"`
	Rules     []Rule      `json:"rules"`
	Risk      Risk        `json:"risk,omitzero"`
	Holds     []string    `json:"holds,omitempty"`
	Redirect  string      `json:"redirect,omitzero"`
	Reason    ReasonCode  `json:"reason,omitzero"`
	// Message explains Reason. It can name members of the input, so an event stores it in Content.ObservedMessage instead.
	Message string `json:"message,omitzero"`
	// Causes names the rules that would have denied, redirected or asked, or else Reason. It is empty if enforcement
	// would have had the same effect as the actual verdict.
	Causes []string `json:"causes,omitempty"`
}

// GetRules returns o.Rules, or nil if o is nil.
func (o *ObservedVerdict) GetRules() []Rule {
	if o == nil {
		return nil
	}
	return o.Rules
}

// WithMessage returns a copy of o that has this Message, or nil if o is nil.
func (o *ObservedVerdict) WithMessage(message string) *ObservedVerdict {
	if o == nil {
		return nil
	}
	replaced := *o
	replaced.Message = message
	return &replaced
}

// Limits of an Observation.
const (
	// MaxObservedRules bounds Observation.Rules and Observation.Findings.
	MaxObservedRules = 50
	// MaxObservedDelegations bounds ObservedFinding.Delegations.
	MaxObservedDelegations = 5
)

// Observation says which parts of one agent's policy are not enforced, and what enforcement would have changed.
type Observation struct {
	Agent string `json:"agent"`
	// Mode is that of the policy's front matter.
	Mode Mode `json:"mode"`
	// Rules names the rules whose mode differs from Mode.
	Rules []string `json:"rules"`
	// Checked counts the delegations that were read, and Unchecked those whose content the caller may not see.
	Checked   int `json:"checked"`
	Unchecked int `json:"unchecked,omitzero"`
	// WouldDeny counts the requests and results that enforcement would have refused, WouldAsk those about which it
	// would have asked a person, and WouldRedirect the requests that it would have redirected.
	WouldDeny     int `json:"would_deny"`
	WouldAsk      int `json:"would_ask"`
	WouldRedirect int `json:"would_redirect"`
	// Findings lists the most frequent causes, and FindingsOmitted counts the others.
	Findings        []ObservedFinding `json:"findings"`
	FindingsOmitted int               `json:"findings_omitted,omitzero"`
}

// ObservedFinding counts the requests or results to which one cause would have given one kind of verdict.
type ObservedFinding struct {
	// Rule is an entry of ObservedVerdict.Causes.
	Rule string      `json:"rule"`
	Kind VerdictKind `json:"verdict"`
	// OnResult is set if the verdicts were about results.
	OnResult bool `json:"on_result,omitzero"`
	Count    int  `json:"count"`
	// Delegations lists the ids of the latest of them.
	Delegations []string `json:"delegations"`
}

// SuggestRequest reads a Suggestion.
type SuggestRequest struct {
	Agent string `json:"agent" validate:"required,maxBytes=MaxNameBytes"`
	// Since and Until bound the period as a Filter's do.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// Suggestion is a policy drafted from an agent's recorded requests.
type Suggestion struct {
	Agent string `json:"agent"`
	// Policy is the text of a policy.md.
	Policy string `json:"policy"`
	// Requests counts the requests from which it was drafted.
	Requests int `json:"requests"`
	// Notes describes the recorded requests that the draft does not cover.
	Notes []string `json:"notes"`
}
