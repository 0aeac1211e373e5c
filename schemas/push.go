package schemas

import "time"

// PushType is the CloudEvents type of a push. A push can be lost or duplicated, so only reads are authoritative.
type PushType string

// Pushes on VerbInbox, whose data is the Delegation.
const (
	// PushOffered notifies a worker that a job is queued for it.
	PushOffered PushType = "devir.inbox.offered.v1"
	// PushStopped notifies a worker that Devir has ended its attempt.
	PushStopped PushType = "devir.inbox.stopped.v1"
	// PushOutcome gives the requester the final state.
	PushOutcome PushType = "devir.inbox.outcome.v1"
	// PushReport gives a person the report, and again when it gains a summary or a flag.
	PushReport PushType = "devir.inbox.report.v1"
	// PushNotice goes to the people that a notify rule names.
	PushNotice PushType = "devir.inbox.notice.v1"
)

// Pushes on VerbAsk, whose data is the Ask.
const (
	PushAsk      PushType = "devir.ask.opened.v1"
	PushReminder PushType = "devir.ask.reminder.v1"
)

// Envelope is a CloudEvent in the structured JSON form: a command, a push or a stored event.
type Envelope[T any] struct {
	SpecVersion string    `json:"specversion"`
	ID          string    `json:"id"`
	Source      string    `json:"source"`
	Type        string    `json:"type"`
	Subject     string    `json:"subject,omitzero"`
	Time        time.Time `json:"time,omitzero"`
	// Revision and After are extensions of stored events. See Event.
	Revision int `json:"revision,omitzero"`
	After    int `json:"after,omitzero"`
	// Traceparent is an extension of a request: its W3C trace context.
	Traceparent string `json:"traceparent,omitzero"`
	Data        T      `json:"data"`
}

// SpecVersion is the version of CloudEvents that Devir implements.
const SpecVersion = "1.0"

// ContentType marks a NATS message as a structured CloudEvent.
const ContentType = "application/cloudevents+json"

// ChangeType is the CloudEvents type of a Change.
const ChangeType = "devir.delegation.changed.v1"

// Change is one event of a delegation, as the HTTP event stream shows it to one caller.
type Change struct {
	// Event is absent for a caller who may see only the delegation's metadata.
	Event Kind `json:"event,omitzero"`
	// Delegation is its state after the event or, for an event that is sent late, its current state.
	Delegation *Delegation `json:"delegation"`
}
