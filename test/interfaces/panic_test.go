package interfaces_test

import (
	"net/http"
	"testing"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

func TestPanicInOpUndoesItsEventsAndFailsOnlyThatCall(t *testing.T) {
	f := startServer(t)
	server, d := f.App.Gateway(), f.submitPurchase("1")
	failures := make(chan error, 1)
	server.SubmitOp(engine.Op{Fail: func(err error) { failures <- err }, Run: func(tx *engine.Tx) func(*engine.ReadTx) {
		void := tx.Emit(schemas.Gateway, schemas.RequestAccepted, d.ID, &schemas.RequestAcceptedData{Attempt: 1})
		if void != "" {
			t.Errorf("the event before the panic is void: %s", void)
		}
		panic("injected")
	}})
	expect.Equal(t, "the error", <-failures, recovery.ErrPanicked)
	expect.Equal(t, "the state", f.GetDelegation("planner", d.ID).State, schemas.Queued)
	expect.Contains(t, sendRequest(f.newRequest("", "GET /metrics", "")).body, `devir_panics_total{component="event_loop"} 1`)

	f.Restart()
	expect.Equal(t, "the attempt", f.TakeJob("buyer").Attempt, 1)
}

func TestPanicOutsideOpFailsOnlyThatCall(t *testing.T) {
	f := startServer(t)
	server := f.App.Gateway()
	expect.Equal(t, "the error of a read", server.ReadState(func(*engine.ReadTx) { panic("injected") }), recovery.ErrPanicked)

	_, err := server.CallSync(t.Context(), gateway.NewTrustedSession("planner").NewCall(schemas.VerbSelf), 0, func() error { panic("injected") })
	f.RequireErrorCode(err, schemas.CodeUnavailable)

	reply := gateway.RenderReply(server.Recoverer, func() []byte { panic("injected") })
	_, err = schemas.ParseReply(reply)
	f.RequireErrorCode(err, schemas.CodeUnavailable)

	expect.Equal(t, "the panic count", server.Recoverer.PanicCount(recovery.Call), 2)
	expect.Equal(t, "the status of the next call", sendRequest(f.newRequest(f.GetToken("planner"), "GET /v1/me", "")).status, http.StatusOK)
}
