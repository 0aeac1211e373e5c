package bench

import (
	"context"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/cli/loadgen"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/schemas"
)

const growthLoad = 256

var fillHistory = flag.Int64("history", 1_000_000, "the larger number of closed delegations")

// reportRates measures operations in turn, several times over, so that noise affects all equally. It returns their median rates.
func reportRates(b *testing.B, operations ...func(context.Context) error) (middle []float64) {
	const rounds = 5
	all := make([][]float64, len(operations))
	for range rounds {
		for i, operation := range operations {
			all[i] = append(all[i], mustGet(loadgen.Run(b.Context(), growthLoad, *duration, operation))(b).Rate)
		}
	}
	for _, some := range all {
		middle = append(middle, slices.Sorted(slices.Values(some))[rounds/2])
	}
	return middle
}

// BenchmarkOpenAsks runs the plain path beside asks that nobody answers.
// The targets, at 100,000, are 600 MB and 0.9 of the rate with none.
func BenchmarkOpenAsks(b *testing.B) {
	buildPrograms(b)
	p, sizes := path{rule: "`quantity > 10` | approve: responsible"}, []int64{0, 10_000, 100_000}
	for b.Loop() {
		var (
			servers []*server
			plain   []func(context.Context) error
		)
		for _, asks := range sizes {
			s := startServer(b, p.buildOrg(growthLoad))
			openAsks(b, s, asks)
			b.ReportMetric(s.getMegabytes(), fmt.Sprint("MB-at-", asks))
			servers, plain = append(servers, s), append(plain, p.serveWorkers(b, s.Env, growthLoad))
		}
		for i, rate := range reportRates(b, plain...) {
			b.ReportMetric(rate, fmt.Sprint("devir/s-at-", sizes[i]))
			b.ReportMetric(servers[i].getMegabytes(), fmt.Sprint("loaded-MB-at-", sizes[i]))
		}
		for i, s := range servers {
			b.ReportMetric(s.restart(syscall.SIGTERM).Seconds(), fmt.Sprint("restart-s-at-", sizes[i]))
			b.ReportMetric(s.getMegabytes(), fmt.Sprint("restarted-MB-at-", sizes[i]))
		}
	}
}

// BenchmarkHistory compares a server that has closed 100,000 delegations with one that has closed a million.
// The target is to stay within 20%. It needs 15 GB of disk.
func BenchmarkHistory(b *testing.B) {
	buildPrograms(b)
	sizes := []int64{100_000, *fillHistory}
	for b.Loop() {
		var (
			servers []*server
			plain   []func(context.Context) error
		)
		for _, closed := range sizes {
			s := startServer(b, path{}.buildOrg(1000))
			operation := path{}.serveWorkers(b, s.Env, 1000)
			runRepeatedly(b, closed, operation)
			b.ReportMetric(s.restart(syscall.SIGKILL).Seconds(), fmt.Sprint("killed-restart-s-at-", closed))
			b.ReportMetric(s.restart(syscall.SIGTERM).Seconds(), fmt.Sprint("restart-s-at-", closed))
			b.ReportMetric(float64(s.bytesOnDisk()/closed), fmt.Sprint("disk-bytes-each-at-", closed))
			servers, plain = append(servers, s), append(plain, operation)
		}
		for i, rate := range reportRates(b, plain...) {
			b.ReportMetric(rate, fmt.Sprint("devir/s-at-", sizes[i]))
			mustGet(loadgen.Run(b.Context(), growthLoad, *duration, plain[i]))(b)
			b.ReportMetric(servers[i].getMegabytes(), fmt.Sprint("loaded-MB-at-", sizes[i]))
		}
	}
}

// BenchmarkTotals times a restart up to the first verdict, which needs the running totals, at two sizes.
func BenchmarkTotals(b *testing.B) {
	buildPrograms(b)
	input := newInputGenerator(loadgen.InputSize)[0]
	for _, window := range []string{"ever", "30 days"} {
		b.Run(window, func(b *testing.B) {
			p := path{rule: "`total(price, " + window + ", vendor) > 900000000 USD` | deny"}
			for b.Loop() {
				s := startServer(b, p.buildOrg(1000))
				operation, closed := p.serveWorkers(b, s.Env, 1000), int64(0)
				for _, size := range []int64{10_000, 100_000} {
					runRepeatedly(b, size-closed, operation)
					closed = size
					took, began := s.restart(syscall.SIGTERM), time.Now()
					mustGet(mustGet(s.ConnectHTTP(s.GetToken("requester")))(b).ExplainRequest(b.Context(), schemas.ExplainRequest{To: "w0", Skill: "order", Input: input}))(b)
					b.ReportMetric((took + time.Since(began)).Seconds(), fmt.Sprint("first-verdict-s-at-", size))
				}
			}
		})
	}
}

// BenchmarkCommands times whole runs of the CLI, offline and against a server. The target is 50 ms.
func BenchmarkCommands(b *testing.B) {
	buildPrograms(b)
	s := startServer(b, path{}.buildOrg(1))
	for b.Loop() {
		for _, args := range [][]string{{"version"}, {"list", "--data", s.DataDir}} {
			b.ReportMetric(mustGet(loadgen.Run(b.Context(), 1, *duration/5, func(ctx context.Context) error {
				return exec.CommandContext(ctx, filepath.Join(proctest.BinDir, proctest.Devir), args...).Run()
			}))(b).MedianMS, args[0]+"-ms")
		}
	}
}
