package eventloop

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/storage/checkpoint"
	"github.com/devir-dev/devir/internal/storage/segment"
)

// A checkpoint is due when the unsaved events reach one of these limits. They bound memory,
// the replay after a crash, and how long the stream's fsyncs wait behind those of a checkpoint.
const (
	checkpointEventCount = 8000
	checkpointByteCount  = 32 << 20
	checkpointInterval   = 2 * time.Second
)

// maxTrailAppendCount bounds the events in one frame of the trail.
const maxTrailAppendCount = 1000

// backpressureFactor is the multiple of those limits at which the Loop waits for the write in progress.
const backpressureFactor = 4

// checkpointWriter collects committed events, and writes them to the checkpoint on another goroutine, one batch
// at a time. It appends those that the trail lacks at once. All its methods but writeBatch run on the Loop's goroutine.
type checkpointWriter struct {
	store  *checkpoint.Store
	trail  *segment.Log
	disk   Disk
	state  *state.State
	logger *slog.Logger

	// trailBacklog holds the events that follow the trail's last, because appending them failed.
	trailBacklog [][]byte
	// openBatch receives new events.
	openBatch *checkpointBatch
	// sealedBatch is being written if writing is set. Otherwise it is nil, or its write failed and is repeated at retryAt.
	sealedBatch  *checkpointBatch
	writing      bool
	retryAt      time.Time
	writeResults chan error
	// flushRequests carries the channels on which Loop.Flush waits.
	flushRequests chan chan<- error
}

// checkpointBatch is the content of one write.
type checkpointBatch struct {
	delta     *state.Delta
	lastEvent []byte
	byteCount int
	// firstEventAt is the time at which the first event was added, or zero if there is none.
	firstEventAt time.Time
	// flushWaiters each receive the result of the write.
	flushWaiters []chan<- error
}

func newCheckpointWriter(config Config) *checkpointWriter {
	return &checkpointWriter{
		store: config.Store, trail: config.Events.Trail, disk: config.Disk, state: config.State, logger: config.Logger,
		openBatch: &checkpointBatch{delta: state.NewDelta()}, writeResults: make(chan error, 1), flushRequests: make(chan chan<- error),
	}
}

func (w *checkpointWriter) addEvents(events []engine.EncodedChange) {
	b, trailSeq, hadBacklog := w.openBatch, w.trail.LastSeq(), len(w.trailBacklog) > 0
	if b.firstEventAt.IsZero() {
		b.firstEventAt = time.Now()
	}
	for _, event := range events {
		b.delta.Add(event.Change)
		b.lastEvent, b.byteCount = event.Bytes, b.byteCount+len(event.Bytes)
		if event.Seq > trailSeq {
			w.trailBacklog = append(w.trailBacklog, event.Bytes)
		}
	}
	if !hadBacklog {
		_ = w.appendBacklog() // startWrite tries again, and reports a failure.
	}
}

func (w *checkpointWriter) appendBacklog() error {
	for len(w.trailBacklog) > 0 {
		count := min(len(w.trailBacklog), maxTrailAppendCount)
		err := w.trail.Append(w.trailBacklog[:count])
		if err != nil {
			return err
		}
		w.trailBacklog = w.trailBacklog[count:]
	}
	w.trailBacklog = nil
	return nil
}

// countUnsavedBytes returns the size of the events that the checkpoint does not hold yet.
func (w *checkpointWriter) countUnsavedBytes() int {
	if w.sealedBatch == nil {
		return w.openBatch.byteCount
	}
	return w.openBatch.byteCount + w.sealedBatch.byteCount
}

// exceedsLimit reports whether b has reached factor times checkpointEventCount or checkpointByteCount.
func (b *checkpointBatch) exceedsLimit(factor int) bool {
	return b.delta.EventCount >= factor*checkpointEventCount || b.byteCount >= factor*checkpointByteCount
}

// nextWriteTime returns the time from which writeIfDue starts a write, or zero if none is pending.
func (w *checkpointWriter) nextWriteTime() time.Time {
	switch b := w.openBatch; {
	case w.writing:
		return time.Time{}
	case w.sealedBatch != nil:
		return w.retryAt
	case b.exceedsLimit(1) || len(b.flushWaiters) > 0:
		return time.Unix(1, 0)
	case b.firstEventAt.IsZero():
		return time.Time{}
	default:
		return b.firstEventAt.Add(checkpointInterval)
	}
}

// writeIfDue starts a write if one is due. It blocks while openBatch has backpressureFactor times its limit.
func (w *checkpointWriter) writeIfDue() {
	if w.openBatch.exceedsLimit(backpressureFactor) {
		w.waitForWrite()
	}
	select {
	case err := <-w.writeResults:
		w.handleWriteResult(err)
	default:
	}
	if due := w.nextWriteTime(); !due.IsZero() && !time.Now().Before(due) {
		w.startWrite()
	}
}

func (w *checkpointWriter) startWrite() {
	if w.sealedBatch == nil {
		w.sealedBatch, w.openBatch = w.openBatch, &checkpointBatch{delta: state.NewDelta()}
	}
	w.writing = true
	err := w.appendBacklog()
	if err != nil {
		w.writeResults <- err
		return
	}
	go func(b *checkpointBatch) { w.writeResults <- w.writeBatch(b) }(w.sealedBatch)
}

// writeBatch syncs the trail first, because the checkpoint refers to its events.
func (w *checkpointWriter) writeBatch(b *checkpointBatch) error {
	if w.disk != nil && b.byteCount > 0 {
		err := w.disk.FreeForCheckpoint(b.byteCount)
		if err != nil {
			return err
		}
	}
	if b.delta.EventCount == 0 {
		return nil
	}
	err := w.trail.Sync()
	if err != nil {
		return err
	}
	hash := sha256.Sum256(b.lastEvent)
	return w.store.Save(b.delta, hash[:])
}

func (w *checkpointWriter) handleWriteResult(err error) {
	w.writing = false
	w.sealedBatch.notifyWaiters(err)
	if err != nil {
		w.logger.Error("writing the checkpoint failed, and will be retried", "cause", err)
		w.openBatch.notifyWaiters(err)
		w.retryAt = time.Now().Add(checkpointInterval)
		return
	}
	w.state.EvictArchived(w.sealedBatch.delta)
	w.sealedBatch = nil
}

func (b *checkpointBatch) notifyWaiters(err error) {
	for _, waiter := range b.flushWaiters {
		waiter <- err
	}
	b.flushWaiters = nil
}

func (w *checkpointWriter) addFlushWaiter(waiter chan<- error) {
	w.openBatch.flushWaiters = append(w.openBatch.flushWaiters, waiter)
}

func (w *checkpointWriter) waitForWrite() {
	if w.writing {
		w.handleWriteResult(<-w.writeResults)
	}
}

// writeRemaining writes every unsaved event, and stops at the first error.
func (w *checkpointWriter) writeRemaining() error {
	w.waitForWrite()
	for w.sealedBatch != nil || !w.openBatch.firstEventAt.IsZero() {
		w.startWrite()
		err := <-w.writeResults
		w.handleWriteResult(err)
		if err != nil {
			return err
		}
	}
	return nil
}

// Flush returns once the checkpoint and the trail hold every event that was acknowledged before the call.
func (l *Loop) Flush(ctx context.Context) error {
	checkUpToDate := func(*engine.Tx) error {
		if l.isSingleWriter() {
			return nil
		}
		// While writes are stopped, other processes may have acknowledged events that this one has not read.
		return l.machine.WriteErr()
	}
	err := l.RunTx(ctx, checkUpToDate)
	if err != nil {
		return err
	}
	waiter := make(chan error, 1)
	for requests := l.checkpoints.flushRequests; ; requests = nil {
		select {
		case requests <- waiter:
		case err := <-waiter:
			return err
		case <-l.stopped:
			return ErrStopped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
