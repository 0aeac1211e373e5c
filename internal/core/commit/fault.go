package commit

import (
	"cmp"
	"errors"
	"slices"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/schemas"
)

// IsDiskFull reports whether err has the code schemas.CodeDiskFull.
func IsDiskFull(err error) bool {
	apiErr, ok := errors.AsType[*schemas.Error](err)
	return ok && apiErr.Code == schemas.CodeDiskFull
}

// ReportFault stops writes because of err, until the next cycle has begun new terms. The Machine must be idle.
// If writes are stopped already, WriteErr does not change.
func (m *Machine) ReportFault(err error) {
	m.stepDown()
	m.emitEffect(Faulted{Err: err, PreviousErr: m.writeErr})
	m.writeErr, m.recoveryDue = cmp.Or(m.writeErr, err), true
	m.failLongPolls(err)
}

// ScheduleRecovery makes the next cycle attempt to begin terms, if writes are stopped.
func (m *Machine) ScheduleRecovery() { m.recoveryDue = m.writeErr != nil }

// abortCycle handles an error that reading the stream cannot resolve. There is no group.
func (m *Machine) abortCycle(err error) {
	switch m.mode {
	case modeRecover:
		m.stepDown()
		m.emitEffect(RecoveryEnded{Err: err, PreviousErr: m.writeErr})
		m.writeErr, m.next = err, (*Machine).serveDuringFault
	case modeReserve:
		m.stepDown()
		m.failQueuedOps(err)
		m.endCycle()
	case modeWrite, modeFault:
		m.ReportFault(err)
		if IsDiskFull(err) {
			// If the ops stayed queued, they would fill the disk again right after recovery.
			m.next = (*Machine).serveDuringFault
			return
		}
		m.endCycle()
	}
}

// serveDuringFault empties queue while writeErr is set, or enters modeReserve to do so.
func (m *Machine) serveDuringFault(now Time) {
	m.mode = modeFault
	isDiskFull := IsDiskFull(m.writeErr)
	if isDiskFull {
		m.engine.SetDiskFull(m.writeErr)
	}
	m.failOpsThatNeedFreshState()
	m.queue = m.engine.ServeReads(m.queue, now.decisionTime())
	if isDiskFull && len(m.queue) > 0 {
		m.mode = modeReserve
		m.awaitEffect(AcquireLease{UseReserve: true}, (*Machine).readBeforeTerms)
		return
	}
	m.failQueuedOps(m.writeErr)
	m.endCycle()
}

// isSharedGateway reports whether this process has a gateway, and other processes may write to the stream.
func (m *Machine) isSharedGateway() bool { return m.config.LongPolls != nil && !m.config.SingleWriter }

// failOpsThatNeedFreshState fails the ops without AllowStale if the state may lack events that another process has acknowledged.
func (m *Machine) failOpsThatNeedFreshState() {
	if !m.isSharedGateway() {
		return
	}
	m.queue = slices.DeleteFunc(m.queue, func(op engine.Op) bool {
		if !op.AllowStale {
			op.Fail(m.writeErr)
		}
		return !op.AllowStale
	})
}

func (m *Machine) failQueuedOps(cause error) {
	for _, op := range m.queue {
		op.Fail(cause)
	}
	m.queue = nil
}

// failLongPolls makes the waiting callers retry at another gateway, if one can exist.
func (m *Machine) failLongPolls(cause error) {
	if m.isSharedGateway() {
		m.config.LongPolls.FailLongPolls(cause)
	}
}
