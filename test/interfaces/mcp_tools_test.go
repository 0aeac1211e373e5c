package interfaces_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/internal/cli/mcptransport"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

const maxToolReplyBytes = 20_000

var mcpHeaders = []string{"Content-Type: application/json", "Accept: application/json, text/event-stream"}

// postToolCall calls a tool in one POST, checks the reply's size, and decodes it.
func (f fixture) postToolCall[T any](caller, tool, arguments string, headers ...string) (value T) {
	f.T.Helper()
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments)
	text := f.requireOK[struct {
		Result mcp.CallToolResult `json:"result"`
	}](caller, "POST /mcp", body, slices.Concat(mcpHeaders, headers)...).Result.Content[0].(*mcp.TextContent).Text
	if len(text) > maxToolReplyBytes {
		f.T.Fatalf("the reply of %s has %d bytes", tool, len(text))
	}
	f.RequireNoError(json.Unmarshal([]byte(text), &value))
	return value
}

// readMember concatenates the chunks of an omitted member. selector holds the tool's other arguments.
func (f fixture) readMember(caller, tool, selector string) (text string) {
	f.T.Helper()
	for offset := 0; ; {
		chunk := f.postToolCall[struct {
			Text       string `json:"text"`
			NextOffset int    `json:"next_offset"`
		}](caller, tool, fmt.Sprintf(`{%s,"offset":%d}`, selector, offset))
		text, offset = text+chunk.Text, chunk.NextOffset
		if offset == 0 {
			return text
		}
	}
}

func TestMCPListsToolsPerCaller(t *testing.T) {
	f := startServer(t)
	const requester = "cancel_delegation delegate get_delegation list_agents list_delegations report_outcome wait_for whoami"
	for caller, expected := range map[string]string{
		"planner": requester, "manager": requester,
		"buyer":          requester + " decline_job escalate_job fail_job finish_job report_progress take_job",
		schemas.Operator: "cancel_delegation get_delegation list_delegations wait_for whoami",
	} {
		session := mustSucceed(mcptransport.Dial(t.Context(), f.HTTPURL, f.GetToken(caller)))
		defer session.Close()
		list := mustSucceed(session.ListTools(t.Context(), nil))
		var names []string
		for _, tool := range list.Tools {
			names = append(names, tool.Name)
			if _, ok := tool.InputSchema.(map[string]any)["properties"].(map[string]any); !ok {
				t.Errorf("the schema of %s has no properties", tool.Name)
			}
		}
		slices.Sort(names)
		expect.Equal(t, "the tools of "+caller, fmt.Sprint(names), fmt.Sprint(slices.Sorted(strings.FieldsSeq(expected))))
		expect.Equal(t, "the cache scope", list.CacheScope, "private")
	}
}

func TestMCPCoercesToolArguments(t *testing.T) {
	f := startServer(t)
	d := f.postToolCall[delegationResult]("planner", "delegate", `{"to":"buyer","skill":"buy","input":"{\"amount\": 1.10}",
		"estimate":"","deadline":"","urgency":"","wait":null,"resources":"[\"bank\"]"}`)
	expect.Equal(t, "the state", d.State, schemas.Queued)
	expect.Equal(t, "the input", string(d.Input), `{"amount":1.10}`)
	expect.Equal(t, "the resources", fmt.Sprint(d.Resources), "[bank]")
	f.TakeJob("buyer")
	done := f.postToolCall[delegationResult]("buyer", "finish_job", `{"id":"`+d.ID+`","attempt":"1","result":"{\"paid\":1}"}`)
	expect.Equal(t, "the final state", done.State, schemas.Completed)

	for member, expected := range map[string]string{
		`"wait":30`: "duration", `"task":1`: "a string", `"resources":"bank"`: "an array", `"deadline":5`: "RFC 3339",
		`"input":"five"`: "JSON object", `"input":"{},\"parent\":\"none\""`: "JSON object", `"extra":""`: "not a member",
	} {
		apiErr := f.postToolCall[schemas.ErrorReply]("planner", "delegate", `{"to":"buyer","skill":"buy",`+member+`}`).Error
		expect.Contains(t, fmt.Sprint(apiErr), expected)
	}
}

func TestMCPRecordsUsage(t *testing.T) {
	f := startServer(t)
	f.Delegate("planner", "buyer", "buy", `{"amount":1}`)
	attempt := `"id":"` + f.TakeJob("buyer").ID + `","attempt":1`
	running := f.postToolCall[delegationResult]("buyer", "report_progress", `{`+attempt+`,"usage":{"tokens":7}}`)
	expect.Equal(t, "usage after report_progress", *running.Usage, schemas.Usage{Tokens: 7})
	done := f.postToolCall[delegationResult]("buyer", "finish_job", `{`+attempt+`,"result":{"paid":1},"usage":{"cost":0.10,"currency":"usd"}}`)
	expect.Equal(t, "usage after finish_job", *done.Usage, schemas.Usage{Tokens: 7, Cost: "0.10", Currency: "USD"})
}

func TestMCPAppliesIdempotencyKeyHeader(t *testing.T) {
	f := startServer(t)
	const arguments = `{"to":"buyer","skill":"buy","input":{"amount":1}}`
	for range 2 {
		d := f.postToolCall[delegationResult]("planner", "delegate", arguments, "Idempotency-Key: order-7")
		expect.Equal(t, "the id", d.ID, schemas.CommandID("planner", "order-7"))
	}
}

func TestMCPMalformedToolCallStoresNothing(t *testing.T) {
	f := startServer(t)
	token, before := f.GetToken("planner"), len(f.ReadEvents())
	const call = `"method":"tools/call","params":{"name":"delegate","arguments":{"to":"buyer","skill":"buy"}}}`
	for body, header := range map[string]string{
		`{"jsonrpc":"1.0","id":1,` + call: "Traceparent: none",
		`{"jsonrpc":"2.0",` + call:        "Traceparent: none",
		`{"jsonrpc":"2.0","id":2,` + call: "Accept: application/json-seq, text/event-streams",
		`{"jsonrpc":"2.0","id":3,` + call: "Mcp-Protocol-Version: 2020-01-01",
	} {
		r := sendRequest(f.newRequest(token, "POST /mcp", body, append(slices.Clone(mcpHeaders), header)...))
		expect.Equal(t, "the status for "+body, r.status, http.StatusBadRequest)
	}
	expect.Equal(t, "the event count", len(f.ReadEvents()), before)
}

func TestMCPLimitsBatchLength(t *testing.T) {
	f := startServer(t)
	for length, status := range map[int]int{32: http.StatusOK, 33: http.StatusRequestEntityTooLarge} {
		messages := make([]string, length)
		for i := range messages {
			messages[i] = fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"ping"}`, i)
		}
		r := sendRequest(f.newRequest(f.GetToken("planner"), "POST /mcp", "["+strings.Join(messages, ",")+"]", mcpHeaders...))
		expect.Equal(t, fmt.Sprint("the status for ", length, " messages"), r.status, status)
	}
}

func TestMCPSplitsLargeDelegationsIntoChunks(t *testing.T) {
	t.Parallel()
	f := fixture{servertest.New(t, servertest.EditOrgFile(t, orgFiles, "agents/buyer/policy.md",
		"| paid |", "| order | buy | text | request |\n| receipt | buy | text | result |\n| paid |"))}
	quote := func(text string) string { return string(mustSucceed(jsontext.AppendQuote(nil, text))) }
	input := `{"amount":1,"order":` + quote(strings.Repeat(`ş"\😀`, 6000)) + `}`
	first := f.Delegate("planner", "buyer", "buy", input)
	job := f.postToolCall[map[string]any]("buyer", "take_job", `{}`)
	expect.Contains(t, fmt.Sprint(job["input_omitted"]), "get_delegation", "member=input")
	expect.Equal(t, "the input", f.readMember("buyer", "get_delegation", `"id":"`+first.ID+`","member":"input"`), input)

	const count = 25
	result := `{"receipt":` + quote(strings.Repeat("x", 10_000)) + `,"paid":1}`
	f.CompleteJob(f.GetDelegation("buyer", first.ID), result)
	for range count - 1 {
		f.Delegate("planner", "buyer", "buy", `{"amount":1,"order":"pens"}`)
		f.CompleteJob(f.TakeJob("buyer"), result)
	}
	seen := map[any]bool{}
	for after := ""; ; {
		page := f.postToolCall[struct {
			Next        string           `json:"next"`
			Delegations []map[string]any `json:"delegations"`
		}]("planner", "list_delegations", `{"after":"`+after+`"}`)
		for _, d := range page.Delegations {
			seen[d["id"]], after = true, d["cursor"].(string)
			expect.Contains(t, fmt.Sprint(d["result_omitted"]), "member=result")
		}
		if page.Next == "" {
			break
		}
		expect.Contains(t, page.Next, "after="+after)
	}
	expect.Equal(t, "the delegation count", len(seen), count)
	expect.Equal(t, "the result", string(f.postToolCall[delegationResult]("planner", "wait_for", `{"id":"`+first.ID+`"}`).Result), result)
}

func TestMCPPagesLargeAgentList(t *testing.T) {
	t.Parallel()
	guidance := strings.Repeat("Buy only what is needed. ", 1000) + "End."
	files := policy.Files{
		"org.yaml": "people:\n  manager: {delegates_to: [a, b, c]}\nagents:\n" +
			"  a: {responsible_id: manager}\n  b: {responsible_id: manager}\n  c: {responsible_id: manager}\n",
	}
	for agent, text := range map[string]string{"a": guidance, "b": guidance[:15_000], "c": guidance[:15_000]} {
		files["agents/"+agent+"/policy.md"] = "---\ncapacity: 1\n---\n" + text + "\n\n| Skill | Who may ask |\n|---|---|\n| buy | anyone |\n"
	}
	f := fixture{servertest.New(t, files)}
	type agentPage struct {
		Next   string              `json:"next"`
		Agents []schemas.AgentInfo `json:"agents"`
	}
	expect.Contains(t, f.postToolCall[agentPage]("manager", "list_agents", `{}`).Next, "1 more", "after=b")
	last := f.postToolCall[agentPage]("manager", "list_agents", `{"after":"b"}`)
	expect.Equal(t, "the last agent", last.Agents[0].ID, "c")
	expect.Equal(t, "next on the last page", last.Next, "")
	expect.Contains(t, f.readMember("manager", "list_agents", `"agent":"a","member":"guidance"`), guidance)
	expect.Contains(t, fmt.Sprint(f.postToolCall[map[string]any]("a", "whoami", `{}`)["guidance_omitted"]), "member=guidance")
	expect.Contains(t, f.readMember("a", "whoami", `"member":"guidance"`), guidance)
}

func TestZeroDeadlineExpires(t *testing.T) {
	f := startServer(t)
	const request = `{"to":"buyer","skill":"buy","input":{"amount":1},"deadline":"0001-01-01T00:00:00Z","wait":"20s"}`
	expect.Equal(t, "the state over MCP", f.postToolCall[delegationResult]("planner", "delegate", request).State, schemas.Expired)
	expect.Equal(t, "the state over HTTP", f.requireOK[schemas.Delegation]("planner", "POST /v1/delegations", request).State, schemas.Expired)
}

func TestMCPDelegateAppliesFresh(t *testing.T) {
	f := startServer(t)
	f.Delegate("planner", "buyer", "buy", `{"amount":1}`)
	job := f.TakeJob("buyer")
	delegateChild := func(fresh bool) string {
		arguments := fmt.Sprintf(`{"to":"courier","skill":"deliver","parent":%q,"fresh":%t}`, job.ID, fresh)
		return f.postToolCall[delegationResult]("buyer", "delegate", arguments).ID
	}
	child := delegateChild(false)
	_, err := f.ClientFor("buyer").Escalate(t.Context(), job, "")
	f.RequireNoError(err)
	f.ApproveAsk("manager", job)
	f.TakeJob("buyer")
	expect.Equal(t, "a fresh request is the earlier child", delegateChild(true) == child, false)
	expect.Equal(t, "the id without fresh", delegateChild(false), child)
}
