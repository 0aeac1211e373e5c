package scenario

import (
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func renderAsk(a *schemas.Ask) string {
	var text strings.Builder
	render.WriteAsks(&text, []*schemas.Ask{a})
	return text.String()
}

func TestLateResultReplacesTheStuckAsk(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	d, job := submitRequest(e, "1"), e.TakeJob("b")
	escalateJob(e, job)
	outdated := e.WaitForAsk("b_owner", d)
	e.CompleteJob(job, `{"out":"paid"}`)
	_, err := e.ClientFor("b_owner").Reply(t.Context(), schemas.Reply{Ask: outdated.ID, Decision: schemas.Approve})
	e.RequireErrorCode(err, schemas.CodeOutdatedAsk)
	e.RequireNoJob("b")

	current := e.WaitForAsk("b_owner", d)
	expect.Equal(t, "the first decision", current.Decisions[0], schemas.Accept)
	expect.Equal(t, "the late result", string(current.LateResult), `{"out":"paid"}`)
	e.CompleteJob(job, `{"out":"paid"}`)
	expect.Equal(t, "the ask after a duplicate", e.WaitForAsk("b_owner", d).ID, current.ID)
	e.AnswerAsk("b_owner", d, schemas.Reply{Decision: schemas.Accept})
	e.WaitForState(d, schemas.Completed)
	expect.Equal(t, "the unreleased results", len(waitForRecord(e, "auditor1", d).UnreleasedResults), 0)
}

func TestLateResultStopsAnApprovedRerunThatHasNotStarted(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	d, job := submitRequest(e, "1"), e.TakeJob("b")
	escalateJob(e, job)
	e.ApproveAsk("b_owner", d)
	e.CompleteJob(job, `{"out":"paid"}`)
	e.RequireNoJob("b")
	expect.Equal(t, "the reason", e.WaitForAsk("b_owner", d).Reason.Code, schemas.ReasonLateResult)
	e.ApproveAsk("b_owner", d)
	expect.Equal(t, "the attempt", e.TakeJob("b").Attempt, 2)
}

func TestLateResultStopsARetryThatHasNotStarted(t *testing.T) {
	e := startServer(t, newOrgFiles(withRetries(newWorkerPolicy(""), "1")))
	d, job := submitRequest(e, "1"), e.TakeJob("b")
	_, err := e.ClientFor("b").Fail(t.Context(), job, "")
	e.RequireNoError(err)
	e.CompleteJob(job, `{"out":"paid"}`)
	e.RequireNoJob("b")
	expect.Equal(t, "the first decision", e.WaitForAsk("b_owner", d).Decisions[0], schemas.Accept)
}

func TestLateResultStopsARedirectThatHasNotStarted(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", reviewRule)))
	d, job := submitRequest(e, "1"), e.TakeJob("b")
	escalateJob(e, job)
	e.AnswerAsk("b_owner", d, schemas.Reply{Decision: schemas.Redirect, To: "c"})
	e.CompleteJob(job, reviewedResult)
	e.RequireNoJob("c")
	e.Restart()
	expect.Equal(t, "the first decision", e.WaitForAsk("b_owner", d).Decisions[0], schemas.Accept)
	expect.Equal(t, "the worker", e.AnswerAsk("b_owner", d, schemas.Reply{Decision: schemas.Accept}).To, "b")
	e.ApproveAsk("legal", d)
	expect.Equal(t, "the result", string(e.WaitForState(d, schemas.Completed).Result), reviewedResult)
}

func TestDeniedEditLeavesTheAskOpen(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "n > 5 | approve: legal", "n == 99 | deny", "total(n, ever) > 100 | deny")))
	submitRequest(e, "5")
	d := submitRequest(e, "10")
	askID := e.WaitForAsk("legal", d).ID
	for input, rule := range map[string]string{`{"n":99}`: "Rule B", `{"n":96}`: "Rule C"} {
		// The second call is a retry, and gets the same answer.
		for range 2 {
			_, err := e.ClientFor("legal").Reply(t.Context(), schemas.Reply{Ask: askID, Decision: schemas.Approve, Input: []byte(input)}, client.Key(rule))
			e.RequireErrorCode(err, schemas.CodeBadRequest)
			expect.Contains(t, err.Error(), rule, "still open")
		}
		expect.Equal(t, "the ask's id", e.WaitForAsk("legal", d).ID, askID)
		expect.Equal(t, "the input", string(e.GetDelegation("a", d.ID).Input), `{"n":10}`)
	}
	e.Restart()
	edited := e.AnswerAsk("legal", d, schemas.Reply{Decision: schemas.Approve, Input: []byte(`{"n":95}`)})
	expect.Equal(t, "the state", edited.State, schemas.Queued)
	cancelAs(e, "a", d, "")
	expect.Equal(t, "the answers in the log", len(waitForRecord(e, "auditor1", d).Answers), 1)
}

func TestDeniedRedirectLeavesTheAskOpen(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "always | approve: legal"), "c", newWorkerPolicy("", "n == 1 | deny")))
	d := submitRequest(e, "1")
	askID := e.WaitForAsk("legal", d).ID
	for target, expected := range map[string]string{"c": "Rule A", "d": "delegate"} {
		_, err := e.ClientFor("legal").Reply(t.Context(), schemas.Reply{Ask: askID, Decision: schemas.Redirect, To: target})
		e.RequireErrorCode(err, schemas.CodeBadRequest)
		expect.Contains(t, err.Error(), expected, "still open")
	}
	e.ApplyOrg(newOrgFiles(newWorkerPolicy("", "always | approve: legal"), "c", newWorkerPolicy("capacity: 0")))
	_, err := e.ClientFor("legal").Reply(t.Context(), schemas.Reply{Ask: askID, Decision: schemas.Redirect, To: "c"})
	e.RequireErrorCode(err, schemas.CodeBadRequest)
	expect.Contains(t, err.Error(), "c is full")
	expect.Equal(t, "the state", e.ApproveAsk("legal", d).State, schemas.Queued)
}

func TestAskShowsEditsReasonsAndReworks(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("review_rounds: 1", "always | approve: finance", "always | review: legal")))
	d := submitRequest(e, "9000")
	e.AnswerAsk("finance", d, schemas.Reply{Decision: schemas.Approve, Input: []byte(`{"n":400}`), Reason: "Only the deposit"})
	for _, draft := range []string{"one", "two"} {
		e.CompleteJob(e.TakeJob("b"), `{"out":"`+draft+`"}`)
		e.AnswerAsk("legal", d, schemas.Reply{Decision: schemas.Revise, Reason: "Objection to " + draft})
	}
	e.Restart()
	final := e.WaitForAsk("b_owner", d)
	expect.Equal(t, "the routing", final.Routing[0].Code, schemas.RoutingLastRound)
	expect.Equal(t, "the history's length", len(final.History), 3)
	expect.Contains(t, renderAsk(final), `finance edited n from 9000 to 400: "Only the deposit"`,
		`legal sent back the result of attempt 1: "Objection to one"`, `attempt 2: "Objection to two"`,
		`attempt 1 by b, rejected by legal: {"out": "one"}`, "after the last rework")
}

func TestAskExplainsItsRouting(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "always | approve: legal")))
	_, err := e.ClientFor("legal").SetDeputy(t.Context(), schemas.Deputy{ID: "risk", Until: time.Now().Add(time.Hour)})
	e.RequireNoError(err)
	d := submitRequest(e, "1")
	expect.Contains(t, renderAsk(e.WaitForAsk("risk", d)), "Policy calls for legal.", "You are the deputy of legal.")

	e.ApplyOrg(newOrgFiles(newWorkerPolicy("", "always | approve: responsible")))
	own := e.Delegate("b_owner", "b", "work", `{"n":1}`)
	expect.Contains(t, renderAsk(e.WaitForAsk("head", own)), "Policy calls for b_owner.", "b_owner is party to the request")
}
