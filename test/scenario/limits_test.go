package scenario

import (
	"encoding/json/v2"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

func startServerWithLimits(t *testing.T, limit func(*gateway.Limits)) *servertest.Env {
	t.Parallel()
	config := app.Config{DataDir: t.TempDir(), Org: newOrgFiles(newWorkerPolicy("queue: 100000")), NATSListen: "127.0.0.1:0", Limits: gateway.DefaultLimits}
	limit(&config.Limits)
	n, err := app.StartAll(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { expect.Equal(t, "the error on closing", n.Close(), nil) })
	return servertest.Attach(t, config.DataDir)
}

// sendBurst publishes callCount calls as a without waiting, and returns the subscription for their replies.
func sendBurst(e *servertest.Env, callCount int, verb schemas.Verb, body func(i int) []byte) *nats.Subscription {
	e.T.Helper()
	conn := e.ConnectNATS(e.GetToken("a"))
	replies, err := conn.SubscribeSync(conn.NewInbox())
	e.RequireNoError(err)
	e.RequireNoError(replies.SetPendingLimits(-1, -1))
	for i := range callCount {
		e.RequireNoError(conn.PublishRequest(verb.Subject("a"), replies.Subject, body(i)))
	}
	e.RequireNoError(conn.Flush())
	return replies
}

func waitForReply(e *servertest.Env, replies *nats.Subscription) (r reply) {
	e.T.Helper()
	e.RequireNoError(json.Unmarshal(waitForMsg(e, replies).Data, &r))
	return r
}

func TestRateLimitReturnsSlowDown(t *testing.T) {
	e := startServerWithLimits(t, func(l *gateway.Limits) { l.Rate = 20 })
	const calls = 500
	replies, stored := sendBurst(e, calls, schemas.VerbRequest, func(i int) []byte { return encodeCommand(schemas.VerbRequest, fmt.Sprint(i), validRequest) }), 0
	for range calls {
		if r := waitForReply(e, replies); r.Error == nil {
			stored++
		} else {
			expect.Equal(t, "the code", r.getErrorCode(), schemas.CodeSlowDown)
		}
	}
	if stored < 20 || stored == calls {
		t.Fatalf("%d of %d requests were stored, expected at least 20 but not all", stored, calls)
	}
	expect.Equal(t, "another caller's request", e.Delegate("c", "b", "work", inputOfOne).State, schemas.Queued)
	// The Go client waits and tries again by itself.
	expect.Equal(t, "the delegations", len(listIDs(e, "a", schemas.ListRequest{})), stored)
}

func TestAdmissionServesOtherCallersDuringFlood(t *testing.T) {
	e := startServerWithLimits(t, func(*gateway.Limits) {})
	const calls = 8000
	c, owner := e.ConnectNATS(e.GetToken("c")), e.ClientFor("b_owner")
	sendBurst(e, calls, schemas.VerbRequest, func(i int) []byte { return encodeCommand(schemas.VerbRequest, fmt.Sprint(i), validRequest) })
	otherReply := sendMsg(e, c, &nats.Msg{Subject: schemas.VerbRequest.Subject("c"), Data: encodeCommand(schemas.VerbRequest, "other", validRequest)})
	expect.Equal(t, "the other caller's request", otherReply.State, schemas.Queued)

	// The whole flood was sent first, but its last request is stored after the other caller's.
	last := schemas.CommandID("a", fmt.Sprint(calls-1))
	var flooded *schemas.Delegation
	servertest.WaitUntil(t, "the flood has been served", func() bool {
		flooded, _ = owner.GetDelegation(t.Context(), last)
		return flooded != nil
	})
	expect.Equal(t, "whether the other caller's request was stored first", otherReply.Created.Before(flooded.Created), true)
}

func TestLongPollsAreLimitedAndAllAnswered(t *testing.T) {
	e := startServerWithLimits(t, func(*gateway.Limits) {})
	d, waits := submitRequest(e, "1"), gateway.DefaultLimits.Waits
	replies := sendBurst(e, waits+1, schemas.VerbGet, func(int) []byte { return fmt.Appendf(nil, `{"id":%q,"wait":"5m"}`, d.ID) })
	expect.Equal(t, "the code for one too many", waitForReply(e, replies).getErrorCode(), schemas.CodeSlowDown)
	completeNextJob(e)
	for range waits {
		expect.Equal(t, "the state", waitForReply(e, replies).State, schemas.Completed)
	}
}

func TestConnectionsAreLimited(t *testing.T) {
	e := startServerWithLimits(t, func(l *gateway.Limits) { l.Connections = 3 })
	token := e.GetToken("a")
	first := e.ConnectNATS(token)
	e.ConnectNATS(token)
	e.ConnectNATS(token)
	canConnect := func() bool {
		conn, err := nats.Connect(e.URL, nats.Token(token))
		conn.Close()
		return err == nil
	}
	expect.Equal(t, "whether a fourth connection is accepted", canConnect(), false)
	e.ClientFor("b")
	first.Close()
	servertest.WaitUntil(t, "a new connection is accepted", canConnect)
}

func TestTokenExpires(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	token, err := e.ClientFor("chief").IssueCustomToken(t.Context(), schemas.IssueTokenRequest{For: "a", Lifetime: schemas.Duration(3 * time.Second)})
	e.RequireNoError(err)
	expect.Equal(t, "its lifetime", token.Expires.Sub(token.Issued), 3*time.Second)
	conn := e.ConnectNATS(token.Text, nats.NoReconnect())
	servertest.WaitUntil(t, "its connection ends", conn.IsClosed)
	expect.Equal(t, "whether it ended early", time.Now().Before(token.Expires), false)
	_, err = client.Connect(client.Config{URL: e.URL, Token: token.Text})
	e.RequireErrorCode(err, schemas.CodeUnauthenticated)
}
