package console

import (
	"encoding/csv"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestRequestFormSubmitsDelegation(t *testing.T) {
	e := startServer(t)
	b := signIn(e, "manager")
	b.getPage("/delegations/new").requireText("buyer", "Buy one thing")
	form := b.getPage("/delegations/new?to=buyer&skill=buy")
	form = form.submitForm("/delegations/new", "in.thing", "Desk", "in.price", "-1").requireStatus(http.StatusBadRequest).requireText("cannot be negative")
	b.getPage("/delegations").requireText("No delegations found")
	for range 2 {
		form.submitForm("/delegations/new", "in.price", "99.90", "urgency", "high", "task", "For the hall").requireText("Manager asks buyer for buy")
	}
	job := e.TakeJob("buyer")
	expect.Equal(t, "the input", string(job.Input), `{"thing":"Desk","price":99.90}`)
	expect.Equal(t, "the requester", job.From, "manager")
	expect.Equal(t, "the urgency", job.Urgency, schemas.UrgencyHigh)
	expect.Equal(t, "the task", job.Task, "For the hall")
	e.RequireNoJob("buyer")
	signIn(e, "lead").getPage("/delegations/new?to=buyer&skill=buy").requireText("There is no agent that you may ask")
}

func TestDelegationPagesSearchShowTreeAndCancel(t *testing.T) {
	e := startServer(t)
	b, parent := signIn(e, "manager"), requestPurchase(e, "1")
	e.TakeJob("buyer")
	child := e.Delegate("buyer", "courier", "deliver", `{}`, func(r *schemas.Request) { r.Parent = parent.ID })
	for _, search := range []string{"q=Deliver", "q=courier", "to=courier", "state=queued"} {
		expect.Contains(t, b.getPage("/delegations?"+search).requireAbsent(parent.ID).html, child.ID)
	}
	b.getPage("/delegations?until=2020-01-01").requireText("No delegations found")
	b.getPage("/delegations?q="+child.ID).requirePath("/delegations/"+child.ID).requireText("Tree buyer buy Running", "courier deliver Queued Waits for: courier to take it")
	path := "/delegations/" + parent.ID
	b.getPage(path).requireText("Taken up buyer").submitForm(path + "/cancel").requirePath(path).requireText("Cancelled")
	e.WaitForState(child, schemas.Cancelled)
}

func TestListsArePaginated(t *testing.T) {
	e := startServer(t)
	for range 51 {
		requestPurchase(e, "1000")
	}
	b := signIn(e, "manager")
	for _, path := range []string{"/", "/delegations"} {
		seen := map[string]bool{}
		for range 2 {
			p := b.getPage(path)
			for _, item := range regexp.MustCompile(`<li><a href="([^"]+)"`).FindAllStringSubmatch(p.html, -1) {
				seen[item[1]] = true
			}
			if next := regexp.MustCompile(`href="([^"]+)" rel="next"`).FindStringSubmatch(p.html); next != nil {
				path = html.UnescapeString(next[1])
			}
		}
		expect.Equal(t, "the items of two pages up to "+path, len(seen), 51)
	}
}

func TestAgentPageExplainsAndPauses(t *testing.T) {
	e := startServer(t)
	const path = "/organisation/buyer"
	b := signIn(e, "manager")
	requestPurchase(e, "1")
	e.TakeJob("buyer")
	b.getPage("/organisation").requireText("1 of 2 running, 0 queued", "clerk Lead buyer, spare, courier")
	agent := b.getPage(path).requireText("Guidance Not enforced Buyer Prefer local suppliers. <script>", "buy Enforced", "price money TRY", "Dear price >= 1000 TRY")
	before := len(e.ReadEvents())
	agent.submitForm(path+"?", "in.thing", "Desk", "in.price", "100000").requireText("Needs approval : Manager, Director", "price = 100,000 TRY")
	agent.submitForm(path+"?", "in.price", "1").requireText("Invalid")
	expect.Equal(t, "the event count after two dry runs", len(e.ReadEvents()), before)
	paused := agent.submitForm(path + "/pause").requireText("Paused")
	requestPurchase(e, "1")
	e.RequireNoJob("buyer")
	paused.submitForm(path+"/pause", "resume", "1").requireAbsent("Paused")
	e.TakeJob("buyer")
}

func TestReportsAndAuditPagesShowAndExport(t *testing.T) {
	e := startServer(t)
	d := requestPurchase(e, "2000")
	approveAndComplete(e, d)
	_, err := e.ClientFor("clerk").AddReportSummary(t.Context(), d.ID, "The desk is on its way.")
	e.RequireNoError(err)
	signIn(e, "lead").getPage("/reports").requireText("The desk is on its way.", "receipt R-77")

	b := signIn(e, "manager")
	b.getPage("/reports").requireText("No reports yet")
	b.getPage("/audit?agent=buyer").requireText("Closed delegations 1", "Median wait for people", "As worker: 1.").
		submitForm("/audit/sign", "note", "All in order").requireText("Your sign-off is on record", "All in order")
	signIn(e, "director").getPage("/audit?agent=buyer").requireText("All in order").requireAbsent("/audit/sign", "/audit/export")

	rows, err := csv.NewReader(strings.NewReader(b.getPage("/audit/log.csv?agent=buyer").html)).ReadAll()
	e.RequireNoError(err)
	expect.Equal(t, "the CSV row count", len(rows), 2)
	expect.Equal(t, "the delegation in the CSV", rows[1][1], d.ID)
	trailExport := signIn(e, "audit").getPage("/audit").submitForm("/audit/export")
	delegationExport := b.getPage("/delegations/"+d.ID).submitForm("/audit/export", "delegation", d.ID)
	for _, export := range []*page{trailExport, delegationExport} {
		expect.Contains(t, export.html, "R-77")
		expect.Contains(t, export.headers.Get("Content-Disposition"), "attachment")
	}
}
