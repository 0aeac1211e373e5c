// Package migration converts a data directory, the stream and the replay mirror from format 1 to format 2.
//
// # Steps
//
// A stream of format 1 denies deletes, which cannot be lifted, so it is replaced. One audit-writer does that:
//
//  1. It takes the lock, by creating stagingStream with its own token. Every other process waits.
//  2. It converts its directory (see migrateDirectory), from the old stream.
//  3. It takes the old stream's subjects away, so that nothing more is appended.
//  4. It copies a snapshot of the old stream to stagingStream, reads it back, and marks it as complete.
//  5. It replaces the old stream with a new one from that snapshot, compares the two, and activates the new one.
//  6. It deletes stagingStream.
//
// The other processes then convert their directories, from the new stream. One gateway replaces the mirror, with its consumers,
// by the same steps in the mirror's account.
//
// # Invariants
//
//   - Every step can be repeated, and what is stored selects the next one, so a process may be killed at any point.
//   - NATS always holds every event, with the stream's number of replicas. Losing the migrating process's disk loses none.
//   - Nothing is removed before its copy has been read back and compared.
//   - The lock never expires. JetStream has no conditional delete, so a holder that was only suspended could delete its successor's stream.
package migration

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/internal/storage/checkpoint"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/storage/eventlog"
	"github.com/devir-dev/devir/internal/storage/stream"
)

// progressInterval is the least time between two log records about one step.
const progressInterval = 2 * time.Second

// Process is what a starting process has opened before it reads the stream.
type Process struct {
	// Name is the <process> in the names of its files.
	Name       string
	Dir        *datadir.Dir
	Checkpoint *checkpoint.Store
	Events     *eventlog.Log
	// StartPolicy repeats the first request to NATS.
	StartPolicy retry.Policy
	// RecordIssuedSize stores the size of a signed checkpoint. It is set only for an audit-writer, which replaces the stream.
	RecordIssuedSize func(size int64) error
	// GetFreeBytes returns the free space of Dir's file system.
	GetFreeBytes func() (uint64, error)
	Logger       *slog.Logger
}

func (p *Process) isAuditWriter() bool { return p.RecordIssuedSize != nil }

// MigrateEvents returns once the stream and the process's files have format 2. It changes nothing if they already have.
func (p *Process) MigrateEvents(ctx context.Context) error {
	events := &replacement{
		process: p, name: "stream", canReplace: p.isAuditWriter(), prepare: p.migrateDirectory,
		convertConfig: func(old jetstream.StreamConfig) jetstream.StreamConfig {
			config := stream.NewConfig(p.Events.Replicas)
			config.Replicas, config.Placement = max(config.Replicas, old.Replicas), old.Placement
			return config
		},
	}
	err := events.replaceOrWait(ctx, p.Events.Conn)
	if err == nil {
		err = p.migrateDirectory(ctx)
	}
	if err == nil {
		err = p.resetAbandonedCheckpoints()
	}
	if err != nil {
		return fmt.Errorf("preparing %s for format %d: %w", p.Dir.Path, datadir.Format, err)
	}
	return nil
}

// MigrateMirror returns once the mirror in conn's account, if there is one, has format 2. Its consumers keep their positions.
func (p *Process) MigrateMirror(ctx context.Context, conn *nats.Conn, config jetstream.StreamConfig) error {
	mirror := &replacement{
		process: p, name: "mirror", canReplace: true, prepare: func(context.Context) error { return nil },
		convertConfig: func(jetstream.StreamConfig) jetstream.StreamConfig { return config },
	}
	err := mirror.replaceOrWait(ctx, conn)
	if err != nil {
		return fmt.Errorf("migrating the replay mirror to format %d: %w", datadir.Format, err)
	}
	return nil
}

// startStep logs step, and returns a function that logs which of lastSeq events it has reached.
func (p *Process) startStep(step string, lastSeq uint64) (reportProgress func(seq uint64)) {
	var lastReport time.Time
	reportProgress = func(seq uint64) {
		if time.Since(lastReport) >= progressInterval {
			lastReport = time.Now()
			p.Logger.Info("migrating to format 2", "step", step, "done", seq, "events", lastSeq)
		}
	}
	reportProgress(0)
	return reportProgress
}
