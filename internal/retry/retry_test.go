package retry

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
)

var (
	errTransient = errors.New("transient")
	errPermanent = errors.New("permanent")
)

func TestDoSchedulesAttemptsByPolicy(t *testing.T) {
	isTransient := func(err error) bool { return errors.Is(err, errTransient) }
	for name, c := range map[string]struct {
		policy     Policy
		ctxTimeout time.Duration
		// The sixth attempt returns finalErr, and the earlier ones errTransient.
		finalErr      error
		expectedTimes string
		expectedErr   error
	}{
		"success":         {Policy{Interval: time.Second}, time.Hour, nil, "[0s 1s 2s 3s 4s 5s]", nil},
		"permanent error": {Policy{Interval: time.Second, IsRetryable: isTransient}, time.Hour, errPermanent, "[0s 1s 2s 3s 4s 5s]", errPermanent},
		"MaxInterval":     {Policy{Interval: time.Second, MaxInterval: 5 * time.Second}, time.Hour, nil, "[0s 1s 3s 7s 12s 17s]", nil},
		"MaxAttempts":     {Policy{Interval: time.Second, MaxAttempts: 2}, time.Hour, nil, "[0s 1s]", errTransient},
		"Timeout":         {Policy{Interval: 2 * time.Second, Timeout: 5 * time.Second}, time.Hour, nil, "[0s 2s 4s]", errTransient},
		"context done":    {Policy{Interval: 2 * time.Second}, 3 * time.Second, nil, "[0s 2s]", errTransient},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), c.ctxTimeout)
				defer cancel()
				start := time.Now()
				var times []time.Duration
				attemptCount, err := DoValue(ctx, c.policy, func() (int, error) {
					times = append(times, time.Since(start))
					if len(times) == 6 {
						return len(times), c.finalErr
					}
					return len(times), errTransient
				})
				expect.Equal(t, "attempt times", fmt.Sprint(times), c.expectedTimes)
				expect.Equal(t, "error", err, c.expectedErr)
				expect.Equal(t, "value", attemptCount, len(times))
			})
		})
	}
}

func TestBackoffDoublesUpToLimitWithJitter(t *testing.T) {
	for failureCount, expectedMax := range map[int]time.Duration{0: time.Second, 1: 2 * time.Second, 5: 32 * time.Second, 6: time.Minute, 1000: time.Minute} {
		for range 100 {
			delay := Backoff(time.Second, time.Minute, failureCount)
			if delay <= expectedMax/2 || delay > expectedMax {
				t.Fatalf("delay after %d failures is %s, expected a value in (%s, %s]", failureCount, delay, expectedMax/2, expectedMax)
			}
		}
	}
}
