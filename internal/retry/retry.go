// Package retry repeats an operation that fails with a transient error.
package retry

import (
	"context"
	"math/rand/v2"
	"time"
)

// Policy says which errors Do retries, how long it sleeps between attempts, and when it stops.
type Policy struct {
	// Interval is the delay after the first failed attempt.
	Interval time.Duration
	// MaxInterval, if nonzero, makes the delay double after each further failure, up to this value.
	MaxInterval time.Duration
	// Timeout, if nonzero, is the time after the call to Do from which no attempt starts. It interrupts no attempt.
	Timeout time.Duration
	// MaxAttempts, if nonzero, limits the number of attempts.
	MaxAttempts int
	// IsRetryable reports whether a non-nil error is transient. If it is nil, every error is.
	IsRetryable func(error) bool
	// GetMinDelay, if not nil, returns the least delay after an error, such as one that a server asked for.
	GetMinDelay func(error) time.Duration
}

// Do calls attempt at least once, and again until it succeeds, policy allows no
// further attempt, or ctx is done. It returns the last attempt's error, unwrapped.
func Do(ctx context.Context, policy Policy, attempt func() error) error {
	start, delay := time.Now(), policy.Interval
	for attemptCount := 1; ; attemptCount++ {
		err := attempt()
		if err == nil || policy.IsRetryable != nil && !policy.IsRetryable(err) {
			return err
		}
		nextDelay := delay
		if policy.GetMinDelay != nil {
			nextDelay = max(delay, policy.GetMinDelay(err))
		}
		isTimedOut := policy.Timeout != 0 && time.Since(start)+nextDelay > policy.Timeout
		if isTimedOut || attemptCount == policy.MaxAttempts || !Sleep(ctx, nextDelay) {
			return err
		}
		delay = max(delay, min(2*delay, policy.MaxInterval))
	}
}

// DoValue is Do for an attempt that also returns a value. It returns the last attempt's results.
func DoValue[T any](ctx context.Context, policy Policy, attempt func() (T, error)) (value T, err error) {
	err = Do(ctx, policy, func() error {
		value, err = attempt()
		return err
	})
	return value, err
}

// Backoff returns a random delay in (d/2, d], where d is base doubled failureCount times and capped at limit.
// It is for loops that reset failureCount themselves, such as those that reconnect.
func Backoff(base, limit time.Duration, failureCount int) time.Duration {
	delay := base
	for i := 0; i < failureCount && delay < limit; i++ {
		delay *= 2
	}
	delay = min(delay, limit)
	return delay - rand.N(delay/2)
}

// Sleep blocks for duration. It returns false if ctx is done first.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
