package eventlog

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/devir-dev/devir/internal/retry"
)

const (
	// verifyStartDelay keeps verification from competing with a start, and verifyInterval separates its passes.
	verifyStartDelay = time.Minute
	verifyInterval   = 24 * time.Hour
	// verifyChunkDelay separates the comparisons of recentEventCount events each.
	verifyChunkDelay = 10 * time.Second
)

// RunVerification reads the whole trail once in each verifyInterval, until ctx is done. It repairs what is damaged.
// If publisher is not nil, it also compares the stream with the trail.
func (l *Log) RunVerification(ctx context.Context, publisher *Publisher) {
	for delay := verifyStartDelay; retry.Sleep(ctx, delay); delay = verifyInterval {
		err := l.verifyTrail()
		if err == nil && publisher != nil {
			err = publisher.VerifyStream(ctx, verifyChunkDelay)
		}
		if err != nil && ctx.Err() == nil {
			l.Logger.Error("verifying the event log failed", "cause", err)
			l.reportIfDamaged(err)
		}
	}
}

// VerifyStream compares every published event with the trail, and makes Run rebuild a stream that has lost one. It sleeps for
// chunkDelay between chunks, and starts at a random one, so that a process that restarts often still covers them all.
func (p *Publisher) VerifyStream(ctx context.Context, chunkDelay time.Duration) error {
	err := p.Flush(ctx)
	p.mu.Lock()
	expiredSeq, lastSeq := p.expiredSeq, p.getPublishedSeq()
	p.mu.Unlock()
	if err != nil || lastSeq <= expiredSeq {
		return err
	}
	chunkCount := (lastSeq-expiredSeq-1)/recentEventCount + 1
	startChunk := rand.Uint64N(chunkCount)
	for i := uint64(0); i < chunkCount && err == nil && retry.Sleep(ctx, chunkDelay); i++ {
		firstSeq := expiredSeq + 1 + (startChunk+i)%chunkCount*recentEventCount
		chunkLastSeq := min(lastSeq, firstSeq+recentEventCount-1)
		err = p.compareChunk(ctx, firstSeq, chunkLastSeq)
		if err != nil {
			// A purge, a repair or a restart of the server may have overlapped the first attempt.
			err = p.compareChunk(ctx, firstSeq, chunkLastSeq)
		}
	}
	if errors.Is(err, errNeedsRebuild) {
		p.recordFailure(err)
		return p.Flush(ctx)
	}
	return err
}

func (p *Publisher) compareChunk(ctx context.Context, firstSeq, lastSeq uint64) error {
	err := p.Flush(ctx)
	if err != nil {
		return err
	}
	log, err := p.log.openStream(ctx)
	if err != nil {
		return err
	}
	p.mu.Lock()
	firstSeq = max(firstSeq, p.expiredSeq+1)
	p.mu.Unlock()
	return p.log.compareEmbedded(ctx, log, firstSeq, lastSeq)
}
