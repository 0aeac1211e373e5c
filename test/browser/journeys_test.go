//go:build browser

package browser

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway/console"
)

var (
	markupText = `"'></textarea><img src=/x onerror="window.hacked=1"><script>window.hacked=1</script>{{.}} ` + "\u202eevil\u200b " + strings.Repeat("W", 90)
	// escapedMarkupText is a part of markupText, as a page must display it.
	escapedMarkupText = "<script>window.hacked=1</script>{{.}} ‹U+202E›evil‹U+200B›"
)

func readShopOrg(t *testing.T) policy.Files {
	files, err := policy.ReadDir("../console/testdata/org")
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func startAsManager(t *testing.T) (*servertest.Env, *tab) {
	e := servertest.New(t, readShopOrg(t))
	link, err := e.ClientFor(schemas.Operator).IssueSignInLink(t.Context(), "manager", schemas.Duration(time.Hour))
	e.RequireNoError(err)
	b := newTab(t, e.HTTPURL)
	b.signIn(link.URL)
	return e, b
}

func quoteJSON(e *servertest.Env, text string) string {
	json, err := schemas.Marshal(text)
	e.RequireNoError(err)
	return string(json)
}

func requestPurchase(e *servertest.Env) *schemas.Delegation {
	return e.Delegate("clerk", "buyer", "buy", `{"thing":`+quoteJSON(e, markupText)+`,"price":1000}`,
		func(r *schemas.Request) { r.Task, r.Resources = markupText, []string{markupText} })
}

// tabTo moves the focus with the keyboard alone.
func (b *tab) tabTo(selector string) {
	b.t.Helper()
	for range 30 {
		b.runActions(chromedp.KeyEvent(kb.Tab))
		if b.runAction(chromedp.Evaluate[bool](fmt.Sprintf("document.activeElement.matches(%q)", selector))) {
			return
		}
	}
	b.t.Fatalf("the keyboard cannot reach %s", selector)
}

func TestAskPageWorksOnPhone(t *testing.T) {
	e, b := startAsManager(t)
	b.setViewport(phone, "light")
	b.waitForText("Nothing waits for you")
	d := requestPurchase(e)
	b.waitForText("clerk asks buyer for buy")
	b.waitUntil("document.getElementById('status').textContent.includes('Waiting for you: 1')")
	b.checkPage()
	b.clickAndWait("#asks a")
	b.waitForText(escapedMarkupText)
	b.waitUntil("document.getElementById('approve').getBoundingClientRect().bottom <= innerHeight")
	b.checkPage()

	b.clickAndWait("#edit")
	b.checkPage()
	b.setValue("in.price", "1250.50")
	b.setValue("reason", markupText)
	b.clickAndWait("#approve")
	b.waitForText("Your approval is on record")
	job := e.TakeJob("buyer")
	expect.Equal(t, "the input", string(job.Input), `{"thing":`+quoteJSON(e, markupText)+`,"price":1250.50}`)

	_, err := e.ClientFor("buyer").Progress(t.Context(), job, markupText)
	e.RequireNoError(err)
	e.CompleteJob(job, `{"receipt":`+quoteJSON(e, markupText)+`}`)
	b.waitForText("held for your review")
	b.clickAndWait("#asks a")
	b.checkPage()
	b.setValue("reason", markupText)
	b.clickAndWait("#revise")
	job = e.TakeJob("buyer")
	expect.Equal(t, "the feedback", job.Feedback, markupText)
	b.openPage("/delegations/" + d.ID)
	e.CompleteJob(job, `{"receipt":"R-77"}`)
	b.waitForText("R-77")
	b.checkPage()

	requestPurchase(e)
	b.openPage("/")
	b.clickAndWait("#asks a")
	b.clickAndWait("button[value=spare]")
	e.TakeJob("spare")
}

func TestAskPageWorksByKeyboard(t *testing.T) {
	e, b := startAsManager(t)
	d := requestPurchase(e)
	b.waitForText("clerk asks buyer")
	b.tabTo("#asks a")
	second := requestPurchase(e)
	b.waitForText("Waiting for you: 2")
	// The live update must have kept the focus.
	b.runAndWaitForNavigation(chromedp.KeyEvent(kb.Enter))
	b.tabTo("#reason")
	b.runActions(chromedp.KeyEvent("No"))
	b.tabTo("#reject")
	b.runAndWaitForNavigation(chromedp.KeyEvent(kb.Enter))
	e.WaitForState(d, schemas.Denied)

	b.clickAndWait("#asks a")
	e.AnswerAsk("manager", second, schemas.Reply{Decision: schemas.Approve, Reason: markupText})
	b.waitForText("This ask no longer waits for you")
	b.waitForText(escapedMarkupText)
	b.waitUntil("!document.getElementById('approve')")
	b.checkPage()

	_, err := e.ClientFor(schemas.Operator).RevokeToken(t.Context(), "manager")
	e.RequireNoError(err)
	b.waitUntil("location.pathname == '/signin'")
}

func TestRequestAgentAndAuditPagesWork(t *testing.T) {
	e, b := startAsManager(t)
	b.openPage("/delegations/new?to=buyer&skill=order")
	for name, text := range map[string]string{
		"in.count": "2", "in.size": "large", "in.day": "2027-01-31", "in.moment": "2027-01-31T09:00", "in.receiver": "lead", "in.remark": markupText,
		"in.marks": "a\nb", "in.lines.0.name": markupText, "in.lines.0.price": "0.10", "task": markupText,
	} {
		b.setValue(name, text)
	}
	b.clickAndWait("button[name=more]")
	b.setValue("in.lines.1.name", "Lamp")
	b.setValue("in.lines.1.price", "5")
	b.checkPage()
	b.clickAndWait("#send")
	b.waitForText("Lamp")
	b.waitForText("31 Jan 2027, 09:00")
	b.checkPage()
	b.runActions(chromedp.Click(chromedp.CSS("summary")))
	b.setValue("reason", markupText)
	b.clickAndWait("#cancel")
	b.openPage("/reports")
	b.waitForText("Cancelled")
	b.checkPage()

	b.openPage("/organisation")
	e.Delegate("clerk", "buyer", "buy", `{"thing":"Pen","price":1}`)
	b.waitForText("0 of 2 running, 1 queued")
	b.clickAndWait(".wide-only a[href$=buyer] rect")
	b.setValue("in.thing", markupText)
	b.setValue("in.price", "5000")
	b.clickAndWait("#explain")
	b.waitForText("Needs approval")
	b.checkPage()
	b.clickAndWait("#pause")
	e.RequireNoJob("buyer")

	b.openPage("/audit?agent=buyer")
	b.setValue("note", markupText)
	b.clickAndWait("#sign")
	b.waitForText(escapedMarkupText)
	b.checkPage()
}

func TestOIDCSignInReturnsToAskPage(t *testing.T) {
	provider, err := mockoidc.Run()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = provider.Shutdown() })
	provider.QueueUser(&mockoidc.MockUser{Subject: "1", Email: "manager@example.com", EmailVerified: true})
	n, err := app.StartAll(t.Context(), app.Config{
		DataDir: t.TempDir(), Org: readShopOrg(t), NATSListen: "127.0.0.1:0", HTTPListen: "127.0.0.1:0",
		Console: console.Config{OIDC: console.OIDC{Issuer: provider.Issuer(), ClientID: provider.ClientID, Secret: provider.ClientSecret}},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = n.Close() })
	e, b := servertest.Attach(t, n.DataDir), newTab(t, n.HTTPURL())
	d := requestPurchase(e)
	b.openPage("/asks/" + e.WaitForAsk("manager", d).ID)
	b.clickAndWait("a[href='/signin/oidc']")
	b.waitForText("Why you are asked")
	b.clickAndWait("#approve")
	e.WaitForState(d, schemas.Queued)
}
