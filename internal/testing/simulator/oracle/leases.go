package oracle

import (
	"time"

	"github.com/devir-dev/devir/schemas"
)

// clockTolerance covers the skew between the clocks of the simulated processes.
const clockTolerance = time.Second

// leaseClock measures the time since a job's last heartbeat.
type leaseClock struct {
	// lastHeartbeat is the time of the attempt's start or latest progress, and stalled is the stall time since then.
	lastHeartbeat time.Time
	stalled       time.Duration
	lease         time.Duration
}

// AddStall tells the oracle that no process of Devir ran for the given duration.
func (o *Oracle) AddStall(duration time.Duration) {
	for _, d := range o.open {
		d.leaseClock.stalled += duration
	}
}

// trackLease returns an error if e ends a lease before the time since the last heartbeat, excluding stalls, has reached it.
func (d *Delegation) trackLease(e *schemas.Event) error {
	var reason schemas.ReasonCode
	switch p := e.Data.(type) {
	case *schemas.RequestAssignedData:
		d.leaseClock.lease = time.Duration(p.Lease)
	case *schemas.RequestRetriedData:
		reason = p.Reason
	case *schemas.ApprovalNeededData:
		reason = p.Reason
	}
	if e.Kind == schemas.RequestAccepted || e.Kind == schemas.ResultProgressed {
		d.leaseClock.lastHeartbeat, d.leaseClock.stalled = e.Time, 0
	}
	silence := e.Time.Sub(d.leaseClock.lastHeartbeat) - d.leaseClock.stalled
	if d.Running && reason == schemas.ReasonLeaseLost && silence+clockTolerance < d.leaseClock.lease {
		return Leases.Violationf("%s lost its lease of %s after %s of silence and %s of stalls", d.ID, d.leaseClock.lease, silence, d.leaseClock.stalled)
	}
	return nil
}
