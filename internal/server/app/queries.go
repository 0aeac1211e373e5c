package app

import (
	"encoding/json/v2"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
	"github.com/devir-dev/devir/services/policychecker"
)

// registerQueryHandler serves the queries for verb that gateways forward, while this instance holds a.lease.
// handle must not block. The LazyJSON that it responds with is evaluated on a new goroutine.
func (a *App) registerQueryHandler[Request any](verb schemas.Verb, handle func(*gateway.Call, Request)) {
	a.lease.Handlers[natsserver.QuerySubject(verb, "*")] = func(msg *nats.Msg) {
		call := &gateway.Call{Caller: natsserver.ParseCaller(msg.Subject), Respond: func(body gateway.LazyJSON) {
			go func() { _ = msg.Respond(gateway.RenderReply(a.recoverer, body)) }()
		}}
		err := a.recoverer.Run(recovery.Call, func() {
			var request Request
			if len(msg.Data) > 0 {
				err := json.Unmarshal(msg.Data, &request)
				if err != nil {
					call.Fail(err)
					return
				}
			}
			handle(call, request)
		})
		if err != nil {
			call.Fail(err)
		}
	}
}

// registerExplainHandler serves the explain verb on the event loop, from committed state. It waits for the totals that it reads.
func (a *App) registerExplainHandler(checker *policychecker.Checker) {
	var submitExplain func(*gateway.Call, schemas.ExplainRequest)
	submitExplain = func(call *gateway.Call, request schemas.ExplainRequest) {
		a.loop.Submit(engine.NewReadOp(call.Fail, func(tx *engine.ReadTx) {
			viewer, err := access.IdentifyCaller(tx, call.Caller)
			if err != nil {
				call.Fail(err)
				return
			}
			if loaded := checker.FindPendingLoad(tx, request.To, request.Skill); loaded != nil {
				go func() {
					<-loaded
					submitExplain(call, request)
				}()
				return
			}
			call.Respond(gateway.NewLazyJSON(checker.Explain(tx, viewer, request)))
		}))
	}
	a.registerQueryHandler(schemas.VerbExplain, submitExplain)
}
