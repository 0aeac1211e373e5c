//go:build browser

package browser

import (
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// openSiblingTab opens address in a new tab of the same browser.
func (b *tab) openSiblingTab(address string) (sibling *tab, closeTab func()) {
	b.t.Helper()
	ctx, closeTab := chromedp.NewContext(b.ctx)
	b.t.Cleanup(closeTab)
	sibling = &tab{t: b.t, ctx: ctx, baseURL: b.baseURL}
	sibling.openPage(address)
	return sibling, closeTab
}

func (b *tab) typePurchase(thing, price string) {
	b.t.Helper()
	b.typeKeys("in.thing", thing)
	b.typeKeys("in.price", price)
}

func TestBackAfterSendDoesNotRefillUnderNewKey(t *testing.T) {
	_, b := startAsManager(t)
	b.openPage(buyForm)
	b.typePurchase("Pen", "5")
	sentKey := b.runAction(chromedp.Evaluate[string]("document.querySelector('[name=key]').value"))
	b.clickAndWait("#send")
	b.goBack()
	b.waitUntil("document.getElementById('send')")
	price := b.runAction(chromedp.Evaluate[string]("document.getElementById('in.price').value"))
	// A page from the back/forward cache has its values, and must then have their key too.
	if price != "" {
		expect.Equal(t, "key", b.runAction(chromedp.Evaluate[string]("document.querySelector('[name=key]').value")), sentKey)
	}
}

func TestDraftKeepsKeyAcrossFieldsChange(t *testing.T) {
	e, n, b := startBehindProxy(t)
	b.signIn(n.rewriteURL(issueLink(e, "manager")))
	b.openPage(buyForm)
	b.typePurchase("Pen", "5")
	n.loseResponses.Store(true)
	b.clickAndWait("#send")
	n.loseResponses.Store(false)
	const thingRow = "| thing | buy | text | request |\n"
	e.ApplyOrg(servertest.EditOrgFile(t, e.Org, buyerPolicy, thingRow, thingRow+"| colour | buy | text | request, optional |\n"))
	b.openPage(buyForm)
	b.waitForValue("in.price", "5")
	b.clickAndWait("#send")
	b.waitForText("You had already sent this request")
	completeNextJob(e, `{"thing":"Pen","price":5}`)
	e.RequireNoJob("buyer")
}

func TestEditDraftIsNotRestoredIntoChangedInput(t *testing.T) {
	e, b := startAsManager(t)
	e.ApplyOrg(servertest.EditOrgFile(t, e.Org, buyerPolicy, "always | approve: manager", "always | approve: manager and director"))
	const (
		prefix = `{"count":1,"rush":false,"size":"small","day":"2030-01-01","moment":"2030-01-01T00:00:00Z","receiver":"audit","marks":[],"lines":[`
		suffix = `{"name":"B","price":200},{"name":"C","price":300}]}`
	)
	d := e.Delegate("clerk", "buyer", "order", prefix+`{"name":"A","price":100},`+suffix)
	b.openPage("/asks/" + e.WaitForAsk("manager", d).ID + "?edit=1")
	b.typeKeys("in.lines.1.price", "5")
	b.typeKeys("reason", "Checked")
	e.AnswerAsk("director", d, schemas.Reply{Decision: schemas.Approve, Input: []byte(prefix + suffix)})
	b.waitForText("Open the new ask")
	b.clickAndWait("a.primary")
	b.waitForText("your unsent edit was not restored")
	b.waitForValue("reason", "Checked")
	b.clickAndWait("#approve")
	completeNextJob(e, prefix+suffix)
}

func TestEachTabKeepsItsOwnDraft(t *testing.T) {
	e, first := startAsManager(t)
	first.openPage(buyForm)
	first.typePurchase("Pen", "10")
	second, _ := first.openSiblingTab(buyForm)
	second.waitForValue("in.price", "")
	second.typePurchase("Ink", "20")
	first.openPage(buyForm)
	first.waitForValue("in.price", "10")
	first.sendRestoredForm("send")
	completeNextJob(e, `{"thing":"Pen","price":10}`)
	second.openPage(buyForm)
	second.waitForValue("in.price", "20")
	second.sendRestoredForm("send")
	completeNextJob(e, `{"thing":"Ink","price":20}`)
}

func TestDraftOfClosedTabIsAdoptedUntilSignOut(t *testing.T) {
	_, first := startAsManager(t)
	second, closeSecond := first.openSiblingTab(buyForm)
	second.typePurchase("Ink", "20")
	closeSecond()
	servertest.WaitUntil(t, "the closed tab's lock is released", func() bool {
		return first.runAction(chromedp.Evaluate[bool]("navigator.locks.query().then(({held}) => !held.length)", chromedp.EvalAwaitPromise))
	})
	first.openPage(buyForm)
	first.waitForValue("in.price", "20")

	third, _ := first.openSiblingTab("/account")
	third.clickAndWait("#signout")
	first.waitUntil("sessionStorage.length + localStorage.length == 0")
}
