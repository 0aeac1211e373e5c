package a2a

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/protocol/a2aparts"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/connector"
	"github.com/devir-dev/devir/services/connector/outbound"
)

const (
	testSecret = "s3cret-token"
	testURL    = "http://127.0.0.1:1"
	testPolicy = `---
capacity: 1
---
| Skill | Who may ask |
|---|---|
| pay | anyone |
| answer | anyone |
| notify | anyone |

| Field | Skill | Type | From |
|---|---|---|---|
| paid | pay | number | result |
| reply | answer | text | result |
`
)

func loadPolicy(t testing.TB) *policy.Policy {
	o, err := policy.Load(policy.Files{
		"org.yaml": "people:\n  owner: {}\nagents:\n  clerk: {responsible_id: owner}\n", "agents/clerk/policy.md": testPolicy,
	})
	expect.NoError(t, err)
	return o.Policy("clerk")
}

// fixedResponses answers a request for the card with card, and any other with body. It opens no connection.
type fixedResponses struct {
	card, body []byte
	status     int
}

func (f fixedResponses) RoundTrip(r *http.Request) (*http.Response, error) {
	body, status := f.body, f.status
	if strings.HasSuffix(r.URL.Path, ".json") {
		body, status = f.card, http.StatusOK
	}
	body = []byte(outbound.RedactSecret(string(body), testSecret))
	response := &http.Response{StatusCode: status, Body: io.NopCloser(bytes.NewReader(body)), Request: r}
	response.Header = http.Header{"Content-Type": {"application/json"}}
	if strings.HasPrefix(r.Header.Get("Accept"), "text/event-stream") {
		response.Header.Set("Content-Type", "text/event-stream")
		return response, nil
	}
	if err := bufferReply(r.Context(), response, testSecret); err != nil {
		return nil, err
	}
	return response, nil
}

func formatCard(binding a2a.TransportProtocol) []byte {
	const card = `{"name":"remote","capabilities":{"streaming":true},"supportedInterfaces":[{"url":%q,"protocolBinding":%q,"protocolVersion":"1.0"}]}`
	return fmt.Appendf(nil, card, testURL, binding)
}

func newFixedTransport(responses fixedResponses) *Transport {
	transport := NewTransport(outbound.Config{Remote: org.Remote{URL: testURL}})
	transport.http = &http.Client{Transport: responses}
	return transport
}

// answerCases give the members of a completed task, and the result or a part of the error.
var answerCases = []struct{ name, skill, members, result, failure string }{
	{name: "chunks", skill: "answer", result: `{"reply":"Pay 1250 EUR"}`,
		members: `"artifacts":[{"artifactId":"a","parts":[{"text":"Pay 12"},{"text":"50 EUR"}]}]`},
	{name: "parts of a message", skill: "answer", result: `{"reply":"Pay 12\n50 EUR"}`,
		members: `"history":[{"role":"ROLE_AGENT","parts":[{"text":"Pay 12"},{"text":"50 EUR"}]}]`},
	{name: "chunks stored under one id", skill: "answer", result: `{"reply":"ab\nc"}`,
		members: `"artifacts":[{"artifactId":"a","parts":[{"text":"a"}]},{"artifactId":"a","parts":[{"text":"b"}]},{"artifactId":"b","parts":[{"text":"c"}]}]`},
	{name: "a credential across chunks", skill: "answer", result: `{"reply":"[credential]"}`,
		members: `"artifacts":[{"parts":[{"text":"s3cret"},{"text":"-token"}]}]`},
	{name: "a thought", skill: "answer", result: `{"reply":"Yes."}`,
		members: `"artifacts":[{"parts":[{"text":"Hmm.","metadata":{"adk_thought":true}},{"text":"Yes.","metadata":{"adk_thought":false}}]}]`},
	{name: "an artifact of reasoning", skill: "answer", result: `{"reply":"Yes."}`,
		members: `"artifacts":[{"metadata":{"type":"reasoning"},"parts":[{"text":"Hmm."}]},{"parts":[{"text":"Yes."}]}]`},
	{name: "a marked trace", skill: "answer", result: `{"reply":"Yes."}`,
		members: `"artifacts":[{"parts":[{"data":{"reply":"no"},"metadata":{"adk_type":"function_response"}},{"text":"Yes."}]}]`},
	{name: "an unmarked trace beside text", skill: "answer", result: `{"reply":"Yes."}`,
		members: `"artifacts":[{"parts":[{"data":{"name":"search","args":{}}},{"text":"Yes."}]}]`},
	{name: "an unmarked trace beside data", skill: "pay", result: `{"paid":5.10}`,
		members: `"artifacts":[{"parts":[{"data":{"tool_calls":[]}},{"data":{"paid":5.10}},{"text":"Paid."}]}]`},
	{name: "history behind a trace", skill: "answer", result: `{"reply":"Yes."}`,
		members: `"artifacts":[{"parts":[{"text":"Hmm.","metadata":{"thought":true}}]}],"history":[{"role":"ROLE_AGENT","parts":[{"text":"Wait."}]},` +
			`{"role":"ROLE_AGENT","parts":[{"text":"Yes."}]},{"role":"ROLE_AGENT","parts":[{"text":"Hmm.","metadata":{"adk_thought":true}}]},null]`},
	{name: "only the request in history", skill: "answer", failure: "needs reply", members: `"history":[{"role":"ROLE_USER","parts":[{"text":"Why?"}]}]`},
	{name: "fenced JSON", skill: "pay", result: `{"paid":5}`, members: `"artifacts":[{"parts":[{"text":"` + "```json\\n{\\\"paid\\\":5}\\n```" + `"}]}]`},
	{name: "prose for a number", skill: "pay", failure: "needs paid", members: `"artifacts":[{"parts":[{"text":"Five."}]}]`},
	{name: "no result fields", skill: "notify", members: `"artifacts":[{"parts":[{"text":"Sent."}]}]`},
	{name: "two results", skill: "pay", failure: "2 data parts", members: `"artifacts":[{"parts":[{"data":{"paid":5}},{"data":{"paid":6}}]}]`},
	{name: "a file", skill: "answer", failure: "files", members: `"artifacts":[{"parts":[{"raw":"eA=="},{"text":"See the file."}]}]`},
	{name: "a null part", skill: "answer", failure: "null", members: `"artifacts":[null,{"parts":[null]}]`},
}

func formatTask(members string) string {
	return `{"id":"t","status":{"state":"TASK_STATE_COMPLETED"},` + members + `}`
}

func TestReadResultUsesOnlyTheAnswer(t *testing.T) {
	p := loadPolicy(t)
	for _, c := range answerCases {
		t.Run(c.name, func(t *testing.T) {
			remote := newFixedTransport(fixedResponses{formatCard(a2a.TransportProtocolHTTPJSON), []byte(formatTask(c.members)), http.StatusOK})
			completed, err := remote.GetTask(t.Context(), "t")
			expect.NoError(t, err)
			result, err := completed.ReadResult(t.Context(), p, c.skill)
			expect.Equal(t, "the result", string(result), c.result)
			if c.failure == "" {
				expect.NoError(t, err)
			} else {
				expect.Contains(t, fmt.Sprint(err), c.failure)
			}
		})
	}
}

func TestBuildMessageRepeatsLargeInputUnlessCardAcceptsJSON(t *testing.T) {
	job := &schemas.Delegation{Skill: "pay", Input: a2aparts.WrapText("note", strings.Repeat("x", schemas.MaxTextBytes))}
	data := a2aparts.NewOutgoingData(job.Input).PlaceholderPart()
	expect.Equal(t, "the part count for a text agent", len(buildMessage(job, data, nil, false).Parts), 2)
	expect.Equal(t, "the part count for a JSON agent", len(buildMessage(job, data, nil, true).Parts), 1)
}

func TestSendLeavesOutcomeUnknownForUnreadableReply(t *testing.T) {
	rest, jsonRPC := formatCard(a2a.TransportProtocolHTTPJSON), formatCard(a2a.TransportProtocolJSONRPC)
	for _, c := range []struct {
		responses    fixedResponses
		isNotStarted bool
	}{
		{fixedResponses{jsonRPC, []byte(`{"jsonrpc":"2.0","id":"1","error":{"code":-32602}}`), http.StatusOK}, true},
		{fixedResponses{rest, []byte(`{"error":{"code":400,"status":"INVALID_ARGUMENT","details":[` +
			`{"@type":"type.googleapis.com/google.rpc.ErrorInfo","domain":"a2a-protocol.org","reason":"UNSUPPORTED_OPERATION"}]}}`), http.StatusBadRequest}, true},
		{fixedResponses{jsonRPC, []byte(`{"jsonrpc":"2.0","id":"1","error":{"code":-32603,"data":[null]}}`), http.StatusOK}, false},
		{fixedResponses{rest, []byte(`{"error":{"code":500}} and more`), http.StatusInternalServerError}, false},
		{fixedResponses{rest, []byte(`{"task":{"id":"t"}} and more`), http.StatusOK}, false},
	} {
		job := &schemas.Delegation{Input: jsontext.Value("{}")}
		_, err := newFixedTransport(c.responses).Send(t.Context(), job, nil, func() error { return nil })
		_, isNotStarted := errors.AsType[*connector.NotStartedError](err)
		expect.Equal(t, fmt.Sprintf("whether %s fails", c.responses.body), err != nil, true)
		expect.Equal(t, fmt.Sprintf("whether %v is a NotStartedError", err), isNotStarted, c.isNotStarted)
	}
}

// FuzzRemoteReplies gives the same bytes to each call of every binding. None may panic, or yield a result that is not JSON.
func FuzzRemoteReplies(f *testing.F) {
	rest, jsonRPC := formatCard(a2a.TransportProtocolHTTPJSON), formatCard(a2a.TransportProtocolJSONRPC)
	bodies := []string{"", "null", "{}", "[]", `{"task":null}`, `{"message":null}`, `{"message":{"parts":[{"data":null}]}}`, `{"statusUpdate":{}}`}
	for _, c := range answerCases {
		bodies = append(bodies, formatTask(c.members), `{"task":`+formatTask(c.members)+`}`)
	}
	for _, body := range bodies {
		wrapped := `{"jsonrpc":"2.0","id":"1","result":` + body + `}`
		f.Add(rest, []byte(body), false)
		f.Add(rest, []byte("data: "+body+"\n\n"), false)
		f.Add(jsonRPC, []byte(wrapped), false)
		f.Add(jsonRPC, []byte("data: "+wrapped+"\n\n"), false)
	}
	for _, result := range []string{
		"null", `{"kind":"message","parts":[{"kind":"data","data":null}]}`, `{"kind":"status-update"}`,
		`{"kind":"task","id":"t","status":{"state":"completed"},"history":[null],"artifacts":[null,{"parts":[{"kind":"data","data":{"paid":5}}]}]}`,
		`{"kind":"message","parts":[{"kind":"data","data":{"value":1},"metadata":{"data_part_compat":true}}]}`,
	} {
		wrapped := `{"jsonrpc":"2.0","id":"1","result":` + result + `}`
		f.Add([]byte(`{"url":"/"}`), []byte(wrapped), false)
		f.Add([]byte(`{"url":"/","capabilities":{"streaming":true}}`), []byte("data: "+wrapped+"\n\n"), false)
	}
	f.Add(rest, []byte(`{"error":{"code":400,"details":[null,{"@type":1}]}}`), true)
	f.Add(jsonRPC, []byte(`{"jsonrpc":"2.0","id":"1","error":{"code":-32001,"data":[null]}}`), false)
	for _, card := range []string{"null", "{}", `{"supportedInterfaces":[null,{"url":"%"}],"securitySchemes":{"a":null},"skills":[null]}`} {
		f.Add([]byte(card), []byte("{}"), false)
	}
	p := loadPolicy(f)
	job := &schemas.Delegation{ID: "job", Skill: "pay", Input: jsontext.Value("{}")}
	f.Fuzz(func(t *testing.T, card, body []byte, failed bool) {
		responses := fixedResponses{card, body, http.StatusOK}
		if failed {
			responses.status = http.StatusBadRequest
		}
		remote := newFixedTransport(responses)
		// A stream is not checked before the SDK reads it, so a null error detail panics there. The connector recovers, and polls instead.
		err := recovery.CatchPanic(func() { remote.WatchTask(t.Context(), "t", func() {}) })
		if err != nil && !strings.Contains(err.Error(), "FromJSONRPCError") && !strings.Contains(err.Error(), "ConvertErrorBody") {
			t.Fatal(err)
		}
		_ = remote.CancelTask(t.Context(), "t")
		sent, _ := remote.Send(t.Context(), job, p, func() error { return nil })
		polled, _ := remote.GetTask(t.Context(), "t")
		for _, reply := range []connector.Task{sent, polled} {
			if reply == nil {
				continue
			}
			expect.NotContains(t, reply.ReadMessage(t.Context()), testSecret)
			for _, skill := range []string{"pay", "answer", "notify", "unlisted"} {
				result, _ := reply.ReadResult(t.Context(), p, skill)
				if result != nil && !result.IsValid(jsontext.AllowDuplicateNames(true)) {
					t.Fatalf("the result for %s is not JSON: %q", skill, result)
				}
			}
		}
	})
}
