package interfaces_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

func TestBearerAuthRejectsInvalidTokens(t *testing.T) {
	f := startServer(t)
	replay := mustSucceed(f.ClientFor("owner").IssueReplayToken(t.Context(), "inspector"))
	_, secret, _ := schemas.SplitToken(f.GetToken("planner"))
	f.requireOK[schemas.CallerInfo]("planner", "GET /v1/me", "")
	for _, requestLine := range []string{"GET /v1/me", "GET /v1/events", "GET /v1/inbox", "POST /mcp"} {
		for _, token := range []string{"", "planner", "planner.wrong", "buyer." + secret} {
			r := sendRequest(f.newRequest(token, requestLine, ""))
			r.requireError(t, http.StatusUnauthorized, schemas.CodeUnauthenticated)
			expect.Contains(t, r.header.Get("WWW-Authenticate"), "Bearer")
		}
		sendRequest(f.newRequest(replay.Text, requestLine, "")).requireError(t, http.StatusForbidden, schemas.CodeForbidden)
	}
	_, err := f.ConnectHTTP("planner.wrong")
	f.RequireErrorCode(err, schemas.CodeUnauthenticated)
}

// startLimitedServer starts a server that allows each caller one long poll, and one stream of each kind.
func startLimitedServer(t *testing.T) fixture {
	t.Parallel()
	data, limits := t.TempDir(), gateway.DefaultLimits
	limits.Waits, limits.Connections = 1, 1
	n := mustSucceed(app.StartAll(t.Context(), app.Config{DataDir: data, Org: orgFiles, NATSListen: "127.0.0.1:0", HTTPListen: "127.0.0.1:0", Limits: limits}))
	t.Cleanup(func() { _ = n.Close() })
	e := servertest.Attach(t, data)
	e.App, e.HTTPURL = n, n.HTTPURL()
	return fixture{e}
}

// startLongPoll sends a long poll twice. One fails with slow_down, which shows that the other is pending.
func startLongPoll(t *testing.T, poll func() *http.Request) <-chan httpReply {
	replies := make(chan httpReply, 2)
	for range 2 {
		go func() { replies <- sendRequest(poll()) }()
	}
	first := <-replies
	if !strings.Contains(first.body, string(schemas.CodeSlowDown)) {
		t.Fatalf("got %d %s, expected slow_down", first.status, first.body)
	}
	if isMCP := strings.Contains(first.body, "jsonrpc"); !isMCP {
		expect.Equal(t, "the status of slow_down", first.status, http.StatusTooManyRequests)
		expect.Equal(t, "the Retry-After header count", len(first.header.Values("Retry-After")), 1)
	}
	return replies
}

// takeRequests builds a long-polling take for each interface, from a client that sends no cancellation.
var takeRequests = map[string]func(f fixture, token string) *http.Request{
	"http": func(f fixture, token string) *http.Request {
		return f.newRequest(token, "POST /v1/jobs/take?wait=10m", "")
	},
	"mcp": func(f fixture, token string) *http.Request {
		return f.newRequest(token, "POST /mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "take_job", "arguments": {"wait": "45s"}}}`,
			"Content-Type: application/json", "Accept: application/json, text/event-stream")
	},
}

func TestRevocationEndsLongPollsAndStreams(t *testing.T) {
	for name, take := range takeRequests {
		t.Run(name, func(t *testing.T) {
			f := startLimitedServer(t)
			token := f.GetToken("buyer")
			waiting := startLongPoll(t, func() *http.Request { return take(f, token) })
			events, inbox := f.openStream(token, "/v1/events"), f.openStream(token, "/v1/inbox")
			for _, path := range []string{"/v1/events", "/v1/inbox"} {
				sendRequest(f.newRequest(token, "GET "+path, "")).requireError(t, http.StatusTooManyRequests, schemas.CodeSlowDown)
			}

			mustSucceed(f.ClientFor("owner").RevokeToken(t.Context(), "buyer"))
			sendRequest(f.newRequest(token, "GET /v1/me", "")).requireError(t, http.StatusUnauthorized, schemas.CodeUnauthenticated)
			expect.Contains(t, (<-waiting).body, string(schemas.CodeUnauthenticated))
			expect.Equal(t, "the state of a new job", f.submitPurchase("1").State, schemas.Queued)
			events.requireEnd()
			inbox.requireEnd()
		})
	}
}

func TestTakeDisconnectLosesNoJob(t *testing.T) {
	for name, take := range takeRequests {
		t.Run(name, func(t *testing.T) {
			f := startLimitedServer(t)
			token := f.GetToken("buyer")
			ctx, disconnect := context.WithCancel(t.Context())
			startLongPoll(t, func() *http.Request { return take(f, token).WithContext(ctx) })
			disconnect()
			servertest.WaitUntil(t, "the long poll has ended", func() bool {
				return sendRequest(f.newRequest(token, "POST /v1/jobs/take?wait=1ms", "")).status == http.StatusOK
			})
			expect.Equal(t, "the state of a new job", f.submitPurchase("1").State, schemas.Queued)
		})
	}
}

func TestBearerAuthRejectsExpiredAndRevokedTokens(t *testing.T) {
	f := startServer(t)
	ctx, admin := t.Context(), dialHTTP(f.Env, "owner")
	defer admin.Close()
	requireUnauthenticated := func(token string) {
		t.Helper()
		sendRequest(f.newRequest(token, "GET /v1/me", "")).requireError(t, http.StatusUnauthorized, schemas.CodeUnauthenticated)
	}

	shortLived := mustSucceed(admin.IssueCustomToken(ctx, schemas.IssueTokenRequest{For: "buyer", Lifetime: schemas.Duration(time.Second)}))
	sendRequest(takeRequests["http"](f, shortLived.Text)).requireError(t, http.StatusUnauthorized, schemas.CodeUnauthenticated)
	requireUnauthenticated(shortLived.Text)

	secret, d := schemas.NewSecret(), f.submitPurchase("1")
	job := mustSucceed(f.ClientFor("buyer").Take(ctx, schemas.Take{JobToken: schemas.HashSecret(secret)}))
	token := schemas.JobCaller("buyer", d.ID) + "." + secret
	events := f.openStream(token, "/v1/events")
	sendRequest(f.newRequest(token, "POST /v1/jobs/take", "")).requireError(t, http.StatusForbidden, schemas.CodeForbidden)
	f.CompleteJob(job, `{"paid": 1}`)
	requireUnauthenticated(token)
	events.countRemainingEvents()

	f.requireOK[schemas.CallerInfo]("inspector", "GET /v1/me", "")
	mustSucceed(admin.ApplyOrg(ctx, servertest.EditOrgFile(t, orgFiles, "org.yaml", "  inspector: {name: Inspector, roles: [auditor]}\n", ""), ""))
	requireUnauthenticated(f.GetToken("inspector"))

	mustSucceed(admin.RevokeToken(ctx, "owner"))
	requireUnauthenticated(f.GetToken("owner"))
}

func TestWorkOverHTTPReceivesCancellationAfterRestart(t *testing.T) {
	f := startServer(t)
	buyer := dialHTTP(f.Env, "buyer")
	defer buyer.Close()
	pushes := mustSucceed(buyer.Watch(t.Context()))
	d := f.submitPurchase("1")
	push := <-pushes
	expect.Equal(t, "the push type", push.Type, schemas.PushOffered)
	expect.Equal(t, "the pushed delegation", push.Delegation.ID, d.ID)

	ctx, stopWorker := context.WithCancel(t.Context())
	causes, done := make(chan error, 1), make(chan error)
	go func() {
		done <- buyer.Work(ctx, func(ctx context.Context, _ *client.Job) (any, error) {
			<-ctx.Done()
			causes <- context.Cause(ctx)
			return nil, ctx.Err()
		}, client.WorkConfig{})
	}()
	f.WaitForState(d, schemas.Running)
	f.Restart()
	mustSucceed(f.ClientFor("planner").CancelDelegation(ctx, d.ID, ""))
	cause := <-causes
	if !errors.Is(cause, client.ErrStopped) {
		t.Errorf("the cause of the handler's context is %v, expected %v", cause, client.ErrStopped)
	}
	stopWorker()
	f.RequireNoError(<-done)
}
