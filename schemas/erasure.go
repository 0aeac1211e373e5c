package schemas

import "time"

// Limits on the verbs of erasure.
const (
	// MinErasureTextBytes is the minimum size of ErasureSelection.Contains.
	MinErasureTextBytes = 4
	// MaxErasureTargets bounds Erasure.Targets.
	MaxErasureTargets = 10_000
	// MaxLegalHoldIDs bounds LegalHoldRequest.IDs.
	MaxLegalHoldIDs = 250
)

// ErasureSelection selects delegations by exactly one of IDs, Where and Contains.
type ErasureSelection struct {
	IDs []string `json:"ids,omitempty" validate:"maxItems=MaxPageSize"`
	// Where is FIELD=VALUE. FIELD is a name or a dotted path, at any depth of an input, a result or a fact, in any letter case.
	// VALUE must equal the field's whole value, or that of one item of a list.
	Where string `json:"where,omitzero" validate:"maxBytes=MaxTextBytes"`
	// Contains is text that occurs anywhere in the content.
	Contains string `json:"contains,omitzero" validate:"maxBytes=MaxTextBytes"`
}

// ErasurePreviewRequest lists what an erasure would cover. Nothing of it is stored.
type ErasurePreviewRequest struct {
	ErasureSelection
	// After is the Erasure.Next of the previous page of a search.
	After uint64 `json:"after,omitzero"`
}

// EraseRequest erases delegations, their descendants and every delegation that holds a copy of their content. It may be repeated.
type EraseRequest struct {
	// IDs may be empty. The request then only waits for all earlier erasures.
	IDs []string `json:"ids,omitempty" validate:"maxItems=MaxPageSize"`
	// Reason is stored permanently, so it must not quote what is erased.
	Reason string `json:"reason" validate:"required,maxBytes=MaxShortTextBytes"`
	// Wait is how long the reply waits for every process to remove the content.
	Wait Duration `json:"wait,omitzero"`
}

// Erasure lists the delegations that an erasure covers, and its progress.
type Erasure struct {
	// Targets starts with the delegations that were named or matched. TargetsOmitted counts those beyond MaxErasureTargets.
	Targets        []ErasureTarget `json:"delegations"`
	TargetsOmitted int             `json:"delegations_omitted,omitzero"`
	// Next is set in the preview of a search that has further pages.
	Next uint64 `json:"next,omitzero"`
	// IsComplete is set in the reply to an EraseRequest once no process holds the content.
	IsComplete bool `json:"complete"`
	// PendingCount counts the delegations whose content.erased event is not stored yet.
	PendingCount int `json:"pending,omitzero"`
	// LaggingProcesses names the processes that have yet to remove the content from their files.
	LaggingProcesses []string `json:"lagging_processes,omitempty"`
}

// ErasureTarget is one delegation that an erasure covers, as it was before that erasure.
type ErasureTarget struct {
	ID    string       `json:"id"`
	From  string       `json:"from"`
	To    string       `json:"to"`
	Skill string       `json:"skill"`
	State State        `json:"state"`
	Cause ErasureCause `json:"cause"`
	// Source is the parent for ErasureDescendant, and the delegation whose values it holds for ErasureCopy.
	Source string `json:"source,omitzero"`
	// Erased is set if its content was already gone.
	Erased bool `json:"erased,omitzero"`
	// LegalHold is the id of the delegation whose legal hold prevents the erasure.
	LegalHold string `json:"legal_hold,omitzero"`
}

// ErasureCause says why an erasure covers a delegation.
type ErasureCause string

// The values of ErasureCause.
const (
	ErasureNamed      ErasureCause = "named"
	ErasureMatched    ErasureCause = "matched"
	ErasureDescendant ErasureCause = "descendant"
	ErasureCopy       ErasureCause = "copy"
)

// LegalHoldRequest places or releases legal holds.
type LegalHoldRequest struct {
	IDs []string `json:"ids" validate:"required,maxItems=MaxLegalHoldIDs"`
	// Reason is stored permanently.
	Reason string `json:"reason" validate:"required,maxBytes=MaxShortTextBytes"`
}

// LegalHold exempts a delegation and its descendants from erasure and retention.
type LegalHold struct {
	Delegation string    `json:"delegation"`
	By         string    `json:"by"`
	Time       time.Time `json:"time"`
	Reason     string    `json:"reason"`
}
