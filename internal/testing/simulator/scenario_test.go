package simulator

import (
	"slices"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/testing/simulator/oracle"
	"github.com/devir-dev/devir/schemas"
)

// These are regression tests for failures that seeds found, written so that they depend on no seed.

// scenario is a simulation with only the faults that a test injects.
type scenario struct {
	*simulation
	t *testing.T
}

// newScenario starts roles with a duplicate window of 0, and applies the named variant.
// At the end of the test it runs the recovery phase, which must violate no invariant.
func newScenario(t *testing.T, organisation string, roles ...role) scenario {
	s := scenario{newSimulation(1, newHistory()), t}
	s.setUp(topology{name: t.Name(), leaders: roles}, 0)
	s.applyVariant(organisation)
	t.Cleanup(func() {
		s.runRecoveryPhase()
		if s.err != nil || t.Failed() {
			t.Error(s.history.formatText(s.err))
		}
	})
	return s
}

func (s scenario) applyVariant(name string) {
	s.applyOrg(getOrgVariantByName(name))
	s.runUntilIdle()
}

func (s scenario) sendAndRun(caller string, verb schemas.Verb, body any) {
	s.sendCall(caller, verb, body)
	s.runUntilIdle()
}

func (s scenario) requestPayment(to, input string) {
	s.sendAndRun(requester, schemas.VerbRequest, schemas.Request{To: to, Skill: oracle.SkillPay, Input: []byte(input)})
}

func (s scenario) firstDelegation() *state.Delegation {
	return s.replay.state.Get(s.oracle.Delegations[0].ID)
}

func (s scenario) answerFirstAsk(person string, r schemas.Reply) {
	r.Ask = s.oracle.Delegations[0].AskID
	s.sendAndRun(person, schemas.VerbReply, r)
}

var approve = schemas.Reply{Decision: schemas.Approve}

func (s scenario) submitResult(score string) {
	d := s.firstDelegation()
	result := []byte(`{"score":` + score + `,"text":"done"}`)
	s.sendAndRun(d.Request.To, schemas.VerbResult, schemas.ResultRequest{ID: d.ID, Attempt: d.Attempt(), Result: result})
}

func (s scenario) requireState(state schemas.State, waitingFor ...string) {
	s.t.Helper()
	visible := s.newOperatorViewer().ProjectDelegation(s.firstDelegation())
	if visible.State != state || !slices.Equal(visible.WaitingFor, waitingFor) {
		s.t.Fatalf("state = %s and WaitingFor = %v, expected %s and %v", visible.State, visible.WaitingFor, state, waitingFor)
	}
}

// runRacingCommits delays the append in which the first process handles slow, until the second process has committed fast.
func (s scenario) runRacingCommits(slow, fast func()) {
	first, other := s.processes[0], s.processes[1]
	other.frozen, s.appendsUntilFault = true, 1
	slow()
	first.frozen, other.frozen = true, false
	fast()
	for _, f := range s.inflight {
		f.delayed = false
	}
	s.runUntilIdle()
	first.frozen = false
	s.runUntilIdle()
}

func TestReleaseIsNoOpAfterItsResultLosesRace(t *testing.T) {
	s := newScenario(t, "baseline", allInOne, secondGateway)
	s.requestPayment("payer", `{"amount":1}`)
	s.sendAndRun("payer", schemas.VerbTake, schemas.Take{})
	s.runRacingCommits(func() { s.submitResult("8") }, func() { s.submitResult("4") })
	s.requireState(schemas.InReview, "dee", "cem", "ann")
}

func TestVerdictIsNoOpAfterItsOrgLosesRace(t *testing.T) {
	s := newScenario(t, "baseline", allInOne, secondGateway)
	s.requestPayment("payer", `{"amount":3}`)
	s.runRacingCommits(func() { s.applyVariant("looser") }, func() { s.applyVariant("another default") })
	if s.counts[string(state.NoOpCommitAborted)] == 0 {
		t.Error("the verdict that came with the lost version took effect")
	}
}

func TestBulkCancelRetriesAfterItsEventsLoseRace(t *testing.T) {
	s := newScenario(t, "baseline", allInOne, secondGateway)
	s.requestPayment("payer", `{"amount":1}`)
	s.runRacingCommits(
		func() { s.sendAndRun(admin, schemas.VerbCancelMany, schemas.CancelManyRequest{All: true}) },
		func() { s.sendAndRun("payer", schemas.VerbTake, schemas.Take{}) },
	)
	s.requireState(schemas.Cancelled)
}

func TestPauseDeniesRequestWithUncommittedVerdict(t *testing.T) {
	s := newScenario(t, "baseline", allInOne, secondGateway)
	s.runRacingCommits(
		func() { s.requestPayment("payer", `{"amount":1}`) },
		func() { s.sendAndRun(admin, schemas.VerbPause, schemas.PauseRequest{Agent: requester}) },
	)
	s.requireState(schemas.Denied)
}

func TestEditKeepsDefaultsInForceAtEditTime(t *testing.T) {
	s := newScenario(t, "baseline", separateProcesses...)
	s.requestPayment("payer", `{"amount":4}`)
	checker := s.processes[0]
	checker.frozen = true
	s.answerFirstAsk("bob", schemas.Reply{Decision: schemas.Approve, Input: []byte(`{"amount":3}`)})
	s.applyVariant("another default")
	checker.frozen = false
	s.runUntilIdle()
	s.requireState(schemas.Queued)
	if got := string(s.firstDelegation().Input()); got != `{"amount":3,"tier":1}` {
		t.Errorf("the worker would get %s, which bob never saw", got)
	}
}

func TestDeputyApprovalStopsCountingWhenDeputyIsRequired(t *testing.T) {
	s := newScenario(t, "another approver", allInOne)
	s.requestPayment("payer", `{"amount":5}`)
	s.answerFirstAsk("ann", approve)
	s.requireState(schemas.AwaitingApproval, "bob", "cem")
	s.applyVariant("another approver, without cem")
	s.requireState(schemas.AwaitingApproval, "dee")
	s.answerFirstAsk("dee", approve)
	s.requireState(schemas.AwaitingApproval, "ann", "bob")
}

func TestAskEscalatesPastManagerWhoApprovedAsDeputy(t *testing.T) {
	s := newScenario(t, "two approvers", allInOne)
	s.sendAndRun("bob", schemas.VerbDeputy, schemas.Deputy{ID: "head", Until: s.now.Add(time.Hour)})
	s.requestPayment("payer", `{"amount":5}`)
	s.answerFirstAsk("head", approve)
	s.requireState(schemas.AwaitingApproval, "ann")
	s.now = s.now.Add(11 * time.Minute)
	s.runUntilIdle()
	s.requireState(schemas.AwaitingApproval, "ceo")
}

func TestReviewStaysInPersonAfterLastRound(t *testing.T) {
	s := newScenario(t, "no queue", allInOne)
	s.requestPayment("writer", `{"amount":1}`)
	s.sendAndRun("writer", schemas.VerbTake, schemas.Take{})
	s.submitResult("1")
	s.answerFirstAsk("cem", schemas.Reply{Decision: schemas.Revise})
	s.requireState(schemas.InReview, "dee")
}

func TestLateResultBeforeTheStuckAskCanBeAccepted(t *testing.T) {
	s := newScenario(t, "baseline", separateProcesses...)
	s.requestPayment("payer", `{"amount":1}`)
	s.sendAndRun("payer", schemas.VerbTake, schemas.Take{})
	tracker := s.processes[1]
	tracker.frozen = true
	s.sendAndRun("payer", schemas.VerbEscalate, schemas.AttemptUpdate{ID: s.firstDelegation().ID, Attempt: 1})
	s.submitResult("4")
	tracker.frozen = false
	s.runUntilIdle()
	s.answerFirstAsk("bob", schemas.Reply{Decision: schemas.Accept})
	s.requireState(schemas.InReview, "dee", "cem", "ann")
}

func TestRedirectDoesNotLeakWithheldResult(t *testing.T) {
	s := newScenario(t, "baseline", allInOne)
	s.requestPayment("payer", `{"amount":1}`)
	s.sendAndRun("payer", schemas.VerbTake, schemas.Take{})
	s.submitResult("4")
	s.answerFirstAsk("cem", schemas.Reply{Decision: schemas.Redirect, To: "writer", Reason: "It says " + oracle.WorkerTextMarker})
	s.requireState(schemas.Queued)
	s.sendAndRun(admin, schemas.VerbCancel, schemas.MessageRequest{ID: s.firstDelegation().ID, Message: "It said " + oracle.WorkerTextMarker})
	s.requireState(schemas.Cancelled)
	s.sendAndRun(requester, schemas.VerbGet, schemas.GetRequest{ID: s.firstDelegation().ID, Detail: true})
}

func TestDeadlockIsDetectedWhenJobEndFreesNoSlot(t *testing.T) {
	s := newScenario(t, "baseline", allInOne)
	s.requestPayment("payer", `{"amount":1}`)
	s.sendAndRun("payer", schemas.VerbTake, schemas.Take{})
	s.requestPayment("payer", `{"amount":1}`)
	s.sendAndRun("payer", schemas.VerbTake, schemas.Take{})
	s.requestPayment("writer", `{"amount":1}`)
	s.sendAndRun("writer", schemas.VerbTake, schemas.Take{})
	s.applyVariant("one slot")
	for job, to := range []string{"writer", "payer"} {
		parent := s.oracle.Delegations[1+job]
		s.sendAndRun(parent.To, schemas.VerbRequest, schemas.Request{To: to, Skill: oracle.SkillWrite, Parent: parent.ID})
	}
	s.submitResult("8")
	if got := s.counts["reason deadlock"]; got != 1 {
		t.Errorf("%d children failed with the reason deadlock, expected 1", got)
	}
}
