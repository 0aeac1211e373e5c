package a2a

import (
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// takeNewJob submits a request to clerk, and takes it as clerk.
func takeNewJob(e *servertest.Env, from string, options ...func(*schemas.Request)) *schemas.Delegation {
	e.T.Helper()
	e.Delegate(from, "clerk", "pay", `{"amount":1}`, options...)
	return e.TakeJob("clerk")
}

// delegateOverA2A sends a message from clerk to an agent, with parent in the metadata unless it is empty.
func delegateOverA2A(e *servertest.Env, to, parent string) *schemas.Delegation {
	e.T.Helper()
	req := newMessage("work", newDataPart(`{}`))
	if parent != "" {
		req.Message.SetMeta("parent", parent)
	}
	return getDelegation(e, sendMessage(e, dialAgent(e, "clerk", to, a2a.TransportProtocolJSONRPC), req))
}

func startWithVaultRule(t *testing.T, when, then string) *servertest.Env {
	t.Parallel()
	files := newOrgFiles()
	files["agents/vault/policy.md"] += "\n| Rule | Skill | When | Then |\n|---|---|---|---|\n| Guard | work | " + when + " | " + then + " |\n"
	return servertest.New(t, files)
}

func TestInheritedParentIsOnlyRunningJob(t *testing.T) {
	e := startServer(t)
	expect.Equal(t, "the chain with no job", strings.Join(delegateOverA2A(e, "vault", "").Chain, ">"), "clerk>vault")
	job := takeNewJob(e, "asker")
	expect.Equal(t, "the parent", delegateOverA2A(e, "vault", "").Parent, job.ID)
	expect.Equal(t, "the reason", delegateOverA2A(e, "asker", "").Reason.Code, schemas.ReasonCycle)
}

func TestInheritedParentMergesDepthAndChains(t *testing.T) {
	e := startServer(t)
	shallow := takeNewJob(e, "asker")
	e.Delegate("bob", "broker", "work", `{}`)
	brokerJob := e.TakeJob("broker")
	deep := takeNewJob(e, "broker", func(r *schemas.Request) { r.Parent = brokerJob.ID })

	d := delegateOverA2A(e, "vault", "")
	expect.Equal(t, "the chain", strings.Join(d.Chain, ">"), "bob>broker>clerk>vault")
	expect.Equal(t, "the parent", d.Parent, "")
	expect.Equal(t, "back to the deeper chain", delegateOverA2A(e, "broker", "").Reason.Code, schemas.ReasonCycle)
	expect.Equal(t, "back to the other", delegateOverA2A(e, "asker", "").Reason.Code, schemas.ReasonCycle)
	expect.Equal(t, "with a parent named", delegateOverA2A(e, "asker", deep.ID).State, schemas.Queued)

	e.ApplyOrg(servertest.EditOrgFile(t, e.Org, "org.yaml", "max_depth: 3", "max_depth: 2"))
	expect.Equal(t, "past max_depth", delegateOverA2A(e, "vault", "").Reason.Code, schemas.ReasonTooDeep)
	expect.Equal(t, "under the shallow job", delegateOverA2A(e, "vault", shallow.ID).State, schemas.Queued)
}

func TestInheritedOriginatorsCannotApprove(t *testing.T) {
	e := startWithVaultRule(t, "always", "approve: ann or bob or owner")
	takeNewJob(e, "ann")
	takeNewJob(e, "bob")
	d := delegateOverA2A(e, "vault", "")
	e.Restart()
	expect.Equal(t, "who can answer", strings.Join(e.GetDelegation("clerk", d.ID).WaitingFor, " "), "owner")
}

func TestInheritedOriginatorsAreAllAsked(t *testing.T) {
	e := startWithVaultRule(t, "always", "approve: originator")
	takeNewJob(e, "ann")
	takeNewJob(e, "bob")
	expect.Equal(t, "the approvals", strings.Join(delegateOverA2A(e, "vault", "").Verdict.Approvals, " "), "ann bob")
}

func TestRuleMatchesAnyInheritedOriginator(t *testing.T) {
	e := startWithVaultRule(t, `originator == "bob"`, "deny")
	takeNewJob(e, "ann")
	takeNewJob(e, "bob")
	expect.Equal(t, "the reason", delegateOverA2A(e, "vault", "").Reason.Code, schemas.ReasonRule)

	e.ApplyOrg(servertest.EditOrgFile(t, e.Org, "org.yaml", "broker:   {responsible_id: bob, delegates_to: [clerk]}", "broker: {responsible_id: bob, delegates_to: [vault]}"))
	delegateOverA2A(e, "broker", "")
	job := e.TakeJob("broker")
	grandchild := e.Delegate("broker", "vault", "work", `{}`, func(r *schemas.Request) { r.Parent = job.ID })
	expect.Equal(t, "the reason further down", grandchild.Reason.Code, schemas.ReasonRule)
}

func TestTotalCountsEveryInheritedOriginator(t *testing.T) {
	e := startWithVaultRule(t, "count(ever, originator) > 1", "deny")
	takeNewJob(e, "ann")
	second := takeNewJob(e, "bob")
	expect.Equal(t, "the first", delegateOverA2A(e, "vault", "").State, schemas.Queued)
	expect.Equal(t, "one more for bob", delegateOverA2A(e, "vault", second.ID).Reason.Code, schemas.ReasonRule)
}
