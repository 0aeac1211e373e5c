package notifier

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/recovery"
)

const (
	// defaultMaxConcurrency is Channel.maxConcurrency for Slack and webhooks.
	defaultMaxConcurrency = 8
	// maxThrottleDelay caps throttledError.retryAfter.
	maxThrottleDelay = time.Hour
	// defaultThrottleDelay applies if a server rate-limits without giving a delay.
	defaultThrottleDelay = 30 * time.Second
)

// attemptResult is the result of one attempt to send the first message of queue.
type attemptResult struct {
	queue *recipientQueue
	// sent is false, with a nil err, if there was nothing left to send.
	sent        bool
	interactive *interactiveMessage
	err         error
}

// startDueAttempts saves the outbox if needed, and then starts an attempt for each due queue, up to maxConcurrency.
func (c *channelWorker) startDueAttempts(ctx context.Context) error {
	for len(c.results) > 0 {
		c.recordResult(<-c.results)
	}
	now := time.Now()
	due := c.listDueQueues(now)
	if c.mustSave || (c.dirty || len(due) > 0) && now.Sub(c.savedAt) > saveInterval {
		if err := c.saveOutbox(ctx); err != nil {
			c.mustSave = true
			return err
		}
		c.dirty, c.mustSave, c.savedAt = false, false, now
	}
	for _, queue := range due {
		if _, busy := c.inFlight[queue.Person]; !busy && c.hasSlot(queue.Fault != nil) {
			c.inFlight[queue.Person] = queue.Fault != nil
			pending, withButtons := *queue.Messages[0], c.canTrackButtons()
			go func() {
				var result attemptResult
				err := c.gatewayServer.Recoverer.Run(recovery.Notifier, func() { result = c.attemptDelivery(ctx, queue, pending, withButtons) })
				if err != nil {
					result = attemptResult{queue: queue, err: err}
				}
				c.results <- result
			}()
		}
	}
	return nil
}

// listDueQueues returns the queues that may be attempted at now, ordered by failure count, class and age.
func (c *channelWorker) listDueQueues(now time.Time) (due []*recipientQueue) {
	if c.goneFault != nil || now.Before(c.ThrottledUntil) {
		return nil
	}
	for _, queue := range c.Queues {
		if _, busy := c.inFlight[queue.Person]; !busy && len(queue.Messages) > 0 && !now.Before(queue.retryAt) {
			due = append(due, queue)
		}
	}
	slices.SortStableFunc(due, func(a, b *recipientQueue) int {
		return cmp.Or(cmp.Compare(a.failureCount, b.failureCount), cmp.Compare(a.Class, b.Class), cmp.Compare(a.Messages[0].LastSeq, b.Messages[0].LastSeq))
	})
	return due
}

func (c *channelWorker) hasSlot(isRetry bool) bool {
	retryCount := 0
	for _, isRetry := range c.inFlight {
		if isRetry {
			retryCount++
		}
	}
	return len(c.inFlight) < c.maxConcurrency && (!isRetry || retryCount < c.maxConcurrency/2)
}

// attemptDelivery runs on its own goroutine, so it reads only the immutable fields of its receiver and queue.
func (c *channelWorker) attemptDelivery(ctx context.Context, queue *recipientQueue, pending outboxMessage, withButtons bool) attemptResult {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	m, err := c.composeMessage(queue.Person, queue.Class, &pending)
	if m == nil {
		return attemptResult{queue: queue, err: err}
	}
	if pending.OmitContent || !c.Content {
		m.stripContent()
	}
	if !withButtons {
		m.Buttons = nil
	}
	ref, err := c.sender.sendMessage(ctx, m)
	result := attemptResult{queue: queue, sent: err == nil, err: err}
	if ref != nil {
		result.interactive = &interactiveMessage{messageRef: *ref, Person: queue.Person, AskID: m.Ask.ID, AskedAt: m.Ask.AskedAt}
	}
	return result
}

func (c *channelWorker) recordResult(result attemptResult) {
	queue, now := result.queue, time.Now()
	delete(c.inFlight, queue.Person)
	if result.err == nil {
		queue.recordSuccess()
		c.mustSave = true
		if result.sent {
			c.sentCount, c.LastSent = c.sentCount+1, now
		}
		if result.interactive != nil {
			c.InteractiveMessages, c.checkedPosition = append(c.InteractiveMessages, result.interactive), 0
		}
		return
	}
	queue.recordFailure(now, c.summarizeError(result.err))
	c.dirty = true
	if throttled, ok := errors.AsType[throttledError](result.err); ok {
		if until := now.Add(min(throttled.retryAfter, maxThrottleDelay)); until.After(c.ThrottledUntil) {
			c.ThrottledUntil, c.mustSave = until, true
		}
	}
	if _, ok := errors.AsType[contentRejectedError](result.err); ok {
		queue.Messages[0].OmitContent = true
	}
	if _, ok := errors.AsType[channelGoneError](result.err); ok {
		c.goneFault = c.goneFault.withCause(queue.Fault.Cause)
	}
}
