package simulator

import (
	"slices"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/simulator/oracle"
	"github.com/devir-dev/devir/schemas"
)

func (s scenario) advanceClock(duration time.Duration) {
	s.now = s.now.Add(duration)
	s.runUntilIdle()
}

func TestTimeRulesApplyToEveryAttempt(t *testing.T) {
	for name, roles := range map[string][]role{"one process": {allInOne}, "five processes": separateProcesses} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, "baseline", roles...)
			s.sendAndRun(requester, schemas.VerbRequest, schemas.Request{To: "writer", Skill: oracle.SkillWrite, Urgency: schemas.UrgencyHigh})
			s.sendAndRun("writer", schemas.VerbTake, schemas.Take{})
			s.advanceClock(3 * time.Minute)
			s.requireState(schemas.Running)
			s.sendAndRun("writer", schemas.VerbFail, schemas.AttemptUpdate{ID: s.firstDelegation().ID, Attempt: 1})
			s.requireState(schemas.Queued)
			s.sendAndRun("writer", schemas.VerbTake, schemas.Take{})
			s.requireState(schemas.Denied)
		})
	}
}

func TestHeldJobStartsAfterHoldEnds(t *testing.T) {
	for name, roles := range map[string][]role{"one process": {allInOne}, "five processes": separateProcesses} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, "baseline", roles...)
			s.sendAndRun(requester, schemas.VerbRequest, schemas.Request{To: "writer", Skill: oracle.SkillWrite, Urgency: schemas.UrgencyLow})
			s.sendAndRun("writer", schemas.VerbTake, schemas.Take{})
			s.requireState(schemas.Queued)
			s.advanceClock(2 * time.Minute)
			s.sendAndRun("writer", schemas.VerbTake, schemas.Take{})
			s.requireState(schemas.Running)
		})
	}
}

func TestWaitingRequestKeepsTotalAfterWindowPasses(t *testing.T) {
	s := newScenario(t, "looser", allInOne)
	for range 3 {
		s.requestPayment("payer", `{"amount":5}`)
	}
	s.advanceClock(4 * time.Minute)
	s.processes[0].stop()
	s.processes[0].start()
	s.runUntilIdle()
	for _, name := range []string{"looser, reworded", "baseline", "looser"} {
		s.applyVariant(name)
		last := s.replay.state.Get(s.oracle.Delegations[2].ID)
		if !slices.Contains(last.Policy.Verdict.Approvals, oracle.WindowApprover) {
			t.Errorf("approvals under %q = %v, expected %s among them", name, last.Policy.Verdict.Approvals, oracle.WindowApprover)
		}
	}
}
