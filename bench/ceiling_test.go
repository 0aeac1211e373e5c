// Package bench holds the benchmarks that run the whole stack. `make bench-wide` runs them.
package bench

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/cli/loadgen"
)

var duration = flag.Duration("duration", 5*time.Second, "how long to measure each load")

func measureLoad(b *testing.B, via string, inFlight, inputSize int) func() (loadgen.Result, error) {
	return func() (loadgen.Result, error) {
		return loadgen.Measure(b.Context(), loadgen.Interfaces[via], inFlight, inputSize, *duration)
	}
}

func reportResult(b *testing.B, r loadgen.Result) {
	b.ReportMetric(r.Rate, "devir/s")
	b.ReportMetric(r.MedianMS, "median-ms")
	b.ReportMetric(r.P99MS, "p99-ms")
	b.ReportMetric(0, "ns/op")
}

// compareLoads reports the round with the middle ratio, of three.
func compareLoads(b *testing.B, subject, baseline func() (loadgen.Result, error)) {
	for b.Loop() {
		middle := mustGet(loadgen.Compare(3, subject, baseline))(b)[1]
		reportResult(b, middle.Subject)
		b.ReportMetric(middle.Baseline.Rate, "baseline/s")
		b.ReportMetric(middle.Ratio(), "ratio")
	}
}

// BenchmarkCeiling times Devir beside the relay. The target ratio is 0.5 at every load.
func BenchmarkCeiling(b *testing.B) {
	for _, inFlight := range loadgen.Loads {
		b.Run(strconv.Itoa(inFlight), func(b *testing.B) {
			compareLoads(b, measureLoad(b, "nats", inFlight, loadgen.InputSize), func() (loadgen.Result, error) {
				operation, stop := startRelay(b, inFlight)
				defer stop()
				return loadgen.Run(b.Context(), inFlight, *duration, operation)
			})
		})
	}
}

// BenchmarkInterfaces times each interface beside NATS, at 64 in flight. The target is a ratio of 0.7.
func BenchmarkInterfaces(b *testing.B) {
	const inFlight = 64
	for _, size := range []int{loadgen.InputSize, 100_000} {
		for _, via := range slices.Sorted(maps.Keys(loadgen.Interfaces)) {
			if via != "nats" {
				b.Run(fmt.Sprint(size, "/", via), func(b *testing.B) {
					compareLoads(b, measureLoad(b, via, inFlight, size), measureLoad(b, "nats", inFlight, size))
				})
			}
		}
	}
}

// BenchmarkAlone runs Devir without a baseline, for profiles.
func BenchmarkAlone(b *testing.B) {
	for _, inFlight := range loadgen.Loads {
		b.Run(strconv.Itoa(inFlight), func(b *testing.B) {
			for b.Loop() {
				reportResult(b, mustGet(measureLoad(b, "nats", inFlight, loadgen.InputSize)())(b))
			}
		})
	}
}
