package interfaces_test

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/internal/cli/mcptransport"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway/mcpapi"
)

const (
	buyerPolicy    = "agents/buyer/policy.md"
	largeArguments = `{"amount":` + largeAmount + `}`
)

// dialProxy connects the Go SDK's client to the buyer's tools over HTTP.
func (f fixture) dialProxy() *mcp.ClientSession {
	session := mustSucceed(mcptransport.Dial(f.T.Context(), f.HTTPURL+"/agents/buyer", f.GetToken("planner")))
	f.T.Cleanup(func() { _ = session.Close() })
	return session
}

// serveProxy connects the Go SDK's client to the server that `devir mcp --agent buyer` runs.
func (f fixture) serveProxy(options *mcp.ClientOptions) *mcp.ClientSession {
	clientTransport, serverTransport := mcp.NewInMemoryTransports()
	planner, done := f.ClientFor("planner"), make(chan struct{})
	go func() {
		defer close(done)
		config := mcpapi.ProxyConfig{Agent: "buyer", Wait: servertest.WaitTimeout, Logger: slog.New(slog.DiscardHandler)}
		_ = mcpapi.ServeProxy(context.Background(), planner, config, serverTransport) // It ends when the session is closed.
	}()
	session := mustSucceed(mcp.NewClient(&mcp.Implementation{Name: "test"}, options).Connect(f.T.Context(), clientTransport, nil))
	f.T.Cleanup(func() {
		_ = session.Close()
		<-done
	})
	return session
}

// startToolCall calls a tool in the background. The channel receives the result's JSON, or the error's text.
func startToolCall(ctx context.Context, session *mcp.ClientSession, tool, arguments string) <-chan string {
	results := make(chan string, 1)
	go func() {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: jsontext.Value(arguments), Meta: mcp.Meta{"progressToken": "p"}})
		if err != nil {
			results <- err.Error()
			return
		}
		results <- string(mustSucceed(json.Marshal(result)))
	}()
	return results
}

// newProxyRequest builds a POST of message to the buyer's tools, with query appended to the path.
func (f fixture) newProxyRequest(query, message string, headers ...string) *http.Request {
	return f.newRequest(f.GetToken("planner"), "POST /agents/buyer/mcp"+query, message, append(headers, "Content-Type: application/json", "Accept: */*")...)
}

func buildBuyMessage(arguments string) string {
	return `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"buy","arguments":` + arguments + `}}`
}

// startRawCall calls buy in the background. The channel receives the response's body.
func (f fixture) startRawCall(query, arguments string, headers ...string) <-chan string {
	request, bodies := f.newProxyRequest(query, buildBuyMessage(arguments), headers...), make(chan string, 1)
	go func() { bodies <- sendRequest(request).body }()
	return bodies
}

func (f fixture) waitForOnlyAsk() *schemas.Delegation {
	f.T.Helper()
	servertest.WaitUntil(f.T, "the manager is asked", func() bool { return len(f.ListAsks("manager")) > 0 })
	asks := f.ListAsks("manager")
	expect.Equal(f.T, "the number of asks", len(asks), 1)
	return &schemas.Delegation{ID: asks[0].Delegation}
}

func (f fixture) waitForAcknowledgement(d *schemas.Delegation) {
	f.T.Helper()
	servertest.WaitUntil(f.T, d.ID+" is acknowledged", func() bool { return !f.GetDelegation("planner", d.ID).Attachable })
}

func (f fixture) countEvents(kind schemas.Kind) (count int) {
	for _, stored := range f.ReadEvents() {
		if stored.Event.Kind == kind {
			count++
		}
	}
	return count
}

func listToolNames(ctx context.Context, session *mcp.ClientSession) string {
	var names []string
	for _, tool := range mustSucceed(session.ListTools(ctx, nil)).Tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

func TestProxyListsThePermittedSkillsAndFollowsThePolicy(t *testing.T) {
	f := startServer(t)
	changed := make(chan struct{}, 1)
	overHTTP := f.dialProxy()
	overStdio := f.serveProxy(&mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} }})
	expect.Equal(t, "the tools over HTTP", listToolNames(t.Context(), overHTTP), "buy")
	expect.Equal(t, "the tools over stdio", listToolNames(t.Context(), overStdio), "buy")
	schema := mustSucceed(overHTTP.ListTools(t.Context(), nil)).Tools[0].InputSchema
	expect.Contains(t, string(mustSucceed(json.Marshal(schema))), `"required":["amount"]`)

	f.ApplyOrg(servertest.EditOrgFile(t, orgFiles, buyerPolicy, "sell | nobody", "sell | anyone"))
	servertest.WaitUntil(t, "the stdio client is notified", func() bool { return len(changed) > 0 })
	expect.Equal(t, "the tools over HTTP", listToolNames(t.Context(), overHTTP), "buy sell")
	expect.Equal(t, "the tools over stdio", listToolNames(t.Context(), overStdio), "buy sell")
}

func TestProxyReportsRefusalsAsToolResults(t *testing.T) {
	f := startServer(t)
	session := f.dialProxy()
	call := func(tool, arguments string) <-chan string {
		return startToolCall(t.Context(), session, tool, arguments)
	}
	expect.Contains(t, <-call("sell", `{}`), `"isError":true`, "denied", "Do not work around")
	expect.Contains(t, <-call("buy", `{"amount":"many"}`), `"isError":true`, "amount", "Correct the arguments")
	expect.Contains(t, <-call("invented", `{}`), `"isError":true`, "does not offer")

	results := call("buy", largeArguments)
	f.AnswerAsk("manager", f.waitForOnlyAsk(), schemas.Reply{Decision: schemas.Reject, Reason: "Over budget"})
	expect.Contains(t, <-results, `"isError":true`, "Over budget", "did not run")

	results = call("buy", `{"amount":1}`)
	mustSucceed(f.ClientFor("buyer").Fail(t.Context(), f.TakeJob("buyer"), "Sold out"))
	expect.Contains(t, <-results, `"isError":true`, "failed", "may have had an effect")

	results = call("buy", `{"amount":2}`)
	mustSucceed(f.ClientFor("buyer").Escalate(t.Context(), f.TakeJob("buyer"), "No reply"))
	expect.Contains(t, <-results, `"isError":true`, "stuck", "manager")

	message := buildBuyMessage(`{"amount":1}`)
	expect.Equal(t, "the status for another origin", sendRequest(f.newProxyRequest("", message, "Origin: https://elsewhere.example")).status, http.StatusForbidden)
	sendRequest(f.newRequest("", "POST /agents/buyer/mcp", message)).requireError(t, http.StatusUnauthorized, schemas.CodeUnauthenticated)
	sendRequest(f.newProxyRequest("?wait=1h", message)).requireError(t, http.StatusBadRequest, schemas.CodeBadRequest)
}

func TestProxyRetryAttachesAcrossARestartUntilDelivery(t *testing.T) {
	f := startServer(t)
	expect.Contains(t, <-f.startRawCall("?wait=1ms", largeArguments), `"isError":true`, "no result yet")
	d := f.waitForOnlyAsk()
	f.Restart()
	expect.Contains(t, <-f.startRawCall("?wait=1ms", `{ "amount": `+largeAmount+`.00 }`), d.ID, "waiting for", "manager")
	f.ApproveAsk("manager", d)
	f.CompleteJob(f.TakeJob("buyer"), `{"paid":5}`)
	f.Restart()
	expect.Contains(t, <-f.startRawCall("", largeArguments), `"structuredContent":{"paid":5}`)
	expect.Equal(t, "the number of requests", f.countEvents(schemas.RequestSubmitted), 1)

	f.waitForAcknowledgement(d)
	expect.NotContains(t, <-f.startRawCall("?wait=1ms", largeArguments), d.ID)
	expect.Equal(t, "the number of requests", f.countEvents(schemas.RequestSubmitted), 2)
}

func TestProxyRunsEachOfConsecutiveIdenticalCalls(t *testing.T) {
	f := startServer(t)
	for _, session := range []*mcp.ClientSession{f.dialProxy(), f.serveProxy(nil)} {
		for _, paid := range []string{"1", "2", "3"} {
			results := startToolCall(t.Context(), session, "buy", `{"amount":9}`)
			f.CompleteJob(f.TakeJob("buyer"), `{"paid":`+paid+`}`)
			expect.Contains(t, <-results, `"structuredContent":{"paid":`+paid+`}`)
		}
	}
}

func TestProxyConcurrentIdenticalCallsShareOneRun(t *testing.T) {
	f := startServer(t)
	progress := make(chan string, 100)
	options := &mcp.ClientOptions{ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { progress <- r.Params.Message }}
	first, second := startToolCall(t.Context(), f.serveProxy(options), "buy", largeArguments), f.startRawCall("?wait=10m", largeArguments)
	servertest.WaitUntil(t, "a call attaches", func() bool { return f.countEvents(schemas.RequestRepeated) > 0 })
	expect.Contains(t, <-progress, "manager")
	f.AnswerAsk("manager", f.waitForOnlyAsk(), schemas.Reply{Decision: schemas.Approve, Input: jsontext.Value(`{"amount":7}`)})
	f.CompleteJob(f.TakeJob("buyer"), `{"paid":7}`)
	for _, results := range []<-chan string{first, second} {
		expect.Contains(t, <-results, `"structuredContent":{"paid":7}`, `edited the arguments of this call, to {\"amount\":7}`)
	}
	expect.Equal(t, "the number of requests", f.countEvents(schemas.RequestSubmitted), 1)
}

func TestProxyDeliversNothingToACancelledCall(t *testing.T) {
	for name, startCall := range map[string]func(fixture) (cancel func()){
		"notification over HTTP": func(f fixture) func() {
			bodies := f.startRawCall("?wait=10m", largeArguments)
			return func() {
				sendRequest(f.newProxyRequest("", `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}`))
				expect.Contains(f.T, <-bodies, "interrupted")
			}
		},
		"disconnect": func(f fixture) func() {
			// net/http reports a disconnect by ending the request's context. A direct call shows when the handler has returned.
			ctx, cancel := context.WithCancel(f.T.Context())
			request, done := f.newProxyRequest("?wait=10m", buildBuyMessage(largeArguments)).WithContext(ctx), make(chan struct{})
			mux := http.NewServeMux()
			mux.Handle(mcpapi.ProxyPattern, mcpapi.NewProxyHandler(f.App.Gateway(), slog.New(slog.DiscardHandler)))
			go func() {
				defer close(done)
				mux.ServeHTTP(httptest.NewRecorder(), request)
			}()
			return func() {
				cancel()
				<-done
			}
		},
		"notification over stdio": func(f fixture) func() {
			ctx, cancel := context.WithCancel(f.T.Context())
			session := f.serveProxy(nil)
			results := startToolCall(ctx, session, "buy", largeArguments)
			return func() {
				cancel()
				<-results
				f.RequireNoError(session.Close())
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := startServer(t)
			cancel := startCall(f)
			d := f.waitForOnlyAsk()
			cancel()
			f.ApproveAsk("manager", d)
			f.CompleteJob(f.TakeJob("buyer"), `{"paid":5}`)
			expect.Contains(t, <-f.startRawCall("", largeArguments), `"structuredContent":{"paid":5}`)
			expect.Equal(t, "the number of requests", f.countEvents(schemas.RequestSubmitted), 1)
		})
	}
}

func TestProxyKeepsTheUpstreamResultTheChainAndTheTrace(t *testing.T) {
	f := startServer(t)
	f.ApplyOrg(servertest.EditOrgFile(t, orgFiles, buyerPolicy, "| paid | buy | number | result |", "| paid | buy | number | result |\n| _mcp | buy | json | result |"))
	bodies := f.startRawCall("", `{"amount":1}`, "traceparent: "+traceparent)
	job := f.TakeJob("buyer")
	expect.Equal(t, "the job's traceparent", job.Traceparent, traceparent)

	courier := mustSucceed(mcptransport.Dial(t.Context(), f.HTTPURL+"/agents/courier", f.GetToken("buyer")))
	defer courier.Close()
	results := startToolCall(t.Context(), courier, "deliver", `null`)
	child := f.CompleteJob(f.TakeJob("courier"), `{}`)
	expect.Equal(t, "the child's parent", child.Parent, job.ID)
	expect.NotContains(t, <-results, "isError")

	const upstream = `{"content":[{"size":` + largeAmount + `,"type":"hologram"}],"_meta":{"a":1},"isError":true,"vendor":null}`
	f.CompleteJob(job, `{"paid":1,"_mcp":`+upstream+`}`)
	expect.Contains(t, <-bodies, `"result":`+upstream)
}
