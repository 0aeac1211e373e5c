package scrubber

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/schemas"
)

// streamCopy is the remoteCopy for the stream called schemas.StreamName in account, to which js is connected.
type streamCopy struct {
	js      jetstream.JetStream
	account string
	// uploader and embedded may be nil.
	uploader *uploader
	embedded *natsserver.Server
}

func (c *streamCopy) eraseEvents(ctx context.Context, seqs []uint64) error {
	stream, _, err := c.prepareRemoval(ctx, seqs[len(seqs)-1])
	if err == nil {
		seqs, err = filterWithContent(ctx, stream, seqs)
	}
	if err == nil {
		err = deleteSecurely(ctx, c.js, stream, seqs)
	}
	if err != nil {
		return err
	}
	return c.finishRemoval()
}

func (c *streamCopy) purgeThrough(ctx context.Context, lastSeq uint64) error {
	stream, firstSeq, err := c.prepareRemoval(ctx, lastSeq)
	if err != nil {
		return err
	}
	if c.embedded != nil {
		blockStart, err := c.embedded.FindBlockStart(c.account, lastSeq+1)
		if err != nil {
			return err
		}
		firstSeq = max(firstSeq, blockStart)
	}
	seqs, err := listBoundaryContent(ctx, stream, firstSeq, lastSeq)
	if err == nil {
		err = deleteSecurely(ctx, c.js, stream, seqs)
	}
	if err == nil {
		err = stream.Purge(ctx, jetstream.WithPurgeSequence(lastSeq+1))
	}
	if err == nil {
		err = waitForReplicas(ctx, c.js.Conn(), stream)
	}
	if err != nil {
		return err
	}
	return c.finishRemoval()
}

// prepareRemoval returns the stream and its first sequence, once the events up to lastSeq may be removed from it.
func (c *streamCopy) prepareRemoval(ctx context.Context, lastSeq uint64) (stream jetstream.Stream, firstSeq uint64, err error) {
	if c.uploader != nil {
		err = c.uploader.syncThrough(ctx, lastSeq)
		if err != nil {
			return nil, 0, err
		}
	}
	return openStreamAfter(ctx, c.js, lastSeq)
}

func (c *streamCopy) finishRemoval() error {
	if c.embedded == nil {
		return nil
	}
	return c.embedded.SyncBlockDirectories()
}

// openStreamAfter returns the stream and its first sequence, once it has a message after seq.
func openStreamAfter(ctx context.Context, js jetstream.JetStream, seq uint64) (stream jetstream.Stream, firstSeq uint64, err error) {
	stream, err = js.Stream(ctx, schemas.StreamName)
	if err != nil {
		return nil, 0, err
	}
	streamState, err := waitForLaterMessage(ctx, stream, seq)
	return stream, streamState.FirstSeq, err
}

// mirrorCopy is the remoteCopy for the mirror, which need not exist. No delete or purge of source reaches it.
type mirrorCopy struct {
	mirror streamCopy
	source jetstream.JetStream
}

func (c *mirrorCopy) eraseEvents(ctx context.Context, seqs []uint64) error {
	remaining := seqs
	return removeAroundSource(ctx, func() error { return c.mirror.eraseEvents(ctx, seqs) }, func() error {
		stream, _, err := openStreamAfter(ctx, c.source, seqs[len(seqs)-1])
		if err != nil {
			return err
		}
		for ; len(remaining) > 0; remaining = remaining[1:] {
			_, hasContent, err := inspectMessage(ctx, stream, remaining[0])
			if err != nil {
				return err
			}
			if hasContent {
				return errSourceHasContent
			}
		}
		return nil
	})
}

func (c *mirrorCopy) purgeThrough(ctx context.Context, lastSeq uint64) error {
	return removeAroundSource(ctx, func() error { return c.mirror.purgeThrough(ctx, lastSeq) }, func() error {
		_, firstSeq, err := openStreamAfter(ctx, c.source, lastSeq)
		if err == nil && firstSeq <= lastSeq {
			return errSourceHasContent
		}
		return err
	})
}

var errSourceHasContent = errors.New("an audit-writer has yet to remove the content from the stream")

// removeAroundSource calls remove at once, and again when checkSource succeeds. Until then, a new mirror could copy the content.
func removeAroundSource(ctx context.Context, remove, checkSource func() error) error {
	err := remove()
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	err = retry.Do(ctx, waitPolicy, checkSource)
	if err != nil {
		return fmt.Errorf("checking the mirror's source: %w", err)
	}
	err = remove()
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	return err
}
