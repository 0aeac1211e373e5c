package client

import (
	"context"
	"time"

	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/schemas"
)

// sendWithRetry resends m after transient errors, until it gets a reply or Config.Patience has elapsed since the first error.
func (c *Client) sendWithRetry(ctx context.Context, m Message, timeout time.Duration) ([]byte, error) {
	var firstErrorAt time.Time
	for failureCount := 1; !c.lifetime.isClosed(); failureCount++ {
		sentAt := time.Now()
		data, err := c.runAttempt(ctx, timeout, func(ctx context.Context) ([]byte, error) { return c.transport.Send(ctx, m) })
		switch {
		case err == nil || isPermanent(err):
			return data, err
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case firstErrorAt.IsZero(), isInterruptedLongPoll(m.Verb, time.Since(sentAt), timeout):
			firstErrorAt, failureCount = time.Now(), 1
		case time.Since(firstErrorAt) >= c.config.Patience && !c.lifetime.isClosed():
			return nil, c.newRetriesExhaustedError(err)
		}
		if failureCount == 2 && c.onRetry != nil && !c.lifetime.isClosed() {
			c.onRetry(err)
		}
		sleepCtx, cancel := c.lifetime.bindContext(ctx)
		retry.Sleep(sleepCtx, computeRetryDelay(failureCount))
		cancel()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return nil, ErrClosed
}

// isInterruptedLongPoll reports whether a long poll ran normally for a while before it failed. It gets no reply that would show
// that the previous error has ended, so without this check separate brief outages would add up to Config.Patience.
func isInterruptedLongPoll(verb schemas.Verb, elapsed, timeout time.Duration) bool {
	isLongPoll := verb == schemas.VerbGet || verb == schemas.VerbTake || verb == schemas.VerbAuditFollow || verb == schemas.VerbAuditEvents
	return isLongPoll && replyTimeout < elapsed && elapsed < timeout-replyTimeout
}

// runAttempt calls attempt with a context that ends after timeout, on a disconnect, or when the Client is closed.
func (c *Client) runAttempt(ctx context.Context, timeout time.Duration, attempt func(context.Context) ([]byte, error)) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(c.lifetime.connection.Current(), cancel)()
	return attempt(ctx)
}

// computeRetryDelay returns the delay after failureCount consecutive errors, which grows from about 20 ms to 1 s.
func computeRetryDelay(failureCount int) time.Duration {
	return retry.Backoff(10*time.Millisecond, time.Second, failureCount)
}
