// Package scenario tests Devir through its Go client, with a real NATS server, real files and all five
// services in one process. The services' decisions alone are tested by scenario files; see package scenariotest.
package scenario

import (
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestMain(m *testing.M) {
	// After a mirror is deleted, NATS waits for a reply from its source until a timeout, also past a shutdown.
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/nats-io/nats-server/v2/server.(*stream).tryDeleteSourcingConsumer.func1"))
}

// orgYAML has the agents a, b, c and d. Their responsible people report to head, who reports to chief.
const orgYAML = `
people:
  chief:   {roles: [admin]}
  head:    {responsible_id: chief}
  a_owner: {responsible_id: head}
  b_owner: {responsible_id: head}
  c_owner: {responsible_id: head}
  legal:   {responsible_id: chief, roles: [signer]}
  finance: {responsible_id: chief, roles: [signer]}
  risk:    {responsible_id: chief, roles: [signer]}
  auditor1: {roles: [auditor]}
  outsider: {}
agents:
  a: {responsible_id: a_owner, delegates_to: [b, c]}
  b: {responsible_id: b_owner, delegates_to: [a, c, d]}
  c: {responsible_id: c_owner, delegates_to: [a, b]}
  d: {responsible_id: c_owner, delegates_to: [b]}
`

// newWorkerPolicy returns a policy with one skill, work, which takes a whole number n and returns a text out.
// frontMatter holds settings separated by "; ". Each of rules is "when | then".
func newWorkerPolicy(frontMatter string, rules ...string) string {
	if !strings.Contains(frontMatter, "capacity:") {
		frontMatter += "\ncapacity: 2"
	}
	text := "---\n" + strings.TrimSpace(strings.ReplaceAll(frontMatter, "; ", "\n")) + `
---
Work carefully.

| Skill | Who may ask | Retries |
|---|---|---|
| work | anyone | 0 |

| Field | Skill | Type | From |
|---|---|---|---|
| n | work | whole number | request |
| out | work | text | result, default "" |
`
	if len(rules) > 0 {
		text += "\n| Rule | Skill | When | Then |\n|---|---|---|---|\n"
	}
	for i, rule := range rules {
		text += "| Rule " + string(rune('A'+i)) + " | work | " + rule + " |\n"
	}
	return text
}

// newOrgFiles returns orgYAML with policyOfB for b and the default policy for the other agents.
// overrides holds pairs of an agent and its policy.
func newOrgFiles(policyOfB string, overrides ...string) policy.Files {
	files := policy.Files{"org.yaml": orgYAML}
	for pair := range slices.Chunk(slices.Concat([]string{"a", newWorkerPolicy(""), "b", policyOfB, "c", newWorkerPolicy(""), "d", newWorkerPolicy("")}, overrides), 2) {
		files[getPolicyPath(pair[0])] = pair[1]
	}
	return files
}

func getPolicyPath(agent string) string { return "agents/" + agent + "/policy.md" }

func startServer(t *testing.T, files policy.Files) *servertest.Env {
	t.Parallel()
	return servertest.New(t, files)
}

// submitRequest sends a request from a to b with the input {"n": n}.
func submitRequest(e *servertest.Env, n string, options ...func(*schemas.Request)) *schemas.Delegation {
	e.T.Helper()
	return e.Delegate("a", "b", "work", `{"n":`+n+`}`, options...)
}

func withParent(job *schemas.Delegation) func(*schemas.Request) {
	return func(r *schemas.Request) { r.Parent = job.ID }
}

func withoutParent(r *schemas.Request) { r.Parent = schemas.NoParent }

func requireApprovers(e *servertest.Env, d *schemas.Delegation, people ...string) {
	e.T.Helper()
	expect.Equal(e.T, "waiting_for", strings.Join(e.GetDelegation(d.From, d.ID).WaitingFor, ","), strings.Join(people, ","))
}

// requireFinalState waits until d is in state, and checks its reason code.
func requireFinalState(e *servertest.Env, d *schemas.Delegation, state schemas.State, code schemas.ReasonCode) *schemas.Delegation {
	e.T.Helper()
	d = e.WaitForState(d, state)
	expect.Equal(e.T, "the reason", d.Reason.Code, code)
	return d
}

// advancePastWait moves the server's clock past d.Waiting.Until. A stall on a loaded machine postpones that time, hence the extra minute.
func advancePastWait(e *servertest.Env, d *schemas.Delegation) {
	e.T.Helper()
	e.AdvanceClock(d.Waiting.Until.Add(time.Minute))
}

func listReports(e *servertest.Env, person string) []*schemas.Delegation {
	e.T.Helper()
	list, err := client.Collect(e.ClientFor(person).ListReports(e.T.Context(), schemas.ListRequest{}), 0)
	e.RequireNoError(err)
	return list
}

// watchPushes returns a function that waits for id's next push of a type, and discards pushes of other types.
func watchPushes(e *servertest.Env, id string) func(schemas.PushType) client.Push {
	e.T.Helper()
	pushes, err := e.ClientFor(id).Watch(e.T.Context())
	e.RequireNoError(err)
	return func(expected schemas.PushType) (push client.Push) {
		e.T.Helper()
		servertest.WaitUntil(e.T, id+" gets "+string(expected), func() bool {
			select {
			case push = <-pushes:
			default:
			}
			return push.Type == expected
		})
		return push
	}
}
