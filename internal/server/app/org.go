package app

import (
	"context"
	"fmt"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/schemas"
)

// loadOrg compiles Config.Org, if any, into a.org. Invalid files are an immediate error only for a new data directory.
// In an existing one they may equal the stored version, which an earlier release accepted, so checkStoredOrg decides.
func (a *App) loadOrg() error {
	if a.Org == nil {
		return nil
	}
	org, loadErr := policy.Load(a.Org)
	if loadErr == nil {
		a.org = org
		a.orgCache.Put(schemas.OrgDigest(a.Org), org)
		return nil
	}
	_, openErr := datadir.Open(a.DataDir)
	if openErr != nil {
		return loadErr
	}
	a.orgLoadErr = loadErr
	return nil
}

// applyOrgAtStart applies a.org, if any, and logs a warning if a version from `devir apply` stays active instead.
func (a *App) applyOrgAtStart(ctx context.Context) error {
	if a.org == nil {
		return nil
	}
	var activeVersion schemas.OrgVersion
	var findUncounted func(*policy.Organisation) ([]schemas.OrgDifference, error)
	err := a.loop.RunTx(ctx, func(tx *engine.Tx) (err error) {
		findUncounted = a.gatewayServer.PrepareUncounted(&tx.ReadTx)
		activeVersion, err = a.gatewayServer.ApplyAtStart(tx, a.Org, a.org)
		return err
	})
	if err != nil {
		return err
	}
	if activeVersion.Digest != schemas.OrgDigest(a.Org) {
		a.Logger.Warn("the files in --org are NOT in force, because that would undo an apply; "+
			"`devir apply DIR --dry-run` shows the difference, and `devir apply DIR` puts them in force",
			"version_in_force", activeVersion.Version, "applied_by", activeVersion.By, "applied_at", activeVersion.Time)
		return nil
	}
	uncounted, err := findUncounted(a.org)
	for _, difference := range uncounted {
		a.Logger.Warn("the files in --org make a total looser", "difference", difference.Message)
	}
	return err
}

// checkStoredOrg returns a.orgLoadErr if the invalid Config.Org would have replaced the active version.
// Otherwise it logs the diagnostics for which policies of the active version are suspended.
func (a *App) checkStoredOrg(ctx context.Context) error {
	if a.orgLoadErr != nil {
		err := a.loop.RunTx(ctx, func(tx *engine.Tx) error {
			current := tx.Global.Org
			if current.Version == 0 || current.AtStart && current.Digest != schemas.OrgDigest(a.Org) {
				return a.orgLoadErr
			}
			return nil
		})
		if err != nil {
			return err
		}
		a.Logger.Warn("the files in --org have mistakes, so the stored version stays in force; `devir check DIR` lists them")
	}
	a.loop.Submit(engine.NewStaleReadOp(func(error) {}, func(tx *engine.ReadTx) {
		if tx.Org != nil && len(tx.Org.Problems()) > 0 {
			a.Logger.Error(fmt.Sprintf("version %d of the organisation has mistakes that an earlier release accepted. %s", tx.OrgVersion(), schemas.SuspensionAdvice),
				"suspended", tx.Org.ListSuspended(), "mistakes", tx.Org.Problems().Error())
		}
	}))
	return nil
}
