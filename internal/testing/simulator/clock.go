package simulator

import (
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/clock"
)

// processClock implements clock.Source on simulated time. Its timers fire only when the process takes a step.
type processClock struct {
	now func() time.Time
	// timers holds the pending timers, sorted by dueAt and then by creation.
	timers []*timer
}

type timer struct {
	clock *processClock
	dueAt time.Time
	fn    func()
}

func (c *processClock) Now() time.Time { return c.now() }

func (c *processClock) Until(t time.Time) time.Duration { return t.Sub(c.now()) }

func (c *processClock) AfterFunc(delay time.Duration, fn func()) clock.Timer {
	created := &timer{clock: c, dueAt: c.now().Add(delay), fn: fn}
	c.timers = append(c.timers, created)
	slices.SortStableFunc(c.timers, func(a, b *timer) int { return a.dueAt.Compare(b.dueAt) })
	return created
}

// nextDueTime returns the time of the earliest pending timer, or zero.
func (c *processClock) nextDueTime() time.Time {
	if len(c.timers) == 0 {
		return time.Time{}
	}
	return c.timers[0].dueAt
}

func (c *processClock) fireDueTimers() {
	for len(c.timers) > 0 && !c.timers[0].dueAt.After(c.now()) {
		due := c.timers[0]
		due.Stop()
		due.fn()
	}
}

func (t *timer) Stop() bool {
	index := slices.Index(t.clock.timers, t)
	if index >= 0 {
		t.clock.timers = slices.Delete(t.clock.timers, index, index+1)
	}
	return index >= 0
}
