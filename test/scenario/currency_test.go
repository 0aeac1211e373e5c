package scenario

import (
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

// withCurrency makes n an amount of money in a policy.
func withCurrency(policy, currency string) string {
	return strings.Replace(policy, "whole number", "money "+currency, 1)
}

func TestApplyDeniesRequestsWhoseCurrencyItChanges(t *testing.T) {
	e := startServer(t, newOrgFiles(withCurrency(newWorkerPolicy("", "n > 1000 TRY | approve: legal"), "TRY")))
	allowed, approved, waiting := submitRequest(e, "800"), submitRequest(e, "5000"), submitRequest(e, "6000")
	e.ApproveAsk("legal", approved)
	e.ApplyOrg(newOrgFiles(withCurrency(newWorkerPolicy("", "n > 1000 USD | approve: legal"), "USD")))
	for _, d := range []*schemas.Delegation{allowed, approved, waiting} {
		expect.Contains(t, requireFinalState(e, d, schemas.Denied, schemas.ReasonInvalid).Reason.Message, "requested in TRY", "now in USD")
	}
	e.WaitForState(submitRequest(e, "800"), schemas.Queued)
}

func TestRedirectDoesNotChangeACurrency(t *testing.T) {
	e := startServer(t, newOrgFiles(withCurrency(newWorkerPolicy("when_declined: redirect c"), "TRY"), "c", withCurrency(newWorkerPolicy(""), "USD")))
	d := submitRequest(e, "800")
	_, err := e.ClientFor("b").Decline(t.Context(), e.TakeJob("b"), "")
	e.RequireNoError(err)
	requireFinalState(e, d, schemas.Denied, schemas.ReasonInvalid)
}

func TestTotalOmitsRequestsInAnotherCurrency(t *testing.T) {
	e := startServer(t, newOrgFiles(withCurrency(newWorkerPolicy("", "total(n, ever) > 1000 TRY | deny"), "TRY")))
	submitRequest(e, "800")
	e.CompleteJob(e.TakeJob("b"), `{}`)
	e.ApplyOrg(newOrgFiles(withCurrency(newWorkerPolicy("", "total(n, ever) > 1000 USD | deny"), "USD")))
	e.WaitForState(submitRequest(e, "900"), schemas.Queued)
	e.Restart()
	e.WaitForState(submitRequest(e, "100"), schemas.Queued)
	requireFinalState(e, submitRequest(e, "1"), schemas.Denied, schemas.ReasonRule)
}
