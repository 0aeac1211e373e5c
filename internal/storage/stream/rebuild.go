package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/schemas"
)

// unfinishedRestoreKey is in the stream's metadata until Rebuild has succeeded. The server keeps
// the records of an interrupted restore, and no service may treat those as the complete stream.
const unfinishedRestoreKey = "devir.unfinished_restore"

var errRestoreUnfinished = fmt.Errorf("%w: a restore into %s has not finished. Wait for it, or run `devir restore` again", ErrUnsafe, schemas.StreamName)

// IsRebuildUnfinished reports whether config belongs to a stream whose Rebuild is running or was interrupted.
func IsRebuildUnfinished(config jetstream.StreamConfig) bool {
	return config.Metadata[unfinishedRestoreKey] != ""
}

// CheckFinished returns ErrUnsafe if the stream was opened during a Rebuild, or after an interrupted one.
func (l *Log) CheckFinished() error {
	if IsRebuildUnfinished(l.stream.CachedInfo().Config) {
		return errRestoreUnfinished
	}
	return nil
}

// RebuildPlan describes the stream that Rebuild creates.
type RebuildPlan struct {
	Config jetstream.StreamConfig
	// LastSeq is the stream's last sequence, whether or not Records has a record for it.
	LastSeq uint64
	// Records has ascending sequences. The first is the stream's first sequence, and each one that it omits is a hole.
	Records RecordSource
	// ConsumerCount is the number of a snapshot's consumer entries with which Records starts.
	ConsumerCount int
	// ReplaceExisting deletes an existing stream first. Without it, only an unfinished one is deleted.
	ReplaceExisting bool
	// BeforeActivate, if set, is called once the records are stored, and before any process can open the stream.
	BeforeActivate func() error
}

// Rebuild creates the stream from plan.Records, in constant memory. Unless it returns nil,
// the stream is absent, unchanged or marked as unfinished, and Rebuild can be called again.
func Rebuild(ctx context.Context, conn *nats.Conn, plan RebuildPlan) error {
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout))
	if err != nil {
		return err
	}
	err = retryUntilLeader(ctx, func(ctx context.Context) error { return deleteExistingStream(ctx, js, plan.ReplaceExisting) })
	if err != nil {
		return fmt.Errorf("replacing the stream: %w", err)
	}
	err = storeRecords(ctx, conn, plan)
	if err == nil && plan.BeforeActivate != nil {
		err = plan.BeforeActivate()
	}
	if err != nil {
		return err
	}
	err = retryUntilLeader(ctx, func(ctx context.Context) error {
		_, err := js.UpdateStream(ctx, plan.Config)
		return err
	})
	if err != nil {
		return fmt.Errorf("activating the stream: %w", err)
	}
	return nil
}

// deleteExistingStream deletes an unfinished stream, and with includeFinished any stream.
func deleteExistingStream(ctx context.Context, js jetstream.JetStream, includeFinished bool) error {
	existing, err := js.Stream(ctx, schemas.StreamName)
	if err == nil && (includeFinished || IsRebuildUnfinished(existing.CachedInfo().Config)) {
		err = js.DeleteStream(ctx, schemas.StreamName)
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	return err
}

// storeRecords creates the stream with unfinishedRestoreKey, and checks that the server has stored every record.
func storeRecords(ctx context.Context, conn *nats.Conn, plan RebuildPlan) error {
	manifest := Manifest{Config: plan.Config, State: jetstream.StreamState{FirstSeq: 1, LastSeq: plan.LastSeq, Consumers: plan.ConsumerCount}}
	manifest.Config.Metadata = map[string]string{unfinishedRestoreKey: "true"}
	maps.Copy(manifest.Config.Metadata, plan.Config.Metadata)
	destination, err := beginRestore(ctx, conn, manifest)
	if err != nil {
		return fmt.Errorf("creating the stream: %w", err)
	}
	var eventCount uint64
	stored, err := destination.sendRecords(ctx, func(visit func(Record) error) error {
		return plan.Records(func(record Record) error {
			if record.Seq() != 0 {
				eventCount++
			}
			return visit(record)
		})
	})
	if err != nil {
		return err
	}
	// A mirror starts to copy from its source as soon as it is stored.
	if stored.Msgs < eventCount || plan.Config.Mirror == nil && stored.LastSeq != plan.LastSeq {
		return fmt.Errorf("%w: it has %d events up to sequence %d, expected %d up to %d", ErrDamaged, stored.Msgs, stored.LastSeq, eventCount, plan.LastSeq)
	}
	return nil
}
