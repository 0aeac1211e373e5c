// Package backup writes a running server's data to one file, and restores it into an empty data directory.
//
// The file is a zip archive. Formats 1 and 2 have the same entries:
//
//	stream.snapshot  every event from sequence 1, as a snapshot of package stream; in leaf form if its content was removed
//	stream.json      a stream.Manifest, of which a restore reads the last sequence
//	FORMAT           the data format
//	trail-key.json   the signing key
//
// Entries are read by name, so further ones need no change to these. The archive omits the checkpoints and the trail, which are
// rebuilt, and the secrets, which are generated. A restored stream has the backup's events followed by those of buildPauseEvents.
package backup

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/connctx"
	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/storage/eventlog"
	"github.com/devir-dev/devir/internal/storage/stream"
)

const (
	streamEntry   = "stream.snapshot"
	manifestEntry = "stream.json"
)

// ProgressFunc receives the number of completed steps and their total.
type ProgressFunc func(done, total int64)

// Write backs up the server that runs on dataDir, and returns the number of events in the backup.
// It checks every event and the signing key. After an error, what it wrote to w is not a valid archive.
func Write(ctx context.Context, dataDir string, w io.Writer, progress ProgressFunc) (eventCount uint64, err error) {
	dir, err := datadir.Open(dataDir)
	if err != nil {
		return 0, err
	}
	dialer, err := natsserver.NewDialer(dir)
	if err != nil {
		return 0, err
	}
	defer dialer.Close()
	conn, err := dialer.Connect(natsserver.ServiceUser)
	if err != nil {
		return 0, fmt.Errorf("%w. A backup needs a running server; a stopped one's data directory can simply be copied", err)
	}
	ctx, stopWatching := cancelOnDisconnect(ctx, conn)
	defer stopWatching()
	archive := zip.NewWriter(w)
	// The snapshot is already compressed.
	entry, err := archive.CreateHeader(&zip.FileHeader{Name: streamEntry, Method: zip.Store})
	if err != nil {
		return 0, err
	}
	events := newEventReader(dir, conn, progress)
	err = stream.WriteSnapshot(entry, stream.ConvertToRecords(func(visit eventlog.Visitor) error { return events.scanEvents(ctx, visit) }))
	if errors.Is(err, stream.ErrDamaged) {
		return 0, fmt.Errorf("no backup was written: %w.\nKeep your earlier backups. Before you stop the server, "+
			"save the audit trail's copy of the events: `devir audit export FILE`", err)
	}
	if err != nil {
		return 0, fmt.Errorf("no backup was written: %w", replaceWithCancelCause(ctx, err))
	}
	// The key is read after the stream, so that it includes every rotation that the stream records.
	key, err := readCurrentKey(dir, events.handovers)
	if err != nil {
		return 0, fmt.Errorf("no backup was written: %w", err)
	}
	manifestJSON, err := json.Marshal(stream.Manifest{State: jetstream.StreamState{LastSeq: events.lastSeq}})
	if err != nil {
		return 0, err
	}
	err = errors.Join(
		addEntry(archive, manifestEntry, manifestJSON),
		addEntry(archive, datadir.FormatFile, fmt.Appendln(nil, datadir.Format)),
		addEntry(archive, datadir.TrailKeyFile, key),
	)
	if err != nil {
		return 0, err
	}
	return events.lastSeq, archive.Close()
}

func addEntry(archive *zip.Writer, name string, content []byte) error {
	entry, err := archive.Create(name)
	if err == nil {
		_, err = entry.Write(content)
	}
	return err
}

// readReplicaCount returns the number of external NATS servers that dir was set up for, or 0.
func readReplicaCount(dir *datadir.Dir) int {
	server, _ := dir.ReadServerFile()
	return server.Replicas
}

// cancelOnDisconnect returns a context that is cancelled when conn is lost. A transfer cannot continue on a new connection.
func cancelOnDisconnect(ctx context.Context, conn *nats.Conn) (_ context.Context, stopWatching func()) {
	source := connctx.New(ctx)
	ctx = source.Current()
	return ctx, source.WatchNATS(conn)
}

// replaceWithCancelCause replaces a cancellation error with the cause of the cancellation.
func replaceWithCancelCause(ctx context.Context, err error) error {
	if errors.Is(err, context.Canceled) {
		return context.Cause(ctx)
	}
	return err
}
