package engine

import (
	"fmt"
	"slices"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// Emit returns the Decision to write an event of kind with the payload data.
func Emit(kind schemas.Kind, data schemas.Payload) Decision { return Decision{Kind: kind, Data: data} }

// EmitEmpty returns the Decision to write an event whose payload is only a schemas.EventBase.
func EmitEmpty(kind schemas.Kind) Decision { return Emit(kind, &schemas.EventBase{}) }

// NewReason returns a Reason with a formatted message.
func NewReason(code schemas.ReasonCode, format string, args ...any) schemas.Reason {
	return schemas.Reason{Code: code, Message: fmt.Sprintf(format, args...)}
}

// NewTerminalData returns the payload that moves a delegation to finalState.
func NewTerminalData(finalState schemas.State, reason schemas.Reason) *schemas.TerminalData {
	return &schemas.TerminalData{EventBase: NewEventBase(reason.Message), State: finalState, Reason: reason.Code}
}

// NewEventBase returns an EventBase whose content is message, or that has no content if message is empty.
func NewEventBase(message string) schemas.EventBase {
	if message == "" {
		return schemas.EventBase{}
	}
	return schemas.EventBase{Content: &schemas.Content{Message: message}}
}

// EmitRedirect returns the Decision to follow a policy's redirect to target,
// or to deny d if target is its current worker or a previous one.
func EmitRedirect(d *state.Delegation, target string, reason schemas.Reason) Decision {
	if target == d.Request.To || slices.Contains(d.PreviousWorkers, target) {
		return Emit(schemas.RequestDenied, NewTerminalData(schemas.Denied, NewReason(schemas.ReasonCycle,
			"%s That redirects it to %s, where it has already been. Ask another agent.", reason.Message, target)))
	}
	return Emit(schemas.RequestRedirected, &schemas.RequestRedirectedData{EventBase: NewEventBase(reason.Message), Target: target, Reason: reason.Code})
}
