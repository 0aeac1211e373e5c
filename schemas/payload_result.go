package schemas

// ResultInspectedData is the evaluation of the result rules for an unreleased result, after its delegation has ended. It is
// repeated if the organisation changes during the review. Its content holds the evaluated values, and any validation error.
type ResultInspectedData struct {
	EventBase
	// Index is the result's position in the delegation's unreleased results, from 0.
	Index  int          `json:"index"`
	Rules  []Rule       `json:"rules,omitempty"`
	Notify []string     `json:"notify,omitempty"`
	Draws  []SampleDraw `json:"draws,omitempty"`
	// Review is set if people must review the result, and Outcome otherwise.
	Review  *ApprovalRequirement `json:"review,omitzero"`
	Outcome ResultOutcome        `json:"outcome,omitzero"`
}

// ApprovalReopenedData says that policy denies the edit or redirect in the latest answer.
// The request is unchanged, and the ask is open again. Its content holds the reason's message.
type ApprovalReopenedData struct {
	EventBase
	Reason ReasonCode `json:"reason"`
}
