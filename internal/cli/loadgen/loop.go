// Package loadgen measures whole delegations through the real stack, in a closed loop.
package loadgen

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// Loads are the numbers of concurrent operations at which Devir is measured.
var Loads = []int{1, 16, 64, 256, 1024}

// Result is the measurement at one load.
type Result struct {
	InFlight int `json:"in_flight"`
	// Count is how many operations ended while measuring, and Rate how many that is per second.
	Count    int     `json:"count"`
	Rate     float64 `json:"rate"`
	MedianMS float64 `json:"median_ms"`
	P99MS    float64 `json:"p99_ms"`
}

// sample is one operation. end is relative to the start of the measurement.
type sample struct{ end, latency time.Duration }

// Run keeps inFlight calls of operation running: it warms up for a fifth of
// duration, then measures for duration. The first error ends it.
func Run(ctx context.Context, inFlight int, duration time.Duration, operation func(context.Context) error) (Result, error) {
	start := time.Now().Add(duration / 5)
	samples := make([][]sample, inFlight)
	group, ctx := errgroup.WithContext(ctx)
	for i := range samples {
		group.Go(func() error {
			for startedAt := time.Since(start); ; {
				if err := operation(ctx); err != nil {
					return err
				}
				end := time.Since(start)
				if end > 0 {
					samples[i] = append(samples[i], sample{end, end - startedAt})
				}
				startedAt = end
				if end > duration {
					return nil
				}
			}
		})
	}
	if err := group.Wait(); err != nil {
		return Result{}, err
	}
	return summarizeSamples(inFlight, duration, slices.Concat(samples...)), nil
}

// summarizeSamples stops counting at the first operation to end after duration, since the load falls from there.
func summarizeSamples(inFlight int, duration time.Duration, samples []sample) Result {
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.end, b.end) })
	count := 1 + slices.IndexFunc(samples, func(s sample) bool { return s.end > duration })
	samples = samples[:count]
	elapsed := samples[count-1].end

	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.latency, b.latency) })
	percentile := func(p int) float64 {
		return float64(samples[(count*p+99)/100-1].latency) / float64(time.Millisecond)
	}
	return Result{
		InFlight: inFlight, Count: count, Rate: float64(count) / elapsed.Seconds(),
		MedianMS: percentile(50), P99MS: percentile(99),
	}
}
