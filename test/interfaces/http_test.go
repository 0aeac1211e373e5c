package interfaces_test

import (
	"net/http"
	"strings"
	"testing"

	cloudevents "github.com/cloudevents/sdk-go/v2"
	"github.com/cloudevents/sdk-go/v2/binding"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

const purchaseRequestJSON = `{"to": "buyer", "skill": "buy", "input": {"amount": 5}}`

func TestHTTPErrorsAreJSONWithMatchingStatus(t *testing.T) {
	f := startServer(t)
	d, token := f.submitPurchase("1"), f.GetToken("planner")
	for _, c := range []struct {
		requestLine, body string
		status            int
		code              schemas.ErrorCode
	}{
		{"POST /v1/delegations", `{"to": `, 400, schemas.CodeMalformed},
		{"POST /v1/delegations", `[]`, 400, schemas.CodeBadRequest},
		{"POST /v1/delegations?colour=red", purchaseRequestJSON, 400, schemas.CodeBadRequest},
		{"POST /v1/delegations", `{"task": "` + strings.Repeat("x", schemas.MaxCommandBytes) + `"}`, 413, schemas.CodeTooLarge},
		{"POST /v1/delegations", strings.Repeat(" ", 2*schemas.MaxCommandBytes+1), 413, schemas.CodeTooLarge},
		{"GET /v1/delegations?limit=many", "", 400, schemas.CodeBadRequest},
		{"GET /v1/delegations?state=queued&state=running", "", 400, schemas.CodeBadRequest},
		{"GET /v1/delegations?%zz", "", 400, schemas.CodeMalformed},
		{"GET /v1/delegations/" + d.ID + "?id=another", "", 400, schemas.CodeBadRequest},
		{"POST /v1/delegations/" + d.ID + "/cancel", `{"id": "another"}`, 400, schemas.CodeBadRequest},
		{"POST /v1/delegations/" + d.ID + "/report", `{"message": "Early."}`, 409, schemas.CodeWrongState},
		{"GET /v1/delegations/nothing", "", 404, schemas.CodeNotFound},
		{"GET /v1/tokens", "", 403, schemas.CodeForbidden},
		{"GET /v1/events?after=soon", "", 400, schemas.CodeBadRequest},
		{"GET /v1/events?after=99999", "", 400, schemas.CodeBadRequest},
		{"POST /v1/commands", purchaseRequestJSON, 400, schemas.CodeMalformed},
		{"GET /v1/nowhere", "", 404, schemas.CodeNotFound},
		{"DELETE /v1/delegations", "", 405, schemas.CodeBadRequest},
	} {
		t.Run(c.requestLine, func(t *testing.T) {
			sendRequest(f.newRequest(token, c.requestLine, c.body)).requireError(t, c.status, c.code)
		})
	}
	open := f.requireOK[[]schemas.Delegation]("planner", "GET /v1/delegations?open", "")
	expect.Equal(t, "the open delegation count", len(open), 1)
	expect.Equal(t, "the state after the rejected calls", open[0].State, schemas.Queued)
}

func TestHTTPIdempotencyKeyIsSharedWithNATS(t *testing.T) {
	f := startServer(t)
	post := func(headers ...string) string {
		return f.requireOK[schemas.Delegation]("planner", "POST /v1/delegations", purchaseRequestJSON, headers...).ID
	}
	id := schemas.CommandID("planner", "k")
	expect.Equal(t, "the id for a bare key", post("Idempotency-Key: k"), id)
	expect.Equal(t, "the id for a quoted key", post(`Idempotency-Key: "k"`), id)
	first, second := post(), post()
	if first == second {
		t.Errorf("two requests without a key both got the id %s", first)
	}
	other := f.newRequest(f.GetToken("planner"), "POST /v1/delegations", `{"to": "buyer", "skill": "sell"}`, "Idempotency-Key: k")
	sendRequest(other).requireError(t, http.StatusUnprocessableEntity, schemas.CodeKeyReused)
}

func TestHTTPAcceptsCloudEventsFromSDK(t *testing.T) {
	f := startServer(t)
	for mode, encoding := range map[string]binding.Encoding{"binary": binding.EncodingBinary, "structured": binding.EncodingStructured} {
		for _, path := range []string{"/v1/commands", "/v1/delegations"} {
			e := cloudevents.NewEvent()
			e.SetID(mode + path)
			e.SetSource("owner")
			e.SetType(schemas.VerbRequest.Type())
			e.SetExtension("traceparent", traceparent)
			f.RequireNoError(e.SetData(cloudevents.ApplicationJSON, []byte(purchaseRequestJSON)))
			r := f.newRequest(f.GetToken("planner"), "POST "+path, "")
			f.RequireNoError(cehttp.WriteRequest(binding.WithPreferredEventEncoding(
				binding.WithSkipDirectBinaryEncoding(binding.WithSkipDirectStructuredEncoding(t.Context(), true), true), encoding), binding.ToMessage(&e), r))
			reply := sendRequest(r)
			if reply.status != http.StatusOK {
				t.Fatalf("%s: status %d, expected 200: %s", e.ID(), reply.status, reply.body)
			}
			d := f.GetDelegation("planner", schemas.CommandID("planner", e.ID()))
			expect.Equal(t, "the requester of "+e.ID(), d.From, "planner")
			expect.Equal(t, "the traceparent of "+e.ID(), d.Traceparent, traceparent)
		}
	}
	binary := []string{"ce-specversion: 1.0", "ce-id: two%20words", "ce-source: x", "ce-type: " + schemas.VerbRequest.Type()}
	d := f.requireOK[schemas.Delegation]("planner", "POST /v1/delegations", purchaseRequestJSON, binary...)
	expect.Equal(t, "the id for a percent-encoded ce-id", d.ID, schemas.CommandID("planner", "two words"))
	sendRequest(f.newRequest(f.GetToken("planner"), "POST /v1/delegations/"+d.ID+"/cancel", "", binary...)).requireError(t, 400, schemas.CodeMalformed)
}
