package interfaces_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/internal/cli/mcptransport"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

type delegationResult struct {
	Next string `json:"next"`
	schemas.Delegation
}

// newToolCaller returns a function that calls MCP tools as the agent id.
func (f fixture) newToolCaller(id string) func(tool, arguments string) (delegationResult, error) {
	session := mustSucceed(mcptransport.Dial(f.T.Context(), f.HTTPURL, f.GetToken(id)))
	f.T.Cleanup(func() { _ = session.Close() })
	return func(tool, arguments string) (s delegationResult, err error) {
		reply, err := mcptransport.CallTool(f.T.Context(), session, &mcp.CallToolParams{Name: tool, Arguments: jsontext.Value(arguments)})
		if err == nil {
			err = json.Unmarshal(reply, &s)
		}
		return s, err
	}
}

func TestMCPDelegateReportsPendingApprovalAsSuccess(t *testing.T) {
	f := startServer(t)
	planner, buyer := f.newToolCaller("planner"), f.newToolCaller("buyer")
	d := mustSucceed(planner("delegate", `{"to": "buyer", "skill": "buy", "input": {"amount": `+largeAmount+`}, "wait": "1ms"}`))
	expect.Equal(t, "the state", d.State, schemas.AwaitingApproval)
	expect.Contains(t, d.Next, "waiting for manager")
	noJob := mustSucceed(buyer("take_job", `{"wait": "1ms"}`))
	expect.Equal(t, "the id of the taken job", noJob.ID, "")
	expect.Contains(t, noJob.Next, "no job")
	_, err := planner("delegate", `{"to": "buyer", "skill": "buy", "approved": true}`)
	f.RequireErrorCode(err, schemas.CodeBadRequest)
}

func TestMCPDelegateOmitsLongInput(t *testing.T) {
	f := startServer(t)
	planner, input := f.newToolCaller("planner"), `{"amount":"`+strings.Repeat("x", 5000)+`"}`
	d := mustSucceed(planner("delegate", `{"to": "buyer", "skill": "buy", "input": `+input+`}`))
	expect.Equal(t, "the input from delegate", string(d.Input), "")
	expect.Equal(t, "the input from get_delegation", string(mustSucceed(planner("get_delegation", `{"id": "`+d.ID+`"}`)).Input), input)
}

func TestMCPKeepsExactNumbersAndRejectsCrossOrigin(t *testing.T) {
	f := startServer(t)
	call := func(headers ...string) httpReply {
		return sendRequest(f.newRequest(f.GetToken("planner"), "POST /mcp",
			`{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "delegate", "arguments": {"to": "buyer", "skill": "buy", "input": {"amount": `+largeAmount+`}}}}`,
			append(headers, "Content-Type: application/json", "Accept: */*")...))
	}
	expect.Contains(t, call("traceparent: "+traceparent).body, `"input":{"amount":`+largeAmount+`}`, traceparent)
	expect.Equal(t, "the status for another origin", call("Origin: https://elsewhere.example").status, http.StatusForbidden)
}
