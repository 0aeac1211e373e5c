package loadgen

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// RunAtRate starts operation rate times a second for duration, however many are still running. Latency
// counts from when each was due, so a stall is charged to all that it delays. The first error ends it.
func RunAtRate(ctx context.Context, rate int, duration time.Duration, operation func(context.Context) error) (Result, error) {
	interval := time.Second / time.Duration(rate)
	samples := make([]sample, 1+duration/interval)
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for i := 0; i < len(samples) && ctx.Err() == nil; i++ {
		due := time.Duration(i+1) * interval
		time.Sleep(due - time.Since(start))
		group.Go(func() error {
			err := operation(ctx)
			samples[i] = sample{due, time.Since(start) - due}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return Result{}, err
	}
	result := summarizeSamples(0, duration, samples)
	result.Rate = float64(result.Count) / time.Since(start).Seconds()
	return result, nil
}
