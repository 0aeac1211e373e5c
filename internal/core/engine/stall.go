package engine

import (
	"slices"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// maxUnrecordedStall is how much stall time may accumulate while no timer is due,
// so that the short stalls of a busy machine do not each cost an event.
const maxUnrecordedStall = 5 * time.Second

// TracksLeases reports whether the capacity-tracker is one of the engine's services, and is not on standby.
func (e *Engine) TracksLeases() bool {
	return !e.standby && slices.ContainsFunc(e.Services, func(s Service) bool { return s.Name() == schemas.CapacityTracker })
}

// IsUnreachable returns the value last passed to SetUnreachable.
func (e *Engine) IsUnreachable() bool { return e.unreachable }

// AddStall reports that Devir could not serve callers for the given duration.
// The engine records that in the stream before it lets any timer fire.
func (e *Engine) AddStall(duration time.Duration) {
	if e.TracksLeases() {
		e.unrecordedStall += duration
	}
}

// recordStall emits stall.recorded if a decision of this Tx could depend on unrecordedStall, or if that has grown large.
func (tx *Tx) recordStall() {
	e := tx.engine
	if e.unrecordedStall == 0 || e.unreachable {
		return
	}
	running, queued := e.State.CountAllJobs()
	if running+queued == 0 {
		e.unrecordedStall = 0
		return
	}
	if e.unrecordedStall < maxUnrecordedStall && !e.hasUrgentBacklog() && !tx.IsDue(e.NextWakeTime()) {
		return
	}
	noOpReason := tx.Emit(schemas.CapacityTracker, schemas.StallRecorded, "", &schemas.StallRecordedData{Duration: schemas.Duration(e.unrecordedStall)})
	if noOpReason == "" {
		e.unrecordedStall = 0
	}
}
