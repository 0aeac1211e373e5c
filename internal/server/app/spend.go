package app

import (
	"context"
	"encoding/json/v2"
	"time"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
	"github.com/devir-dev/devir/services/policychecker"
)

// spendTimeout bounds the wait of a page or a report for the policy-checker, and the scan itself.
const spendTimeout = 5 * time.Second

// registerSpendHandler serves schemas.QuerySpend. Each step of a scan is a separate op, so verdicts run between them.
func (a *App) registerSpendHandler(checker *policychecker.Checker) {
	a.registerAuditHandler(schemas.QuerySpend, func(ctx context.Context, caller string, request schemas.SpendRequest) (*schemas.Spend, error) {
		ctx, cancel := context.WithTimeout(ctx, spendTimeout)
		defer cancel()
		var scan *policy.SpendScan
		namesSharedGroups := false
		for isComplete := false; !isComplete; {
			err := a.runRead(ctx, func(tx *engine.ReadTx) error {
				viewer, err := access.IdentifyCaller(tx, caller)
				if err == nil && scan == nil {
					namesSharedGroups = viewer.MayReadSharedGroups()
					scan, err = checker.StartSpendScan(tx, viewer, request.Agent)
				}
				isComplete = err == nil && scan.Advance()
				return err
			})
			if err != nil {
				return nil, err
			}
		}
		return scan.BuildSpend(namesSharedGroups), nil
	})
}

// runRead runs read on the event loop, and waits until it has returned or ctx is done.
func (a *App) runRead(ctx context.Context, read func(*engine.ReadTx) error) error {
	done := make(chan error, 2)
	a.loop.Submit(engine.NewReadOp(func(err error) { done <- err }, func(tx *engine.ReadTx) { done <- read(tx) }))
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// fetchSpend queries the policy-checker, which may be in another process. It returns nil if viewer may see no
// limit on agent. A failure sets Spend.Unavailable, so that the rest of a page or a report is still shown.
func (a *App) fetchSpend(ctx context.Context, viewer access.Viewer, agent string) *schemas.Spend {
	if !viewer.HasVisibleLimits(agent) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, spendTimeout)
	defer cancel()
	message, err := a.conn.RequestWithContext(ctx, natsserver.QuerySubject(schemas.QuerySpend, viewer.ID), gateway.NewLazyJSON(schemas.SpendRequest{Agent: agent})())
	// An error reply has no time.
	var spend schemas.Spend
	if err != nil || json.Unmarshal(message.Data, &spend) != nil || spend.Time.IsZero() {
		return &schemas.Spend{Unavailable: true}
	}
	return &spend
}
