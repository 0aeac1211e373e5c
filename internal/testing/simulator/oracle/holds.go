package oracle

import (
	"time"

	"github.com/devir-dev/devir/schemas"
)

// Holds is the invariant on hold rules.
const Holds Invariant = "a job is held exactly while its hold rule is true"

// freezePeriod is the number of minutes from the start of one hold to the next, within an hour.
const freezePeriod = 7

// isHeld evaluates the hold rule without package policy.
func (o *Oracle) isHeld(d *Delegation, at time.Time) bool {
	return d.Skill == SkillWrite && d.Urgency == schemas.UrgencyLow && at.UTC().Minute()%freezePeriod < o.rules.FreezeMinutes
}

func (o *Oracle) checkNotHeld(d *Delegation, start time.Time) error {
	if o.isHeld(d, start) && o.isHeld(d, start.Add(clockTolerance)) {
		return Holds.Violationf("%s started at %s, during a hold", d.ID, start)
	}
	return nil
}

// checkHold checks a request.held event that has the time at, and finds the end of the hold by stepping through the minutes.
func (o *Oracle) checkHold(d *Delegation, at time.Time, hold schemas.Hold) error {
	if !o.isHeld(d, at) {
		at = at.Add(clockTolerance)
	}
	expectedEnd := at.Truncate(time.Minute)
	for o.isHeld(d, expectedEnd) {
		expectedEnd = expectedEnd.Add(time.Minute)
	}
	if !o.isHeld(d, at) || !hold.Until.Equal(expectedEnd) {
		return Holds.Violationf("%s was held at %s until %s, but the rule is false from %s", d.ID, at, hold.Until, expectedEnd)
	}
	return nil
}
