package eventlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/internal/storage/stream"
)

// Run publishes until ctx is done, or until it reports damage to Log.Failures. The caller should call Flush before it ends ctx.
func (p *Publisher) Run(ctx context.Context) {
	policy := retry.Policy{
		Interval: repairRetryInterval, MaxInterval: maxRepairRetryInterval, IsRetryable: func(err error) bool { return !errors.Is(err, stream.ErrDamaged) },
	}
	log, err := p.log.openStream(ctx)
	for {
		if err == nil {
			err = p.publishUntilFailure(ctx, log)
		}
		if ctx.Err() != nil {
			return
		}
		p.log.Logger.Warn("publishing to the stream failed, so it will be repaired from the trail", "cause", err)
		p.recordFailure(err)
		log, err = retry.DoValue(ctx, policy, func() (*stream.Log, error) { return p.repairStream(ctx) })
		if err != nil {
			p.log.reportIfDamaged(err)
			return
		}
	}
}

// recordFailure makes Run repair the stream. It never replaces a failure that requires a rebuild.
func (p *Publisher) recordFailure(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !requiresRebuild(p.failure) {
		p.failure = err
	}
	p.wakeUp()
}

func (p *Publisher) publishUntilFailure(ctx context.Context, log *stream.Log) error {
	probe := time.NewTicker(probeInterval)
	defer probe.Stop()
	for {
		p.mu.Lock()
		batch, publishedSeq, err := p.queue[:min(len(p.queue), maxPublishCount)], p.getPublishedSeq(), p.failure
		p.mu.Unlock()
		switch {
		case err != nil:
		case len(batch) > 0:
			err = log.Publish(ctx, publishedSeq+1, batch)
			if err == nil {
				p.markPublished(publishedSeq+uint64(len(batch)), nil)
			}
		default:
			select {
			case <-p.wake:
			case <-probe.C:
				err = checkLastSeq(ctx, log, publishedSeq)
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		if err != nil {
			return err
		}
	}
}

func checkLastSeq(ctx context.Context, log *stream.Log, expectedSeq uint64) error {
	lastSeq, err := log.GetLastSeq(ctx)
	if err == nil && lastSeq != expectedSeq {
		return fmt.Errorf("the stream ends at sequence %d, expected %d", lastSeq, expectedSeq)
	}
	return err
}

func (p *Publisher) repairStream(ctx context.Context) (*stream.Log, error) {
	err := p.restartServer()
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	lastSeq, expiredSeq, failure := p.durableSeq, p.expiredSeq, p.failure
	p.mu.Unlock()
	var knownDamage error
	if requiresRebuild(failure) {
		knownDamage = failure
	}
	log, err := p.log.repairStream(ctx, lastSeq, expiredSeq, knownDamage)
	if err == nil {
		p.markPublished(lastSeq, failure)
	}
	return log, err
}

// markPublished removes the events up to seq from queue. It clears failure if that is still repairedFailure.
func (p *Publisher) markPublished(seq uint64, repairedFailure error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	count := int(seq - p.getPublishedSeq())
	p.lagBytes -= countBytes(p.queue[:count])
	p.queue = slices.Delete(p.queue, 0, count)
	if errors.Is(p.failure, repairedFailure) {
		p.failure = nil
	}
	close(p.progress)
	p.progress = make(chan struct{})
}
