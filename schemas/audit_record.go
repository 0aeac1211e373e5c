package schemas

import (
	"encoding/json/jsontext"
	"time"
)

// RecordedAnswer is one person's answer to an ask, without their reason.
type RecordedAnswer struct {
	Time time.Time `json:"time"`
	Ask  AskKind   `json:"ask"`
	By   string    `json:"by"`
	// For is the person whose quorum slot the answer filled, if By answered as a deputy or after an escalation.
	For      string   `json:"for,omitzero"`
	Decision Decision `json:"decision"`
	// Edited is set for an approval that replaced the input.
	Edited bool `json:"edited,omitzero"`
	// Target is the new worker of a redirect.
	Target string `json:"target,omitzero"`
}

// InputChange is one top-level field of an input that approvers changed.
type InputChange struct {
	Field string `json:"field"`
	// From is the value that was requested. It is absent if an edit added the field.
	From jsontext.Value `json:"from,omitzero"`
	// To is the value after the last edit. It is absent if an edit removed the field.
	To jsontext.Value `json:"to,omitzero"`
}

// RecordedErasure says who had a delegation's content erased, and when.
type RecordedErasure struct {
	By   string    `json:"by"`
	Time time.Time `json:"time"`
	// Reason is set for admins, auditors and people who may see everything of the delegation.
	Reason string `json:"reason,omitzero"`
}
