package gateway

import (
	"errors"
	"slices"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway/admission"
)

// Call is one command or read from a caller that the transport has authenticated.
type Call struct {
	// Caller is the id of a person, an agent or the operator, or a schemas.JobCaller.
	Caller string
	Verb   schemas.Verb
	// Key is a command's idempotency key.
	Key string
	// Data is the JSON of the verb's type in package schemas.
	Data []byte
	// Traceparent is the caller's W3C trace context, not yet validated.
	Traceparent string
	// ReplySubject identifies the caller's connection, for CancelDisconnectedTakes. It may be empty.
	ReplySubject string
	// Respond sends the reply. It must not block for long.
	Respond func(LazyJSON)

	// session is nil if the transport authenticates connections rather than calls.
	session *Session
	// executor is set by a request or a get.
	executor executorIdentity
	// recorded is set once the call has emitted its event, which may not have been committed.
	recorded bool
	// server is set by HandleCall.
	server *Server
	// slot is set by AdmitCall. It is nil for a call that was rejected, or passed directly to HandleCall.
	slot *admission.Slot
	// expensiveReply is set if the reply's LazyJSON reads the archive, and so must not run on a transport's goroutine.
	expensiveReply bool
	// done is closed when the caller of CallSync stops waiting. It is nil for other calls.
	done <-chan struct{}
	// endLongPoll ends the long poll that the call last entered. It is nil if there was none.
	endLongPoll func(*engine.ReadTx)
}

// LazyJSON encodes a reply or a push. It is a function so that the encoding runs off the event loop.
type LazyJSON func() []byte

// NewLazyJSON returns the LazyJSON of value, which must not be modified afterwards.
func NewLazyJSON[T any](value T) LazyJSON {
	return func() []byte {
		data, err := schemas.Marshal(value)
		if err != nil {
			return NewErrorReply(err)()
		}
		return data
	}
}

var emptyReply = NewLazyJSON(struct{}{})

// Fail responds with NewErrorReply(err).
func (c *Call) Fail(err error) {
	if apiErr, ok := errors.AsType[*schemas.Error](err); ok && apiErr.Code == schemas.CodeDiskFull && slices.Contains(workerVerbs, c.Verb) {
		// unavailable is retried, so the worker does not discard its result.
		err = &schemas.Error{Code: schemas.CodeUnavailable, Message: apiErr.Message}
	}
	c.Respond(NewErrorReply(err))
}

var workerVerbs = []schemas.Verb{
	schemas.VerbTake, schemas.VerbResult, schemas.VerbProgress, schemas.VerbDecline, schemas.VerbFail, schemas.VerbEscalate,
}

// NewErrorReply returns the reply for err. An error that is not a *schemas.Error is reported as unavailable.
func NewErrorReply(err error) LazyJSON {
	apiErr, ok := errors.AsType[*schemas.Error](err)
	if !ok {
		apiErr = schemas.Errorf(schemas.CodeUnavailable, "Devir cannot do this now: %v. Send the same command again.", err)
	}
	return NewLazyJSON(schemas.ErrorReply{Error: apiErr})
}

// NewReply returns NewErrorReply(err) if err is not nil, and otherwise NewLazyJSON(value).
func NewReply[T any](value T, err error) LazyJSON {
	if err != nil {
		return NewErrorReply(err)
	}
	return NewLazyJSON(value)
}

// runForCall calls f, and fails call if f panics.
func (g *Server) runForCall(call *Call, f func()) {
	err := g.Recoverer.Run(recovery.Call, f)
	if err != nil {
		call.Fail(err)
	}
}

// RenderReply calls body. If that panics, it returns the JSON of the error reply instead.
func RenderReply(recoverer *recovery.Recoverer, body LazyJSON) (reply []byte) {
	err := recoverer.Run(recovery.Call, func() { reply = body() })
	if err != nil {
		return NewErrorReply(err)()
	}
	return reply
}
