package console

import (
	"testing"

	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestPagesShowVerifiedAndClaimedValues(t *testing.T) {
	e := startServer(t)
	e.ApplyOrg(servertest.EditOrgFile(t, e.Org, buyerPolicy, "| receipt |", "| earlier | buy | delegation of buyer.buy | request, optional |\n| receipt |"))
	earlier := requestPurchase(e, "5")
	e.CompleteJob(e.TakeJob("buyer"), `{"receipt":"R123"}`)
	e.WaitForState(earlier, schemas.Completed)
	d := e.Delegate("clerk", "buyer", "buy", `{"thing":"Desk","price":1000,"earlier":"`+earlier.ID+`"}`)
	askPath := "/asks/" + e.WaitForAsk("manager", d).ID

	b := signIn(e, "manager")
	b.getPage(askPath).requireText("price = 1,000 TRY Claimed")
	for _, path := range []string{askPath, "/delegations/" + d.ID} {
		b.getPage(path).requireText("Verified", "R123", "Earlier delegation, buyer.buy")
	}
	b.header.Set("Accept-Language", "tr")
	b.getPage(askPath).requireText("Doğrulanmış", "Önceki devir, buyer.buy", "Beyan")
	signIn(e, "lead").getPage("/delegations/" + d.ID).requireAbsent("R123")
}
