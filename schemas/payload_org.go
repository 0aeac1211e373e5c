package schemas

import "time"

// TermStartedData makes one instance the only one whose events are stored for its service.
type TermStartedData struct {
	EventBase
	Instance string `json:"instance"`
}

// StallRecordedData is time in which Devir could not serve callers. It counts against no lease, run_limit or start_within.
type StallRecordedData struct {
	EventBase
	Duration Duration `json:"duration"`
}

// OrgStagedData is one chunk of an organisation that is about to be applied. Index 0 discards the chunks staged earlier.
type OrgStagedData struct {
	EventBase
	Digest string `json:"digest"`
	Index  int    `json:"index"`
	Chunk  Chunk  `json:"chunk"`
}

// OrgAppliedData makes the staged organisation the current version.
type OrgAppliedData struct {
	EventBase
	Version int    `json:"version"`
	Digest  string `json:"digest"`
	Chunks  int    `json:"chunks"`
	AtStart bool   `json:"at_start,omitzero"`
	// KeptFiles lists the data tables that are not staged, because they equal those of the previous version.
	KeptFiles []string `json:"kept_files,omitempty"`
	// EndedDeputies lists the people whose own choice of deputy ends, because it violates this version's limits.
	EndedDeputies []string `json:"ended_deputies,omitempty"`
	// Removed lists the people and agents that this version removes. Their tokens and deputies end with this event.
	Removed []string `json:"removed,omitempty"`
	// Uncounted has a loosening for each new or changed total that cannot count some erased or expired delegations in its window.
	Uncounted []OrgDifference `json:"uncounted,omitempty"`
	// QueueCredits gives, for each agent whose policy was suspended until now, the time that does not count towards start_within.
	QueueCredits map[string]Duration `json:"queue_credits,omitempty"`
}

// TokenIssuedData registers a token by the hash of its secret.
type TokenIssuedData struct {
	EventBase
	IssueTokenRequest
	// ConsumedLinkHash is the hash of the sign-in link that a session replaces. The event is void if that link no longer exists.
	ConsumedLinkHash string `json:"spends,omitzero"`
}

// TokenRevokedData revokes tokens of one holder, by their ids.
type TokenRevokedData struct {
	EventBase
	Holder string   `json:"holder"`
	Tokens []string `json:"tokens"`
}

// PauseData pauses or resumes Agent or, if that is empty, everyone.
type PauseData struct {
	EventBase
	Agent string `json:"agent,omitzero"`
	// Cause is set if a rule paused Agent.
	Cause *PauseCause `json:"cause,omitzero"`
	// RestoredTo is set on the pause of everyone that follows a restore. It is the time of the backup's last event.
	RestoredTo time.Time `json:"restored_to,omitzero"`
}

// DeputyNamedData is By's choice of deputy.
type DeputyNamedData struct {
	EventBase
	Deputy Deputy `json:"deputy"`
}

// BulkCancelData records a bulk cancellation, after the events that cancelled each delegation.
type BulkCancelData struct {
	EventBase
	Filter Filter `json:"filter"`
	Count  int    `json:"count"`
}
