package schemas

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Event is one message of the stream. It and its payload are immutable once emitted.
type Event struct {
	// ID is "<delegation>:<revision>", or random for an event without a revision.
	ID     string
	Source Service
	Kind   Kind
	Time   time.Time
	// Delegation is the delegation's id. It is empty for a global event.
	Delegation string
	// Revision numbers a delegation's events from 1. It is 0 if Kind.HasRevision is false, and for a global event.
	Revision int
	// After is the revision that the event builds on: the latest one that was not a no-op.
	After int
	Data  Payload
	// ContentRemoved is set if the event was decoded from its leaf form, which has a digest instead of its content.
	// Encode does not restore that digest.
	ContentRemoved bool
}

// Payload is an event's data. Each Kind has one payload type.
type Payload interface{ Base() *EventBase }

// EventBase has the members that every payload shares. It is the complete payload of a kind that has no others.
type EventBase struct {
	// From is the requester, and To the worker.
	From string `json:"from,omitzero"`
	To   string `json:"to,omitzero"`
	// UnknownTo is set if To is the requester's input, and names no agent.
	UnknownTo bool `json:"unknown_to,omitzero"`
	// Org is the version of the organisation under which the event was decided.
	Org int `json:"org,omitzero"`
	// By is the caller who caused the event, and Command the CommandID of their command.
	By      string   `json:"by,omitzero"`
	Command string   `json:"command,omitzero"`
	Content *Content `json:"content,omitzero"`
}

// Common implements Payload.
func (f *EventBase) Base() *EventBase { return f }

// GetContent returns the event's content, or the zero Content if it has none or was exported without it.
func (f *EventBase) GetContent() Content {
	if f.Content == nil {
		return Content{}
	}
	return *f.Content
}

// Content holds user-supplied text and values, and everything that could reveal them. No state transition depends on it, so an
// export can omit it.
type Content struct {
	// Salt is random, so that the content cannot be guessed from its digest.
	Salt string `json:"salt"`
	// Fingerprint distinguishes a retry of the command from another use of its key.
	Fingerprint string `json:"fingerprint,omitzero"`
	// RequestDigest is set for a child request. It is equal for requests with the same worker, skill, input, task and resources.
	RequestDigest string `json:"request_digest,omitzero"`
	// Input is an object or, if the requester's object repeated a name, a string that holds its text.
	Input           jsontext.Value   `json:"input,omitzero"`
	Task            string           `json:"task,omitzero"`
	Context         string           `json:"context,omitzero"`
	Resources       []string         `json:"resources,omitzero"`
	Result          jsontext.Value   `json:"result,omitzero"`
	Message         string           `json:"message,omitzero"`
	EvaluatedValues []EvaluatedValue `json:"readings,omitempty"`
	// Totals holds what other requests added to each total that a verdict read.
	Totals []RecordedTotal `json:"totals,omitempty"`
	// Facts holds the verified values that a verdict read.
	Facts []Fact `json:"facts,omitempty"`
	// Usage is the running total of the event's attempt, as its worker reported it.
	Usage *Usage `json:"usage,omitzero"`
	// Executor identifies the requester's process that runs the attempt.
	Executor string `json:"executor,omitzero"`
	// ObservedMessage is the Message of the event's ObservedVerdict.
	ObservedMessage string `json:"observed_message,omitzero"`
	// TableChunk has the fragments of data tables in an org.staged event.
	TableChunk Chunk `json:"table_chunk,omitzero"`
	// RemoteTask is a remote agent's id for the attempt.
	RemoteTask string `json:"remote_task,omitzero"`
	// Residue is what the delegation adds to each total, in a content.erased event. Groups are keyed hashes.
	Residue jsontext.Value `json:"residue,omitzero"`
}

const sourcePrefix = "/devir/"

// Subject returns the NATS subject under which e is stored. It never contains a caller's unvalidated input.
func (e *Event) Subject() string {
	base := e.Data.Base()
	switch {
	case e.Kind == TermStarted:
		return e.Source.TermSubject()
	case e.Delegation == "":
		return "delegation." + string(e.Kind)
	case base.UnknownTo:
		return "delegation." + string(e.Kind) + "." + base.From + ".~"
	}
	return "delegation." + string(e.Kind) + "." + base.From + "." + base.To
}

// Source returns the CloudEvents source of the events that s emits.
func (s Service) Source() string { return sourcePrefix + string(s) }

// Marshal encodes a value that Devir stores or sends. It replaces invalid UTF-8, since an event that cannot be encoded would block
// its delegation permanently.
func Marshal[T any](value T) ([]byte, error) {
	return json.Marshal(&value, jsontext.AllowInvalidUTF8(true))
}

// Encode encodes e as a structured CloudEvent.
func (e *Event) Encode() ([]byte, error) {
	return Marshal(Envelope[Payload]{
		SpecVersion: SpecVersion, ID: e.ID, Source: e.Source.Source(), Type: e.Kind.Type(),
		Subject: e.Delegation, Time: e.Time, Revision: e.Revision, After: e.After, Data: e.Data,
	})
}

// removedContentSalt marks a Content that was decoded from a digest. No real salt equals it.
const removedContentSalt = "\x00"

// leafFormOptions decode a Content that is a string. They slow decoding, so only data with such a string gets them.
var leafFormOptions = []json.Options{json.WithUnmarshalers(json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, content *Content) error {
	if decoder.PeekKind() != jsontext.KindString {
		return errors.ErrUnsupported
	}
	content.Salt = removedContentSalt
	return decoder.SkipValue()
}))}

// payloadDecoder decodes an event's data in the same pass as its envelope, in which Event.Encode puts type before data.
type payloadDecoder struct {
	// eventType points to the envelope's Type.
	eventType *string
	payload   Payload
	// undecoded is set instead of payload if eventType was empty or unknown when data was read.
	undecoded jsontext.Value
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (p *payloadDecoder) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	p.payload = parseEventType(*p.eventType).NewPayload()
	if p.payload == nil {
		return json.UnmarshalDecode(decoder, &p.undecoded)
	}
	return json.UnmarshalDecode(decoder, p.payload)
}

func parseEventType(eventType string) Kind {
	return Kind(strings.TrimSuffix(strings.TrimPrefix(eventType, "devir."), ".v1"))
}

// DecodeEvent inverts Event.Encode. It also accepts the leaf form, in which data.content is "sha256:<hex>".
func DecodeEvent(data []byte) (*Event, error) {
	var options []json.Options
	if bytes.Contains(data, []byte(`"content":"sha256:`)) {
		options = leafFormOptions
	}
	var env Envelope[payloadDecoder]
	env.Data.eventType = &env.Type
	if err := json.Unmarshal(data, &env, options...); err != nil {
		return nil, fmt.Errorf("reading a stored event of type %q: %w", env.Type, err)
	}
	kind, payload := parseEventType(env.Type), env.Data.payload
	if payload == nil {
		payload = kind.NewPayload()
		if payload == nil {
			return nil, fmt.Errorf("this release does not know the event type %q", env.Type)
		}
		if err := json.Unmarshal(env.Data.undecoded, payload, options...); err != nil {
			return nil, fmt.Errorf("reading a stored event of type %q: %w", env.Type, err)
		}
	}
	base := payload.Base()
	isRemoved := base.Content != nil && base.Content.Salt == removedContentSalt
	if isRemoved {
		base.Content = nil
	}
	return &Event{
		ID: env.ID, Source: Service(strings.TrimPrefix(env.Source, sourcePrefix)), Kind: kind, Time: env.Time,
		Delegation: env.Subject, Revision: env.Revision, After: env.After, Data: payload, ContentRemoved: isRemoved,
	}, nil
}
