package eventlog

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/internal/storage/stream"
)

const (
	// recentEventCount bounds the events whose two copies a start compares, so that its time does not grow with the log.
	recentEventCount = 10_000
	// copyBatchBytes is the size from which CopyToTrail appends the events that it has read.
	copyBatchBytes = 1 << 20
	// trailRepairTimeout bounds repairTrail.
	trailRepairTimeout = 5 * time.Minute
)

// errNoValidCopy means that neither the trail nor the stream can repair the other.
var errNoValidCopy = fmt.Errorf("%w, or the trail is", stream.ErrDamaged)

// Anchor is an event that another file of the data directory has recorded. The zero Anchor records none.
type Anchor struct {
	// Source names the file, for errors.
	Source string
	Seq    uint64
	// Hash is the SHA-256 of the event.
	Hash []byte
}

// CompleteTrail copies to the trail what it lacks of anchors, and under `devir up` of the stream. It returns stream.ErrDamaged if an anchor
// is in neither copy or differs, or if an outside stream lacks or has changed one of the trail's recent events.
func (l *Log) CompleteTrail(ctx context.Context, anchors ...Anchor) error {
	streamSeq, err := l.openStreamAtStart(ctx)
	if err != nil {
		return err
	}
	trailSeq, targetSeq := l.Trail.LastSeq(), uint64(0)
	for _, anchor := range anchors {
		if anchor.Seq > max(streamSeq, trailSeq) {
			return fmt.Errorf("%w: events up to %d were acknowledged, according to %s, but the stream ends at %d and the trail at %d",
				stream.ErrDamaged, anchor.Seq, anchor.Source, streamSeq, trailSeq)
		}
		targetSeq = max(targetSeq, anchor.Seq)
	}
	if l.isEmbedded() {
		targetSeq = streamSeq
	} else {
		err = l.checkOutsideStream(ctx, streamSeq)
	}
	if err == nil && targetSeq > trailSeq {
		err = l.CopyToTrail(ctx, targetSeq, func(uint64) {})
	}
	for _, anchor := range anchors {
		if err == nil && anchor.Seq > 0 {
			err = l.CheckAnchor(anchor)
		}
	}
	return err
}

// openStreamAtStart creates the stream if necessary, and returns its last sequence.
func (l *Log) openStreamAtStart(ctx context.Context) (lastSeq uint64, err error) {
	log, err := l.openStream(ctx)
	if err != nil {
		return 0, err
	}
	return log.GetLastSeq(ctx)
}

// openStream is stream.Open, but accepts a stream that a Publisher did not finish rebuilding.
func (l *Log) openStream(ctx context.Context) (*stream.Log, error) {
	log, err := stream.Open(ctx, l.Conn, l.Replicas)
	if log != nil && stream.IsRebuildUnfinished(log.Config()) && l.isEmbedded() && l.Trail.LastSeq() > 0 {
		return log, nil
	}
	return log, err
}

func (l *Log) checkOutsideStream(ctx context.Context, streamSeq uint64) error {
	trailSeq := l.Trail.LastSeq()
	if streamSeq < trailSeq {
		return fmt.Errorf("%w: it ends at sequence %d, but the trail has reached event %d", stream.ErrDamaged, streamSeq, trailSeq)
	}
	err := ScanRemote(ctx, l.Conn, getFirstRecentSeq(trailSeq), trailSeq, l.compareWithTrail)
	if errors.Is(err, stream.ErrStalled) && l.Replicas == 1 {
		// The server silently skips a message whose checksum is wrong.
		return fmt.Errorf("%w: %w", stream.ErrDamaged, err)
	}
	return err
}

func getFirstRecentSeq(lastSeq uint64) uint64 { return lastSeq - min(lastSeq, recentEventCount) + 1 }

// compareWithTrail returns errNoValidCopy unless event and the trail's event at seq are equal but for removed content.
func (l *Log) compareWithTrail(seq uint64, event []byte) error {
	local, err := l.Trail.ReadEvent(seq)
	if err != nil || bytes.Equal(local, event) || bytes.Equal(toLeaf(local), toLeaf(event)) {
		return err
	}
	return fmt.Errorf("%w: their copies of event %d differ", errNoValidCopy, seq)
}

// CopyToTrail appends and syncs the events up to lastSeq. It first checks that the stream continues the trail's history.
func (l *Log) CopyToTrail(ctx context.Context, lastSeq uint64, reportProgress func(seq uint64)) error {
	trailSeq := l.Trail.LastSeq()
	if trailSeq > 0 && l.isEmbedded() {
		err := ScanRemote(ctx, l.Conn, trailSeq, trailSeq, l.compareWithTrail)
		if errors.Is(err, errNoValidCopy) {
			return err
		}
	}
	l.Logger.Info("copying events from the stream to the trail", "first", trailSeq+1, "last", lastSeq)
	var (
		batch     [][]byte
		byteCount int
	)
	err := ScanRemote(ctx, l.Conn, trailSeq+1, lastSeq, func(seq uint64, event []byte) (err error) {
		reportProgress(seq)
		batch, byteCount = append(batch, bytes.Clone(event)), byteCount+len(event)
		if byteCount >= copyBatchBytes || seq == lastSeq {
			err = errors.Join(l.Trail.Append(batch), l.Trail.Sync())
			batch, byteCount = nil, 0
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("the trail ends at event %d, and could not be extended to %d: %w", l.Trail.LastSeq(), lastSeq, err)
	}
	return nil
}

// CheckAnchor returns stream.ErrDamaged unless the trail has the event of anchor.
// It accepts any event whose content was removed, since the content that anchor.Hash covers is gone.
func (l *Log) CheckAnchor(anchor Anchor) error {
	event, err := l.Trail.ReadEvent(anchor.Seq)
	if err != nil || isContentRemoved(event) {
		return err
	}
	if hash := sha256.Sum256(event); !bytes.Equal(hash[:], anchor.Hash) {
		return fmt.Errorf("%w: the trail's event %d differs from the one in %s", errNoValidCopy, anchor.Seq, anchor.Source)
	}
	return nil
}

// readFunc returns an event from the stream or the uploaded segments, or segment.ErrNoEvent past the stream's end.
type readFunc = func(seq uint64) ([]byte, error)

// repairTrail rewrites the damaged part of the open trail. A failure also goes to Failures.
func (l *Log) repairTrail(damage *segment.DamageError) error {
	<-l.opened
	ctx, cancel := context.WithTimeout(context.Background(), trailRepairTimeout)
	defer cancel()
	err := l.runRepair(ctx, damage, func(readCopy readFunc) error { return l.Trail.Repair(damage, readCopy) })
	l.reportIfDamaged(err)
	return err
}

// verifyTrail reads the whole trail, and repairs each damaged file once.
func (l *Log) verifyTrail() error {
	isRepaired := map[string]bool{}
	for {
		err := l.Trail.Verify()
		damage, isDamage := errors.AsType[*segment.DamageError](err)
		switch {
		case !isDamage:
			return err
		case isRepaired[damage.Path]:
			return fmt.Errorf("%w: %w", errNoValidCopy, damage)
		}
		isRepaired[damage.Path] = true
		err = l.repairTrail(damage)
		if err != nil {
			return err
		}
	}
}

// runRepair calls repair with a reader of the other copy.
func (l *Log) runRepair(ctx context.Context, damage *segment.DamageError, repair func(readFunc) error) error {
	l.Logger.Warn("repairing the trail from the stream", "cause", damage)
	defer l.repairCount.Add(1)
	var streamSeq uint64
	log, openErr := stream.OpenExisting(ctx, l.Conn)
	if openErr == nil {
		streamSeq, openErr = log.GetLastSeq(ctx)
	}
	removed := NewRemovedReader(l.Conn)
	err := repair(func(seq uint64) ([]byte, error) {
		switch {
		case openErr != nil:
			return nil, openErr
		case seq > streamSeq:
			return nil, fmt.Errorf("%w: the stream ends at sequence %d", segment.ErrNoEvent, streamSeq)
		}
		event, err := log.GetEvent(ctx, seq)
		if event != nil || err != nil {
			return event, err
		}
		return removed.ReadEvent(ctx, seq)
	})
	if err != nil {
		return fmt.Errorf("%w: %w", errNoValidCopy, err)
	}
	return nil
}
