package a2a

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/internal/testing/a2atest"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// callLegacyMethod calls clerk as an A2A 0.3 client does, without A2A-Version. It returns the status line, the content type and the body.
func callLegacyMethod(e *servertest.Env, token, method, params string) string {
	e.T.Helper()
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":7,"method":%q,"params":%s}`, method, params)
	req, err := http.NewRequestWithContext(e.T.Context(), http.MethodPost, formatEndpoint(e, "clerk"), strings.NewReader(body))
	e.RequireNoError(err)
	resp, err := a2atest.NewHTTPClient(token).Do(req)
	e.RequireNoError(err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	e.RequireNoError(err)
	return resp.Status + " " + resp.Header.Get("Content-Type") + " " + string(reply)
}

// formatLegacyPayment returns the params of a non-blocking message/send. It names the skill as CrewAI does.
func formatLegacyPayment(messageID, part string) string {
	const params = `{"message":{"kind":"message","messageId":%q,"role":"user","metadata":{"skill_id":"pay"},"parts":[%s]},"configuration":{"blocking":false}}`
	return fmt.Sprintf(params, messageID, part)
}

func TestLegacyServerExchangesExactData(t *testing.T) {
	e := startServer(t)
	const amount = "9007199254740991.01"
	token, payment := e.GetToken("asker"), formatLegacyPayment("m", `{"kind":"data","data":{"amount":`+amount+`}}`)
	expect.Contains(t, callLegacyMethod(e, token, "message/send", payment), `"kind":"task"`, `"state":"submitted"`)
	job := e.TakeJob("clerk")
	expect.Equal(t, "the input", string(job.Input), `{"amount":`+amount+`}`)
	e.CompleteJob(job, `{"paid":`+amount+`}`)

	taskID := `{"id":"` + job.ID + `"}`
	for method, params := range map[string]string{"message/send": payment, "message/stream": payment, "tasks/get": taskID, "tasks/resubscribe": taskID} {
		reply := callLegacyMethod(e, token, method, params)
		expect.Contains(t, reply, job.ID, `"data":{"paid":`+amount+`}`, `"text":"{\"paid\":`+amount+`}"`)
		expect.Equal(t, "whether a final event follows in "+reply, strings.Contains(reply, `"final":true`), strings.Contains(reply, "text/event-stream"))
	}
	e.RequireNoJob("clerk")
	for _, method := range []string{"tasks/get", "tasks/cancel", "tasks/resubscribe"} {
		expect.Contains(t, callLegacyMethod(e, e.GetToken("broker"), method, taskID), `"code":-32001`)
	}
	duplicateKey := formatLegacyPayment("n", `{"kind":"data","data":{"amount":1,"amount":2}}`)
	expect.Contains(t, callLegacyMethod(e, token, "message/send", duplicateKey), `"state":"rejected"`, string(schemas.ReasonInvalid))
}

func TestLegacyServerStoresNothingForInvalidRequest(t *testing.T) {
	e := startServer(t)
	token := e.GetToken("asker")
	eventCount := len(e.ReadEvents())
	for params, code := range map[string]string{
		`null`: "-32602",
		`{"configuration":{"pushNotificationConfig":{"url":"http://127.0.0.1:1"}}}`: "-32602",
		formatLegacyPayment("", `{"kind":"data","data":{}}`):                        "-32602",
		formatLegacyPayment("m", `{"kind":"data","data":null}`):                     "-32602",
		formatLegacyPayment("m", `{"kind":"data","data":[1]}`):                      "-32602",
		formatLegacyPayment("m", `{"kind":"data","DATA":{"amount":1,"value":0}}`):   "-32602",
		formatLegacyPayment("m", `{"kind":"file","file":{"bytes":"eA=="}}`):         "-32005",
		formatLegacyPayment("m", `null`):                                            "-32700",
	} {
		expect.Contains(t, callLegacyMethod(e, token, "message/send", params), "200 OK application/json", `"id":7`, `"code":`+code)
		expect.Contains(t, callLegacyMethod(e, token, "message/stream", params), "200 OK text/event-stream", `"code":`+code)
	}
	payment := formatLegacyPayment("m", `{"kind":"data","data":{"amount":1}}`)
	expect.Contains(t, callLegacyMethod(e, "asker.wrong", "message/send", payment), "401 Unauthorized")
	expect.Contains(t, callLegacyMethod(e, token, "message/send", strings.Repeat(" ", schemas.MaxCommandBytes)+payment), "too_large")
	expect.Contains(t, callLegacyMethod(e, token, "tasks/pushNotificationConfig/list", `{"id":"t"}`), `"code":-32003`)
	expect.Contains(t, callLegacyMethod(e, token, "GetTask", `{"id":"t"}`), `"code":-32009`)
	expect.Equal(t, "the event count", len(e.ReadEvents()), eventCount)
}

func TestLegacyStreamHidesResultInReview(t *testing.T) {
	e := startServer(t)
	readUntil := newStreamReader(t, dialAgent(e, "asker", "clerk", a2atest.LegacyJSONRPC).SendStreamingMessage(t.Context(), newPayment("5")))
	readUntil("task TASK_STATE_SUBMITTED")
	job := e.TakeJob("clerk")
	readUntil("TASK_STATE_WORKING")
	e.CompleteJob(job, `{"paid":777123}`)
	expect.Equal(t, "the update for a review", readUntil("\n"), "TASK_STATE_WORKING\n")
	reply := callLegacyMethod(e, e.GetToken("asker"), "tasks/get", `{"id":"`+job.ID+`"}`)
	expect.Contains(t, reply, `"state":"working"`, `"state":"in_review"`)
	expect.NotContains(t, reply, ":777123")
}

func TestConnectorReadsLegacyReplies(t *testing.T) {
	e, remote := startRemote(t, a2atest.LegacyJSONRPC)
	replyWith := func(member string) {
		remote.SetInterceptor(func(w http.ResponseWriter, _ *http.Request, body []byte) bool {
			if isSendMessage(body) {
				expect.Contains(t, string(body), `{"kind":"data","data":{"amount":5}}`, `"blocking":false`)
				fmt.Fprint(w, `{"jsonrpc":"2.0","id":"1",`+member+`}`)
			}
			return isSendMessage(body)
		})
	}
	replyWith(`"result":{"kind":"message","messageId":"m","role":"agent","parts":[{"kind":"data","data":{"paid":5}}]}`)
	expect.Equal(t, "the result", string(e.WaitForState(requestPayment(e), schemas.Completed).Result), `{"paid":5}`)
	replyWith(`"result":{"kind":"task","id":"t","status":{"state":"completed","timestamp": "2027-01-09T12:00:00.5"},` +
		`"artifacts":[{"parts":[{"kind":"data","data":{"paid":` + largeAmount + `}}]}]}`)
	d := e.WaitForState(requestPayment(e), schemas.InReview)
	expect.Equal(t, "the result in review", string(e.GetDelegation("owner", d.ID).Result), `{"paid":`+largeAmount+`}`)
	replyWith(`"error":{"code":-32602,"message":"No such account.","data":{"field":"amount"}}`)
	expect.Contains(t, getFailureMessage(e), "not started", "No such account.")
	replyWith(`"result":{"kind":"surprise"}`)
	expect.Contains(t, waitUntilStuck(e, requestPayment(e)), "may or may not have been done")
	replyWith(`"result":"` + strings.Repeat("x", 5<<20) + `"`)
	expect.Contains(t, waitUntilStuck(e, requestPayment(e)), "over 4 MiB")
}

func TestConnectorSendsOnlyTextToMastra(t *testing.T) {
	e, remote := startRemote(t, a2atest.LegacyJSONRPC)
	remote.Card.Provider = &a2a.AgentProvider{Org: "Mastra"}
	requestPayment(e)
	parts := remote.WaitForTask().Message.Parts
	expect.Equal(t, "the part count", len(parts), 1)
	expect.Equal(t, "the text", parts[0].Text(), "Skill: pay\nInput: {\"amount\":5}")
}
