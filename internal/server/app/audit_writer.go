package app

import (
	"context"

	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/auditwriter"
	"github.com/devir-dev/devir/services/gateway"
)

// createAuditWriter opens the signing key, sets a.auditWriter, and registers its query handlers.
func (a *App) createAuditWriter() error {
	keys, err := auditwriter.OpenKeyStore(a.dir)
	if err != nil {
		return err
	}
	if keys.IsNew && a.trail.LastSeq() > 0 {
		a.Logger.Warn("the trail's signing key was missing, so there is a new one that auditors do not know; "+
			"to go back, restore the file from a backup and restart", "file", a.dir.FilePath(datadir.TrailKeyFile))
	}
	a.auditWriter = &auditwriter.Service{
		Archive: a.checkpoints, Trail: a.trail, IssuedSizes: auditwriter.NewIssuedSizes(a.dir), Keys: keys, Logger: a.Logger, FetchSpend: a.fetchSpend,
	}
	a.registerAuditHandler(schemas.VerbAuditLog, a.auditWriter.ListRecords)
	a.registerAuditHandler(schemas.VerbAuditFollow, a.auditWriter.FollowRecords)
	a.registerAuditHandler(schemas.VerbAuditHistory, a.auditWriter.GetHistory)
	a.registerAuditHandler(schemas.VerbAuditReport, a.auditWriter.GetReport)
	a.registerAuditHandler(schemas.VerbAuditCheckpoint, a.auditWriter.GetCheckpoint)
	a.registerAuditHandler(schemas.VerbAuditKey, a.auditWriter.GetSigningKey)
	a.registerAuditHandler(schemas.VerbAuditExport, a.auditWriter.GetExportPage)
	a.registerAuditHandler(schemas.VerbAuditEvents, a.auditWriter.GetEventsPage)
	return nil
}

// registerAuditHandler serves verb with handle, which may block: each call runs on its own goroutine.
func (a *App) registerAuditHandler[Request, Reply any](verb schemas.Verb, handle func(ctx context.Context, caller string, request Request) (Reply, error)) {
	a.registerQueryHandler(verb, func(call *gateway.Call, request Request) {
		call.Respond(func() []byte { return gateway.NewReply(handle(a.runCtx, call.Caller, request))() })
	})
}
