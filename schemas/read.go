package schemas

import "time"

// GetRequest reads one Delegation.
type GetRequest struct {
	ID string `json:"id" validate:"required,maxBytes=MaxNameBytes"`
	// Wait is the long-poll timeout: the reply comes when the delegation is final, or after this long.
	Wait Duration `json:"wait,omitzero"`
	// SeenRevision is the revision that the caller has. If it is set, a later revision also ends the long poll.
	SeenRevision int `json:"seen,omitzero"`
	// Executor is Request.Executor, for a get that may start a job that was requested with Execute.
	Executor string `json:"executor,omitzero" validate:"maxBytes=MaxNameBytes"`
	// Detail adds the timeline and the tree of children.
	Detail bool `json:"detail,omitzero"`
}

// Filter selects delegations. Every member that is given must match.
type Filter struct {
	// Agent matches the requester or the worker.
	Agent string `json:"agent,omitzero" validate:"maxBytes=MaxNameBytes"`
	From  string `json:"from,omitzero" validate:"maxBytes=MaxNameBytes"`
	To    string `json:"to,omitzero" validate:"maxBytes=MaxNameBytes"`
	// Person matches someone who requested the delegation, or was asked or notified about it.
	Person string `json:"person,omitzero" validate:"maxBytes=MaxNameBytes"`
	Skill  string `json:"skill,omitzero" validate:"maxBytes=MaxNameBytes"`
	State  State  `json:"state,omitzero"`
	Risk   Risk   `json:"risk,omitzero"`
	// Since and Until bound when it closed or, while it is open, when it was requested. Until is exclusive.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// Page selects a range of a list. Every list is a JSON array, and only an empty one marks the end: a short page may have reached
// MaxReplyBytes bytes.
type Page struct {
	// After is the Cursor of the last item already seen.
	After string `json:"after,omitzero"`
	// Limit defaults to DefaultPageSize.
	Limit int `json:"limit,omitzero" validate:"min=0,max=MaxPageSize,deferred"`
}

// ListRequest reads delegations, reports or audit records. Delegations are sorted open ones first, then newest first. Reports and
// records are sorted most recently closed first.
type ListRequest struct {
	Filter
	Page
	// Open excludes final delegations.
	Open bool `json:"open,omitzero"`
}

// ExplainRequest evaluates a request against the current organisation, running totals and load. The reply is a LiveExplanation.
type ExplainRequest struct {
	Request
	// From defaults to the caller.
	From string `json:"from,omitzero"`
	// Chain lists the requesters from the originator to From.
	Chain []string `json:"chain,omitzero" validate:"maxItems=MaxDescendants"`
	// At is the value of `now`. It defaults to RequestedAt, and then to the current time.
	At time.Time `json:"at,omitzero"`
	// RequestedAt is when the request is made, and defaults to At. If both are set, At is when its job starts.
	RequestedAt time.Time `json:"requested_at,omitzero"`
}

// Load is a worker's job counts and limits.
type Load struct {
	Running int `json:"running"`
	Queued  int `json:"queued"`
	// Capacity is the limit of Running, and Queue the limit of Queued.
	Capacity int  `json:"capacity"`
	Queue    int  `json:"queue"`
	Paused   bool `json:"paused"`
}

// CallerInfo is the caller's entry in the organisation.
type CallerInfo struct {
	ID          string   `json:"id"`
	Name        string   `json:"name,omitzero"`
	Agent       bool     `json:"agent"`
	Responsible string   `json:"responsible,omitzero"`
	Roles       []string `json:"roles,omitempty"`
	// Deputy is the person's deputy, if their period has not ended.
	Deputy *Deputy `json:"deputy,omitzero"`
	// Guidance is the prose of the agent's own policy.
	Guidance string `json:"guidance,omitzero"`
	Load     *Load  `json:"load,omitzero"`
	// Console is the address of the web console, if the gateway that answered has one.
	Console string `json:"console,omitzero"`
}
