package policychecker

import (
	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// StartSpendScan returns a scan of the limits on agent. Its steps must run on the event loop.
// It fails while one of their totals is being loaded, since that is too low until then.
func (c *Checker) StartSpendScan(v *engine.ReadTx, viewer access.Viewer, agent string) (scan *policy.SpendScan, err error) {
	if !viewer.HasVisibleLimits(agent) {
		return nil, schemas.Errorf(schemas.CodeForbidden, "%q has no limit that you may see.", agent)
	}
	if c.totals.isLoading(v) && (c.totals.loads[agent] != nil || c.totals.loads[policy.OrgPolicyFile] != nil) {
		return nil, schemas.Errorf(schemas.CodeUnavailable, "The totals of %q are being loaded.", agent)
	}
	c.totals.withTotalsExcluding(v, nil, func(all *policy.Totals) { scan = all.NewSpendScan(agent, v.Now) })
	return scan, nil
}
