package schemas

// Preview describes what an ApplyRequest would change.
type Preview struct {
	// Version is the current version, with which the files are compared.
	Version     int             `json:"version"`
	Differences []OrgDifference `json:"differences"`
	// Checked counts the open and recent delegations that were evaluated under both versions.
	Checked int `json:"checked"`
	// Unchecked counts those that were not, because the caller may not see their content.
	Unchecked int `json:"unchecked,omitzero"`
	// VerdictChanges lists the delegations whose verdict differs, or which the apply would end.
	VerdictChanges []VerdictChange `json:"shifts"`
	// Omitted counts the differences and verdict changes that were omitted to fit one reply.
	Omitted int `json:"omitted,omitzero"`
}

// VerdictChange is a delegation that would get another verdict.
type VerdictChange struct {
	Delegation string  `json:"delegation"`
	From       string  `json:"from"`
	To         string  `json:"to"`
	Skill      string  `json:"skill"`
	State      State   `json:"state"`
	Before     Verdict `json:"before"`
	After      Verdict `json:"after"`
	// Releases is set if its result is held for a review that would no longer be needed.
	Releases bool `json:"releases,omitzero"`
	// FinalState is set if the apply would end the delegation.
	FinalState State `json:"final_state,omitzero"`
}

// LiveExplanation is an Explanation by a running server.
type LiveExplanation struct {
	Explanation
	OrgVersion int `json:"org_version"`
	// Load is the worker's, if it is known.
	Load *Load `json:"load,omitzero"`
}

// OrgDifference is one change between two versions of the organisation.
type OrgDifference struct {
	Effect DifferenceEffect `json:"effect"`
	// Subject is the person or agent concerned, or empty for the organisation as a whole.
	Subject string `json:"subject,omitzero"`
	// Message describes the change in one sentence.
	Message string `json:"message"`
	// Neutral is set on an EffectChanged that alters no verdict, such as a new wording.
	Neutral bool `json:"neutral,omitzero"`
}

// MayBeLooser reports whether the change is not provably stricter or neutral.
func (d OrgDifference) MayBeLooser() bool { return d.Effect != EffectStricter && !d.Neutral }

// DifferenceEffect says whether a change permits more or less.
type DifferenceEffect string

// The effects. A change that could go either way, or neither, is EffectChanged.
const (
	EffectLooser   DifferenceEffect = "looser"
	EffectStricter DifferenceEffect = "stricter"
	EffectChanged  DifferenceEffect = "changed"
)
