package backup

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/storage/checkpoint"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/schemas"
)

// Restore unpacks a backup, with everyone paused. It checks every event before it stores any. dataDir
// must be empty, or be a directory from `devir setup` whose NATS servers run and have no stream yet.
func Restore(ctx context.Context, file, dataDir string, progress ProgressFunc) (Summary, error) {
	archive, err := zip.OpenReader(file)
	if errors.Is(err, zip.ErrFormat) {
		return Summary{}, fmt.Errorf("%s is not a whole Devir backup: copy it again, or use another", file)
	}
	if err != nil {
		return Summary{}, err
	}
	defer archive.Close()
	r := &restorer{archive: archive, progress: progress}
	dir, err := datadir.Open(dataDir)
	if err == nil && readReplicaCount(dir) > 0 {
		err = r.restoreToExternalServers(ctx, dir)
	} else {
		err = r.restoreToEmptyDir(ctx, dataDir)
	}
	if err != nil {
		return Summary{}, fmt.Errorf("%s could not be restored: %w", file, err)
	}
	return r.summary, nil
}

// restorer reads the snapshot twice: unpackArchive checks and replays it, and sendSnapshot stores it.
type restorer struct {
	archive  fs.FS
	progress ProgressFunc
	// recordsRead counts over both passes.
	recordsRead int64

	// unpackArchive sets the remaining fields. pauseEvents follow the snapshot's records in the restored stream.
	manifest    stream.Manifest
	pauseEvents [][]byte
	summary     Summary
}

// restoreToEmptyDir stages its files in datadir.RestoreDirName, so that a server refuses to start after an interrupted restore.
func (r *restorer) restoreToEmptyDir(ctx context.Context, dataDir string) error {
	entries, _ := os.ReadDir(dataDir)
	// The root of a new ext4 file system has lost+found.
	if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() != "lost+found" }) {
		return fmt.Errorf("%s is not empty, and a restore replaces nothing: name a new directory", dataDir)
	}
	stagingDir := filepath.Join(dataDir, datadir.RestoreDirName)
	defer os.RemoveAll(stagingDir)
	dir, err := r.unpackArchive(ctx, stagingDir)
	if err != nil {
		return err
	}
	logger := slog.New(slog.DiscardHandler)
	server, err := natsserver.StartEmbeddedUnsynced(dir, logger)
	if err != nil {
		return err
	}
	err = r.sendSnapshot(ctx, &natsserver.Dialer{Secrets: dir.Secrets, Service: schemas.AuditWriter, Embedded: server, Logger: logger}, stream.Embedded, func() error { return nil })
	server.Close()
	if err != nil {
		return err
	}
	return dir.MoveToParent()
}

func (r *restorer) restoreToExternalServers(ctx context.Context, dir *datadir.Dir) error {
	// An interrupted restore may have left files.
	err := os.RemoveAll(dir.FilePath(datadir.RestoreDirName))
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir.FilePath(datadir.RestoreDirName))
	unpacked, err := r.unpackArchive(ctx, dir.FilePath(datadir.RestoreDirName))
	if err != nil {
		return err
	}
	dialer, err := natsserver.NewDialer(dir)
	if err != nil {
		return err
	}
	err = r.sendSnapshot(ctx, dialer, readReplicaCount(dir), func() error { return installFiles(unpacked, dir) })
	if err != nil {
		return fmt.Errorf("%w. The NATS servers must be running, and no service may have been started yet", err)
	}
	return nil
}

// installFiles gives a directory from `devir setup`, and its services' directories, the current format and the backup's signing key.
func installFiles(unpacked, dir *datadir.Dir) error {
	err := errors.Join(dir.UpgradeFormat(), unpacked.CopyFilesTo(dir, datadir.TrailKeyFile))
	if err != nil {
		return err
	}
	for _, service := range schemas.Services {
		serviceDir, err := dir.WriteServiceDir(service)
		if err == nil && service == schemas.AuditWriter {
			err = unpacked.CopyFilesTo(serviceDir, datadir.TrailKeyFile)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// unpackArchive creates a data directory at path with everything but the stream, and checks the snapshot. It refuses a newer format.
func (r *restorer) unpackArchive(ctx context.Context, path string) (*datadir.Dir, error) {
	err := os.MkdirAll(path, 0o700)
	if err != nil {
		return nil, err
	}
	err = (&datadir.Dir{Path: path}).CopyFilesFrom(r.archive, datadir.IrreplaceableFiles...)
	if err != nil {
		return nil, err
	}
	dir, err := datadir.Create(path)
	if err != nil {
		return nil, err
	}
	manifestJSON, err := fs.ReadFile(r.archive, manifestEntry)
	if err != nil {
		return nil, err
	}
	err = errors.Join(json.Unmarshal(manifestJSON, &r.manifest), dir.UpgradeFormat())
	if err != nil {
		return nil, err
	}
	return dir, r.replaySnapshot(ctx, dir)
}

// replaySnapshot leaves the events in dir's trail, which `devir up` continues.
func (r *restorer) replaySnapshot(ctx context.Context, dir *datadir.Dir) (err error) {
	scratchDir := &datadir.Dir{Path: dir.FilePath("replay")}
	err = os.Mkdir(scratchDir.Path, 0o700)
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratchDir.Path)
	checkpointStore, err := checkpoint.Open(scratchDir.CheckpointPath(datadir.AllServices))
	if err != nil {
		return err
	}
	defer checkpointStore.Close()
	trail, err := segment.Open(dir.TrailDirPath(datadir.AllServices), segment.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, trail.Close()) }()
	replayer, err := newReplayer(checkpointStore, trail)
	if err != nil {
		return err
	}
	err = r.readSnapshot(ctx, replayer.applyRecord)
	if err != nil {
		return err
	}
	r.pauseEvents, r.summary, err = replayer.buildPauseEvents(time.Now())
	if err != nil {
		return err
	}
	return errors.Join(trail.Append(r.pauseEvents), trail.Sync())
}

// sendSnapshot creates the stream. It calls beforeActivate once the events are stored, and before any service can open them.
func (r *restorer) sendSnapshot(ctx context.Context, dialer *natsserver.Dialer, replicas int, beforeActivate func() error) (err error) {
	defer dialer.Close()
	conn, err := dialer.Connect(natsserver.ServiceUser)
	if err != nil {
		return err
	}
	ctx, stopWatching := cancelOnDisconnect(ctx, conn)
	defer stopWatching()
	plan := stream.RebuildPlan{Config: stream.NewConfig(replicas), LastSeq: r.summary.Events + uint64(len(r.pauseEvents)), BeforeActivate: beforeActivate}
	pauseRecords := stream.ConvertToRecords(func(visit func(uint64, []byte) error) (err error) {
		for index := 0; index < len(r.pauseEvents) && err == nil; index++ {
			err = visit(r.summary.Events+1+uint64(index), r.pauseEvents[index])
		}
		return err
	})
	plan.Records = func(visit func(stream.Record) error) error {
		err := r.readSnapshot(ctx, visit)
		if err != nil {
			return err
		}
		return pauseRecords(visit)
	}
	err = stream.Rebuild(ctx, conn, plan)
	return replaceWithCancelCause(ctx, err)
}

func (r *restorer) readSnapshot(ctx context.Context, visit func(stream.Record) error) error {
	snapshot, err := r.archive.Open(streamEntry)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	lastSeq := r.manifest.State.LastSeq
	return stream.ReadSnapshot(snapshot, lastSeq, func(record stream.Record) error {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		r.recordsRead++
		r.progress(r.recordsRead, 2*int64(lastSeq))
		return visit(record)
	})
}
