package client_test

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"testing"

	"go.uber.org/goleak"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// newOrgFiles returns an organisation in which planner delegates to builder, and builder to helper.
func newOrgFiles(settings string) map[string]string {
	const policy = `---
%s
---
| Skill | Who may ask |
|---|---|
| build | anyone |

| Field | Skill | Type | From |
|---|---|---|---|
| size | build | number | request, default 1 |
| built | build | number | result, optional |

| Rule | Skill | When | Then |
|---|---|---|---|
| Negligible | build | size == 0 | approve: lead |
`
	return map[string]string{
		"org.yaml": `people:
  lead: {name: Lead, roles: [auditor]}
agents:
  planner: {responsible_id: lead, delegates_to: [builder]}
  builder: {responsible_id: lead, delegates_to: [helper]}
  helper: {responsible_id: lead}
`,
		"agents/planner/policy.md": "---\ncapacity: 0\n---\n",
		"agents/builder/policy.md": fmt.Sprintf(policy, settings),
		"agents/helper/policy.md":  fmt.Sprintf(policy, settings),
	}
}

// fixture has clients of its own, which stay open while the server restarts.
type fixture struct {
	*servertest.Env
	planner, builder *client.Client
}

// newFixture starts a server for a parallel test. Its workers have settings as their front matter.
func newFixture(t *testing.T, settings string) *fixture {
	t.Parallel()
	f := &fixture{Env: servertest.New(t, newOrgFiles(settings))}
	f.planner, f.builder = f.connectClient(client.Config{Token: f.GetToken("planner")}), f.connectClient(client.Config{Token: f.GetToken("builder")})
	return f
}

func (f *fixture) connectClient(config client.Config) *client.Client {
	config.URL = f.App.URL()
	c := mustSucceed(client.Connect(config))
	f.T.Cleanup(c.Close)
	return c
}

func mustSucceed[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newBuildRequest(to, input string) schemas.Request {
	return schemas.Request{To: to, Skill: "build", Input: jsontext.Value(input)}
}

func (f *fixture) delegateBuild(input string) *schemas.Delegation {
	return mustSucceed(f.planner.Delegate(f.T.Context(), newBuildRequest("builder", input)))
}

// startWorker runs handler as builder. The test's end, or drain, stops it; wait then returns Work's error.
func (f *fixture) startWorker(config client.WorkConfig, handler client.Handler) (drain func(), wait func() error) {
	ctx, drain := context.WithCancel(f.T.Context())
	done := make(chan struct{})
	var err error
	go func() {
		defer close(done)
		err = f.builder.Work(ctx, handler, config)
	}()
	f.T.Cleanup(func() { <-done })
	return drain, func() error { <-done; return err }
}
