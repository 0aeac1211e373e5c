package scenario

import (
	"encoding/json/jsontext"
	"path/filepath"
	"testing"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/storage/checkpoint"
	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/policychecker"
)

// withStoppedServer stops the server, calls use with its checkpoint store and e.Org compiled, and starts it again.
func withStoppedServer(e *servertest.Env, use func(s *checkpoint.Store, org *policy.Organisation, end uint64)) {
	e.T.Helper()
	e.Stop()
	s, err := checkpoint.Open(filepath.Join(e.DataDir, "checkpoint-all.db"))
	e.RequireNoError(err)
	trail, err := segment.Open(filepath.Join(e.DataDir, "trail-all"), segment.Options{})
	e.RequireNoError(err)
	s.AttachTrail(trail)
	meta, err := s.ReadMeta()
	e.RequireNoError(err)
	org, err := policy.Compile(e.Org)
	e.RequireNoError(err)
	use(s, org, meta.Seq)
	e.RequireNoError(s.Close())
	e.RequireNoError(trail.Close())
	e.Start()
}

func writeSubtotals(e *servertest.Env, now time.Time) {
	e.T.Helper()
	withStoppedServer(e, func(s *checkpoint.Store, org *policy.Organisation, end uint64) {
		e.RequireNoError(policychecker.UpdateSubtotals(e.T.Context(), s, org, end, now))
	})
}

func submitSpend(e *servertest.Env, n string) {
	e.T.Helper()
	submitRequest(e, n)
	completeNextJob(e)
}

func TestSubtotalsCountEachRequestOnce(t *testing.T) {
	for _, window := range []string{"30 days", "ever", "30 days, requester"} {
		t.Run(window, func(t *testing.T) {
			e := startServer(t, newOrgFiles(newWorkerPolicy("", "total(n, "+window+") > 10 | deny")))
			submitSpend(e, "1")
			submitSpend(e, "1")
			writeSubtotals(e, time.Now())
			submitSpend(e, "3")
			writeSubtotals(e, time.Now())
			submitSpend(e, "2")
			e.Restart()
			expect.Equal(t, "headroom", getHeadroom(e), 3)

			e.ApplyOrg(newOrgFiles(newWorkerPolicy("", "count("+window+") > 10 | deny")))
			expect.Equal(t, "headroom once the total is a count", getHeadroom(e), 6)
		})
	}
}

func TestSubtotalsWrittenInTheFutureAreIgnored(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", limitOfFive)))
	submitSpend(e, "3")
	writeSubtotals(e, time.Now().AddDate(1, 0, 0))
	expect.Equal(t, "headroom", getHeadroom(e), 2)
}

func TestSubtotalsAreWrittenAtStart(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", limitOfFive)))
	submitSpend(e, "3")
	servertest.WaitUntil(t, "a subtotal is stored", func() (found bool) {
		withStoppedServer(e, func(s *checkpoint.Store, org *policy.Organisation, _ uint64) {
			totals := policy.NewTotals()
			totals.SetOrganisation(org)
			_, err := s.ReadSubtotals("b", totals.GetSubtotalKey("b", time.Now()), func(*policy.Subtotal) { found = true })
			e.RequireNoError(err)
		})
		return found
	})
	expect.Equal(t, "headroom", getHeadroom(e), 2)
}

func TestSubtotalsCountUsageFromTheGoClient(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "total(usage.cost, 30 days) + 1 USD * count(open) > 10 USD | deny")))
	reportCost := func(cost schemas.Decimal, currency string) {
		submitRequest(e, "1")
		usage := client.WithUsage(&schemas.Usage{Cost: cost, Currency: currency})
		_, err := e.ClientFor("b").Complete(t.Context(), e.TakeJob("b"), jsontext.Value(`{}`), usage)
		e.RequireNoError(err)
	}
	reportCost("3", "USD")
	writeSubtotals(e, time.Now())
	reportCost("2", "")
	e.Restart()
	expect.Equal(t, "headroom", getHeadroom(e), 5)

	reportCost("1", "EUR")
	writeSubtotals(e, time.Now())
	expect.Equal(t, "reason after a cost in EUR", submitRequest(e, "1").Reason.Code, schemas.ReasonRuleError)
}
