// Package clock lets a test move a server's time forward. The devir command has no way to make a Clock.
package clock

import (
	"sync/atomic"
	"time"
)

// Clock runs at the rate of the system clock, and ahead of it by an offset that starts at zero.
// A nil *Clock is the system clock. It is safe for concurrent use.
type Clock struct{ offsetNanoseconds atomic.Int64 }

// Offset is how far the Clock is ahead of the system clock.
func (c *Clock) Offset() time.Duration {
	if c == nil {
		return 0
	}
	return time.Duration(c.offsetNanoseconds.Load())
}

// Now is the Clock's current time.
func (c *Clock) Now() time.Time { return time.Now().Add(c.Offset()) }

// Until is the duration from Now to t.
func (c *Clock) Until(t time.Time) time.Duration { return t.Sub(c.Now()) }

// ToSystemTime returns the system time at which the Clock will show t. The zero time is returned unchanged.
func (c *Clock) ToSystemTime(t time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return t.Add(-c.Offset())
}

// AdvanceTo moves the Clock to t, unless it is already past t. A server acts on what has become due at its next call.
func (c *Clock) AdvanceTo(t time.Time) { c.offsetNanoseconds.Add(int64(max(0, c.Until(t)))) }

// Source provides the time and timers. *Clock implements it, and so does the simulator's clock.
type Source interface {
	Now() time.Time
	// Until is the duration from Now to t.
	Until(t time.Time) time.Duration
	// AfterFunc calls fn once delay has passed, unless the Timer is stopped first. It never calls fn before it returns.
	AfterFunc(delay time.Duration, fn func()) Timer
}

// Timer is a pending call of Source.AfterFunc.
type Timer interface {
	// Stop cancels the call, and reports whether it was still pending.
	Stop() bool
}

// AfterFunc is time.AfterFunc. AdvanceTo does not affect the timer.
func (*Clock) AfterFunc(delay time.Duration, fn func()) Timer { return time.AfterFunc(delay, fn) }
