package app

import (
	"context"
	"time"

	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/internal/server/eventloop"
	"github.com/devir-dev/devir/internal/storage/eventlog"
	"github.com/devir-dev/devir/internal/storage/stream"
)

// drainTimeout bounds the wait, at a stop, for the embedded stream to receive the last events.
const drainTimeout = 5 * time.Second

// openEventLog sets a.events and a.trail. It needs a.conn, to repair a damaged trail from the stream.
func (a *App) openEventLog(ctx context.Context) (err error) {
	config := eventlog.Config{
		Directory: a.dir.TrailDirPath(a.processName), TrailOptions: a.TrailOptions, Conn: a.conn, Replicas: a.getReplicaCount(), Logger: a.Logger,
	}
	if a.isSingleWriter() {
		config.Replicas = stream.Embedded
	}
	a.events, err = eventlog.Open(ctx, config)
	if err != nil {
		return err
	}
	a.trail = a.events.Trail
	a.checkpoints.AttachTrail(a.trail)
	a.closers = append(a.closers, a.trail.Close)
	if a.isSingleWriter() {
		a.publisher = a.events.NewPublisher(a.embeddedNATS.RestartIfUnhealthy)
	}
	return nil
}

// completeTrail makes the trail hold every event that the checkpoint and the watermark name.
func (a *App) completeTrail(ctx context.Context) error {
	meta, err := a.checkpoints.ReadMeta()
	if err != nil {
		return err
	}
	return retry.Do(ctx, eventloop.NewStartPolicy(a.isSingleWriter()), func() error {
		return a.events.CompleteTrail(ctx,
			eventlog.Anchor{Source: "the checkpoint " + a.checkpoints.Path(), Seq: meta.Seq, Hash: meta.Hash},
			eventlog.Anchor{Source: "the watermark " + a.watermark.Path(), Seq: a.watermark.Seq(), Hash: a.watermark.Hash()})
	})
}

// runEventLog starts the publisher and the background verification. Call it after a.loop.Start
// and before the loop's closer is registered, so that the publisher outlasts the last commit.
func (a *App) runEventLog() {
	if a.publisher != nil {
		a.runInBackground(a.publisher.Run)
		a.onClose(func() {
			ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
			defer cancel()
			err := a.publisher.Flush(ctx)
			if err != nil {
				a.Logger.Warn("the stream lacks the latest events, which the next start copies from the trail", "cause", err)
			}
		})
	}
	a.runInBackground(func(ctx context.Context) { a.events.RunVerification(ctx, a.publisher) })
}
