package scenario

import (
	"encoding/json/jsontext"
	"strings"
	"testing"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

const inputOfOne = `{"n":1}`

// delegateChild sends a child request of job from its worker to the agent to.
func delegateChild(e *servertest.Env, job *schemas.Delegation, to string) *schemas.Delegation {
	e.T.Helper()
	return e.Delegate(job.To, to, "work", inputOfOne, withParent(job))
}

func TestNestedApprovalResumesTheChain(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy(""), "c", newWorkerPolicy("", "always | approve: originator")))
	root, job := submitRequest(e, "1"), e.TakeJob("b")
	waitForPush := watchPushes(e, "b")

	rejected := e.AnswerAsk("a_owner", delegateChild(e, job, "c"), schemas.Reply{Decision: schemas.Reject})
	outcome := waitForPush(schemas.PushOutcome).Delegation
	expect.Equal(t, "the pushed delegation", outcome.ID, rejected.ID)
	expect.Equal(t, "the pushed state", outcome.State, schemas.Denied)

	child := e.ApproveAsk("a_owner", delegateChild(e, job, "c"))
	childJob := e.TakeJob("c")
	expect.Equal(t, "the chain", strings.Join(childJob.Chain, ">"), "a>b>c")
	e.CompleteJob(childJob, `{"out":"part"}`)
	expect.Equal(t, "the child's result", string(e.WaitForState(child, schemas.Completed).Result), `{"out":"part"}`)
	e.CompleteJob(job, `{}`)

	e.Restart()
	tree, err := e.ClientFor("a").GetDetail(t.Context(), root.ID)
	e.RequireNoError(err)
	expect.Equal(t, "the first child", tree.Children[0].State, schemas.Denied)
	expect.Equal(t, "the second child", tree.Children[1].State, schemas.Completed)
}

func TestParentMustBeRequestersRunningJob(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	queued := submitRequest(e, "1")
	request := func(from, parent string) error {
		_, err := e.ClientFor(from).Delegate(t.Context(), schemas.Request{To: "c", Skill: "work", Input: jsontext.Value(inputOfOne), Parent: parent})
		return err
	}
	e.RequireErrorCode(request("b", queued.ID), schemas.CodeWrongState)
	job := e.TakeJob("b")
	e.RequireErrorCode(request("b", ""), schemas.CodeParentRequired)
	e.RequireErrorCode(request("a", job.ID), schemas.CodeForbidden)
	e.RequireErrorCode(request("d", job.ID), schemas.CodeNotFound)
	expect.Equal(t, "the recorded parent", e.Delegate("b", "c", "work", inputOfOne, withoutParent).Parent, schemas.NoParent)
	e.CompleteJob(job, `{}`)
	e.RequireErrorCode(request("b", job.ID), schemas.CodeWrongState)
}

func TestChainRespectsNeedsParentAndMaxDepth(t *testing.T) {
	files := servertest.EditOrgFile(t, newOrgFiles(newWorkerPolicy("")), "org.yaml", "people:", "max_depth: 2\npeople:",
		"[a, c, d]}", "[a, c, d], needs_parent: true}", "delegates_to: [a, b]", "delegates_to: [a, b, d]")
	e := startServer(t, files)
	requireFinalState(e, e.Delegate("b", "c", "work", inputOfOne), schemas.Denied, schemas.ReasonNeedsParent)
	submitRequest(e, "1")
	job := e.TakeJob("b")
	requireFinalState(e, e.Delegate("b", "c", "work", inputOfOne, withoutParent), schemas.Denied, schemas.ReasonNeedsParent)
	delegateChild(e, job, "c")
	requireFinalState(e, delegateChild(e, e.TakeJob("c"), "d"), schemas.Denied, schemas.ReasonTooDeep)
}

func TestChainCycleIsDeniedAndReported(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy(""), "d", newWorkerPolicy("when_declined: redirect a")))
	submitRequest(e, "1")
	job := e.TakeJob("b")
	requireFinalState(e, delegateChild(e, job, "a"), schemas.Denied, schemas.ReasonCycle)
	delegateChild(e, job, "c")
	circle := requireFinalState(e, delegateChild(e, e.TakeJob("c"), "a"), schemas.Denied, schemas.ReasonCycle)
	expect.Equal(t, "the report to c's owner", listReports(e, "c_owner")[0].ID, circle.ID)

	redirected := delegateChild(e, job, "d")
	_, err := e.ClientFor("d").Decline(t.Context(), e.TakeJob("d"), "")
	e.RequireNoError(err)
	requireFinalState(e, redirected, schemas.Denied, schemas.ReasonCycle)
}

func TestCancellationCascades(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy(""), "c", newWorkerPolicy("capacity: 1"), "d", newWorkerPolicy("", "always | approve: legal")))
	root, job := submitRequest(e, "1"), e.TakeJob("b")
	asked, running := delegateChild(e, job, "d"), delegateChild(e, job, "c")
	childJob, next := e.TakeJob("c"), e.Delegate("a", "c", "work", inputOfOne)

	_, err := e.ClientFor("b").CancelDelegation(t.Context(), root.ID, "")
	e.RequireErrorCode(err, schemas.CodeForbidden)
	_, err = e.ClientFor("a").CancelDelegation(t.Context(), root.ID, "")
	e.RequireNoError(err)
	requireFinalState(e, asked, schemas.Cancelled, schemas.ReasonParentClosed)
	expect.Equal(t, "open asks", len(e.ListAsks("legal")), 0)
	expect.Equal(t, "the job in the freed slot", e.TakeJob("c").ID, next.ID)

	progressReply, err := e.ClientFor("c").Progress(t.Context(), childJob, "")
	e.RequireNoError(err)
	expect.Equal(t, "the reply to progress", progressReply.State, schemas.Cancelled)
	expect.Equal(t, "late", e.CompleteJob(childJob, `{"out":"SECRET"}`).Late, true)
	requireHiddenFrom(e, requireFinalState(e, running, schemas.Cancelled, schemas.ReasonParentClosed), "SECRET", "b")
	expect.Contains(t, readStoredText(e), "result.late", "SECRET")
}

func TestJobTokenIsRestrictedToChildRequests(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	other, secret := submitRequest(e, "1"), schemas.NewSecret()
	e.TakeJob("b")
	submitRequest(e, "2")
	job, err := e.ClientFor("b").Take(t.Context(), schemas.Take{JobToken: schemas.HashSecret(secret)})
	e.RequireNoError(err)
	config := client.Config{URL: e.URL, Token: schemas.JobCaller("b", job.ID) + "." + secret}
	command, err := client.Connect(config)
	e.RequireNoError(err)
	defer command.Close()

	request := schemas.Request{To: "c", Skill: "work", Input: jsontext.Value(inputOfOne)}
	child, err := command.Delegate(t.Context(), request)
	e.RequireNoError(err)
	expect.Equal(t, "parent", child.Parent, job.ID)
	expect.Equal(t, "requester", child.From, "b")
	for _, request.Parent = range []string{schemas.NoParent, other.ID} {
		_, err = command.Delegate(t.Context(), request)
		e.RequireErrorCode(err, schemas.CodeForbidden)
	}
	_, err = command.Take(t.Context(), schemas.Take{})
	e.RequireErrorCode(err, schemas.CodeForbidden)
	_, err = command.Complete(t.Context(), job, nil)
	e.RequireErrorCode(err, schemas.CodeForbidden)
	_, err = command.GetDelegation(t.Context(), other.ID)
	e.RequireErrorCode(err, schemas.CodeNotFound)

	e.CompleteJob(job, `{}`)
	_, err = command.GetDelegation(t.Context(), child.ID)
	e.RequireErrorCode(err, schemas.CodeUnauthenticated)
	_, err = client.Connect(config)
	e.RequireErrorCode(err, schemas.CodeUnauthenticated)
}
