// Package a2a tests Devir against the official A2A client and server.
package a2a

import (
	"encoding/json/jsontext"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"go.uber.org/goleak"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/testing/a2atest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	// The SDK's server, which stands in for remote agents, keeps a goroutine for a task that never ends.
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/a2aproject/a2a-go/v2/a2asrv/eventqueue.newInMemoryEventBroker.func1"))
}

const orgYAML = `max_depth: 3
people:
  head:  {}
  ann:   {responsible_id: head, delegates_to: [clerk]}
  bob:   {responsible_id: head, delegates_to: [clerk]}
  owner: {responsible_id: head}
agents:
  asker:    {responsible_id: ann, delegates_to: [clerk, broker]}
  broker:   {responsible_id: bob, delegates_to: [clerk]}
  stranger: {responsible_id: bob}
  vault:    {responsible_id: owner}
  clerk:    {responsible_id: owner, delegates_to: [vault, broker, asker], name: Clerk}
`

const clerkPolicy = `---
capacity: 2
plain_text: answer.question
when_not_allowed: reject
---
Pays and answers.

| Skill | Who may ask | Retries |
|---|---|---|
| pay | anyone | 1 |
| answer | anyone | 1 |
| audit | owner | 0 |

| Field | Skill | Type | From |
|---|---|---|---|
| amount | pay | money USD | request |
| paid | pay | money USD | result |
| question | answer | text | request |
| reply | answer | text | result |

| Rule | Skill | When | Then |
|---|---|---|---|
| Large | pay | amount > 9007199254740992 USD | approve: owner |
| Differs | pay | paid != amount | review: owner |
`

const plainPolicy = "---\ncapacity: 2\n---\n| Skill | Who may ask |\n|---|---|\n| work | anyone |\n"

// largeAmount is just above the limit of the rule Large, and would round to it as a float64.
const largeAmount = "9007199254740992.01"

const clerkFile = "agents/clerk/policy.md"

func newOrgFiles() policy.Files {
	files := policy.Files{"org.yaml": orgYAML, clerkFile: clerkPolicy}
	for _, agent := range []string{"asker", "broker", "stranger", "vault"} {
		files["agents/"+agent+"/policy.md"] = plainPolicy
	}
	return files
}

func startServer(t *testing.T) *servertest.Env {
	t.Parallel()
	return servertest.New(t, newOrgFiles())
}

func runOverBothBindings(t *testing.T, test func(*testing.T, a2a.TransportProtocol)) {
	t.Parallel()
	t.Run("JSON-RPC", func(t *testing.T) { test(t, a2a.TransportProtocolJSONRPC) })
	t.Run("REST", func(t *testing.T) { test(t, a2a.TransportProtocolHTTPJSON) })
}

// runOverBothVersions runs test over both bindings of A2A 1.0, and over A2A 0.3.
func runOverBothVersions(t *testing.T, test func(*testing.T, a2a.TransportProtocol)) {
	runOverBothBindings(t, test)
	t.Run("0.3", func(t *testing.T) { test(t, a2atest.LegacyJSONRPC) })
}

func formatEndpoint(e *servertest.Env, agent string) string {
	return e.HTTPURL + "/agents/" + agent + "/"
}

func dialAgent(e *servertest.Env, caller, agent string, binding a2a.TransportProtocol) *a2aclient.Client {
	e.T.Helper()
	return a2atest.Dial(e.T, formatEndpoint(e, agent), e.GetToken(caller), binding)
}

func newDataPart(text string) *a2a.Part { return a2a.NewDataPart(jsontext.Value(text)) }

// newMessage returns a non-blocking request. An empty skill is omitted.
func newMessage(skill string, parts ...*a2a.Part) *a2a.SendMessageRequest {
	m := a2a.NewMessage(a2a.MessageRoleUser, parts...)
	if skill != "" {
		m.SetMeta("skill", skill)
	}
	return &a2a.SendMessageRequest{Message: m, Config: &a2a.SendMessageConfig{ReturnImmediately: true}}
}

func newPayment(amount string) *a2a.SendMessageRequest {
	return newMessage("pay", newDataPart(`{"amount":`+amount+`}`))
}

func sendMessage(e *servertest.Env, c *a2aclient.Client, req *a2a.SendMessageRequest) *a2a.Task {
	e.T.Helper()
	result, err := c.SendMessage(e.T.Context(), req)
	e.RequireNoError(err)
	return result.(*a2a.Task)
}

// getDelegation returns a task's delegation as the operator sees it.
func getDelegation(e *servertest.Env, task *a2a.Task) *schemas.Delegation {
	e.T.Helper()
	return e.GetDelegation(schemas.Operator, string(task.ID))
}

// fetchHTTP makes a plain HTTP request, and returns its status line and body.
func fetchHTTP(e *servertest.Env, httpClient *http.Client, method, url, body string) string {
	e.T.Helper()
	req, err := http.NewRequestWithContext(e.T.Context(), method, url, strings.NewReader(body))
	e.RequireNoError(err)
	req.Header.Set("A2A-Version", "1.0")
	req.Close = true
	resp, err := httpClient.Do(req)
	e.RequireNoError(err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	e.RequireNoError(err)
	return resp.Status + " " + string(reply)
}
