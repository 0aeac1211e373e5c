package console

import (
	"net/http"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
)

const buyThingRow = "| thing | buy | text | request |\n"

func TestNoticeListsAppliedDefaults(t *testing.T) {
	e := startServer(t)
	e.ApplyOrg(servertest.EditOrgFile(t, e.Org, buyerPolicy, buyThingRow, buyThingRow+
		"| memo | buy | text | request, default hello |\n| colour | buy | text | request, optional |\n"))
	d := e.Delegate("clerk", "buyer", "buy", `{"thing":"Desk","memo":"x","colour":"red","price":2000}`)
	path, b := "/asks/"+e.WaitForAsk("manager", d).ID, signIn(e, "manager")
	b.getPage(path+"?edit=1").submitForm(path, "in.memo", "", "in.colour", "").requireText("You sent: memo: hello colour: None")
	expect.Equal(t, "input", string(e.TakeJob("buyer").Input), `{"thing":"Desk","memo":"hello","price":2000}`)
	b.getPage(buyForm).submitForm(requestPath, "in.thing", "Pen", "in.memo", "", "in.price", "5").requireText("You sent: thing: Pen memo: hello price: 5 TRY")
}

func TestRequestResentAfterFieldsChangeCountsOnce(t *testing.T) {
	e := startServer(t)
	b := signIn(e, "manager")
	form := b.getPage(buyForm)
	form.submitForm(requestPath, "in.thing", "Pen", "in.price", "5").requireText("Your request is on record")
	e.ApplyOrg(servertest.EditOrgFile(t, e.Org, buyerPolicy, buyThingRow, buyThingRow+"| memo | buy | text | request, default hello |\n"))
	key, reopened := form.getControl(requestPath, "key"), b.getPage(buyForm)
	reopened.submitForm(requestPath, "key", key, "in.thing", "Pen", "in.price", "5").requireText("You had already sent this request")
	reopened.submitForm(requestPath, "key", key, "in.thing", "Pen", "in.price", "6").requireText("already sent something else")
	e.TakeJob("buyer")
	e.RequireNoJob("buyer")
}

func TestAskPageShowsAmountInOneNotation(t *testing.T) {
	e := startServer(t)
	e.ApplyOrg(servertest.EditOrgFile(t, e.Org, buyerPolicy, "price >= 1000 TRY", "price >= 500 TRY"))
	path, b := "/asks/"+e.WaitForAsk("manager", requestPurchase(e, "750.000")).ID, signIn(e, "manager")
	b.header.Set("Accept-Language", "tr")
	b.getPage(path).requireText("price 750,00 TRY", "price = 750,00 TRY").requireAbsent("750.000", "750,000")
}

func TestAskPageOfLargeListIsCompleteAndSmall(t *testing.T) {
	e := startServer(t)
	input := `{"count":1,"size":"small","day":"2030-01-01","moment":"2030-01-01T00:00:00Z","receiver":"audit","marks":[],"lines":[` +
		strings.Repeat(`{"name":"a","price":1},`, 9000) + `{"name":"Last item","price":7}]}`
	path := "/asks/" + e.WaitForAsk("manager", e.Delegate("clerk", "buyer", "order", input)).ID
	b := signIn(e, "manager")
	for _, address := range []string{path, path + "?edit=1"} {
		shown := b.getPage(address).requireText(`"Last item"; price: 7 TRY`, "too large to edit here")
		if len(shown.html) > 2*len(input) {
			t.Errorf("%s has %d bytes, expected at most twice the input's %d", address, len(shown.html), len(input))
		}
	}
	b.getPage(path).submitForm(path, "edit", "1", "decision", "approve").requireStatus(http.StatusBadRequest)
	e.RequireNoJob("buyer")
}
