// Package eventlog joins a process's trail, the stream and the uploaded segments into one log of all events.
//
// With outside NATS servers the stream is the authority, and the trail follows it. Under `devir up` the trail is
// the write-ahead log, and a [Publisher] copies it to the stream.
//
// # Invariants
//
//   - A scan visits every sequence of its range, or fails. An event whose content was removed may be in leaf form.
//   - The stream may lack an event only if it has expired or was erased. With outside servers an uploaded segment
//     then holds it. Under `devir up` an erased one is in leaf form in the trail. Any other missing message is lost.
//   - Neither copy is repaired from the other if both hold valid events that differ.
//   - An error that wraps stream.ErrDamaged is not retryable, and must stop the process.
package eventlog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/internal/storage/trail"
	"github.com/devir-dev/devir/schemas"
)

// Visitor receives an event, whose bytes are valid only until it returns.
type Visitor = func(seq uint64, event []byte) error

// Config holds the parameters of a Log.
type Config struct {
	// Directory holds the trail, and TrailOptions configures it. Open sets the options' Logger and Recover.
	Directory    string
	TrailOptions segment.Options
	// Conn is the connection to the NATS account that holds the stream.
	Conn *nats.Conn
	// Replicas is the number of replicas that the stream must have, or stream.Embedded.
	Replicas int
	Logger   *slog.Logger
}

// Log is the event log of one process. It is safe for concurrent use.
type Log struct {
	Config
	// Trail repairs the damage that a read finds. The caller closes it.
	Trail *segment.Log
	// opened is closed once Trail is set. Its sealer may find damage before that.
	opened   chan struct{}
	failures chan error
	// repairCount counts the finished attempts to repair the trail.
	repairCount atomic.Uint64
}

// Open opens the trail, and repairs the damage that this finds from the stream. Call CompleteTrail before anything reads it.
func Open(ctx context.Context, config Config) (l *Log, err error) {
	l = &Log{Config: config, opened: make(chan struct{}), failures: make(chan error, 1)}
	defer close(l.opened)
	l.TrailOptions.Logger, l.TrailOptions.Recover = config.Logger, l.repairTrail
	l.Trail, err = segment.Open(l.Directory, l.TrailOptions)
	if damage, isDamage := errors.AsType[*segment.DamageError](err); isDamage {
		err = l.runRepair(ctx, damage, func(readCopy readFunc) (err error) {
			l.Trail, err = segment.OpenAndRepair(l.Directory, l.TrailOptions, readCopy)
			return err
		})
	}
	return l, err
}

// GetRepairCount returns how often the trail has been repaired since Open began.
func (l *Log) GetRepairCount() uint64 { return l.repairCount.Load() }

// Failures delivers the first damage that was found after startup and could not be repaired.
func (l *Log) Failures() <-chan error { return l.failures }

func (l *Log) reportIfDamaged(err error) {
	if errors.Is(err, stream.ErrDamaged) {
		select {
		case l.failures <- err:
		default:
		}
	}
}

func (l *Log) isEmbedded() bool { return l.Replicas == stream.Embedded }

// Scan visits the events firstSeq to lastSeq inclusive, which must be committed. It reads those that the trail lacks with ScanRemote.
func (l *Log) Scan(ctx context.Context, firstSeq, lastSeq uint64, visit Visitor) error {
	localSeq := min(lastSeq, l.Trail.LastSeq())
	if firstSeq <= localSeq {
		err := l.Trail.Scan(firstSeq, localSeq, true, func(seq uint64, event []byte) error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return visit(seq, event)
		})
		if err != nil {
			return err
		}
	}
	err := ScanRemote(ctx, l.Conn, max(firstSeq, localSeq+1), lastSeq, visit)
	l.reportIfDamaged(err)
	return err
}

// ScanEvents is Scan for decoded events.
func (l *Log) ScanEvents(ctx context.Context, firstSeq, lastSeq uint64, visit func(seq uint64, event *schemas.Event)) error {
	return l.Scan(ctx, firstSeq, lastSeq, func(seq uint64, data []byte) error {
		stored := stream.DecodeStored(seq, data)
		if stored.Err != nil {
			return fmt.Errorf("decoding event %d: %w", seq, stored.Err)
		}
		visit(seq, stored.Event)
		return nil
	})
}

// isContentRemoved reports whether event had content, and is in leaf form.
func isContentRemoved(event []byte) bool {
	_, form := new(trail.LeafHasher).SealContent(event)
	return form == trail.SealedContent
}

// toLeaf returns event with the digest of its content in place of the content.
func toLeaf(event []byte) []byte {
	leaf, _ := new(trail.LeafHasher).SealContent(event)
	return leaf
}
