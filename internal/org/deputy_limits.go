package org

import (
	"fmt"
	"time"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/schemas"
)

// DeputyLimits is the `deputies` section. A zero field sets no limit.
type DeputyLimits struct {
	// MaxPeriod bounds the time from a deputy's start to their end.
	MaxPeriod time.Duration
	// Role is the id of the role that every deputy must hold.
	Role string
}

// readDeputyLimits must run after every person has been read. It also checks the deputies in org.yaml.
func (r *fileParser) readDeputyLimits() {
	if r.deputyLimitsNode == nil {
		return
	}
	h := r.hierarchy
	for key, n := range r.ReadKeys(r.deputyLimitsNode, keyword.MaxPeriod, keyword.Role) {
		if key == keyword.Role {
			role, err := h.RequireRole(n.Text)
			if !r.ReportError(n.Line, err) {
				h.DeputyLimits.Role = role.ID
			}
			continue
		}
		period, err := schemas.ParseDuration(n.Text)
		if err != nil || period <= 0 {
			r.Errorf(n.Line, "write it like `30 days`", "max_period cannot be %s", source.QuoteText(n.Text))
			continue
		}
		h.DeputyLimits.MaxPeriod = time.Duration(period)
	}
	for _, p := range h.people {
		if p.Deputy == nil || p.Deputy.ID == "" {
			continue
		}
		if err := h.CheckDeputy(*p.Deputy, time.Time{}); err != nil {
			r.Errorf(p.Line, "change the deputy's `id`, `from` or `until`", "the deputy of %s is not allowed: %v", p.ID, err)
		}
	}
}

// CheckDeputy returns an error if d violates h.DeputyLimits. The period is measured from now, if that is after d.From.
func (h *Hierarchy) CheckDeputy(d Deputy, now time.Time) error {
	limits := h.DeputyLimits
	if now.After(d.From) {
		d.From = now
	}
	// Comparing wall clocks keeps 30 dates equal to 30 days across a daylight saving transition.
	_, startOffset := d.From.In(h.Location).Zone()
	_, endOffset := d.Until.In(h.Location).Zone()
	latestEnd := d.From.Add(limits.MaxPeriod).Add(time.Duration(max(0, startOffset-endOffset)) * time.Second)
	switch {
	case limits.Role != "" && !h.HasRole(d.ID, limits.Role):
		return fmt.Errorf("org.yaml requires the role %s of a deputy, and %s does not hold it", limits.Role, d.ID)
	case limits.MaxPeriod != 0 && (d.From.IsZero() || d.Until.IsZero() || d.Until.After(latestEnd)):
		return fmt.Errorf("org.yaml limits a deputy's period, from `from` to `until`, to %s (max_period)", schemas.Duration(limits.MaxPeriod))
	}
	return nil
}

// RequireRole returns the role with this id, or a source.Diagnostic.
func (h *Hierarchy) RequireRole(id string) (*Role, error) {
	if role := h.Role(id); role != nil {
		return role, nil
	}
	return nil, source.NewDiagnostic(source.SuggestName(id, h.RoleIDs()), "unknown role %s", source.QuoteText(id))
}
