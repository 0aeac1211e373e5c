package schemas

import "time"

// MaxSpendGroups is how many groups a SpendLimit lists.
const MaxSpendGroups = 5

// QuerySpend is the query with which a gateway or the audit-writer reads a Spend from the policy-checker. Callers cannot send it.
const QuerySpend Verb = "policy.spend"

// SpendRequest is the data of QuerySpend.
type SpendRequest struct {
	Agent string `json:"agent"`
}

// Spend holds the current values of the totals and counts that rules on one agent compare with a constant.
type Spend struct {
	// Time is the end of each window.
	Time   time.Time    `json:"time,omitzero"`
	Limits []SpendLimit `json:"limits"`
	// Unavailable is set if the policy-checker did not supply the values.
	Unavailable bool `json:"unavailable,omitzero"`
}

// SpendLimit is one comparison of a total or a count with a constant.
type SpendLimit struct {
	Rule Rule `json:"rule"`
	// Total is the total or count as the rule writes it.
	Total string `json:"total"`
	// Limit is the constant, as a decimal.
	Limit string `json:"limit"`
	// Unit is a currency, "s" for a duration in seconds, or empty.
	Unit string `json:"unit,omitzero"`
	// Values has one entry if the total is not grouped, and otherwise its largest groups, largest first.
	Values []SpendValue `json:"values"`
	// Partial is set if the total has more groups than were compared, so that a larger one may be missing.
	Partial bool `json:"partial,omitzero"`
}

// SpendValue is the current value of a total for one group.
type SpendValue struct {
	// Group is the grouping values in the case-folded form by which they are compared, or a digest if they are long.
	// For a total across agents, it is empty unless the caller may see every agent's requests.
	Group string `json:"group,omitzero"`
	// Value is an exact decimal.
	Value string `json:"value"`
	// Percent is Value as a percentage of the limit, rounded down. It is 0 unless both are positive, and 100 for a positive Value over a limit that is not.
	Percent int64 `json:"percent"`
	// IsErased is set for a group that has only erased delegations. Group is then empty, and the limit still applies.
	IsErased bool `json:"erased,omitzero"`
}
