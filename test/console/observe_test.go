package console

import (
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestPagesShowObserveMode(t *testing.T) {
	e := startServer(t)
	observed := servertest.EditOrgFile(t, e.Org, "agents/buyer/policy.md", "capacity:", "mode: observe\ncapacity:")
	_, err := e.ClientFor(schemas.Operator).ApplyOrg(t.Context(), observed, "")
	expect.NoError(t, err)
	d := requestPurchase(e, `"much"`)
	b := signIn(e, "manager")
	b.getPage("/organisation").requireText("buyer Only observed")
	b.getPage("/organisation/buyer").requireText("This agent is only observed", "Would have been denied: 1", d.ID)
	b.getPage("/audit?agent=buyer").requireText("Fields or skill name · Invalid 1", d.ID)
	b.getPage("/delegations/"+d.ID).requireText("If it were enforced", "does not fit buy of buyer", "much")
}
