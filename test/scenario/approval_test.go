package scenario

import (
	"encoding/json/jsontext"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestAskIncludesRequestRulesAndDeadline(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy(""), "c", newWorkerPolicy("", "n >= 5 | approve: legal", "n >= 5 | risk: high")))
	waitForPush := watchPushes(e, "legal")
	submitRequest(e, "1")
	child := e.Delegate("b", "c", "work", `{"n":7}`, withParent(e.TakeJob("b")), func(r *schemas.Request) { r.Task = "For the audit" })

	got := e.WaitForAsk("legal", child)
	expect.Equal(t, "the pushed ask", waitForPush(schemas.PushAsk).Ask.ID, got.ID)
	expect.Equal(t, "kind", got.Kind, schemas.AskApproval)
	expect.Equal(t, "chain", strings.Join(got.Chain, ">"), "a>b>c")
	expect.Equal(t, "input", string(got.Input), `{"n":7}`)
	expect.Equal(t, "task", got.Task, "For the audit")
	expect.Equal(t, "risk", got.Risk, schemas.RiskHigh)
	expect.Equal(t, "the rule's file", got.Rules[0].File, "agents/c/policy.md")
	expect.Equal(t, "the rule's condition", got.Rules[0].When, "n >= 5")
	expect.Equal(t, "the evaluated name", got.EvaluatedValues[0].Name, "n")
	expect.Equal(t, "the evaluated value", got.EvaluatedValues[0].Value, "7")
	expect.Equal(t, "deadline", got.Deadline.Sub(got.AskedAt), 48*time.Hour)
	expect.Contains(t, got.Guidance, "Work carefully.")
	expect.Equal(t, "until", e.GetDelegation("b", child.ID).Waiting.Until, got.Deadline)
}

func TestIdenticalRequestsDoNotShareAnApproval(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "always | approve: legal")))
	first, second := submitRequest(e, "1"), submitRequest(e, "1")
	expect.Equal(t, "asks", len(e.ListAsks("legal")), 2)
	e.ApproveAsk("legal", first)
	expect.Equal(t, "the job", e.TakeJob("b").ID, first.ID)
	e.RequireNoJob("b")
	requireApprovers(e, second, "legal")
}

func TestSecondApprovalStartsNoSecondJob(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "always | approve: legal")))
	d := submitRequest(e, "1")
	approve := schemas.Reply{Ask: e.WaitForAsk("legal", d).ID, Decision: schemas.Approve}
	_, err := e.ClientFor("legal").Reply(t.Context(), approve)
	e.RequireNoError(err)
	job := e.TakeJob("b")
	_, err = e.ClientFor("legal").Reply(t.Context(), approve)
	e.RequireErrorCode(err, schemas.CodeOutdatedAsk)
	e.RequireNoJob("b")

	e.CompleteJob(job, `{"out":"first"}`)
	_, err = e.ClientFor("b").Complete(t.Context(), job, jsontext.Value(`{"out":"second"}`))
	e.RequireErrorCode(err, schemas.CodeWrongState)
	expect.Equal(t, "result", string(e.WaitForState(d, schemas.Completed).Result), `{"out":"first"}`)
}

func TestAskRejectsAnswersFromOtherCallers(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "always | approve: legal")))
	d := submitRequest(e, "1")
	approve := schemas.Reply{Ask: e.WaitForAsk("legal", d).ID, Decision: schemas.Approve, Reason: "legal here, approved"}
	for caller, code := range map[string]schemas.ErrorCode{
		"a": schemas.CodeForbidden, "b": schemas.CodeForbidden, schemas.Operator: schemas.CodeForbidden,
		"chief": schemas.CodeForbidden, "auditor1": schemas.CodeForbidden, "finance": schemas.CodeNotFound,
	} {
		_, err := e.ClientFor(caller).Reply(t.Context(), approve)
		e.RequireErrorCode(err, code)
	}
	requireApprovers(e, d, "legal")
}

func TestRequesterCannotApproveTheirOwnRequest(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "always | approve: responsible")))
	requireApprovers(e, e.Delegate("b_owner", "b", "work", `{"n":1}`), "head")
}

func TestEditIsEvaluatedAgain(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "n >= 5 | approve: legal", "n >= 5 | approve: finance", "n > 100 | deny")))
	edit := func(input string) schemas.Reply {
		return schemas.Reply{Decision: schemas.Approve, Input: jsontext.Value(input)}
	}

	t.Run("earlier approvers are asked about the new input", func(t *testing.T) {
		d := submitRequest(e, "5")
		first := e.WaitForAsk("legal", d)
		e.ApproveAsk("legal", d)
		e.AnswerAsk("finance", d, edit(`{"N":9}`))
		e.RequireNoJob("b")
		_, err := e.ClientFor("legal").Reply(t.Context(), schemas.Reply{Ask: first.ID, Decision: schemas.Approve})
		e.RequireErrorCode(err, schemas.CodeOutdatedAsk)
		expect.Equal(t, "the input asked about", string(e.WaitForAsk("legal", d).Input), `{"n":9}`)
		e.ApproveAsk("legal", d)
		expect.Equal(t, "the worker's input", string(e.TakeJob("b").Input), `{"n":9}`)
	})
	t.Run("an invalid edit leaves the ask open", func(t *testing.T) {
		d, invalidEdit := submitRequest(e, "5"), edit(`{"n":"six"}`)
		invalidEdit.Ask = e.WaitForAsk("legal", d).ID
		_, err := e.ClientFor("legal").Reply(t.Context(), invalidEdit)
		e.RequireErrorCode(err, schemas.CodeBadRequest)
		expect.Equal(t, "the open ask", e.WaitForAsk("legal", d).ID, invalidEdit.Ask)
	})
}

func TestRedirectRunsTheNewWorkersChecks(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "always | approve: legal or head"), "c", newWorkerPolicy("", "always | approve: finance")))
	newRedirect := func(agent string) schemas.Reply { return schemas.Reply{Decision: schemas.Redirect, To: agent} }

	d := e.AnswerAsk("legal", submitRequest(e, "1"), newRedirect("C"))
	expect.Equal(t, "worker", d.To, "c")
	requireApprovers(e, d, "finance")

	// d is not in a's delegates_to, which only a manager of both can waive.
	refused := newRedirect("d")
	refused.Ask = e.WaitForAsk("legal", submitRequest(e, "1")).ID
	_, err := e.ClientFor("legal").Reply(t.Context(), refused)
	e.RequireErrorCode(err, schemas.CodeBadRequest)
	expect.Equal(t, "the job", e.AnswerAsk("head", submitRequest(e, "1"), newRedirect("d")).ID, e.TakeJob("d").ID)
}

func TestRejectionSurvivesRestart(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "always | approve: 2 of signer")))
	d := submitRequest(e, "1")
	e.Restart()
	e.ApproveAsk("legal", d)
	e.AnswerAsk("finance", d, schemas.Reply{Decision: schemas.Reject, Reason: "No budget"})
	e.Restart()
	expect.Contains(t, requireFinalState(e, d, schemas.Denied, schemas.ReasonRejected).Reason.Message, "finance", "No budget")
	expect.Equal(t, "the report's name", listReports(e, "a_owner")[0].Report.InNameOf, "a")
	expect.Equal(t, "asks left", len(e.ListAsks("risk")), 0)
}

func TestAskSurvivesARestart(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "always | approve: legal")))
	d := submitRequest(e, "1")
	before := e.WaitForAsk("legal", d)
	e.Restart()
	after := e.WaitForAsk("legal", d)
	expect.Equal(t, "id", after.ID, before.ID)
	expect.Equal(t, "deadline", after.Deadline, before.Deadline)
	e.ApproveAsk("legal", d)
	expect.Equal(t, "the job", e.TakeJob("b").ID, d.ID)
}

func TestUnansweredAskPushesAReminderAndThenReachesTheManager(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "always | approve: b_owner")))
	waitForOwnerPush, waitForManagerPush := watchPushes(e, "b_owner"), watchPushes(e, "head")
	d := submitRequest(e, "1")
	ask := waitForOwnerPush(schemas.PushAsk).Ask
	e.AdvanceClock(ask.Deadline.Add(-time.Hour))
	expect.Equal(t, "the reminded ask", waitForOwnerPush(schemas.PushReminder).Ask.ID, ask.ID)
	e.AdvanceClock(ask.Deadline)
	expect.Equal(t, "the manager's ask", waitForManagerPush(schemas.PushAsk).Ask.ID, ask.ID)
	e.ApproveAsk("head", d)
	expect.Equal(t, "the job", e.TakeJob("b").ID, d.ID)
}

func TestDeputyAnswersWithinPeriodAndLimits(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("",
		"n == 1 | approve: legal", "n == 2 | approve: legal in person",
		"n == 3 | approve: legal", "n == 3 | approve: finance", "n == 4 | approve: legal and finance")))
	setDeputy := func(person, deputy string, from time.Time) {
		_, err := e.ClientFor(person).SetDeputy(t.Context(), schemas.Deputy{ID: deputy, From: from, Until: time.Now().Add(48 * time.Hour)})
		e.RequireNoError(err)
	}
	d := submitRequest(e, "1")
	setDeputy("legal", "outsider", time.Now().Add(time.Hour))
	requireApprovers(e, d, "legal")

	setDeputy("legal", "outsider", time.Time{})
	setDeputy("finance", "outsider", time.Time{})
	requireApprovers(e, d, "legal", "outsider")
	e.ApproveAsk("outsider", d)
	expect.Equal(t, "the job", e.TakeJob("b").ID, d.ID)
	requireApprovers(e, submitRequest(e, "2"), "legal")

	// A deputy never gives two of a request's approvals.
	requireApprovers(e, e.ApproveAsk("outsider", submitRequest(e, "3")), "finance")
	requireApprovers(e, e.ApproveAsk("outsider", submitRequest(e, "4")), "finance")
	setDeputy("legal", "finance", time.Time{})
	requireApprovers(e, submitRequest(e, "3"), "legal")

	_, err := e.ClientFor("legal").SetDeputy(t.Context(), schemas.Deputy{})
	e.RequireNoError(err)
	requireApprovers(e, submitRequest(e, "1"), "legal")
	_, err = e.ClientFor("a").SetDeputy(t.Context(), schemas.Deputy{ID: "outsider", Until: time.Now().Add(time.Hour)})
	e.RequireErrorCode(err, schemas.CodeForbidden)
}

func TestNotifyFiresOnClearanceAndOnRelease(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "always | approve: legal", "always | notify: finance", `out == "odd" | notify: risk`)))
	finance, risk := watchPushes(e, "finance"), watchPushes(e, "risk")
	d := submitRequest(e, "1")
	_, err := e.ClientFor("finance").GetDelegation(t.Context(), d.ID)
	e.RequireErrorCode(err, schemas.CodeNotFound)
	e.ApproveAsk("legal", d)
	expect.Equal(t, "finance's notice", finance(schemas.PushNotice).Delegation.ID, d.ID)
	e.CompleteJob(e.TakeJob("b"), `{"out":"odd"}`)
	expect.Equal(t, "risk's notice", string(risk(schemas.PushNotice).Delegation.Result), `{"out":"odd"}`)
}

func TestApplyWithRemovalsMovesAsksAndEndsDelegations(t *testing.T) {
	t.Run("a role's holder", func(t *testing.T) {
		e := startServer(t, newOrgFiles(newWorkerPolicy("", "always | approve: 2 of signer")))
		d := e.ApproveAsk("legal", submitRequest(e, "1"))
		e.ApplyOrg(servertest.EditOrgFile(t, e.Org, "org.yaml", "legal:   {responsible_id: chief, roles: [signer]}", "legal: {}"))
		// The approval of someone who is no longer a signer does not count.
		e.ApproveAsk("finance", d)
		requireApprovers(e, d, "risk")
	})
	t.Run("a person", func(t *testing.T) {
		e := startServer(t, newOrgFiles(newWorkerPolicy("", "n == 1 | approve: responsible", "n == 2 | review: responsible")))
		approval, review, stuck := submitRequest(e, "1"), submitRequest(e, "2"), submitRequest(e, "3")
		e.CompleteJob(e.TakeJob("b"), `{}`)
		_, err := e.ClientFor("b").Escalate(t.Context(), e.TakeJob("b"), "help")
		e.RequireNoError(err)
		e.ApplyOrg(servertest.EditOrgFile(t, e.Org, "org.yaml", "  b_owner: {responsible_id: head}\n", "", "responsible_id: b_owner", "responsible_id: c_owner"))
		for _, d := range []*schemas.Delegation{approval, review, stuck} {
			requireApprovers(e, d, "c_owner")
		}
	})
	t.Run("an agent", func(t *testing.T) {
		e := startServer(t, newOrgFiles(newWorkerPolicy("")))
		submitRequest(e, "1")
		job := e.TakeJob("b")
		running := e.Delegate("b", "d", "work", `{"n":1}`, withParent(job))
		e.TakeJob("d")
		queued, fromRemoved := e.Delegate("b", "d", "work", `{"n":1}`, withParent(job)), e.Delegate("d", "b", "work", `{"n":1}`, withoutParent)
		files := servertest.EditOrgFile(t, e.Org, "org.yaml", "[a, c, d]", "[a, c]", "  d: {responsible_id: c_owner, delegates_to: [b]}\n", "")
		delete(files, getPolicyPath("d"))
		e.ApplyOrg(files)
		requireFinalState(e, running, schemas.Failed, schemas.ReasonRemoved)
		requireFinalState(e, queued, schemas.Failed, schemas.ReasonRemoved)
		expect.Equal(t, "its own request", e.GetDelegation("b_owner", fromRemoved.ID).State, schemas.Cancelled)
		expect.Equal(t, "the report", listReports(e, "c_owner")[0].ID, fromRemoved.ID)
	})
}
