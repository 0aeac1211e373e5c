package loadgen

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"
)

// Measure runs one load on a new server in a temporary directory, so that it depends on no earlier run.
func Measure(ctx context.Context, via Interface, inFlight, inputSize int, duration time.Duration) (Result, error) {
	data, err := os.MkdirTemp("", "devir-bench")
	if err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(data)
	stack, err := Start(ctx, via, data, inFlight, inputSize)
	if err != nil {
		return Result{}, err
	}
	result, err := Run(ctx, inFlight, duration, stack.Delegate)
	return result, errors.Join(err, stack.Close())
}

// Round is two consecutive measurements, which the machine's noise affects equally.
type Round struct{ Subject, Baseline Result }

// Ratio is the subject's rate over the baseline's.
func (r Round) Ratio() float64 { return r.Subject.Rate / r.Baseline.Rate }

// Compare measures count rounds, and returns them from the lowest ratio to the highest.
func Compare(count int, subject, baseline func() (Result, error)) (rounds []Round, err error) {
	rounds = make([]Round, count)
	for i := range rounds {
		if rounds[i].Baseline, err = baseline(); err != nil {
			return nil, err
		}
		if rounds[i].Subject, err = subject(); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(rounds, func(a, b Round) int { return cmp.Compare(a.Ratio(), b.Ratio()) })
	return rounds, nil
}
