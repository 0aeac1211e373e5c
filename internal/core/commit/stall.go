package commit

import "time"

const (
	// StallCheckInterval is the longest time between two groups of a healthy Machine whose engine tracks leases.
	StallCheckInterval = 100 * time.Millisecond
	// StallThreshold is the time between two groups above which the process counts as stalled.
	StallThreshold = 250 * time.Millisecond
)

// wallTime drops the monotonic reading. Job leases are measured on the wall clock, which also runs while the machine is suspended.
func (t Time) wallTime() time.Time { return t.System.Round(0) }

// NextStallCheck returns the system time by which the driver must start a cycle, so that
// being idle does not count as a stall. It is zero if the engine does not track leases.
func (m *Machine) NextStallCheck() time.Time {
	if !m.engine.TracksLeases() {
		return time.Time{}
	}
	return m.lastStallCheck.Add(StallCheckInterval)
}

// SetReachable records whether callers can reach a gateway. While they cannot, no lease expires.
// The driver reports an outage once it has lasted for StallThreshold. The Machine must be idle.
func (m *Machine) SetReachable(reachable bool, now Time) {
	m.detectStall(now)
	if !reachable && !m.engine.IsUnreachable() {
		m.engine.AddStall(StallThreshold)
	}
	m.engine.SetUnreachable(!reachable)
}

// detectStall reports the time since lastStallCheck as a stall if the gateway was unreachable, or if it exceeds StallThreshold.
func (m *Machine) detectStall(now Time) {
	elapsed := now.wallTime().Sub(m.lastStallCheck)
	m.lastStallCheck = now.wallTime()
	switch {
	case m.engine.IsUnreachable():
		m.engine.AddStall(max(0, elapsed))
	case elapsed > StallThreshold:
		// StallCheckInterval is not credited, so that leases still expire when every cycle is slow.
		m.engine.AddStall(elapsed - StallCheckInterval)
	}
}
