package suggest

import (
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

const workerPath = "agents/worker/policy.md"

var testFiles = policy.Files{
	"org.yaml": `people:
  ceo:  {}
  lead: {responsible_id: ceo}
  ann:  {responsible_id: lead, delegates_to: [worker]}
agents:
  asker:  {responsible_id: ann, delegates_to: [worker], needs_parent: true}
  worker:
    responsible_id: lead
    http: {url: "https://shop.example.com", routes: {read_order: "GET /orders/{order}", read_cart: "GET /carts/{cart}"}}
risk:
  high: {skills: [wire, unused], approve: ceo}
`,
	"agents/asker/policy.md": "---\ncapacity: 0\n---\n",
	workerPath: `---
capacity: 7
mode: observe
lease: 90s
---
| Skill | Who may ask | Risk |
|---|---|---|
| wire | anyone | |
| unused | anyone | |
| sign | anyone | high |
| wipe | nobody | |
| read_order | anyone | |
| read_cart | anyone | |

| Field | Skill | Type | From |
|---|---|---|---|
| order | read_order | whole number | request |
| cart | read_cart | text | request |
`,
}

func newRequest(skill, input, result string) Request {
	r := Request{From: "ann", Skill: skill, Input: jsontext.Value(input)}
	if result != "" {
		r.Result = jsontext.Value(result)
	}
	return r
}

// requireDraft returns the draft for requests, with its padding removed. The draft must load, and admit each request and result.
func requireDraft(t *testing.T, requests []Request) string {
	t.Helper()
	o, err := policy.Load(testFiles)
	expect.NoError(t, err)
	drafter := NewDrafter(o, "worker")
	for _, r := range requests {
		drafter.AddRequest(r)
	}
	text, _, err := drafter.RenderPolicy(testFiles)
	expect.NoError(t, err)
	files := maps.Clone(testFiles)
	files[workerPath] = text
	drafted, err := policy.Load(files)
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	for _, r := range requests {
		request := policy.Request{From: r.From, To: "worker", Skill: r.Skill, Input: r.Input, Chain: []string{"ann", r.From}}
		evaluation := drafted.Evaluate(request, nil)
		if evaluation.Kind != schemas.VerdictAllow && evaluation.Kind != schemas.VerdictApprove {
			t.Fatalf("the draft gives %s for %s: %s\n%s", evaluation.Kind, r.Input, evaluation.Reason.Message, text)
		}
		expect.Equal(t, "the refusal of "+string(r.Result), drafted.EvaluateResult(policy.Result{Request: request, Value: r.Result}, nil).Reason.Message, "")
	}
	return regexp.MustCompile(` +`).ReplaceAllString(text, " ")
}

func TestDraftInfersFieldsAndThresholds(t *testing.T) {
	requests := []Request{
		newRequest("refund", `{"amount":90000,"order_id":1,"note":"SECRET","due":"2027-03-01"}`, `{"amount":1,"ok":true}`),
		{From: "asker", Skill: "wire", Input: jsontext.Value(`{"legs":[{"fare":-1.5},{"fare":2,"via":"SECRET"}]}`)},
		newRequest("sign", ``, ``),
		newRequest("read_order", `{"order":7}`, ``),
	}
	for i := range 40 {
		requests = append(requests, newRequest("refund", fmt.Sprintf(`{"amount":%d.5,"order_id":%d,"due":"2027-03-02"}`, i*11, i), `{}`))
	}
	text := requireDraft(t, requests)
	expect.Contains(t, text, "capacity: 7\nlease: 1m30s\n---", "| refund | ann |", "| wire | asker |", "| wipe | nobody |", "| unused | nobody |",
		"| read_cart | nobody |", "| order | read_order | whole number | request |",
		"| amount | refund | number | request |", "| order_id | refund | whole number | request |", "| note | refund | text | request, optional |",
		"| due | refund | date | request |", "| ok | refund | yes/no | result, optional |", "| legs | wire | list of object | request |",
		"| legs.fare | wire | signed number | request |", "| legs.via | wire | text | request, optional |",
		"`request.amount > 500` | approve: responsible", "| Risk of sign | sign | always | risk: high |", "| approve: lead | ann |", "| approve: ceo | asker |")
	expect.NotContains(t, text, "SECRET", "90000", "order_id >", "observe", "extra_fields")
	slices.Reverse(requests)
	expect.Equal(t, "the draft of the reversed requests", requireDraft(t, requests), text)
}

func TestDraftAdmitsIrregularTraffic(t *testing.T) {
	inputs := []string{
		`{"mixed":1,"null":null,"now":0.0012,"page-size":3,"__x__":[null],"a | b\n# <b>":1,"empty":{},"list":[],"urgency":"x","in":1.125}`,
		`{"mixed":"one","now":0.0015,"page-size":4,"Case":1,"huge":1e400,"deep":[[[[[{"a":1}]]]]],"map":{"a.b":1},"urgency":"y","in":2}`,
		`{"mixed":[1],"now":0.0011,"page-size":5,"case":2,"at":"2027-03-01T09:00:00Z","urgency":"z","in":3}`,
	}
	var requests []Request
	for _, input := range inputs {
		requests = append(requests, newRequest("_odd_.name", input, input))
	}
	text := requireDraft(t, requests)
	expect.Contains(t, text, "extra_fields: keep", "| mixed | `_odd_.name` | json | request |", "`request.now > 0.002`", "`request[\"page-size\"] > 5`")
	expect.NotContains(t, text, "<b>")
}

func TestDraftDeclaresMCPResultAsJSON(t *testing.T) {
	text := requireDraft(t, []Request{newRequest("echo", `{}`, `{"_mcp":{"content":[{"type":"text","text":"hi"}]}}`)})
	expect.Contains(t, text, "| `_mcp` | echo | json | result, optional |")
	expect.NotContains(t, text, "_mcp.content")
}
