package schemas

import (
	"encoding/json/jsontext"
	"time"
)

// HistoryEntry is one earlier event that is relevant to answering an ask.
type HistoryEntry struct {
	Time time.Time `json:"time"`
	// Event is ApprovalAnswered, ApprovalEscalated, RequestRedirected (by policy), RequestRetried, ResultLate, or the event that ended the delegation.
	Event Kind `json:"event"`
	// By is the caller who caused the event. For is the person whom they represented, if another.
	By  string `json:"by,omitzero"`
	For string `json:"for,omitzero"`
	// Ask and Decision are set for ApprovalAnswered.
	Ask      AskKind  `json:"ask,omitzero"`
	Decision Decision `json:"decision,omitzero"`
	// Target is the new worker of a redirect, or the person to whom an ask was escalated.
	Target string `json:"target,omitzero"`
	// Attempt is the attempt that the event concerns, or 0 before the first.
	Attempt int `json:"attempt,omitzero"`
	// Code is the reason for a redirect by policy, a retry or an ending.
	Code ReasonCode `json:"code,omitzero"`
	// Reason is the person's stated reason, truncated to 1,000 bytes.
	Reason string `json:"reason,omitzero"`
	// Changes lists the members of the input that an edit changed. ChangesOmitted counts those beyond the first 20.
	Changes        []FieldChange `json:"changes,omitempty"`
	ChangesOmitted int           `json:"changes_omitted,omitzero"`
	// Refusal is set if policy denied the edit or the redirect, which then had no effect.
	Refusal *Reason `json:"refusal,omitzero"`
}

// FieldChange is one top-level member of an input, before and after an edit.
// A value of more than 200 bytes is replaced by a string with the start of its JSON text.
type FieldChange struct {
	Field string `json:"field"`
	// Before is absent for a member that was added, and After for one that was removed.
	Before jsontext.Value `json:"before,omitzero"`
	After  jsontext.Value `json:"after,omitzero"`
}

// RoutingStep is one reason why an ask reached a person.
type RoutingStep struct {
	Code RoutingCode `json:"code"`
	// Subject is the WHO, the agent or the person that Code refers to.
	Subject string `json:"subject,omitzero"`
	// Message is the step as an English sentence.
	Message string `json:"message"`
}

// RoutingCode is a stable name for a RoutingStep.
type RoutingCode string

// The routing codes.
const (
	// RoutingRule: the ask's Rules require Subject.
	RoutingRule RoutingCode = "rule"
	// RoutingResponsible: the ask goes to the person responsible for the agent Subject.
	RoutingResponsible RoutingCode = "responsible"
	// RoutingCommonManager: the ask goes to the nearest manager of both the requester and the worker.
	RoutingCommonManager RoutingCode = "common_manager"
	// RoutingLastRound: a reviewer still objected after the last rework, so the person responsible for the agent Subject decides.
	RoutingLastRound RoutingCode = "last_round"
	// RoutingFallback: nobody who is responsible for the agent Subject can answer, or it was removed.
	RoutingFallback RoutingCode = "fallback"
	// RoutingExcluded: Subject is party to the request, so the ask went to a manager.
	RoutingExcluded RoutingCode = "barred"
	// RoutingEscalated: Subject did not answer in time, so the ask escalated to a manager.
	RoutingEscalated RoutingCode = "escalated"
	// RoutingDeputy: the caller is the deputy of Subject.
	RoutingDeputy RoutingCode = "deputy"
)
