package simulator

import (
	"errors"
	"time"

	"github.com/devir-dev/devir/internal/core/commit"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/schemas"
)

// isRunnable reports whether step would make progress.
func (p *process) isRunnable() bool {
	switch {
	case !p.isUp() || p.frozen:
		return false
	case p.machine.HasWork() || p.isDue(p.clock.nextDueTime()):
		return true
	case p.pendingAppend != nil:
		return p.pendingAppend.completed
	case p.machine.WriteErr() != nil:
		return p.outageErr == nil
	}
	return p.isDue(p.engine.NextWakeTime()) || !p.singleWriter && p.getAppliedSeq() < p.sim.log.lastSeq()
}

// driveMachine drives the process's commit.Machine, as the event loop does, until it is idle or waits for an append.
func (p *process) driveMachine() {
	p.clock.fireDueTimers()
	p.cacheCurrentOrg()
	switch {
	case p.machine.IsIdle():
		if p.outageErr == nil {
			p.machine.ScheduleRecovery()
		}
		p.machine.StartCycle()
	case p.machine.HasWork() && p.sim.oneIn(2):
		// The ops are seen before the result, if there is one.
	case p.pendingAppend.completed:
		p.machine.Advance(p.pendingAppend.result)
		p.pendingAppend = nil
	}
	for effect := p.machine.Ready(p.readClock()); effect != nil; effect = p.machine.Ready(p.readClock()) {
		p.performEffect(effect)
	}
	p.sim.recordError(p.state.Err())
	if p.hasLostTerm {
		p.sim.addCount("term lost")
		p.sim.logf("%s has lost its term, and stops", p.name)
		p.stop()
	}
}

// readClock returns a System time that advances only during stalls, since a real process is never idle for long enough to detect one.
func (p *process) readClock() commit.Time {
	system := startTime.Add(p.sim.stalledFor)
	return commit.Time{System: system, Offset: p.now().Sub(system)}
}

func (p *process) performEffect(effect commit.Effect) {
	s := p.sim
	switch effect := effect.(type) {
	case commit.AcquireLease:
		// There is no lease, which is the worst case: any process may begin terms.
		p.machine.Advance(commit.Result{Err: p.checkOutage(effect.UseReserve)})
	case commit.Read:
		p.machine.Advance(commit.Result{Err: p.readStream(effect)})
	case commit.Append:
		s.addCountIf(effect.UseReserve, "append from the reserve")
		p.sendAppend(&inflightAppend{messages: effect.Messages, isToTrail: p.singleWriter}, effect.UseReserve)
	case commit.Committed:
		s.addCountIf(effect.Pipelined && len(effect.Events) > 0, "pipelined commit")
		p.publishCommitted(effect.ReadTx, effect.Events)
		effect.FinishOps()
	case commit.RolledBack:
		s.addCountIf(effect.GroupCount > 1, "rollback of a pipelined group")
		s.logf("%s rolls back %d groups", p.name, effect.GroupCount)
	case commit.Backoff:
		s.addCount("backoff")
	case commit.Faulted:
		p.hasLostTerm = errors.Is(effect.Err, commit.ErrTermLost)
	case commit.RecoveryEnded:
		p.started = p.started || effect.Err == nil
	}
}

// checkOutage returns the error of a request that writes, or nil if no outage affects it.
func (p *process) checkOutage(useReserve bool) error {
	if useReserve && commit.IsDiskFull(p.outageErr) {
		return nil
	}
	return p.outageErr
}

func (p *process) sendAppend(request *inflightAppend, useReserve bool) {
	s := p.sim
	err := p.checkOutage(useReserve)
	if err != nil {
		p.machine.Advance(commit.Result{Err: err})
		return
	}
	request.writer = p.instanceID
	p.pendingAppend, s.inflight = request, append(s.inflight, request)
	s.injectAppendFault(p, request)
}

func (p *process) readStream(request commit.Read) error {
	s := p.sim
	// A single writer syncs its trail before it reads, which settles an append whose outcome was unknown.
	for p.singleWriter && len(s.inflight) > 0 {
		s.deliverAppend(s.inflight[0])
	}
	lastSeq := s.log.lastSeq()
	switch {
	case errors.Is(p.outageErr, errStreamUnavailable):
		return p.outageErr
	case request.ThroughSeq > 0:
		lastSeq = request.ThroughSeq
	case !request.ToEnd && s.faultsEnabled && s.oneIn(3):
		// The reader has received only some of the events.
		lastSeq = p.getAppliedSeq() + s.rand.Uint64N(lastSeq-p.getAppliedSeq()+1)
	}
	for p.getAppliedSeq() < lastSeq {
		event := s.log.events[p.getAppliedSeq()]
		change, err := p.machine.ApplyStored(event, nil)
		if event.Kind == schemas.OrgApplied {
			p.cacheCurrentOrg()
		}
		var read *engine.ReadTx
		if p.notifiesGateway() {
			read = &p.engine.Begin(p.now()).ReadTx
		}
		p.publishCommitted(read, []engine.EncodedChange{change})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *process) notifiesGateway() bool { return p.started && p.gateway != nil }

func (p *process) publishCommitted(read *engine.ReadTx, events []engine.EncodedChange) {
	for _, event := range events {
		p.unsaved.Add(event.Change)
		p.sim.recordError(p.sim.replay.compareChange(p, event.Change))
	}
	if p.notifiesGateway() && len(events) > 0 {
		p.isPublishing = true
		p.gateway.OnCommitted(read, events)
		p.isPublishing = false
	}
}

func (p *process) isDue(t time.Time) bool { return !t.IsZero() && !t.After(p.now()) }
