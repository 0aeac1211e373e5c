package leader

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/devir-dev/devir/internal/retry"
)

// An Election sleeps for minRetryDelay to twice that between attempts. The jitter
// keeps two standbys from fencing each other off indefinitely.
const minRetryDelay = 400 * time.Millisecond

// Election runs Lead whenever this instance holds Lease.
type Election struct {
	Lease *Lease
	// WaitUntilEligible, if set, is called before each attempt, and blocks while there is nothing to lead.
	WaitUntilEligible func(context.Context) error
	// Lead fences off the previous leader, and then works until its context is done or it fails.
	// It returns ErrLeadershipLost once it has been fenced off itself.
	Lead func(context.Context) error
	// OnStop, if set, receives the error that ended each attempt, after Lease has been
	// released: ErrStandby, or an error of the functions above. It is not called on shutdown.
	OnStop func(error)
}

// Run repeats attempts to lead until ctx is done. Lease is not held when it returns.
func (e Election) Run(ctx context.Context) {
	for ctx.Err() == nil {
		err := e.runAttempt(ctx)
		if ctx.Err() == nil && e.OnStop != nil {
			e.OnStop(err)
		}
		retry.Sleep(ctx, minRetryDelay+rand.N(minRetryDelay))
	}
}

func (e Election) runAttempt(ctx context.Context) error {
	if e.WaitUntilEligible != nil {
		err := e.WaitUntilEligible(ctx)
		if err != nil {
			return err
		}
	}
	err := e.Lease.Acquire()
	if err != nil {
		return err
	}
	defer e.Lease.Release()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return e.Lead(ctx)
}
