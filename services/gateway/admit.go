package gateway

import (
	"cmp"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/services/gateway/admission"
)

// Limits bounds what one caller may use at each gateway. A job token counts toward its agent.
type Limits struct {
	// Rate is the number of calls per second.
	Rate int
	// Waits is the number of pending long polls.
	Waits int
	// Connections is the number of NATS connections and, separately, of push streams and of Followers.
	Connections int
}

// DefaultLimits are the Limits that apply unless the operator sets others.
var DefaultLimits = Limits{Rate: 50_000, Waits: 10_000, Connections: 1000}

// AdmitCall is HandleCall within the caller's limits. parse fills in call from a message of sizeBytes. It runs only
// after admission, so that a flood is cheap to reject. The call counts toward the limits until the LazyJSON that
// call.Respond receives is called, or is passed to Call.DiscardReply.
func (g *Server) AdmitCall(call *Call, sizeBytes int, parse func() error) {
	class := cmp.Or(routes[call.Verb].class, admission.PlainCalls)
	g.Admission.EnqueueCall(call.Caller, class, admission.Request{SizeBytes: sizeBytes, Reject: call.Fail, Run: func(slot *admission.Slot) {
		call.slot, call.Respond = slot, g.meterReply(call, class, call.Respond)
		g.runForCall(call, func() {
			err := parse()
			if err != nil {
				call.Fail(err)
				return
			}
			g.HandleCall(call)
		})
	}})
}

// meterReply wraps respond. It records the reply's size, and encodes an expensive reply before the transport receives it.
func (g *Server) meterReply(call *Call, class *admission.Class, respond func(LazyJSON)) func(LazyJSON) {
	send := func(body LazyJSON) {
		respond(func() []byte {
			defer call.slot.Release()
			reply := body()
			call.slot.RecordReplySize(len(reply))
			return reply
		})
	}
	return func(body LazyJSON) {
		if class == admission.PlainCalls && !call.expensiveReply {
			send(body)
			return
		}
		go func() {
			reply := g.renderWithinLimit(call, body)
			send(func() []byte { return reply })
		}()
	}
}

func (g *Server) renderWithinLimit(call *Call, body LazyJSON) []byte {
	return call.slot.RenderReply(func() []byte { return RenderReply(g.Recoverer, body) })
}

// IsAdmitted reports whether the call has passed admission control.
func (c *Call) IsAdmitted() bool { return c.slot != nil }

// DiscardReply is the Respond function of a call whose reply nobody reads.
func (c *Call) DiscardReply(LazyJSON) { c.slot.Release() }

// submitCommand submits op to the event loop, and charges the time that it uses to the caller.
func (c *Call) submitCommand(op engine.Op) { c.slot.SubmitCommand(c.server.SubmitOp, op) }
