package scenario

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// countReplies reads replyCount replies, and counts them by error code or, without an error, by state.
func countReplies(e *servertest.Env, replies *nats.Subscription, replyCount int) map[string]int {
	e.T.Helper()
	counts := map[string]int{}
	for range replyCount {
		r := waitForReply(e, replies)
		counts[string(r.getErrorCode())+string(r.State)]++
	}
	return counts
}

func sendCommand(e *servertest.Env, conn *nats.Conn, caller string, verb schemas.Verb, key, data string) reply {
	e.T.Helper()
	return sendMsg(e, conn, &nats.Msg{Subject: verb.Subject(caller), Data: encodeCommand(verb, key, data)})
}

func TestStorageBudgetLimitsDeniedRequests(t *testing.T) {
	t.Parallel()
	padding := strings.Repeat("x", 500_000)
	for name, request := range map[string]string{
		"invalid input":  `{"to":"b","skill":"work","input":{"n":%q}}`,
		"unknown worker": `{"to":"nobody_here","skill":"work","input":{"n":%q}}`,
		"exception":      `{"to":"b","skill":"translate","input":{"n":%q}}`,
		"past deadline":  `{"to":"b","skill":"work","deadline":"2001-01-01T00:00:00Z","input":{"n":%q}}`,
	} {
		t.Run(name, func(t *testing.T) {
			e := startServer(t, newOrgFiles(newWorkerPolicy("")))
			const requestCount = 18
			data := fmt.Sprintf(request, padding)
			replies := sendBurst(e, requestCount, schemas.VerbRequest, func(i int) []byte {
				return encodeCommand(schemas.VerbRequest, fmt.Sprint(i), data)
			})
			expect.Equal(t, "requests past 8 MiB", countReplies(e, replies, requestCount)[string(schemas.CodeSlowDown)], requestCount-16)
			expect.Equal(t, "the state of a permitted request", submitRequest(e, "1").State, schemas.Queued)
			expect.Equal(t, "the state of another caller's invalid request", e.Delegate("c", "b", "work", `{}`).State, schemas.Denied)
		})
	}
}

func TestStorageBudgetLimitsRepeatedLateResults(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	conn, padding := e.ConnectNATS(e.GetToken("b")), strings.Repeat("x", 500_000)
	sendLateResult := func(job *schemas.Delegation, key string) reply {
		return sendCommand(e, conn, "b", schemas.VerbResult, key, fmt.Sprintf(`{"id":%q,"attempt":1,"result":{"out":%q}}`, job.ID, padding))
	}
	takeAndCancel := func() *schemas.Delegation {
		submitRequest(e, "1")
		job := e.TakeJob("b")
		_, err := e.ClientFor("a").CancelDelegation(t.Context(), job.ID, "")
		e.RequireNoError(err)
		return job
	}
	job := takeAndCancel()
	var last reply
	for i := range 18 {
		last = sendLateResult(job, fmt.Sprint(i))
	}
	if last.Error == nil {
		t.Fatal("the 18th late result of 500 kB was stored")
	}
	expect.Equal(t, "the error of another job's first late result", sendLateResult(takeAndCancel(), "first").getErrorCode(), "")
}

func TestStorageBudgetStillLetsProgressRenewLease(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("lease: 5m")))
	submitRequest(e, "1")
	job, conn := e.TakeJob("b"), e.ConnectNATS(e.GetToken("b"))
	progress, sentCount := fmt.Sprintf(`{"id":%q,"attempt":1,"message":%q}`, job.ID, strings.Repeat("x", 60_000)), 0
	sendProgress := func() reply {
		sentCount++
		return sendCommand(e, conn, "b", schemas.VerbProgress, fmt.Sprint(sentCount), progress)
	}
	for sendProgress().getErrorCode() != schemas.CodeSlowDown {
		if sentCount == 200 {
			t.Fatal("200 progress reports of 60 kB did not exhaust the budget")
		}
	}
	var renewed reply
	servertest.WaitUntil(t, "progress is accepted again", func() bool {
		renewed = sendProgress()
		return renewed.Error == nil
	})
	expect.Equal(t, "the length of the stored message", len(renewed.Message), 1<<10)
}

func TestOpenExceptionsAreLimitedForEachRequester(t *testing.T) {
	for name, c := range map[string]struct{ frontMatter, request string }{
		"unlisted skill": {"", `{"to":"b","skill":"translate","input":{}}`},
		"full worker":    {"capacity: 0; when_full: ask", validRequest},
	} {
		t.Run(name, func(t *testing.T) {
			e := startServer(t, newOrgFiles(newWorkerPolicy(c.frontMatter)))
			const requestCount = 250
			replies := sendBurst(e, requestCount, schemas.VerbRequest, func(i int) []byte { return encodeCommand(schemas.VerbRequest, fmt.Sprint(i), c.request) })
			expect.Equal(t, "denied requests", countReplies(e, replies, requestCount)[string(schemas.Denied)], requestCount-schemas.MaxOpenExceptions)
			expect.Equal(t, "open asks", len(e.ListAsks("head")), schemas.MaxOpenExceptions)

			e.Restart()
			conn := e.ConnectNATS(e.GetToken("a"))
			denied := sendCommand(e, conn, "a", schemas.VerbRequest, "after restart", c.request)
			expect.Contains(t, denied.Reason.Message, "limit of 100 open exceptions")
			other := sendCommand(e, e.ConnectNATS(e.GetToken("c")), "c", schemas.VerbRequest, "other requester", c.request)
			expect.Equal(t, "the state of another requester's exception", other.State, schemas.AwaitingApproval)

			_, err := e.ClientFor("a").CancelDelegation(t.Context(), schemas.CommandID("a", "0"), "")
			e.RequireNoError(err)
			expect.Equal(t, "the state after a cancellation", sendCommand(e, conn, "a", schemas.VerbRequest, "after cancel", c.request).State, schemas.AwaitingApproval)
		})
	}
}

func TestCancelManyWorksInBatches(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "n > 0 | approve: head")))
	const requestCount = 600
	replies := sendBurst(e, requestCount, schemas.VerbRequest, func(i int) []byte { return encodeCommand(schemas.VerbRequest, fmt.Sprint(i), validRequest) })
	expect.Equal(t, "open asks", countReplies(e, replies, requestCount)[string(schemas.AwaitingApproval)], requestCount)
	other := e.Delegate("c", "b", "work", inputOfOne)

	// The same command twice at once, as from a client that resends it.
	replies = sendBurst(e, 2, schemas.VerbCancelMany, func(int) []byte { return encodeCommand(schemas.VerbCancelMany, "all", `{"all":true}`) })
	for range 2 {
		expect.Equal(t, "the reply", string(waitForMsg(e, replies).Data), fmt.Sprintf(`{"cancelled":%d}`, requestCount))
	}
	expect.Equal(t, "open delegations", strings.Join(listIDs(e, "chief", schemas.ListRequest{Open: true}), ","), other.ID)
}
