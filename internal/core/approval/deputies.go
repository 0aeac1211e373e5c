package approval

import (
	"time"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/schemas"
)

// Deputies resolves each person's deputy at the time Now.
type Deputies struct {
	// Overrides has the deputies that people named themselves. Each takes precedence over Hierarchy's during its period.
	Overrides map[string]schemas.Deputy
	Hierarchy *org.Hierarchy
	Now       time.Time
}

// FindDeputy returns person's current or future deputy: the override until it ends, and otherwise the one in org.yaml.
func (d Deputies) FindDeputy(person string) (schemas.Deputy, bool) {
	if override := d.Overrides[person]; override.ID != "" && !d.hasEnded(override.Until) && d.Hierarchy.CheckDeputy(org.Deputy(override), d.Now) == nil {
		return override, true
	}
	return d.findConfiguredDeputy(person)
}

// ActiveDeputyOf returns the id of the deputy whose period includes Now, or "".
func (d Deputies) ActiveDeputyOf(person string) string {
	deputy, _ := d.FindDeputy(person)
	if d.Now.Before(deputy.From) {
		deputy, _ = d.findConfiguredDeputy(person)
	}
	if d.Now.Before(deputy.From) {
		return ""
	}
	return deputy.ID
}

func (d Deputies) findConfiguredDeputy(person string) (schemas.Deputy, bool) {
	if p := d.Hierarchy.Person(person); p != nil && p.Deputy != nil && !d.hasEnded(p.Deputy.Until) {
		return schemas.Deputy{ID: p.Deputy.ID, From: p.Deputy.From, Until: p.Deputy.Until}, true
	}
	return schemas.Deputy{}, false
}

// hasEnded reports whether until is set and not after Now.
func (d Deputies) hasEnded(until time.Time) bool { return !until.IsZero() && !d.Now.Before(until) }
