package eventloop

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/devir-dev/devir/internal/core/commit"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/storage/eventlog"
	"github.com/devir-dev/devir/internal/storage/stream"
)

// probeInterval is the longest time for which a Loop does not ask a replicated stream for its last sequence.
// Nothing else tells an idle Loop that the server from which it reads is partitioned.
const probeInterval = time.Second

// readStream performs request.
func (l *Loop) readStream(ctx context.Context, request commit.Read) error {
	isProbeDue := !l.probeAt.IsZero() && !time.Now().Before(l.probeAt)
	switch {
	case l.isSingleWriter():
		return l.readTrail(ctx)
	case request.ThroughSeq > 0:
		return l.readThrough(ctx, request.ThroughSeq)
	case request.ToEnd || isProbeDue:
		return l.readToEnd(ctx)
	}
	return l.readReceived(ctx)
}

// readTrail applies the events that the trail holds and the state lacks. It first syncs them, which their append may have failed to do.
func (l *Loop) readTrail(ctx context.Context) error {
	lastSeq := l.Events.Trail.LastSeq()
	if l.nextSeq() > lastSeq {
		return nil
	}
	err := l.Events.Trail.Sync()
	if err != nil {
		return err
	}
	return l.applyRange(ctx, lastSeq, l.Events.Trail.ReadEvent)
}

// applyRange applies the events up to lastSeq that readEvent returns.
func (l *Loop) applyRange(ctx context.Context, lastSeq uint64, readEvent func(seq uint64) ([]byte, error)) error {
	for l.nextSeq() <= lastSeq {
		data, err := readEvent(l.nextSeq())
		if err == nil {
			err = cmp.Or(l.applyStored(stream.DecodeStored(l.nextSeq(), data)), l.State.Err(), ctx.Err())
		}
		if err != nil {
			return err
		}
		l.checkpoints.writeIfDue()
	}
	return nil
}

// readReceived applies the events that reader has buffered. Without a reader, it reads to the end.
func (l *Loop) readReceived(ctx context.Context) error {
	if l.reader == nil {
		return l.readToEnd(ctx)
	}
	for range len(l.reader.C) {
		err := l.applyReceived(ctx, <-l.reader.C)
		if err != nil {
			return err
		}
	}
	return nil
}

// readToEnd asks the stream for its last sequence, and applies the events up to it.
func (l *Loop) readToEnd(ctx context.Context) error {
	lastSeq, err := l.log.GetLastSeq(ctx)
	if err != nil {
		return err
	}
	if l.log.Replicated {
		l.probeAt = time.Now().Add(probeInterval)
	}
	switch appliedSeq := l.State.Position().Seq; {
	case lastSeq < appliedSeq && l.log.Replicated:
		return fmt.Errorf("the NATS server that replied has the stream only up to sequence %d, but event %d was stored", lastSeq, appliedSeq)
	case lastSeq < appliedSeq:
		return fmt.Errorf("%w: it ends at sequence %d, but event %d was stored", stream.ErrDamaged, lastSeq, appliedSeq)
	}
	return l.readThrough(ctx, lastSeq)
}

// readThrough applies the events up to lastSeq, which must exist. It leaves reader open.
func (l *Loop) readThrough(ctx context.Context, lastSeq uint64) (err error) {
	if l.reader == nil {
		l.reader, err = l.log.NewReader(ctx, l.nextSeq())
		if err != nil {
			return err
		}
	}
	defer func() { l.removed = nil }()
	for l.nextSeq() <= lastSeq {
		stored, err := l.reader.Next(ctx)
		if err != nil {
			l.closeReader()
			return err
		}
		err = l.applyReceived(ctx, stored)
		if err != nil {
			return err
		}
		l.checkpoints.writeIfDue()
	}
	return nil
}

// nextSeq is the first sequence that the state lacks.
func (l *Loop) nextSeq() uint64 { return l.State.Position().Seq + 1 }

// applyReceived handles one event from reader. It skips an event that this Loop has already
// committed itself, and first applies the earlier ones that were removed from the stream.
func (l *Loop) applyReceived(ctx context.Context, stored stream.StoredEvent) error {
	if stored.Seq < l.nextSeq() {
		return nil
	}
	err := l.applyRange(ctx, stored.Seq-1, func(seq uint64) ([]byte, error) {
		if l.removed == nil {
			l.removed = eventlog.NewRemovedReader(l.Events.Conn)
		}
		return l.removed.ReadEvent(ctx, seq)
	})
	if err != nil {
		// Only a new reader delivers stored again.
		l.closeReader()
		return err
	}
	return l.applyStored(stored)
}

// applyStored applies the event at nextSeq.
func (l *Loop) applyStored(stored stream.StoredEvent) error {
	if stored.Err != nil {
		return fmt.Errorf("%w, or is from a newer release: event %d: %w", stream.ErrDamaged, stored.Seq, stored.Err)
	}
	change, err := l.machine.ApplyStored(stored.Event, stored.Bytes)
	var read *engine.ReadTx
	if l.notifiesGateway() {
		read = &l.engine.Begin(l.Clock.Now()).ReadTx
	}
	l.publishCommitted(read, []engine.EncodedChange{change})
	return err
}

func (l *Loop) notifiesGateway() bool { return l.started && l.Gateway != nil }

// publishCommitted passes durable events to the watermark, the Publisher, the checkpoint, the Monitor and the gateway, in that order.
// read may be nil unless notifiesGateway.
func (l *Loop) publishCommitted(read *engine.ReadTx, events []engine.EncodedChange) {
	if len(events) == 0 {
		return
	}
	last := events[len(events)-1]
	l.advanceWatermark(last)
	if l.publishing {
		l.enqueueForStream(events)
	}
	l.checkpoints.addEvents(events)
	l.status.position.Store(last.Seq)
	for _, event := range events {
		if l.Monitor != nil && event.NoOp == "" {
			l.Monitor.ObserveEvent(event.Change)
		}
	}
	if l.notifiesGateway() {
		l.Gateway.OnCommitted(read, events)
	}
}

func (l *Loop) closeReader() {
	if l.reader != nil {
		l.reader.Close()
		l.reader = nil
	}
}
