package process

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

const lookupOrgYAML = `people:
  head: {}
agents:
  clerk: {responsible_id: head, delegates_to: [payer]}
  payer: {responsible_id: head}
  orders:
    responsible_id: head
    http: {url: %q, routes: {get_order: "GET /orders/{order}"}}
`

const ordersPolicy = `---
capacity: 5
extra_fields: drop
---
| Skill | Who may ask |
|---|---|
| get_order | payer |

| Field | Skill | Type | From |
|---|---|---|---|
| order | get_order | text | request |
| amount | get_order | money USD | result |
`

const refundPolicy = `---
capacity: 1
fact_max_age: 1 second
---
| Skill | Who may ask |
|---|---|
| refund | clerk |

| Field | Skill | Type | From |
|---|---|---|---|
| order | refund | text | request |
| amount | refund | money USD | request |
| order_amount | refund | money USD | lookup orders.get_order(order: order).amount |

| Rule | Skill | When | Then |
|---|---|---|---|
| Above the order | refund | total(amount, ever, order) > order_amount | deny |
`

func TestLookupAsksHTTPService(t *testing.T) {
	t.Parallel()
	var callCount atomic.Int32
	routes := http.NewServeMux()
	routes.HandleFunc("GET /orders/A1", func(w http.ResponseWriter, _ *http.Request) {
		callCount.Add(1)
		_, _ = fmt.Fprint(w, `{"amount":73.19,"customer":"acme"}`)
	})
	service := httptest.NewServer(routes)
	t.Cleanup(service.Close)
	orgDirectory, data := t.TempDir(), t.TempDir()
	for path, text := range map[string]string{
		"org.yaml": fmt.Sprintf(lookupOrgYAML, service.URL), "agents/clerk/policy.md": "---\ncapacity: 0\n---\n",
		"agents/payer/policy.md": refundPolicy, "agents/orders/policy.md": ordersPolicy,
	} {
		path = filepath.Join(orgDirectory, path)
		expect.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		expect.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	server := proctest.StartAndWaitReady(t, proctest.Devir, "up", "--org", orgDirectory, "--data", data, "--nats-listen", proctest.FindFreeAddress(t), "--http-listen", "127.0.0.1:0")
	e := servertest.Attach(t, data)
	getDenial := func(input string) *schemas.Reason {
		return e.WaitForState(e.Delegate("clerk", "payer", "refund", input), schemas.Denied).Reason
	}
	expect.Equal(t, "the reason for a claimed fact", getDenial(`{"order":"A1","amount":900,"order_amount":99999}`).Code, schemas.ReasonInvalid)
	expect.Equal(t, "the reason for an unknown order", getDenial(`{"order":"B2","amount":1}`).Code, schemas.ReasonFactUnavailable)
	expect.Equal(t, "the reason for a large refund", getDenial(`{"order":"A1","amount":900}`).Code, schemas.ReasonRule)
	refund := e.WaitForState(e.Delegate("clerk", "payer", "refund", `{"order":"A1","amount":70}`), schemas.Queued)
	queuedAt := time.Now()

	server.Kill()
	server.Restart()
	e = servertest.Attach(t, data)
	servertest.WaitUntil(t, "the fact is stale", func() bool { return time.Since(queuedAt) > time.Second })
	expect.Equal(t, "calls for the two valid requests", callCount.Load(), 2)
	job := e.TakeJob("payer")
	expect.Equal(t, "the worker's input", string(job.Input), `{"order":"A1","amount":70}`)
	e.CompleteJob(job, `{}`)
	expect.Equal(t, "the take looked the order up again", callCount.Load() > 2, true)
	shown := proctest.RunDevir(t, 0, "show", refund.ID, "--data", data)
	expect.Contains(t, shown, "get_order (lookup)")
	for _, stored := range e.ReadEvents() {
		if submitted, isSubmission := stored.Event.Data.(*schemas.RequestSubmittedData); isSubmission && submitted.Lookup > 0 {
			expect.Equal(t, "the requester sees only a lookup's metadata", e.GetDelegation("clerk", stored.Event.Delegation).MetadataOnly, true)
		}
	}
	export := filepath.Join(t.TempDir(), "export")
	proctest.RunDevir(t, 0, "audit", "export", export, "--no-content", "--data", data)
	exported, err := os.ReadFile(export)
	expect.NoError(t, err)
	expect.NotContains(t, string(exported), ":73.19", "73.19 USD")
}
