package console

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// escalateNextJob takes the buyer's next job and makes it stuck.
func escalateNextJob(e *servertest.Env, beforeEscalating func(job *schemas.Delegation)) *schemas.Delegation {
	e.T.Helper()
	job := e.TakeJob("buyer")
	beforeEscalating(job)
	_, err := e.ClientFor("buyer").Escalate(e.T.Context(), job, "The shop does not answer")
	e.RequireNoError(err)
	return job
}

func TestAskPageRefusesAnswerFromBeforeLateResult(t *testing.T) {
	e := startServer(t)
	b, d := signIn(e, "manager"), requestPurchase(e, "1")
	job := escalateNextJob(e, func(*schemas.Delegation) {})
	first := e.WaitForAsk("manager", d).ID
	stale := b.getPage("/asks/" + first).requireAbsent("Accept the result")
	e.CompleteJob(job, `{"receipt":"R-77"}`)
	servertest.WaitUntil(t, "the ask is replaced", func() bool { return e.WaitForAsk("manager", d).ID != first })

	b.getPage("/asks/"+first).requireStatus(http.StatusOK).requireText("A result has arrived", "Accept the result Run again")
	current := stale.submitForm("/asks/", "decision", "approve", "reason", "Try again").requireStatus(http.StatusConflict).
		requireText("Your answer was not taken", "R-77", "Try again")
	e.RequireNoJob("buyer")
	current.submitForm("/asks/", "decision", "accept").requireText("You accepted the late result")
	e.WaitForState(d, schemas.Completed)
}

func TestEditFormRedisplaysDeniedEdit(t *testing.T) {
	e := startServer(t)
	e.ApplyOrg(servertest.EditOrgFile(t, e.Org, buyerPolicy, "| Dear |",
		"| No thrones | buy | `thing == \"Throne\"` | deny |\n| Budget | buy | `total(price, 30 days) > 50000 TRY` | deny |\n| Dear |"))
	path := "/asks/" + e.WaitForAsk("manager", requestPurchase(e, "2000")).ID
	form := signIn(e, "manager").getPage(path + "?edit=1")
	form = form.submitForm(path, "in.thing", "Throne").requireStatus(http.StatusBadRequest).requireText("No thrones").requireAbsent("is on record.")
	expect.Equal(t, "in.thing", form.getControl(path, "in.thing"), "Throne")
	form = form.submitForm(path, "in.thing", "Desk", "in.price", "60000").requireStatus(http.StatusBadRequest).requireText("Budget")
	form.submitForm(path, "in.price", "3000").requireText("Your approval is on record")
	expect.Equal(t, "input", string(e.TakeJob("buyer").Input), `{"thing":"Desk","price":3000}`)
}

func TestAskPageShowsHistoryAndRouting(t *testing.T) {
	e := startServer(t)
	e.ApplyOrg(servertest.EditOrgFile(t, e.Org, buyerPolicy, "capacity: 2", "capacity: 2\nreview_rounds: 1", "review: manager", "review: director"))
	d := requestPurchase(e, "9000")
	e.AnswerAsk("manager", d, schemas.Reply{Decision: schemas.Approve, Reason: "A smaller one", Input: []byte(`{"thing":"Desk","price":400}`)})
	for _, objection := range []string{"No receipt", "Still no receipt"} {
		e.CompleteJob(e.TakeJob("buyer"), `{"receipt":"draft"}`)
		e.AnswerAsk("director", d, schemas.Reply{Decision: schemas.Revise, Reason: objection})
	}
	b, path := signIn(e, "manager"), "/asks/"+e.WaitForAsk("manager", d).ID
	b.getPage(path).requireText("Approved with an edit Manager", "price 9,000 TRY → 400 TRY", "A smaller one", "Sent back Director", "Still no receipt",
		"the person responsible for buyer decides")
	b.header.Set("Accept-Language", "tr")
	b.getPage(path).requireText("9.000 TRY → 400 TRY", "kararı buyer ajanının sorumlusu verir")
}

func TestAskPageListsChildrenOfStuckJob(t *testing.T) {
	e := startServer(t)
	d := requestPurchase(e, "1")
	escalateNextJob(e, func(job *schemas.Delegation) {
		e.Delegate("buyer", "courier", "deliver", `{}`, func(r *schemas.Request) { r.Parent = job.ID })
		e.CompleteJob(e.TakeJob("courier"), `{}`)
	})
	signIn(e, "manager").getPage("/asks/" + e.WaitForAsk("manager", d).ID).requireText("Requests that this job has made courier deliver Completed")
}

func TestDelegationPageShowsChainPerAccessLevel(t *testing.T) {
	e := startServer(t)
	files := maps.Clone(e.Org)
	files["agents/courier/policy.md"] += "\n| Rule | Skill | When | Then |\n|---|---|---|---|\n| Every delivery | deliver | always | approve: director |\n"
	e.ApplyOrg(files)
	parent := requestPurchase(e, "1")
	e.TakeJob("buyer")
	child := e.Delegate("buyer", "courier", "deliver", `{}`, func(r *schemas.Request) { r.Parent, r.Task = parent.ID, "Private Street" })
	e.WaitForState(child, schemas.AwaitingApproval)

	// lead is above clerk, and above neither buyer nor courier.
	lead := signIn(e, "lead")
	lead.getPage("/delegations/" + parent.ID).requireText("courier deliver Awaiting approval Waits for: approval by director")
	lead.getPage("/delegations/"+child.ID).requireText("only its parties, skill and state", "It waits for Director").requireAbsent("Private Street")

	detached := e.Delegate("buyer", "courier", "deliver", `{}`, func(r *schemas.Request) { r.Parent = schemas.NoParent })
	director := signIn(e, "director")
	director.getPage("/asks/" + e.WaitForAsk("director", detached).ID).requireText("This request is detached")
	director.getPage("/asks/" + e.WaitForAsk("director", child).ID).requireAbsent("detached")
}

func TestAskPageReviewsUnreleasedResult(t *testing.T) {
	e := startServer(t)
	d := requestPurchase(e, "1")
	e.CompleteJob(e.TakeJob("buyer"), `{"receipt":"unreviewed"}`)
	e.WaitForAsk("manager", d)
	_, err := e.ClientFor("clerk").CancelDelegation(t.Context(), d.ID, "")
	e.RequireNoError(err)
	servertest.WaitUntil(t, "the review is of an unreleased result", func() bool { return e.WaitForAsk("manager", d).Unreleased })
	signIn(e, "lead").getPage("/delegations/" + d.ID).requireAbsent("unreviewed")
	b := signIn(e, "manager")
	b.getPage("/asks/"+e.WaitForAsk("manager", d).ID).requireText("It will not be released", "Cancelled", "unreviewed").requireAbsent(">Release<").
		submitForm("/asks/", "decision", "reject").requirePath("/")
	servertest.WaitUntil(t, "the report is flagged", func() bool {
		return strings.Contains(b.getPage("/delegations/"+d.ID).extractText(), "rejected a result that was never released")
	})
	b.getPage("/delegations/"+d.ID).requireText("Results that were not released", "unreviewed")
}
