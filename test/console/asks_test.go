package console

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestInboxSortsByDeadlineAndUrgency(t *testing.T) {
	e := startServer(t)
	urgency := func(u schemas.Urgency) func(*schemas.Request) { return func(r *schemas.Request) { r.Urgency = u } }
	ask := func(options ...func(*schemas.Request)) string {
		return e.WaitForAsk("manager", requestPurchase(e, "1000", options...)).ID
	}
	low, older, newer, high := ask(urgency(schemas.UrgencyLow)), ask(), ask(), ask(urgency(schemas.UrgencyHigh))
	soon := ask(func(r *schemas.Request) { r.Deadline = time.Now().Add(30 * time.Minute) })
	inbox := signIn(e, "manager").getPage("/").requireText("clerk asks buyer for buy", "It needs your approval under “Dear”.", "1,000 TRY")
	var got []string
	for _, match := range regexp.MustCompile(`/asks/([\w-]+)`).FindAllStringSubmatch(inbox.html, -1) {
		got = append(got, match[1])
	}
	expect.Equal(t, "the order", fmt.Sprint(got), fmt.Sprint([]string{soon, high, older, newer, low}))
}

func TestAskPageShowsInputRulesAndPrecedents(t *testing.T) {
	e := startServer(t)
	b := signIn(e, "manager")
	past := requestPurchase(e, "7000")
	e.AnswerAsk("manager", past, schemas.Reply{Decision: schemas.Reject, Reason: "We have enough desks."})
	e.WaitForState(past, schemas.Denied)
	path := "/asks/" + e.WaitForAsk("manager", requestPurchase(e, "12345.60")).ID
	// The page omits precedents after precedentTimeout, so it is fetched until it has them.
	var shown *page
	servertest.WaitUntil(t, "the past decision is shown", func() bool {
		shown = b.getPage(path)
		return strings.Contains(shown.extractText(), "We have enough desks.")
	})
	shown.requireText("thing Desk", "price 12,345.60 TRY", "price >= 1000 TRY", "price = 12,345.60 TRY", "Chain clerk buyer",
		"Due in 2 days", "Rejected Manager", "7,000 TRY", "Redirect to spare").requireAbsent("Redirect to courier")
	b.header.Set("Accept-Language", "de, tr-TR;q=0.9, en;q=0.5")
	b.getPage(path).requireText("12.345,60 TRY", "“Dear” gereği onayınız gerekiyor.", "Onayla")
	b.getPage("/account").submitForm("/preferences", "language", "en").requirePath("/account").requireText("Sign out")
}

func TestAskPageSubmitsEachDecision(t *testing.T) {
	e := startServer(t)
	b := signIn(e, "manager")
	answer := func(d *schemas.Delegation, choice ...string) {
		t.Helper()
		path := "/asks/" + e.WaitForAsk("manager", d).ID
		form := b.getPage(path)
		// The second submission simulates a double click.
		form.submitForm(path, choice...).requirePath("/")
		form.submitForm(path, choice...).requirePath("/")
	}
	d := requestPurchase(e, "1000")
	answer(d, "decision", "reject", "reason", "Too dear")
	e.WaitForState(d, schemas.Denied)
	b.getPage("/delegations/"+d.ID).requireText("Rejected Manager", "Too dear")

	d = requestPurchase(e, "1000")
	answer(d, "to", "spare")
	expect.Equal(t, "the job of spare", e.TakeJob("spare").ID, d.ID)

	d = requestPurchase(e, "1000")
	answer(d, "decision", "approve")
	e.CompleteJob(e.TakeJob("buyer"), `{"receipt":""}`)
	b.getPage("/asks/"+e.WaitForAsk("manager", d).ID).submitForm("/asks/", "decision", "revise").requireStatus(http.StatusBadRequest).requireText("Say what the worker should change")
	answer(d, "decision", "revise", "reason", "Get a receipt")
	job := e.TakeJob("buyer")
	expect.Equal(t, "the feedback", job.Feedback, "Get a receipt")
	_, err := e.ClientFor("buyer").Escalate(t.Context(), job, "The shop has none")
	e.RequireNoError(err)
	b.getPage("/asks/"+e.WaitForAsk("manager", d).ID).requireText("The shop has none", "Run again")
}

func TestAskPageReportsOutdatedAsk(t *testing.T) {
	e := startServer(t)
	b, d := signIn(e, "manager"), requestPurchase(e, "1000")
	path := "/asks/" + e.WaitForAsk("manager", d).ID
	stale := b.getPage(path)
	e.AnswerAsk("manager", d, schemas.Reply{Decision: schemas.Approve, Reason: "From the terminal"})
	stale.submitForm(path, "decision", "reject").requireStatus(http.StatusConflict).requireText("Your answer was not taken", "Approved Manager", "From the terminal")
	e.CompleteJob(e.TakeJob("buyer"), `{"receipt":"R-77"}`)

	d = requestPurchase(e, "100000")
	first := "/asks/" + e.WaitForAsk("manager", d).ID
	e.ApproveAsk("manager", d)
	e.AnswerAsk("director", d, schemas.Reply{Decision: schemas.Approve, Input: []byte(`{"thing":"Throne","price":100000}`)})
	e.WaitForAsk("manager", d)
	b.getPage(first).requireText("It has changed since you were asked", "Open the new ask")
}

const orderInput = `{"count":2,"rush":true,"size":"large","day":"2027-01-31","moment":"2027-01-31T09:00:00.5Z","patience":"2 days","receiver":"lead",` +
	`"remark":"\none\r\ntwo` + "\u200b" + `","marks":["a\nb"," c"],"lines":[{"name":"Desk","price":0.10000000000000000001},{"name":"Lamp","price":5}]}`

func TestEditFormChangesOnlyModifiedFields(t *testing.T) {
	e := startServer(t)
	b := signIn(e, "manager")
	edit := func() (*page, string) {
		path := "/asks/" + e.WaitForAsk("manager", e.Delegate("clerk", "buyer", "order", orderInput)).ID
		return b.getPage(path + "?edit=1"), path
	}
	requireJobInput := func(expected string) {
		t.Helper()
		job := e.TakeJob("buyer")
		e.CompleteJob(job, `{}`)
		expect.Equal(t, "the input", string(job.Input), expected)
	}
	form, path := edit()
	form.submitForm(path, "in.count", "3").requirePath("/")
	form.submitForm(path, "in.count", "3").requireText("Approved Manager").requireAbsent("not taken")
	requireJobInput(`{"count":3` + orderInput[len(`{"count":2`):])

	form, path = edit()
	form = form.submitForm(path, "in.count", "2.5", "reason", "Fewer").requireStatus(http.StatusBadRequest).requireText("Type a whole number", "Fewer")
	form.submitForm(path, "in.count", "2", "in.lines.1.price", "15.000").requireStatus(http.StatusBadRequest).requireText("Type 15000 or 15.")
	form = form.submitForm(path, "in.count", "007", "in.rush", "false", "in.size", "small", "in.moment", "2027-02-01T10:30", "in.patience", "", "in.remark", "",
		"in.marks", "x\r\n\r\ny", "in.lines.0.name", "", "in.lines.0.price", "", "in.lines.2.name", "Chair", "in.lines.2.price", ".5", "more", "1").requirePath(path)
	form.submitForm(path, "in.lines.3.name", "Rug", "in.lines.3.price", "0").requirePath("/")
	requireJobInput(`{"count":7,"rush":false,"size":"small","day":"2027-01-31","moment":"2027-02-01T10:30:00+03:00","receiver":"lead",` +
		`"marks":["x","y"],"lines":[{"name":"Lamp","price":5},{"name":"Chair","price":0.5},{"name":"Rug","price":0}]}`)
}

func TestEditFormHandlesUndeclaredFields(t *testing.T) {
	e := startServer(t)
	path := "/asks/" + e.WaitForAsk("director", e.Delegate("clerk", "buyer", "sell", `{"n":1,"parts":[1,{"a":null}],"thing":"Desk"}`)).ID
	signIn(e, "director").getPage(path+"?edit=1").submitForm(path, "in.n", "-2").requirePath("/")
	expect.Equal(t, "the input", string(e.TakeJob("buyer").Input), `{"n":-2,"parts":[1,{"a":null}],"thing":"Desk"}`)
}
