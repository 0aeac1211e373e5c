package schemas

import "time"

// Overview is the status of a deployment: its instances, open asks and worker load. It holds no content.
type Overview struct {
	Time time.Time `json:"time"`
	InstanceList
	// OrgVersion is the current version of the organisation, or 0 before the first.
	OrgVersion int        `json:"org_version"`
	Paused     PauseState `json:"paused"`
	// Suspension is set if the current version has errors.
	Suspension *Suspension `json:"suspension,omitzero"`
	// Observed lists the agents whose policies are not fully enforced, with their recent delegations. ObservedOmitted counts any others.
	Observed        []Observation `json:"observed,omitempty"`
	ObservedOmitted int           `json:"observed_omitted,omitzero"`
	// Drift lists the agents whose MCP servers differ from their policies, or are unreachable.
	Drift []AgentDrift `json:"drift"`
	// Asks lists the people who have open asks, the longest wait first.
	Asks []AskLoad `json:"asks"`
	// Workers lists the agents that have jobs running or queued.
	Workers []WorkerLoad `json:"workers"`
	// Parents lists the oldest of the jobs that have open children, of which there are ParentCount.
	Parents     []ParentJob `json:"parents"`
	ParentCount int         `json:"parent_count"`
}

// InstanceList is the result of service discovery.
type InstanceList struct {
	// Head is the sequence number of the stream's latest event. It is absent if the stream did not respond.
	Head      *uint64    `json:"head,omitzero"`
	Instances []Instance `json:"instances"`
	// Missing lists the services that have no active instance.
	Missing []Service `json:"missing"`
	// Channels lists the notification channels.
	Channels []ChannelStatus `json:"channels"`
	// Lagging lists the processes, running or not, that have yet to remove erased content, or whose removal of content is failing.
	Lagging []LaggingProcess `json:"lagging,omitempty"`
}

// LaggingProcess is a process whose files may still hold erased or expired content.
type LaggingProcess struct {
	// ID identifies the process to `devir status processes`. It is absent under `devir up`.
	ID   string `json:"id,omitzero"`
	Name string `json:"name"`
	// Cause lists the errors that the process last reported, such as a NATS node that is down.
	Cause string `json:"cause,omitzero"`
}

// String describes p in one line.
func (p LaggingProcess) String() string {
	text := p.Name
	if p.ID != "" {
		text += " (" + p.ID + ")"
	}
	if p.Cause != "" {
		text += ": " + p.Cause
	}
	return text
}

// Instance is one service in one process.
type Instance struct {
	Service Service `json:"part"`
	// Host and PID identify the process, and Name is its --instance.
	Host  string        `json:"host"`
	PID   int           `json:"pid"`
	Name  string        `json:"name,omitzero"`
	State InstanceState `json:"duty"`
	// Position is the sequence number of the latest event that it has read, and Lag the number of later events in the stream.
	Position uint64 `json:"position"`
	Lag      uint64 `json:"lag"`
}

// InstanceState is an instance's current role.
type InstanceState string

// The instance states.
const (
	// InstanceLeading: it is the one instance of its service that writes.
	InstanceLeading InstanceState = "leading"
	// InstanceServing: it is a gateway, and answers callers.
	InstanceServing InstanceState = "serving"
	// InstanceStandby: it follows the stream, and takes over if the leader fails.
	InstanceStandby InstanceState = "standby"
	// InstanceStarting: it is reading the stream up to the head.
	InstanceStarting InstanceState = "starting"
	// InstanceFaulted: it cannot write to the stream, and is retrying.
	InstanceFaulted InstanceState = "faulted"
)

// IsActive reports whether an instance in this state does its service's work.
func (s InstanceState) IsActive() bool { return s == InstanceLeading || s == InstanceServing }

// AskLoad summarises the open asks that are addressed to one person.
type AskLoad struct {
	Person string `json:"person"`
	// Deputy is the person's current deputy.
	Deputy string `json:"deputy,omitzero"`
	Open   int    `json:"open"`
	// Oldest is the ask that has waited longest, and Since when it was opened.
	Oldest string    `json:"oldest"`
	Since  time.Time `json:"since"`
}

// WorkerLoad is one agent's Load.
type WorkerLoad struct {
	Worker string `json:"worker"`
	Load
}

// ParentJob is a job that has open children.
type ParentJob struct {
	ID     string `json:"id"`
	Worker string `json:"worker"`
	// Children lists the oldest of its open children, of which there are Open.
	Children []Descendant `json:"children"`
	Open     int          `json:"open"`
}
