package console

import (
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// BenchmarkInbox opens an inbox of 10,000 asks over HTTP, and fails if that takes 100 ms on average.
func BenchmarkInbox(b *testing.B) {
	const asks, limit = 10_000, 100 * time.Millisecond
	e := servertest.New(b, readShopOrg(b))
	clerk := e.ClientFor("clerk")
	var requests errgroup.Group
	requests.SetLimit(256)
	for i := range asks {
		requests.Go(func() error {
			_, err := clerk.Delegate(b.Context(), schemas.Request{
				To: "buyer", Skill: "buy", Input: []byte(`{"thing":"Desk","price":1000}`), Urgency: schemas.Urgencies[i%len(schemas.Urgencies)],
			})
			return err
		})
	}
	e.RequireNoError(requests.Wait())
	person := signIn(e, "manager")
	person.getPage("/").requireText("Waiting for you: 10,000.")
	var slowest time.Duration
	for b.Loop() {
		startedAt := time.Now()
		person.getPage("/").requirePath("/")
		slowest = max(slowest, time.Since(startedAt))
	}
	b.ReportMetric(float64(slowest.Milliseconds()), "slowest-ms")
	if mean := b.Elapsed() / time.Duration(b.N); mean >= limit {
		b.Fatalf("the inbox opens in %s", mean)
	}
}
