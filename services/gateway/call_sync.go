package gateway

import (
	"context"
	"encoding/json/jsontext"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway/admission"
)

// CallSync is AdmitCall for a caller that waits on its own goroutine. It sets call.Respond, and returns an error
// reply as a *schemas.Error. If ctx ends first, the call's long poll ends too, so that it is given no job.
func (g *Server) CallSync(ctx context.Context, call *Call, sizeBytes int, parse func() error) ([]byte, error) {
	replies := make(chan LazyJSON, 1)
	call.done, call.Respond = ctx.Done(), func(body LazyJSON) {
		select {
		case replies <- body:
		default: // A call that panicked after its reply is also failed, and the first reply is the one returned.
		}
		if call.isAbandoned() {
			call.DiscardReply(body)
		}
	}
	g.AdmitCall(call, sizeBytes, parse)
	select {
	case body := <-replies:
		return g.renderForTransfer(call, body)
	case <-call.done:
		if len(replies) > 0 {
			call.DiscardReply(<-replies)
		}
		g.ReadStateAsync(func(v *engine.ReadTx) {
			if call.endLongPoll != nil {
				call.endLongPoll(v)
			}
		})
		return nil, context.Cause(ctx)
	}
}

// renderForTransfer encodes the reply of a CallSync. It drops a large reply while the
// caller is past admission.MaxTransferBytes, so that unread replies cannot accumulate.
func (g *Server) renderForTransfer(call *Call, body LazyJSON) ([]byte, error) {
	if !call.IsAdmitted() {
		return schemas.ParseReply(RenderReply(g.Recoverer, body))
	}
	reply := g.renderWithinLimit(call, body)
	switch {
	case call.slot.CanTransfer(len(reply)):
		return schemas.ParseReply(reply)
	case call.Verb.IsCommand():
		return nil, schemas.Errorf(schemas.CodeUnavailable,
			"The reply was dropped, because your unread replies exceed %d MiB. Read them, and send the same command again.", admission.MaxTransferBytes>>20)
	}
	return nil, g.Admission.RejectCall("your unread replies exceed %d MiB.", admission.MaxTransferBytes>>20)
}

// isAbandoned reports whether the caller of CallSync has stopped waiting.
func (c *Call) isAbandoned() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// DecodeMessage decodes an adapter's own message type with the limits and errors of a verb's data.
// It accepts duplicate member names, which the verb's handler rejects.
func DecodeMessage[T any](data []byte) (*T, error) {
	if len(data) > 0 {
		if err := checkJSON(data); err != nil {
			return nil, err
		}
	}
	return decodeData[T](data, jsontext.AllowDuplicateNames(true))
}

// ParseData is ParseMessage for data without a CloudEvent envelope. A command's nesting limit still counts one level for it.
func (c *Call) ParseData(key string, data []byte) error {
	c.Key, c.Data = key, data
	if len(data) == 0 {
		return nil
	}
	if c.Verb.IsCommand() {
		return checkNestedJSON(data, 1)
	}
	return checkJSON(data)
}
