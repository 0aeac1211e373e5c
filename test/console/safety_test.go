package console

import (
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestConsoleRefusesCrossSiteForms(t *testing.T) {
	e := startServer(t)
	d := requestPurchase(e, "1000")
	path, b := "/asks/"+e.WaitForAsk("manager", d).ID, signIn(e, "manager")
	ask := b.getPage(path)
	_, others := signIn(e, "manager").getPage(path).findForm(path)
	for _, token := range []string{"", others.Get("token")} {
		ask.submitForm(path, "decision", "approve", "token", token).requireStatus(http.StatusForbidden)
	}
	unused := b.getPage(issueLink(e, "lead"))
	for name, value := range map[string]string{"Sec-Fetch-Site": "same-site", "Origin": "http://127.0.0.1:1"} {
		b.header = http.Header{name: {value}}
		ask.submitForm(path, "decision", "approve").requireStatus(http.StatusForbidden)
		unused.submitForm("/signin").requireStatus(http.StatusForbidden)
	}
	e.WaitForAsk("manager", d)
	b.header = http.Header{"Sec-Fetch-Site": {"same-origin"}}
	ask.submitForm(path, "decision", "approve").requirePath("/")
	e.WaitForState(d, schemas.Queued)
}

var linkPattern = regexp.MustCompile(`(?:href|action|src)="(/[^"#]*)`)

// crawlPages calls visit for every link, asset and form action that is reachable from the inbox by GET.
func crawlPages(b *browser, visit func(*page)) {
	b.T.Helper()
	const maxPages = 200
	queue, seen := []string{"/"}, map[string]bool{"/": true}
	for ; len(queue) > 0 && len(seen) < maxPages; queue = queue[1:] {
		p := b.getPage(queue[0])
		visit(p)
		for _, match := range linkPattern.FindAllStringSubmatch(p.html, -1) {
			if address := html.UnescapeString(match[1]); !seen[address] {
				seen[address], queue = true, append(queue, address)
			}
		}
	}
	if len(seen) < 20 || len(queue) > 0 {
		b.T.Fatalf("the crawl found %d URLs, expected at least 20, and left %d unvisited", len(seen), len(queue))
	}
}

// approveAndComplete approves and completes a purchase, and waits for its report.
func approveAndComplete(e *servertest.Env, d *schemas.Delegation) {
	e.T.Helper()
	e.ApproveAsk("manager", d)
	e.CompleteJob(e.TakeJob("buyer"), `{"receipt":"R-77"}`)
	servertest.WaitUntil(e.T, "it is reported", func() bool { return e.GetDelegation("clerk", d.ID).Report != nil })
}

func TestConsoleGETWritesNoEvents(t *testing.T) {
	e := startServer(t)
	approveAndComplete(e, requestPurchase(e, "2000"))
	path, b := "/asks/"+e.WaitForAsk("manager", requestPurchase(e, "1000")).ID, signIn(e, "manager")
	_, form := b.getPage(path).findForm(path)
	form.Set("decision", "approve")
	before := len(e.ReadEvents())
	crawlPages(b, func(p *page) {
		policy := p.headers.Get("Content-Security-Policy")
		expect.Contains(t, policy, "default-src 'none'", "frame-ancestors 'none'")
		expect.NotContains(t, policy, "unsafe")
		if p.status >= 500 {
			t.Errorf("GET %s returned %d", p.url, p.status)
		}
		b.getPage(p.url.Path + "?" + form.Encode())
	})
	expect.Equal(t, "the event count", len(e.ReadEvents()), before)
}

func TestConsoleEscapesAgentText(t *testing.T) {
	e := startServer(t)
	const markup = `</textarea>\"><script>x</script>\u202e\u200b\u3164\ufe0f\udb40\udc41\u001b`
	input := `{"thing":"` + markup + `","price":1000}`
	task := func(r *schemas.Request) { r.Task, r.Resources = "<script>\u202e", []string{"<script>\u202e"} }
	approveAndComplete(e, e.Delegate("clerk", "buyer", "buy", input, task))
	ask := e.WaitForAsk("manager", e.Delegate("clerk", "buyer", "buy", input, task))
	e.Delegate("clerk", "buyer", "<script>\u202e", `{"`+markup+`":[{"`+markup+`":null}],"a":1,"a":2}`)
	e.Delegate("clerk", "<script>\u202e", "buy", `{}`)
	e.WaitForAsk("director", e.Delegate("clerk", "buyer", "unlisted", `{"`+markup+`":[{"`+markup+`":null}]}`))

	for _, person := range []string{"manager", "director"} {
		b := signIn(e, person)
		crawlPages(b, func(p *page) {
			if strings.HasPrefix(p.headers.Get("Content-Type"), "text/html") {
				p.requireAbsent("<script>", "\u202e", "\u200b", "\u3164", "\ufe0f", "\U000e0041", "\x1b", `href="javascript`, "ZgotmplZ")
			}
		})
	}
	signIn(e, "manager").getPage("/asks/" + ask.ID).requireText(`"><script>x</script> ‹U+202E› ‹U+200B› ‹U+3164› ‹U+FE0F› ‹U+E0041› ‹U+001B›`)
}

func TestConsoleEnforcesAccessLevels(t *testing.T) {
	e := startServer(t)
	closed := requestPurchase(e, "2000")
	approveAndComplete(e, closed)
	inReview := requestPurchase(e, "1")
	e.CompleteJob(e.TakeJob("buyer"), `{"receipt":"unreviewed"}`)
	path := "/asks/" + e.WaitForAsk("manager", inReview).ID
	signIn(e, "manager").getPage(path).requireText("unreviewed")

	stranger := signIn(e, "stranger")
	stranger.getPage(path).requireStatus(http.StatusNotFound)
	stranger.getPage("/delegations/" + inReview.ID).requireStatus(http.StatusNotFound)
	stranger.getPage("/delegations?q=" + inReview.ID).requireText("No delegations found")
	stranger.getPage("/audit?agent=buyer").requireAbsent(closed.ID, "Closed delegations", "Observer")
	stranger.getPage("/audit/log.csv").requireAbsent(closed.ID)
	stranger.getPage("/organisation/buyer").requireAbsent("Dear", "local", "/pause")
	_, form := stranger.getPage("/account").findForm("/signout")
	form.Set("key", "k")
	form.Set("decision", "approve")
	for _, action := range []string{path, "/organisation/buyer/pause", "/organisation/buyer", "/delegations/" + inReview.ID + "/cancel", "/audit/export"} {
		status := stranger.sendRequest(http.MethodPost, action, form).status
		if status != http.StatusForbidden && status != http.StatusNotFound {
			t.Errorf("POST %s returned %d, expected 403 or 404", action, status)
		}
	}

	lead := signIn(e, "lead")
	lead.getPage(path).requireText("It waits for Manager")
	crawlPages(lead, func(p *page) { p.requireAbsent("unreviewed") })
	lead.getPage("/delegations/" + inReview.ID).requireAbsent("/audit/export")
	_, form = lead.getPage("/account").findForm("/signout")
	form.Set("delegation", inReview.ID)
	lead.sendRequest(http.MethodPost, "/audit/export", form).requireStatus(http.StatusForbidden).requireAbsent("unreviewed")
	e.WaitForAsk("manager", inReview)
}
