package app

import (
	"context"
	"time"

	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/internal/server/eventloop"
	"github.com/devir-dev/devir/internal/server/migration"
	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/auditwriter"
	"github.com/devir-dev/devir/services/gateway/natsapi"
)

// mirrorRetryInterval is the delay before a failed migration of the mirror is repeated.
const mirrorRetryInterval = 10 * time.Second

// migrateFormat1 returns once the stream and the process's files have format 2. Call it after openEventLog.
func (a *App) migrateFormat1(ctx context.Context) error {
	process := &migration.Process{
		Name: a.processName, Dir: a.dir, Checkpoint: a.checkpoints, Events: a.events,
		StartPolicy: eventloop.NewStartPolicy(a.isSingleWriter()), GetFreeBytes: a.dir.GetFreeBytes, Logger: a.Logger,
	}
	if a.hasService(schemas.AuditWriter) {
		process.RecordIssuedSize = auditwriter.NewIssuedSizes(a.dir).Record
	}
	isUpgrade, err := process.HasFormat1Files()
	if err == nil {
		err = process.MigrateEvents(ctx)
	}
	if err != nil || !a.hasService(schemas.Gateway) {
		return err
	}
	conn, err := a.dialer.Connect(natsserver.MirrorUser)
	if err != nil {
		return err
	}
	migrateMirror := func(ctx context.Context) error {
		err := process.MigrateMirror(ctx, conn, natsapi.NewMirrorConfig())
		if err != nil && ctx.Err() == nil {
			a.Logger.Warn("the replay mirror may still have format 1, from which nothing can be erased", "cause", err)
		}
		return err
	}
	// The mirror has one replica, whose node may be down. So only a start that expects format 1 waits, and none fails for it.
	if (isUpgrade || a.isSingleWriter()) && migrateMirror(ctx) == nil {
		conn.Close()
		return nil
	}
	a.runInBackground(func(ctx context.Context) {
		defer conn.Close()
		_ = retry.Do(ctx, retry.Policy{Interval: mirrorRetryInterval}, func() error { return migrateMirror(ctx) }) // It fails only when ctx is done.
	})
	return ctx.Err()
}
