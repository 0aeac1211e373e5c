package simulator

import (
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/testing/simulator/oracle"
)

// Limits of a run. Only a livelock reaches maxSteps or maxClockJumps.
const (
	maxActions    = 24
	maxSteps      = 3000
	maxClockJumps = 400
)

// stepsPerAction is enough steps for the services to handle one action.
const stepsPerAction = 100

// stepDuration is the simulated time that one step takes.
const stepDuration = time.Millisecond

// action is a call, a clock jump or a fault. weight is its relative frequency.
type action struct {
	weight int
	run    func(*simulation)
}

var actions = []action{
	{8, (*simulation).sendRequest},
	{5, (*simulation).sendChildRequest},
	{22, (*simulation).sendTake},
	{4, (*simulation).sendWaitingTake},
	{22, (*simulation).sendWorkerUpdate},
	{14, (*simulation).advanceRefund},
	{30, (*simulation).answerAsk},
	{2, (*simulation).sendCancel},
	{1, (*simulation).sendReportNote},
	{5, (*simulation).requestErasure},
	{2, (*simulation).toggleLegalHold},
	{3, (*simulation).sendGet},
	{3, (*simulation).sendWaitingGet},
	{4, (*simulation).resendCommand},
	{2, (*simulation).sendPause},
	{2, (*simulation).nameDeputy},
	{3, (*simulation).applyRandomOrg},
	{4, (*simulation).applyEquivalent},
	{4, (*simulation).previewAndApply},
	{10, (*simulation).runRace},
	{5, (*simulation).skipTime},
	{7, (*simulation).writeCheckpoint},
	{4, (*simulation).crashProcess},
	{2, (*simulation).freezeProcess},
	{4, (*simulation).stallServer},
	{10, (*simulation).repeatChildRequest},
	{2, (*simulation).loseAck},
	{3, (*simulation).startCompetitor},
	{1, (*simulation).partitionCallers},
	{2, (*simulation).startOutage},
}

// runFaultPhase runs random actions. Each run multiplies the weights of some
// actions and omits others, which reaches more states than a fixed mix.
func (s *simulation) runFaultPhase() {
	var weightedActions []func(*simulation)
	for _, a := range actions {
		multiplier := s.pickRandom(1, 1, 3)
		if a.weight < 8 && s.oneIn(4) {
			multiplier = 0
		}
		weightedActions = append(weightedActions, slices.Repeat([]func(*simulation){a.run}, a.weight*multiplier)...)
	}
	s.faultsEnabled, s.appendFaultOdds = true, s.pickRandom(8, 25, 100)
	interruptOdds := s.pickRandom(2, 3, 8)
	for n := 0; n < maxActions && s.err == nil; n++ {
		// An action that logs nothing found no target, and is replaced by another.
		for before, tries := s.logLineCount, 0; s.logLineCount == before && tries < 4; tries++ {
			s.pickRandom(weightedActions...)(s)
		}
		s.repairFaults(4)
		if s.oneIn(6) {
			s.resumeAll()
		}
		if s.oneIn(interruptOdds) {
			s.runSteps(s.rand.IntN(4))
			continue
		}
		isIdle := s.runSteps(stepsPerAction)
		if isIdle && s.isHealthy() {
			s.recordError(s.checkWaiting())
		}
	}
}

// runSteps runs up to n steps, each of a process or of the network, and reports whether the system became idle.
func (s *simulation) runSteps(n int) (isIdle bool) {
	for ; n > 0 && s.err == nil; n-- {
		p := s.pickWhere(s.processes, (*process).isRunnable)
		deliverable := s.pickWhere(s.inflight, func(a *inflightAppend) bool { return !a.delayed })
		s.now = s.now.Add(stepDuration)
		switch {
		case deliverable != nil && (p == nil || s.oneIn(2)):
			s.deliverAppend(deliverable)
		case p != nil:
			p.driveMachine()
		default:
			return true
		}
	}
	return false
}

func (s *simulation) runUntilIdle() {
	if !s.runSteps(maxSteps) {
		s.recordError(oracle.Progress.Violationf("the system is not idle after %d steps", maxSteps))
	}
}

// runRecoveryPhase repairs every fault and ends every pause. Timers alone must then close every open delegation.
func (s *simulation) runRecoveryPhase() {
	s.faultsEnabled = false
	s.logf("the recovery phase begins")
	for _, p := range s.processes {
		if p.isCompetitor && p.isUp() {
			p.stop()
		}
	}
	s.runUntilIdle()
	for !s.isHealthy() && s.err == nil {
		s.repairFaults(1)
		s.runUntilIdle()
	}
	s.recordError(s.checkWaiting())
	s.checkTotals()
	s.resumeAll()
	for n := 0; s.err == nil; n++ {
		s.runUntilIdle()
		s.recordError(s.checkWaiting())
		wakeAt := s.nextWakeTime()
		if wakeAt.IsZero() || n == maxClockJumps {
			break
		}
		s.now = wakeAt.Add(s.randomDuration(time.Hour))
	}
	s.recordError(s.oracle.CheckAllReported())
	s.recordError(s.oracle.CheckAllReviewed())
	for _, p := range s.processes {
		if p.isUp() && s.err == nil {
			s.recordError(s.replay.compareState(p))
		}
	}
}

// isHealthy reports whether no fault is active.
func (s *simulation) isHealthy() bool {
	return len(s.inflight) == 0 && !slices.ContainsFunc(s.processes, func(p *process) bool {
		return p.isUp() == p.isCompetitor || p.isUp() && (p.frozen || p.partitioned || p.outageErr != nil)
	})
}

func (s *simulation) nextWakeTime() (wakeAt time.Time) {
	for _, p := range s.processes {
		if p.isUp() {
			wakeAt = state.EarliestTime(wakeAt, state.EarliestTime(p.engine.NextWakeTime(), p.clock.nextDueTime()))
		}
	}
	return wakeAt
}
