package simulator

import (
	"errors"
	"time"

	"github.com/devir-dev/devir/internal/core/commit"
	"github.com/devir-dev/devir/schemas"
)

var (
	errStreamUnavailable = errors.New("the stream is unavailable")
	errDiskFull          = schemas.Errorf(schemas.CodeDiskFull, "The disk is full.")
)

func (s *simulation) recordFault(name, target string) {
	s.addCount(name)
	s.logf("FAULT %s: %s", name, target)
}

// appendFault is a way in which an append can fail.
type appendFault int

const (
	// faultDelay holds the append in the network.
	faultDelay appendFault = iota
	// faultTimeoutThenStore times the writer out, and lets the stream receive the first group later.
	faultTimeoutThenStore
	// faultInterrupt times the writer out. The first group may or may not be stored.
	faultInterrupt
	// faultBlockID makes the stream reject the first message's ID, which it never stored.
	faultBlockID
)

// injectAppendFault may apply an appendFault to an append that p has just sent.
func (s *simulation) injectAppendFault(p *process, pending *inflightAppend) {
	var chosen appendFault
	s.appendsUntilFault--
	switch {
	case s.appendsUntilFault == 0:
		chosen = s.scheduledFault
	case s.faultsEnabled && s.oneIn(s.appendFaultOdds):
		chosen = s.pickRandom(faultDelay, faultTimeoutThenStore, faultInterrupt, faultBlockID)
	default:
		return
	}
	switch chosen {
	case faultDelay:
		s.recordFault("append delayed", p.name)
		pending.delayed = true
	case faultTimeoutThenStore:
		s.recordFault("append timed out, and still in flight", p.name)
		pending.delayed = true
		pending.timeOut()
	case faultInterrupt:
		s.recordFault("append interrupted", p.name)
		pending.timeOut()
		if s.oneIn(2) {
			s.dropAppend(pending)
		}
	case faultBlockID:
		if id := pending.messages[0].ID; id != "" {
			s.recordFault("message ID blocked", id)
			s.log.storedAtByID[id] = s.now
		}
	}
}

// loseAck makes a writer time out, however much of its append is stored.
func (s *simulation) loseAck() {
	if p := s.pickWhere(s.processes, func(p *process) bool { return p.isUp() && p.pendingAppend != nil }); p != nil {
		s.recordFault("ack lost", p.name)
		p.pendingAppend.timeOut()
		p.pendingAppend.result = commit.Result{Err: errAppendTimeout}
	}
}

func (s *simulation) crashProcess() {
	if p := s.pickWhere(s.processes, (*process).isUp); p != nil {
		if s.oneIn(2) {
			p.stepCheckpoint()
		}
		s.recordFault("crash", p.name)
		p.stop()
		if s.oneIn(8) {
			s.recordFault("checkpoint deleted", p.name)
			p.disk = newDisk(s.replay)
		}
		if !s.oneIn(3) {
			p.start()
		}
	}
}

func (s *simulation) freezeProcess() { s.freezeProcessWhere((*process).isUp) }

func (s *simulation) freezeProcessWhere(predicate func(*process) bool) {
	if p := s.pickWhere(s.processes, predicate); p != nil {
		s.recordFault("frozen", p.name)
		p.frozen = true
	}
}

// startCompetitor starts a process whose services already have a leader.
func (s *simulation) startCompetitor() {
	if p := s.pickWhere(s.processes, func(p *process) bool { return p.isCompetitor && !p.isUp() }); p != nil {
		s.recordFault("competitor started", p.name)
		p.start()
	}
}

// partitionCallers tells a capacity-tracker that callers cannot reach a gateway.
func (s *simulation) partitionCallers() {
	p := s.pickWhere(s.processes, func(p *process) bool {
		return p.isUp() && p.machine.IsIdle() && p.hasService(schemas.CapacityTracker) && p.gateway == nil
	})
	if p != nil {
		s.recordFault("callers partitioned", p.name)
		p.machine.SetReachable(false, p.readClock())
		p.partitioned = true
	}
}

// startOutage makes the stream unavailable to one process, or fills the disk of a single writer, and then sends calls that meet the outage.
func (s *simulation) startOutage() {
	p := s.pickWhere(s.processes, (*process).isUp)
	if p == nil {
		return
	}
	if p.singleWriter && s.oneIn(2) {
		s.recordFault("disk full", p.name)
		p.outageErr = errDiskFull
	} else {
		s.recordFault("stream unavailable", p.name)
		p.outageErr = errStreamUnavailable
	}
	s.runActions(listActions(s.pickRandom((*simulation).sendRequest, (*simulation).sendCancel), (*simulation).sendGet))
}

// repairFaults ends each active fault with probability 1/odds.
func (s *simulation) repairFaults(odds int) {
	for _, pending := range s.inflight {
		pending.delayed = pending.delayed && !s.oneIn(odds)
	}
	for _, p := range s.processes {
		switch {
		case !s.oneIn(odds):
		case !p.isUp() && !p.isCompetitor:
			p.start()
		case p.isUp() && p.partitioned && p.machine.IsIdle():
			p.machine.SetReachable(true, p.readClock())
			p.machine.ReportFault(errStreamUnavailable)
			p.partitioned = false
		case p.isUp():
			p.frozen, p.outageErr = false, nil
		}
	}
}

func (s *simulation) writeCheckpoint() {
	if p := s.pickWhere(s.processes, (*process).isUp); p != nil {
		p.stepCheckpoint()
		for s.oneIn(2) {
			p.stepCheckpoint()
		}
	}
}

func (s *simulation) skipTime() {
	s.now = s.now.Add(s.randomDuration(s.pickRandom(time.Minute, 5*time.Minute, 12*time.Minute)))
	s.logf("the clock jumps forward")
}

// stallServer suspends every process for up to 12 minutes, which is longer than a lease.
func (s *simulation) stallServer() {
	isIdle := s.runSteps(stepsPerAction)
	if !isIdle || !s.isHealthy() {
		return
	}
	duration := s.randomDuration(12 * time.Minute)
	s.recordFault("stall", duration.String())
	s.now, s.stalledFor = s.now.Add(duration), s.stalledFor+duration
	s.oracle.AddStall(duration - commit.StallCheckInterval)
}
