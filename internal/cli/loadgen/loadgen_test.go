package loadgen

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"
)

func TestRunMeasuresAKnownOperation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, err := Run(t.Context(), 4, 10*time.Second, func(context.Context) error {
			time.Sleep(10 * time.Millisecond)
			return nil
		})
		if err != nil || got.MedianMS != 10 || got.P99MS != 10 || math.Abs(got.Rate-400) > 1 {
			t.Errorf("got %+v, %v; expected 400 a second at 10 ms", got, err)
		}
	})
}

func TestRunStopsAtAnError(t *testing.T) {
	broken := errors.New("broken")
	if _, err := Run(t.Context(), 4, time.Hour, func(context.Context) error { return broken }); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

func TestSummarizeSamplesFindsPercentiles(t *testing.T) {
	var samples []sample
	for i := range time.Duration(300) {
		samples = append(samples, sample{end: (i + 1) * time.Second, latency: (200 - i) * time.Millisecond})
	}
	expected := Result{InFlight: 1, Count: 200, Rate: 1, MedianMS: 100, P99MS: 198}
	if got := summarizeSamples(1, 199*time.Second, samples); got != expected {
		t.Errorf("got %+v, expected %+v", got, expected)
	}
}

func TestStackCompletesDelegations(t *testing.T) {
	for name, via := range Interfaces {
		t.Run(name, func(t *testing.T) {
			stack, err := Start(t.Context(), via, t.TempDir(), 16, InputSize)
			if err != nil {
				t.Fatal(err)
			}
			if size := len(stack.request.Input); size != InputSize {
				t.Errorf("the input has %d bytes", size)
			}
			_, err = Run(t.Context(), 16, 100*time.Millisecond, stack.Delegate)
			if err := errors.Join(err, stack.Close()); err != nil {
				t.Fatal(err)
			}
		})
	}
}
