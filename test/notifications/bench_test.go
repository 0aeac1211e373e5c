package notifications

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/cli/loadgen"
)

// BenchmarkReports measures plain delegations, each of which is reported, beside a webhook that is absent, working or down.
func BenchmarkReports(b *testing.B) {
	const inFlight = 256
	for _, channel := range []string{"absent", "working", "down"} {
		b.Run(channel, func(b *testing.B) {
			e, data := newWebhookServer(b), b.TempDir()
			if channel != "absent" {
				writeConfig(b, data, e.formatChannel("hook", "send: reports"))
			}
			if channel == "down" {
				e.setResponder(respondWithStatus(http.StatusBadGateway))
			}
			stack, err := loadgen.Start(b.Context(), loadgen.Interfaces["nats"], data, inFlight, loadgen.InputSize)
			if err != nil {
				b.Fatal(err)
			}
			result, err := loadgen.Run(b.Context(), inFlight, 5*time.Second, stack.Delegate)
			if err = errors.Join(err, stack.Close()); err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(result.Rate, "delegations/s")
			b.ReportMetric(float64(len(e.attempts.listAll())), "webhooks")
		})
	}
}
