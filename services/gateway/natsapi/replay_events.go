package natsapi

import (
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

// serveReplayEvents serves schemas.VerbAuditEvents in the account of replay tokens, so that they reach the events that have left the stream.
func (a *API) serveReplayEvents() error {
	conn := a.callout.mirror.js.Conn()
	_, err := conn.QueueSubscribe(schemas.VerbAuditEvents.Subject("*"), queueGroup, func(m *nats.Msg) {
		call := &gateway.Call{Caller: natsserver.ParseCaller(m.Subject), Verb: schemas.VerbAuditEvents}
		if !strings.HasPrefix(m.Reply, schemas.InboxPrefix(call.Caller)+".") {
			// The server does not check reply subjects, so this one could be a JetStream API's.
			return
		}
		// If the reply is lost, the caller retries.
		call.Respond = func(body gateway.LazyJSON) { _ = m.Respond(gateway.RenderReply(a.recoverer, body)) }
		a.server.AdmitCall(call, len(m.Data), func() error { return call.ParseMessage(m.Header, m.Data) })
	})
	if err != nil {
		return err
	}
	return conn.Flush()
}
