package console

import (
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestPagesPlotSpendAgainstLimits(t *testing.T) {
	e := startServer(t)
	e.ApplyOrg(servertest.EditOrgFile(t, e.Org, buyerPolicy, "| Dear |",
		"| Budget | buy | `total(price, 30 days) > 2000 TRY` | deny |\n| Repeats | buy | `count(ever, thing) > 2` | deny |\n| Dear |"))
	e.WaitForState(requestPurchase(e, "900.5"), schemas.Queued)
	e.WaitForState(requestPurchase(e, "600"), schemas.Queued)
	e.WaitForState(requestPurchase(e, "700"), schemas.Denied)

	b := signIn(e, "manager")
	for _, path := range []string{"/organisation/buyer", "/audit?agent=buyer"} {
		shown := b.getPage(path)
		shown.requireText("Spend against limits", "1,500.5 TRY, limit 2,000 TRY", "desk 2, limit 2")
		expect.Contains(t, shown.html, `<rect width="75%"`)
		expect.Contains(t, shown.html, `class="at-limit"><rect width="100%"`)
	}
	b.header.Set("Accept-Language", "tr")
	b.getPage("/organisation/buyer").requireText("Sınırlara göre harcama", "1.500,5 TRY, sınır 2.000 TRY")
	expect.Equal(t, "the requester's manager sees a plot", strings.Contains(signIn(e, "lead").getPage("/organisation/buyer").html, `id="spend"`), false)
}

func TestAuditPageShowsErasuresAndErasedSpend(t *testing.T) {
	e := startServer(t)
	e.ApplyOrg(servertest.EditOrgFile(t, e.Org, buyerPolicy, "| Dear |", "| Budget | buy | `total(price, 30 days, thing) > 2000 TRY` | deny |\n| Dear |"))
	d := e.WaitForState(requestPurchase(e, "900"), schemas.Queued)
	e.TakeJob("buyer")
	_, err := e.ClientFor(schemas.Operator).Erase(t.Context(), schemas.ErasureSelection{IDs: []string{d.ID}}, "Case 114", servertest.WaitTimeout)
	e.RequireNoError(err)

	b := signIn(e, "manager")
	b.getPage("/audit?agent=buyer").requireText("Erased group 900 TRY, limit 2,000 TRY", "Erasures 1", "Erased · operator")
	b.header.Set("Accept-Language", "tr")
	b.getPage("/audit?agent=buyer").requireText("Silinmiş grup", "Silmeler 1")
}

func TestAgentPagePlotsOrganisationLimits(t *testing.T) {
	e := startServer(t)
	files := readShopOrg(t)
	files["policy.md"] = `| Field | Skill | Type | From |
|---|---|---|---|
| thing | buy | text | request |

| Rule | Skill | When | Then |
|---|---|---|---|
| Shared count | all | count(ever) > 40 | deny |
| Shared repeats | buy | count(ever, thing) > 9 | deny |
`
	e.ApplyOrg(files)
	e.WaitForState(requestPurchase(e, "10"), schemas.Queued)
	signIn(e, "audit").getPage("/organisation/buyer").requireText("count(ever) 1, limit 40", "desk 1, limit 9")
	// manager does not oversee clerk, so the groups have no name.
	manager := signIn(e, "manager")
	manager.getPage("/organisation/buyer").requireText("count(ever, thing) 1, limit 9")
	manager.getPage("/organisation/courier").requireText("count(ever) 1, limit 40")
}
