package schemas

import "time"

// AttachTimeout is how long after its end an unacknowledged delegation stays attachable. See Request.Attach.
const AttachTimeout = 24 * time.Hour

// MaxUnacknowledged is how many of one requester's final delegations may be attachable. A further Request with Attach is refused.
const MaxUnacknowledged = 10_000

// ReportAcknowledgedData records that identical requests no longer attach to this delegation.
type ReportAcknowledgedData struct {
	EventBase
	// TimedOut is set if AttachTimeout passed, and the requester sent no acknowledgement.
	TimedOut bool `json:"timed_out,omitzero"`
}
