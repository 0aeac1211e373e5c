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

const (
	buyerPolicy = "agents/buyer/policy.md"
	requestPath = "/delegations/new"
	buyForm     = requestPath + "?to=buyer&skill=buy"
)

// getControl returns the value of one control of the form whose action starts with path.
func (p *page) getControl(path, name string) string {
	p.T.Helper()
	_, values := p.findForm(path)
	return values.Get(name)
}

func changeCurrency(e *servertest.Env, currency string) {
	e.T.Helper()
	files := maps.Clone(e.Org)
	files[buyerPolicy] = strings.ReplaceAll(files[buyerPolicy], "TRY", currency)
	e.ApplyOrg(files)
}

func TestFormParsesAmountInPageLanguage(t *testing.T) {
	e := startServer(t)
	b := signIn(e, "manager")
	path := "/asks/" + e.WaitForAsk("manager", requestPurchase(e, "2000.5")).ID
	b.getPage(path+"?edit=1").submitForm(path, "in.price", "1500,50").requireStatus(http.StatusBadRequest).requireText("Did you mean 1500.50?")

	b.header.Set("Accept-Language", "tr")
	form := b.getPage(path + "?edit=1")
	expect.Equal(t, "in.price", form.getControl(path, "in.price"), "2000,5")
	form = form.submitForm(path, "in.price", "1.500").requireStatus(http.StatusBadRequest).requireText("1500 ya da 1,5 yazın")
	expect.Equal(t, "in.price", form.getControl(path, "in.price"), "1.500")

	// Another tab switches to English before the Turkish form is sent.
	b.getPage("/account").submitForm("/preferences", "language", "en")
	form.submitForm(path, "in.price", "1500,50").requirePath("/").requireText("You sent: price: 1.500,50 TRY").requireAbsent("thing:")
	expect.Equal(t, "input", string(e.TakeJob("buyer").Input), `{"thing":"Desk","price":1500.50}`)
}

func TestPagesUseDelegationPolicyVersion(t *testing.T) {
	e := startServer(t)
	closed := requestPurchase(e, "1200")
	approveAndComplete(e, closed)
	inReview := requestPurchase(e, "12")
	e.CompleteJob(e.TakeJob("buyer"), `{"receipt":"long receipt"}`)
	e.WaitForAsk("manager", inReview)
	changeCurrency(e, "USD")
	requestPurchase(e, "7")

	b := signIn(e, "manager")
	b.getPage("/delegations/" + closed.ID).requireText("1,200 TRY").requireAbsent("USD")
	b.getPage("/delegations").requireText("1,200 TRY", "12 TRY", "7 USD")
	b.getPage("/").requireText("12 TRY")
	b.getPage("/asks/" + e.WaitForAsk("manager", inReview).ID).requireText("12 TRY")

	withoutBuyer := servertest.EditOrgFile(t, e.Org, "org.yaml", "[buyer, spare,", "[spare,", "  buyer:   {responsible_id: manager, delegates_to: [courier]}\n", "")
	delete(withoutBuyer, buyerPolicy)
	e.ApplyOrg(withoutBuyer)
	e.Restart()
	signIn(e, "audit").getPage("/delegations/" + closed.ID).requireText("1,200 TRY")
}

func TestFormDetectsPolicyChange(t *testing.T) {
	e := startServer(t)
	b := signIn(e, "manager")
	const thingRow, priceRow = "| thing | buy | text | request |\n", "| price | buy | money TRY | request |\n"
	form := b.getPage(buyForm)
	e.ApplyOrg(servertest.EditOrgFile(t, e.Org, buyerPolicy, thingRow+priceRow, priceRow+thingRow))
	form = form.submitForm(requestPath, "in.thing", "12", "in.price", "34").requireStatus(http.StatusConflict).requireText("The policy changed")
	e.RequireNoJob("buyer")
	form.submitForm(requestPath).requireText("Your request is on record")
	expect.Equal(t, "input", string(e.TakeJob("buyer").Input), `{"price":34,"thing":"12"}`)

	d := requestPurchase(e, "5000")
	path := "/asks/" + e.WaitForAsk("manager", d).ID
	ask, edit := b.getPage(path), b.getPage(path+"?edit=1")
	e.ApplyOrg(servertest.EditOrgFile(t, e.Org, buyerPolicy, thingRow, thingRow+"| colour | buy | text | request, optional |\n"))
	ask.submitForm(path, "decision", "approve").requireStatus(http.StatusConflict)
	edit.submitForm(path, "in.price", "4000").requireStatus(http.StatusConflict)
	expect.Equal(t, "state", e.GetDelegation("clerk", d.ID).State, schemas.AwaitingApproval)
}

func TestAskFormKeepsReasonAcrossEditAndDiscard(t *testing.T) {
	e := startServer(t)
	path := "/asks/" + e.WaitForAsk("manager", requestPurchase(e, "2000")).ID
	edit := signIn(e, "manager").getPage(path)
	_, values := edit.findForm(path)
	values.Set("reason", "Too dear")
	values.Set("show", "edit")
	edit = edit.sendRequest(http.MethodPost, path+"?edit=1", values).requireText("Approve as edited")
	_, values = edit.findForm(path)
	values.Set("show", "ask")
	ask := edit.sendRequest(http.MethodPost, path, values).requireAbsent("Approve as edited")
	expect.Equal(t, "reason", ask.getControl(path, "reason"), "Too dear")
	expect.Equal(t, "open asks", len(e.ListAsks("manager")), 1)
}

func TestDraftSurvivesSessionEnd(t *testing.T) {
	e := startServer(t)
	b := signIn(e, "manager")
	path := "/asks/" + e.WaitForAsk("manager", requestPurchase(e, "2000")).ID
	stale := b.getPage(path + "?edit=1")
	submitAfterSignOut := func() {
		t.Helper()
		b.getPage("/account").submitForm("/signout", "session", "")
		stale.submitForm(path, "in.price", "1200", "reason", "Private words").requirePath("/signin").requireText("nothing was sent")
	}
	submitAfterSignOut()
	b.getPage(issueLink(e, "director")).submitForm("/signin").requirePath(path).requireAbsent("Private words")

	submitAfterSignOut()
	restored := b.getPage(issueLink(e, "manager")).submitForm("/signin").requirePath(path)
	expect.Equal(t, "in.price", restored.getControl(path, "in.price"), "1200")
	expect.Equal(t, "reason", restored.getControl(path, "reason"), "Private words")

	// The tab from the earlier session is still open.
	redisplayed := stale.submitForm(path, "in.price", "1300").requireStatus(http.StatusForbidden).requireText("earlier session")
	e.RequireNoJob("buyer")
	redisplayed.submitForm(path).requirePath("/")
	expect.Equal(t, "input", string(e.TakeJob("buyer").Input), `{"thing":"Desk","price":1300}`)
}

func TestSignInLinkIsIdempotentInOneBrowser(t *testing.T) {
	e := startServer(t)
	path := "/asks/" + e.WaitForAsk("manager", requestPurchase(e, "2000")).ID
	b, address := newBrowser(e), issueLink(e, "manager")
	b.getPage(path).requirePath("/signin")
	form := b.getPage(address)

	// The browser aborts the first request, so the cookie in its response is lost.
	aborted := newBrowser(e)
	aborted.http.CheckRedirect = refuseRedirect
	for _, cookie := range b.http.Jar.Cookies(form.url) {
		aborted.http.Jar.SetCookies(form.url, []*http.Cookie{cookie})
	}
	action, values := form.findForm("/signin")
	aborted.sendRequest(http.MethodPost, action, values).requireStatus(http.StatusSeeOther)
	b.getPage(address).requireText("Continue as Manager")
	form.submitForm("/signin").requirePath(path)
	form.submitForm("/signin").requirePath(path)
	expect.Equal(t, "session token", b.getSessionToken(), aborted.getSessionToken())

	newBrowser(e).getPage("/signin").submitForm("/signin", "link", address).requireStatus(http.StatusForbidden)
	b.getPage("/account").submitForm("/signout", "session", "")
	form.submitForm("/signin").requireStatus(http.StatusForbidden).requireText(usedLinkMessage)
}

func TestPagesKeepRequestedCurrency(t *testing.T) {
	e := startServer(t)
	running := requestPurchase(e, "13")
	job := e.TakeJob("buyer")
	waiting := requestPurchase(e, "1300")
	changeCurrency(e, "USD")
	e.WaitForState(waiting, schemas.Denied)
	e.CompleteJob(job, `{"receipt":"R1"}`)

	b := signIn(e, "manager")
	b.getPage("/delegations/" + waiting.ID).requireText("1,300 TRY").requireAbsent("1,300 USD")
	b.getPage("/delegations").requireText("1,300 TRY", "13 TRY").requireAbsent("USD")
	b.getPage("/asks/"+e.WaitForAsk("manager", running).ID).requireText("13 TRY", "changed price from TRY to USD").requireAbsent("13 USD")
}
