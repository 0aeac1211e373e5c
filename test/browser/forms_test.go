//go:build browser

package browser

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

const (
	buyerPolicy = "agents/buyer/policy.md"
	buyForm     = "/delegations/new?to=buyer&skill=buy"
)

// typeKeys replaces a control's text, with one key event for each character.
func (b *tab) typeKeys(name, text string) {
	b.t.Helper()
	b.runAction(chromedp.Evaluate[bool](fmt.Sprintf("{ const c = document.getElementById(%q); c.focus(); c.select() } true", name)))
	b.runActions(chromedp.KeyEvent(kb.Backspace + text))
}

func (b *tab) waitForValue(name, expected string) {
	b.t.Helper()
	b.waitUntil(fmt.Sprintf("document.getElementById(%q)?.value == %q", name, expected))
}

// goBack returns from the error page of the browser.
func (b *tab) goBack() {
	b.t.Helper()
	b.runAction(chromedp.Evaluate[bool]("setTimeout(() => history.back()); true"))
	b.waitUntil("location.protocol == 'http:'")
}

// sendRestoredForm presses a button by script, because chromedp's selectors hang in a page from the back/forward cache.
func (b *tab) sendRestoredForm(buttonID string) {
	b.t.Helper()
	b.runAction(chromedp.Evaluate[bool](fmt.Sprintf("window.isPreviousPage = true; setTimeout(() => document.getElementById(%q).click()); true", buttonID)))
	b.waitUntil("!window.isPreviousPage")
}

// tapTwice taps a button, and taps it again after the console has processed the form but before its response arrives.
func (b *tab) tapTwice(n *faultProxy, selector string) {
	b.t.Helper()
	point := b.runAction(chromedp.Evaluate[[]float64](fmt.Sprintf(
		"{ window.isPreviousPage = true; const r = document.querySelector(%q).getBoundingClientRect(); [r.x + r.width/2, r.y + r.height/2] }", selector)))
	delayedBefore := n.delayedCount.Load()
	n.delayNext.Store(true)
	b.runActions(chromedp.MouseClickXY(point[0], point[1]))
	servertest.WaitUntil(b.t, "the first tap is processed", func() bool { return n.delayedCount.Load() > delayedBefore })
	b.runActions(chromedp.MouseClickXY(point[0], point[1]))
	b.waitUntil("!window.isPreviousPage")
}

func issueLink(e *servertest.Env, person string) string {
	link, err := e.ClientFor(schemas.Operator).IssueSignInLink(e.T.Context(), person, schemas.Duration(time.Hour))
	e.RequireNoError(err)
	return link.URL
}

func startBehindProxy(t *testing.T) (*servertest.Env, *faultProxy, *tab) {
	e := servertest.New(t, readShopOrg(t))
	n := newFaultProxy(t, e)
	return e, n, newTab(t, n.url)
}

func requestDesk(e *servertest.Env) *schemas.Delegation {
	return e.Delegate("clerk", "buyer", "buy", `{"thing":"Desk","price":9000}`)
}

// completeNextJob checks the input of the buyer's next job, and frees its slot.
func completeNextJob(e *servertest.Env, expectedInput string) {
	e.T.Helper()
	job := e.TakeJob("buyer")
	expect.Equal(e.T, "input", string(job.Input), expectedInput)
	e.CompleteJob(job, `{"receipt":"R-77"}`)
}

func TestFormParsesTypedNumbersInBothLanguages(t *testing.T) {
	e, b := startAsManager(t)
	b.setViewport(phone, "light")
	for _, c := range []struct{ language, foreign, foreignHint, ambiguousHint, native, sent string }{
		{"en", "1500,50", "Did you mean 1500.50?", "Type 1500 or 1.5.", "1500.50", "price: 1,500.50 TRY"},
		{"tr", "1500.50", "1500,50 mi demek istediniz?", "1500 ya da 1,5 yazın.", "1500,50", "price: 1.500,50 TRY"},
	} {
		b.openPage("/account")
		b.clickAndWait("button[value=" + c.language + "]")
		b.openPage("/asks/" + e.WaitForAsk("manager", requestDesk(e)).ID + "?edit=1")
		for text, hint := range map[string]string{c.foreign: c.foreignHint, "1.500": c.ambiguousHint} {
			b.typeKeys("in.price", text)
			b.clickAndWait("#approve")
			b.waitForText(hint)
			b.waitForValue("in.price", text)
		}
		b.checkPage()
		b.typeKeys("in.price", c.native)
		b.clickAndWait("#approve")
		b.waitForText(c.sent)
		b.checkPage()
		completeNextJob(e, `{"thing":"Desk","price":1500.50}`)

		b.openPage(buyForm)
		b.waitForValue("in.price", "")
		b.typeKeys("in.thing", "Pen")
		b.typeKeys("in.price", c.native[2:])
		b.clickAndWait("#send")
		completeNextJob(e, `{"thing":"Pen","price":0.50}`)
	}
}

func TestFormsAreIdempotentUnderDoubleTap(t *testing.T) {
	e, n, b := startBehindProxy(t)
	b.openPage("/asks/" + e.WaitForAsk("manager", requestDesk(e)).ID)
	b.openPage(n.rewriteURL(issueLink(e, "manager")))
	b.tapTwice(n, "button.primary")
	b.waitForText("Why you are asked")

	b.clickAndWait("#edit")
	b.typeKeys("in.price", "400")
	b.tapTwice(n, "#approve")
	b.waitForText("You had already answered from this page")
	b.waitForText("400 TRY")
	b.checkPage()
	completeNextJob(e, `{"thing":"Desk","price":400}`)

	b.openPage(buyForm)
	b.typeKeys("in.thing", "Pen")
	b.typeKeys("in.price", "5")
	b.tapTwice(n, "#send")
	b.waitForText("No second one was made")
	completeNextJob(e, `{"thing":"Pen","price":5}`)
	e.RequireNoJob("buyer")
}

func TestDraftSurvivesBackNavigation(t *testing.T) {
	e, n, b := startBehindProxy(t)
	b.signIn(n.rewriteURL(issueLink(e, "manager")))
	b.openPage("/asks/" + e.WaitForAsk("manager", requestDesk(e)).ID)
	b.typeKeys("reason", "Too dear")
	b.clickAndWait("#edit")
	b.waitForValue("reason", "Too dear")
	b.typeKeys("in.price", "1")
	b.clickAndWait("#discard")
	b.clickAndWait("#edit")
	b.waitForValue("in.price", "9000")
	b.typeKeys("in.price", "400")
	n.offline.Store(true)
	b.clickAndWait("#approve")
	n.offline.Store(false)
	b.goBack()
	b.waitForValue("in.price", "400")
	b.waitForValue("reason", "Too dear")
	// The page before has the original amount, and must not offer to approve it.
	b.runAction(chromedp.Evaluate[bool]("window.isPreviousPage = true; setTimeout(() => history.back()); true"))
	b.waitUntil("!window.isPreviousPage && document.getElementById('in.price')?.value == '400'")
	b.sendRestoredForm("approve")
	completeNextJob(e, `{"thing":"Desk","price":400}`)

	b.openPage(buyForm)
	b.typeKeys("in.thing", "Pen")
	b.typeKeys("in.price", "5")
	n.loseResponses.Store(true)
	b.clickAndWait("#send")
	n.loseResponses.Store(false)
	b.goBack()
	b.waitForValue("in.price", "5")
	b.sendRestoredForm("send")
	b.waitForText("No second one was made")
	completeNextJob(e, `{"thing":"Pen","price":5}`)
	e.RequireNoJob("buyer")
}

func TestDraftSurvivesSessionEnd(t *testing.T) {
	e, b := startAsManager(t)
	b.openPage("/delegations/new?to=buyer&skill=order")
	b.typeKeys("in.lines.0.name", "Desk")
	b.clickAndWait("button[name=more]")
	b.typeKeys("in.lines.1.name", "Lamp")
	b.openPage("/asks/" + e.WaitForAsk("manager", requestDesk(e)).ID + "?edit=1")
	b.typeKeys("in.price", "400")
	_, err := e.ClientFor(schemas.Operator).RevokeToken(t.Context(), "manager")
	e.RequireNoError(err)
	b.waitUntil("location.pathname == '/signin'")
	b.signIn(issueLink(e, "manager"))
	b.waitForValue("in.price", "400")
	b.waitForText("has been restored")
	b.openPage("/delegations/new?to=buyer&skill=order")
	b.waitForValue("in.lines.1.name", "Lamp")
	b.checkPage()

	b.openPage("/account")
	b.clickAndWait("#signout")
	b.waitUntil("localStorage.length == 0")
}

func TestFormDetectsPolicyChange(t *testing.T) {
	e, b := startAsManager(t)
	const thingRow, priceRow = "| thing | buy | text | request |\n", "| price | buy | money TRY | request |\n"
	b.openPage(buyForm)
	b.typeKeys("in.thing", "12")
	b.typeKeys("in.price", "34")
	swapped := servertest.EditOrgFile(t, e.Org, buyerPolicy, thingRow+priceRow, priceRow+thingRow)
	e.ApplyOrg(swapped)
	b.clickAndWait("#send")
	b.waitForText("The policy changed")
	b.checkPage()
	b.clickAndWait("#send")
	completeNextJob(e, `{"price":34,"thing":"12"}`)

	b.openPage("/asks/" + e.WaitForAsk("manager", requestDesk(e)).ID + "?edit=1")
	b.typeKeys("in.price", "400")
	e.ApplyOrg(servertest.EditOrgFile(t, swapped, buyerPolicy, thingRow, thingRow+"| colour | buy | text | request, optional |\n"))
	b.waitForValue("in.colour", "")
	b.waitForText("This page has changed")
	b.waitForValue("in.price", "400")
	b.checkPage()
}
