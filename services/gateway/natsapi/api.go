// Package natsapi is the gateway's NATS interface. It turns messages into calls, sends replies and pushes,
// authenticates connections through the NATS server's auth callout, and closes those whose token is revoked.
package natsapi

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

const (
	// queueGroup distributes the messages among the gateways.
	queueGroup = "gateway"
	// forwardTimeout is how long a service has to answer a read.
	forwardTimeout = 30 * time.Second
)

// API serves a gateway.Server over NATS. It implements gateway.Transport.
type API struct {
	servicesConn, callersConn *nats.Conn
	callout                   *authCallout

	server    *gateway.Server
	recoverer *recovery.Recoverer
	outbox    *outbox
	closing   chan struct{}
	sender    sync.WaitGroup
}

// Dial opens the gateway's connections. servicesConn is the process's connection to the
// stream's account, and nodeCount the number of NATS servers.
func Dial(dialer *natsserver.Dialer, servicesConn *nats.Conn, nodeCount int, recoverer *recovery.Recoverer) (*API, error) {
	callersConn, err := dialer.Connect(natsserver.GatewayUser)
	if err != nil {
		return nil, err
	}
	a := &API{
		servicesConn: servicesConn, callersConn: callersConn,
		recoverer: recoverer, outbox: newOutbox(), closing: make(chan struct{}),
	}
	if a.callout, err = dialAuthCallout(dialer, nodeCount, a.closing); err != nil {
		return nil, err
	}
	a.sender.Go(a.runSender)
	return a, nil
}

// Serve starts to authenticate connections and to pass their calls to gatewayServer.
func (a *API) Serve(gatewayServer *gateway.Server) error {
	a.server = gatewayServer
	for _, verb := range schemas.ListVerbs() {
		group := queueGroup
		if verb == schemas.VerbUpload {
			// The apply that follows may reach any gateway.
			group = ""
		}
		if _, err := a.callersConn.QueueSubscribe(verb.Subject("*"), group, func(m *nats.Msg) { a.handleMessage(verb, m) }); err != nil {
			return err
		}
	}
	_, err := a.servicesConn.QueueSubscribe(natsserver.PingSubject, queueGroup, func(m *nats.Msg) {
		// The reply passes through the event loop, so that it shows that calls are being served.
		gatewayServer.SubmitOp(engine.NewReadOp(func(error) {}, func(*engine.ReadTx) { _ = m.Respond(nil) }))
	})
	if err = cmp.Or(err, a.serveReplayEvents(), a.callersConn.Flush(), a.servicesConn.Flush()); err != nil {
		return err
	}
	a.callersConn.SetReconnectHandler(func(*nats.Conn) { a.broadcastResend() })
	return a.callout.startServing(gatewayServer, a.broadcastResend)
}

// broadcastResend tells every token holder to resend its pending calls, which a gateway may have lost.
func (a *API) broadcastResend() {
	a.server.ReadStateAsync(func(v *engine.ReadTx) {
		holders := map[string]bool{schemas.Operator: true}
		for _, token := range v.Global.Tokens.ListAll() {
			holders[token.For] = true
		}
		for holder := range holders {
			a.outbox.addMessage(holder, outgoingMessage{subject: schemas.ResendSubject(holder), body: gateway.NewLazyJSON(struct{}{})}, true)
		}
	})
}

// Close flushes the unsent replies and pushes.
func (a *API) Close() {
	close(a.closing)
	a.sender.Wait()
	_ = a.callersConn.FlushTimeout(time.Second)
}

func (a *API) handleMessage(verb schemas.Verb, m *nats.Msg) {
	call := &gateway.Call{Caller: natsserver.ParseCaller(m.Subject), Verb: verb, ReplySubject: m.Reply}
	switch {
	case strings.HasPrefix(m.Reply, schemas.InboxPrefix(call.Caller)+"."):
		call.Respond = func(body gateway.LazyJSON) { a.sendReply(call, outgoingMessage{subject: m.Reply, body: body}) }
	case m.Reply == "" && verb.IsCommand() && verb != schemas.VerbTake:
		call.Respond = call.DiscardReply
	default:
		// The server does not check reply subjects, so this one could be another caller's.
		return
	}
	a.server.AdmitCall(call, len(m.Data), func() error { return call.ParseMessage(m.Header, m.Data) })
}

var pushHeader = nats.Header{"Content-Type": {schemas.ContentType}}

// SendPush implements gateway.Transport.
func (a *API) SendPush(subject string, event gateway.LazyJSON) {
	a.outbox.addMessage(natsserver.ParseCaller(subject), outgoingMessage{subject, pushHeader, event}, true)
}

func (a *API) sendReply(call *gateway.Call, reply outgoingMessage) {
	if !call.IsAdmitted() {
		// No admission window bounds the replies to rejected calls, so they bypass the outbox.
		a.publishMessage(reply)
		return
	}
	a.outbox.addMessage(call.Caller, reply, false)
}

func (a *API) runSender() {
	for {
		select {
		case <-a.outbox.ready:
			a.outbox.drainQueues(a.publishMessage)
		case <-a.closing:
			a.outbox.drainQueues(a.publishMessage)
			return
		}
	}
}

// publishMessage drops message if the connection is down. Callers retry, and pushes are best-effort.
func (a *API) publishMessage(message outgoingMessage) (sizeBytes int) {
	var data []byte
	err := a.recoverer.Run(recovery.Call, func() { data = message.body() })
	if err != nil {
		if message.header != nil {
			return 0 // A push has no caller to fail.
		}
		data = gateway.NewErrorReply(err)()
	}
	err = a.callersConn.PublishMsg(&nats.Msg{Subject: message.subject, Header: message.header, Data: data})
	if errors.Is(err, nats.ErrMaxPayload) && message.header == nil {
		tooLarge := schemas.Errorf(schemas.CodeTooLarge, "The reply of %d bytes is too large for one message. Request fewer items.", len(data))
		_ = a.callersConn.Publish(message.subject, gateway.NewErrorReply(tooLarge)())
	}
	return len(data)
}

// ForwardRead implements gateway.Transport.
func (a *API) ForwardRead(call *gateway.Call) {
	go func() {
		reply, err := a.servicesConn.Request(natsserver.QuerySubject(call.Verb, call.Caller), call.Data, forwardTimeout)
		if err != nil {
			call.Fail(fmt.Errorf("the service that answers %s is not running: %w", call.Verb, err))
			return
		}
		call.Respond(func() []byte { return reply.Data })
	}()
}

// DisconnectRevoked implements gateway.Transport.
func (a *API) DisconnectRevoked() { a.callout.scheduleRevocationScan() }

// EnsureMirror implements gateway.Transport.
func (a *API) EnsureMirror() { go a.callout.mirror.ensureAndWait(0) }
