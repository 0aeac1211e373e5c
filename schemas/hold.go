package schemas

import "time"

// Hold says why a cleared job may not start yet.
type Hold struct {
	// Rule, File and Line refer to the first hold rule whose condition is true.
	Rule string `json:"rule"`
	File string `json:"file"`
	Line int    `json:"line"`
	// Until is the first time at which no hold rule is true. It is absent if that time is unknown.
	Until time.Time `json:"until,omitzero"`
	// RecheckAt is set only if Until is not. It is the time at which the rules are evaluated again. If both are
	// absent, only a new version of the organisation can end the hold.
	RecheckAt time.Time `json:"recheck_at,omitzero"`
}

// RequestHeldData keeps a cleared job out of its worker's queue.
type RequestHeldData struct {
	EventBase
	Hold Hold `json:"hold"`
}
