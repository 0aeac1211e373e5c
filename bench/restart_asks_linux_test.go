package bench

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/cli/loadgen"
	"github.com/devir-dev/devir/schemas"
)

var (
	openAskCount = flag.Int64("asks", 100_000, "the largest number of open asks")
	askPath      = path{rule: "`quantity > 10` | approve: responsible"}
)

// openAsks submits as many requests as asks, each of which waits for an approval under askPath.
func openAsks(b *testing.B, s *server, asks int64) {
	all := newInputGenerator(loadgen.InputSize)
	requester := s.ClientFor("requester")
	runRepeatedly(b, asks, func(ctx context.Context) error {
		input := bytes.Replace(all[rand.IntN(len(all))], []byte(`"quantity":`), []byte(`"quantity":1`), 1)
		d, err := requester.Delegate(ctx, schemas.Request{To: "w0", Skill: "order", Input: input})
		if err == nil && len(d.WaitingFor) == 0 {
			return fmt.Errorf("nobody was asked, and it is %s: %v", d.State, d.Reason)
		}
		return err
	})
}

// BenchmarkRestartWithOpenAsks measures a restart, and then the first request, to a worker without and with a total. The
// target for the restart, at 100,000, is 3 s.
func BenchmarkRestartWithOpenAsks(b *testing.B) {
	buildPrograms(b)
	totalPath := path{name: "total", rule: askPath.rule + " |\n| Total | order | `total(price, 1 day, vendor) > 900000000 USD` | deny"}
	for _, p := range []path{{name: "plain", rule: askPath.rule}, totalPath} {
		b.Run(p.name, func(b *testing.B) {
			s := startServer(b, p.buildOrg(growthLoad))
			openAsks(b, s, *openAskCount)
			b.ReportMetric(s.getMegabytes(), "MB")
			for b.Loop() {
				b.ReportMetric(s.restart(syscall.SIGTERM).Seconds(), "restart-s")
				measureFirstRequest(b, s)
				b.ReportMetric(s.getCPUTime().Seconds(), "cpu-s")
			}
		})
	}
}

// measureFirstRequest reports the time until a request is stored, which shows a stall of the event loop, and until it is
// queued. It needs no approval, because the requester may be at its limit of open asks.
func measureFirstRequest(b *testing.B, s *server) {
	requester, startTime := s.ClientFor("requester"), time.Now()
	d := mustGet(requester.Delegate(b.Context(), schemas.Request{To: "w0", Skill: "order", Input: loadgen.BuildInput(loadgen.InputSize)}))(b)
	b.ReportMetric(time.Since(startTime).Seconds(), "first-reply-s")
	for d.State != schemas.Queued {
		if d.State.IsFinal() {
			b.Fatalf("delegation %s ended as %s: %v", d.ID, d.State, d.Reason)
		}
		d = mustGet(requester.WaitChange(b.Context(), d))(b)
	}
	b.ReportMetric(time.Since(startTime).Seconds(), "first-verdict-s")
}
