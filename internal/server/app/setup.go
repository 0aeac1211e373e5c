package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"

	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/storage/eventlog"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/schemas"
)

// SetUpDeployment is WriteDeployment for a directory that `devir up` may have used. A single outside server continues that
// stream, so it is converted first, and the files of `devir up` are removed afterwards. It can be repeated after a kill.
func SetUpDeployment(ctx context.Context, plan DeploymentPlan, logger *slog.Logger) (DeploymentLayout, error) {
	dir, err := datadir.Create(plan.DataDir)
	if err != nil {
		return DeploymentLayout{}, err
	}
	previous, _ := dir.ReadServerFile()
	isStreamContinued := len(plan.Listen) == 1 && previous.Replicas <= 1
	if isStreamContinued && previous.Replicas == stream.Embedded && dir.HasEmbeddedStore() {
		a := newApp(Config{DataDir: dir.Path, NATSListen: "127.0.0.1:0", Logger: logger}, schemas.Services)
		err = a.convertEmbeddedStream(ctx)
		err = errors.Join(err, a.Close())
		if err == nil {
			err = dir.SyncFiles()
		}
		if err != nil {
			return DeploymentLayout{}, fmt.Errorf("converting the stream of `devir up`: %w", err)
		}
	}
	layout, err := WriteDeployment(plan)
	if err != nil || !isStreamContinued {
		return layout, err
	}
	return layout, removeEmbeddedFiles(dir)
}

// convertEmbeddedStream replaces the stream with one that an outside server syncs. That has every event of the trail,
// in leaf form if its content was removed, since the services start with no trail and no uploaded segment.
func (a *App) convertEmbeddedStream(ctx context.Context) error {
	err := a.openStorage(datadir.Open, datadir.AllServices)
	if err == nil {
		err = a.startEmbeddedNATS()
	}
	if err == nil {
		err = a.connectAndOpenEventLog(ctx)
	}
	if err == nil {
		err = a.trail.Verify()
	}
	if err != nil {
		return err
	}
	// The server would sync each record of the new stream.
	a.dialer.Close()
	a.embeddedNATS.Close()
	a.dialer.Embedded, err = natsserver.StartEmbeddedUnsynced(a.dir, a.Logger)
	if err != nil {
		return err
	}
	defer a.dialer.Embedded.Close()
	defer a.dialer.Close()
	conn, err := a.dialer.Connect(natsserver.ServiceUser)
	if err != nil {
		return err
	}
	lastSeq := a.trail.LastSeq()
	a.Logger.Info("rewriting the stream for an outside server", "events", lastSeq)
	return stream.Rebuild(ctx, conn, stream.RebuildPlan{
		Config: stream.NewConfig(1), LastSeq: lastSeq, ReplaceExisting: true,
		Records: stream.ConvertToRecords(func(visit eventlog.Visitor) error { return a.trail.Scan(1, lastSeq, true, visit) }),
	})
}

// removeEmbeddedFiles removes what `devir up` left in dir, from which no process would ever erase content.
func removeEmbeddedFiles(dir *datadir.Dir) error {
	names, err := fs.Glob(os.DirFS(dir.Path), "checkpoint-all.db*")
	// With format 1, an audit-writer that ran on dir itself has continued that trail, and migrates it.
	if len(names) > 0 && !dir.HasFile("checkpoint-"+string(schemas.AuditWriter)+".db") {
		names = append([]string{"trail.db"}, names...)
	}
	for _, name := range append([]string{"trail-all", "watermark-all"}, names...) {
		err = errors.Join(err, os.RemoveAll(dir.FilePath(name)))
	}
	return err
}
