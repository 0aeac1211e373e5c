// Package interfaces_test checks that all of the gateway's interfaces behave alike, and tests what is specific to HTTP and MCP.
package interfaces_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

var orgFiles = policy.Files{
	"org.yaml": `people:
  manager: {name: Manager}
  owner: {name: Owner, roles: [admin]}
  inspector: {name: Inspector, roles: [auditor]}
agents:
  planner: {responsible_id: manager, delegates_to: [buyer]}
  buyer: {responsible_id: manager, delegates_to: [courier]}
  courier: {responsible_id: manager}
`,
	"agents/planner/policy.md": "---\ncapacity: 0\n---\n",
	"agents/courier/policy.md": "---\ncapacity: 1\n---\n| Skill | Who may ask |\n|---|---|\n| deliver | anyone |\n",
	"agents/buyer/policy.md": `---
capacity: 2
---
| Skill | Who may ask |
|---|---|
| buy | anyone |
| sell | nobody |

| Field | Skill | Type | From |
|---|---|---|---|
| amount | buy | number | request |
| paid | buy | number | result |

| Rule | Skill | When | Then |
|---|---|---|---|
| Large | buy | amount > 9007199254740992 | approve: manager |
| Overpaid | buy | paid > amount | review: manager |
`,
}

// largeAmount needs approval, and would not if it passed through a float64.
const largeAmount = "9007199254740993"

func newPurchaseRequest(amount string) schemas.Request {
	return schemas.Request{To: "buyer", Skill: "buy", Input: jsontext.Value(`{"amount":` + amount + `}`)}
}

type fixture struct{ *servertest.Env }

func startServer(t *testing.T) fixture {
	t.Parallel()
	return fixture{servertest.New(t, orgFiles)}
}

func (f fixture) submitPurchase(amount string) *schemas.Delegation {
	return f.Delegate("planner", "buyer", "buy", `{"amount":`+amount+`}`)
}

func mustSucceed[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// noKeepAliveClient keeps no connection, so none outlives a restart.
var noKeepAliveClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// newRequest builds a request from the requestLine "METHOD /path", and headers of the form "Name: value".
func (f fixture) newRequest(token, requestLine, body string, headers ...string) *http.Request {
	method, path, _ := strings.Cut(requestLine, " ")
	r := mustSucceed(http.NewRequestWithContext(f.T.Context(), method, f.HTTPURL+path, strings.NewReader(body)))
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	return r
}

type httpReply struct {
	status int
	header http.Header
	body   string
}

func sendRequest(r *http.Request) httpReply {
	response, err := noKeepAliveClient.Do(r)
	if err != nil {
		return httpReply{body: err.Error()}
	}
	defer response.Body.Close()
	return httpReply{response.StatusCode, response.Header, string(mustSucceed(io.ReadAll(response.Body)))}
}

// requireOK sends a request as a caller, and reads its reply as a T.
func (f fixture) requireOK[T any](caller, requestLine, body string, headers ...string) (value T) {
	f.T.Helper()
	r := sendRequest(f.newRequest(f.GetToken(caller), requestLine, body, headers...))
	if r.status != http.StatusOK {
		f.T.Fatalf("%s: %d %s", requestLine, r.status, r.body)
	}
	f.RequireNoError(json.Unmarshal([]byte(r.body), &value))
	return value
}

func (r httpReply) requireError(t testing.TB, status int, code schemas.ErrorCode) {
	t.Helper()
	var failure schemas.ErrorReply
	err := json.Unmarshal([]byte(r.body), &failure)
	if err != nil || failure.Error == nil {
		t.Fatalf("the reply with status %d is not an error reply: %.300s", r.status, r.body)
	}
	expect.Equal(t, "the error code", failure.Error.Code, code)
	expect.Equal(t, "the status", r.status, status)
}
