package clock

import "time"

// ToDeadline converts an optional deadline to a time.Time in which zero means none. A deadline that is
// the zero time itself becomes 1 ns later, so that it has expired like any other past time.
func ToDeadline(deadline *time.Time) time.Time {
	switch {
	case deadline == nil:
		return time.Time{}
	case deadline.IsZero():
		return deadline.Add(time.Nanosecond)
	}
	return *deadline
}
