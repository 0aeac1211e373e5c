package policychecker

import (
	"maps"
	"slices"
	"time"
)

// openRequestTimes counts the open requests by the Unix hour of their submission. Any of them may be evaluated again at
// its position in time, at any worker after a redirect, so the totals retain history for the oldest.
type openRequestTimes map[int64]int

const secondsPerHour = 3600

// adjustCount adds delta to the count for created, and reports whether the set of hours changed.
func (counts openRequestTimes) adjustCount(created time.Time, delta int) bool {
	hour := created.Unix() / secondsPerHour
	previous := counts[hour]
	counts[hour] = previous + delta
	if counts[hour] == 0 {
		delete(counts, hour)
		return true
	}
	return previous == 0
}

// getOldest returns the start of the oldest hour, or the zero time if no request is open.
func (counts openRequestTimes) getOldest() time.Time {
	if len(counts) == 0 {
		return time.Time{}
	}
	return time.Unix(slices.Min(slices.Collect(maps.Keys(counts)))*secondsPerHour, 0)
}
