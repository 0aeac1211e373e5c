// Command dbos times Devir beside DBOS Transact on a local PostgreSQL, both synced to disk.
// It is a module of its own, so that DBOS stays out of Devir's dependencies.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/cli/loadgen"
)

var (
	duration = flag.Duration("duration", 4*time.Second, "how long to measure each load, in each round")
	rounds   = flag.Int("rounds", 3, "how often to measure each load; the round with the middle ratio is shown")
)

// speedTarget is how many times better than DBOS Devir is to be: in median latency at 1 in flight, and in rate above.
type speedTarget struct {
	inFlight    int
	least, goal float64
}

var targets = []speedTarget{{1, 2, 3}, {4, 1, 2}, {16, 2, 3}, {64, 3, 5}, {256, 4, 8}, {1024, 5, 10}}

func computeRatio(r loadgen.Round) float64 {
	if r.Subject.InFlight == 1 {
		return r.Baseline.MedianMS / r.Subject.MedianMS
	}
	return r.Ratio()
}

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := runComparison(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runComparison(ctx context.Context) (err error) {
	if *rounds < 1 || *duration <= 0 {
		return errors.New("-rounds and -duration must be above zero")
	}
	pg, err := startPostgres(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pg.stop()) }()
	fmt.Printf("%s\n%9s %21s %21s %5s %6s %12s %6s %5s\n", pg.version,
		"IN FLIGHT", "DEVIR /s  MEDIAN ms", "DBOS /s  MEDIAN ms", "POOL", "RATIO", "RANGE", "LEAST", "GOAL")
	for _, t := range targets {
		if err := compareAt(ctx, pg, t); err != nil {
			return fmt.Errorf("at %d in flight: %w", t.inFlight, err)
		}
	}
	return nil
}

func compareAt(ctx context.Context, pg *postgres, t speedTarget) error {
	pool, err := findBestPoolSize(ctx, pg, t.inFlight)
	if err != nil {
		return err
	}
	all, err := loadgen.Compare(*rounds,
		func() (loadgen.Result, error) {
			return loadgen.Measure(ctx, loadgen.Interfaces["nats"], t.inFlight, loadgen.InputSize, *duration)
		},
		func() (loadgen.Result, error) { return measureDBOS(ctx, pg, pool, t.inFlight, *duration) })
	if err != nil {
		return err
	}
	slices.SortFunc(all, func(a, b loadgen.Round) int { return cmp.Compare(computeRatio(a), computeRatio(b)) })
	r := all[(len(all)-1)/2]
	fmt.Printf("%9d %10.0f %10.2f %10.0f %10.2f %5d %6.2f %5.2f to %3.2f %6.0f %5.0f\n", t.inFlight, r.Subject.Rate, r.Subject.MedianMS,
		r.Baseline.Rate, r.Baseline.MedianMS, pool, computeRatio(r), computeRatio(all[0]), computeRatio(all[len(all)-1]), t.least, t.goal)
	return nil
}
