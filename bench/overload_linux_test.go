package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/devir-dev/devir/internal/cli/loadgen"
)

// BenchmarkOverload sends far more requests than can be stored, for a minute.
// Memory is bounded if its peak in the second half is that of the first.
func BenchmarkOverload(b *testing.B) {
	buildPrograms(b)
	for _, c := range []struct{ size, perMillisecond int }{{loadgen.InputSize, 50}, {100_000, 1}} {
		b.Run(fmt.Sprint(c.size, "B"), func(b *testing.B) {
			for b.Loop() {
				s := startServer(b, loadgen.BuildOrg(1))
				conn := s.ConnectNATS(s.GetToken("requester"))
				ctx, stop := context.WithCancel(b.Context())
				var flooding errgroup.Group
				flooding.Go(func() error { return sendFlood(ctx, conn, c.perMillisecond, loadgen.BuildInput(c.size)) })
				b.ReportMetric(s.peakMegabytes(30*time.Second), "first-half-MB")
				b.ReportMetric(s.peakMegabytes(30*time.Second), "second-half-MB")
				stop()
				mustGet(0, flooding.Wait())(b)
				b.ReportMetric(float64(conn.Stats().OutMsgs)/60, "sent/s")
			}
		})
	}
}

func (s *server) peakMegabytes(during time.Duration) (peak float64) {
	for end, tick := time.Now().Add(during), time.Tick(100*time.Millisecond); time.Now().Before(end); <-tick {
		peak = max(peak, s.getMegabytes())
	}
	return peak
}
