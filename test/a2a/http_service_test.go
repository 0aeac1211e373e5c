package a2a

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/connector/outbound"
)

const servicePolicy = `---
capacity: 50
extra_fields: keep
---
| Skill | Who may ask | Retries |
|---|---|---|
| pay | anyone | 0 |
| refund | anyone | 1 |
| get_order | anyone | 0 |
| list_orders | anyone | 0 |
| set_order | anyone | 0 |
| ping | anyone | 0 |

| Field | Skill | Type | From |
|---|---|---|---|
| amount | pay, refund | money USD | request |
| paid | pay, refund | money USD | result |
| order | get_order, set_order | text | request |
| tag | list_orders | json | request, optional |
| none | list_orders | text | request, optional |
| all | list_orders | yes/no | request, optional |
| scope | list_orders | text | request, optional |
| status | get_order | text | result |
| orders | list_orders | list of text | result |

| Rule | Skill | When | Then |
|---|---|---|---|
| Large | pay | amount > 100 USD | approve: owner |
`

const serviceRoutes = `routes: {get_order: "GET /sipariş/{order}", list_orders: "GET /orders?scope=own", set_order: "PUT /orders/{order}/"}`

// serviceCall is one request to a fakeService. Its handler blocks until respond is called or the client disconnects.
type serviceCall struct {
	*http.Request
	body      string
	responder chan func(http.ResponseWriter)
}

func (c *serviceCall) respond(status int, body string, headerPairs ...string) {
	c.responder <- func(w http.ResponseWriter) {
		for i := 0; i < len(headerPairs); i += 2 {
			w.Header().Set(headerPairs[i], headerPairs[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func (c *serviceCall) dropConnection() {
	c.responder <- func(http.ResponseWriter) { panic(http.ErrAbortHandler) }
}

// fakeService is the HTTP service of clerk in Env.
type fakeService struct {
	*servertest.Env
	server *httptest.Server
	calls  chan *serviceCall
}

// startService makes clerk an HTTP service with serviceRoutes and the further settings. oldNew edits its policy.
func startService(t *testing.T, settings string, oldNew ...string) *fakeService {
	t.Parallel()
	s := &fakeService{calls: make(chan *serviceCall, 16)}
	s.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		call := &serviceCall{r, string(body), make(chan func(http.ResponseWriter), 1)}
		s.calls <- call
		select {
		case respond := <-call.responder:
			respond(w)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(s.server.Close)
	s.Env = servertest.New(t, servertest.EditOrgFile(t, s.buildOrgFiles(t, settings+serviceRoutes), clerkFile, oldNew...))
	return s
}

func (s *fakeService) buildOrgFiles(t *testing.T, settings string) policy.Files {
	files := servertest.EditOrgFile(t, newOrgFiles(), "org.yaml", "name: Clerk", "http: {url: "+s.server.URL+"/v1/, "+settings+"}")
	files[clerkFile] = servicePolicy
	return files
}

func (s *fakeService) waitForCall() *serviceCall {
	s.T.Helper()
	servertest.WaitUntil(s.T, "the service is called", func() bool { return len(s.calls) > 0 })
	return <-s.calls
}

func (c *serviceCall) waitForDisconnect(t *testing.T) {
	t.Helper()
	servertest.WaitUntil(t, "the call is aborted", func() bool { return c.Context().Err() != nil })
}

// waitForOutcome returns the state in which d rests, with its result or its reason.
func (s *fakeService) waitForOutcome(d *schemas.Delegation) string {
	s.T.Helper()
	servertest.WaitUntil(s.T, "the delegation is final or stuck", func() bool {
		d = s.GetDelegation("owner", d.ID)
		return d.State.IsFinal() || d.State == schemas.Stuck
	})
	if d.Reason != nil {
		return fmt.Sprint(d.State, " ", d.Reason.Message)
	}
	return fmt.Sprint(d.State, " ", string(d.Result))
}

func TestHTTPServiceRequests(t *testing.T) {
	s := startService(t, "")
	for _, c := range []struct{ skill, input, expected string }{
		{"pay", `{"amount":5.10}`, `POST /v1/pay {"amount":5.10}`},
		{"ping", `{}`, `POST /v1/ping {}`},
		{"get_order", `{"order":"a/../b?c#d %2F;{order}"}`, `GET /v1/sipari%C5%9F/a%2F..%2Fb%3Fc%23d%20%252F%3B%7Border%7D `},
		{"list_orders", `{"tag":["a&b",2],"none":null,"all":true}`, `GET /v1/orders?scope=own&all=true&tag=a%26b&tag=2 `},
		{"set_order", `{"order":"7","total":9007199254740993}`, `PUT /v1/orders/7/ {"total":9007199254740993}`},
	} {
		d := s.Delegate("asker", "clerk", c.skill, c.input)
		call := s.waitForCall()
		expect.Equal(t, "the request for "+c.input, call.Method+" "+call.RequestURI+" "+call.body, c.expected)
		call.respond(http.StatusNotFound, "")
		s.WaitForState(d, schemas.Failed)
	}
	for _, order := range []string{".", "..", ""} {
		outcome := s.waitForOutcome(s.Delegate("asker", "clerk", "get_order", `{"order":"`+order+`"}`))
		expect.NotContains(t, outcome, "completed")
	}
	expect.Contains(t, s.waitForOutcome(s.Delegate("asker", "clerk", "list_orders", `{"Scope":"all"}`)), "failed", "already sets that query parameter")
	expect.Contains(t, s.waitForOutcome(s.Delegate("asker", "clerk", "get_order", `{"order":"`+strings.Repeat("x", 5000)+`"}`)), "failed", "the limit is 4096")
	expect.Equal(t, "the number of refused requests that were sent", len(s.calls), 0)
}

func TestHTTPServiceGetsNoUndeclaredParameterInARead(t *testing.T) {
	s := startService(t, "")
	outcome := s.waitForOutcome(s.Delegate("asker", "clerk", "get_order", `{"order":"7","_method":"DELETE"}`))
	expect.Contains(t, outcome, `the member "_method" is not a field of get_order`)
	expect.Equal(t, "calls", len(s.calls), 0)
}

func TestHTTPServiceResponses(t *testing.T) {
	s := startService(t, "")
	inputs := map[string]string{"pay": `{"amount":5}`, "get_order": `{"order":"7"}`, "list_orders": `{}`, "ping": `{}`}
	for _, c := range []struct {
		skill          string
		status         int
		body           string
		state, details string
	}{
		{"pay", 201, "\ufeff" + `{"paid":5.10}`, "completed", `{"paid":5.10}`},
		{"list_orders", 200, `["a"]`, "completed", `{"orders":["a"]}`},
		{"ping", 204, "", "completed", "{}"},
		{"ping", 200, "OK", "completed", "{}"},
		{"ping", 200, "pong", "completed", `{"text":"pong"}`},
		{"ping", 200, "[1]", "completed", `{"result":[1]}`},
		{"pay", 200, `{"paid":`, "stuck", "not valid JSON"},
		{"pay", 200, strings.Repeat(" ", 5<<20), "stuck", "over 4 MiB"},
		{"get_order", 200, "<html>Sign in</html>", "failed", "not valid JSON"},
		{"get_order", 404, "no such\norder", "failed", "404 Not Found: no such order"},
		{"get_order", 500, "", "failed", "500"},
		{"pay", 422, "", "failed", "422"},
		{"pay", 401, "", "failed", "not started"},
		{"pay", 500, "", "stuck", "may or may not"},
		{"pay", 503, "", "stuck", "503"},
		{"pay", 307, "", "stuck", "follows no redirect"},
	} {
		d := s.Delegate("asker", "clerk", c.skill, inputs[c.skill])
		s.waitForCall().respond(c.status, c.body, "Location", "/elsewhere")
		expect.Contains(t, s.waitForOutcome(d), c.state+" ", c.details)
	}
	expect.Equal(t, "the number of repeated requests", len(s.calls), 0)
}

func TestHTTPServiceIsNotCalledAgainAfterDroppedConnection(t *testing.T) {
	s := startService(t, "")
	// Both jobs are requested first, so that the second call reuses the connection of the first.
	s.ApplyOrg(servertest.EditOrgFile(t, s.buildOrgFiles(t, serviceRoutes), clerkFile, "capacity: 50", "capacity: 1"))
	s.Delegate("asker", "clerk", "refund", `{"amount":1}`)
	d := s.Delegate("asker", "clerk", "refund", `{"amount":2}`)
	s.waitForCall().respond(200, `{"paid":1}`)
	first := s.waitForCall()
	first.dropConnection()
	expect.Contains(t, s.waitForOutcome(d), "stuck", "closed the connection")
	expect.Equal(t, "the number of repeated requests", len(s.calls), 0)

	s.ApproveAsk("owner", d)
	second := s.waitForCall()
	expect.Contains(t, first.Header.Get("Idempotency-Key"), d.ID)
	expect.Equal(t, "the second attempt's key", second.Header.Get("Idempotency-Key"), first.Header.Get("Idempotency-Key"))
	second.respond(200, `{"paid":2}`)
	s.WaitForState(d, schemas.Completed)
}

func TestHTTPServiceRetryAfter(t *testing.T) {
	s := startService(t, "")
	d := requestPayment(s.Env)
	s.waitForCall().respond(429, "")
	s.waitForCall().respond(503, "", "Retry-After", "1")
	s.waitForCall().respond(200, `{"paid":5}`)
	expect.Equal(t, "the attempt count", s.WaitForState(d, schemas.Completed).Attempt, 1)

	d = requestPayment(s.Env)
	s.waitForCall().respond(429, "", "Retry-After", "3600")
	expect.Contains(t, s.waitForOutcome(d), "failed", "not started", "429")
}

func TestHTTPServiceCallOutlastsRouteChange(t *testing.T) {
	s := startService(t, "")
	d := requestPayment(s.Env)
	call := s.waitForCall()
	s.ApplyOrg(s.buildOrgFiles(t, `routes: {ping: "DELETE /ping"}`))
	ping := s.Delegate("asker", "clerk", "ping", `{}`)
	pingCall := s.waitForCall()
	expect.Equal(t, "the method of the new route", pingCall.Method, http.MethodDelete)
	cancelDelegation(s.Env, ping)
	pingCall.waitForDisconnect(t)

	call.respond(200, `{"paid":5}`)
	expect.Equal(t, "the outcome", s.waitForOutcome(d), `completed {"paid":5}`)
}

func TestHTTPServiceCallEndsAfterLease(t *testing.T) {
	s := startService(t, "", "capacity: 50", "capacity: 50\nlease: 5s")
	refund := s.Delegate("asker", "clerk", "refund", `{"amount":5}`)
	call := s.waitForCall()
	read := s.Delegate("asker", "clerk", "get_order", `{"order":"7"}`)
	expect.Contains(t, s.waitForOutcome(refund), "stuck", "did not reply within the policy's lease")
	expect.Contains(t, s.waitForOutcome(read), "failed", "did not reply within the policy's lease")
	call.waitForDisconnect(t)
}

func TestHTTPServiceThatHangsIsStuckAtRunLimit(t *testing.T) {
	s := startService(t, "", "capacity: 50", "capacity: 50\nrun_limit: 3s")
	d := requestPayment(s.Env)
	call := s.waitForCall()
	expect.Contains(t, s.waitForOutcome(d), "stuck", "run_limit")
	call.waitForDisconnect(t)
}

func TestHTTPServiceGetsCredentialInNamedHeader(t *testing.T) {
	s := startService(t, "credential: orders, header: x-api-key, ")
	directory := filepath.Join(s.DataDir, outbound.CredentialsDir)
	s.RequireNoError(os.Mkdir(directory, 0o700))
	s.RequireNoError(os.WriteFile(filepath.Join(directory, "orders"), []byte("\ufeff"+s.server.URL+" "+secret+"\r\n"), 0o600))
	d := s.Delegate("asker", "clerk", "ping", `{}`)
	call := s.waitForCall()
	expect.Equal(t, "X-Api-Key", call.Header.Get("X-Api-Key"), secret)
	expect.Equal(t, "Authorization", call.Header.Get("Authorization"), "")
	call.respond(200, "data: "+secret+"\n\n", "Content-Type", "text/event-stream")
	expect.Equal(t, "the outcome", s.waitForOutcome(d), `completed {"text":"data: [credential]\n\n"}`)
}
