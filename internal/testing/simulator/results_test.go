package simulator

import (
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestOracleDetectsUnreviewedResult(t *testing.T) {
	s := newScenario(t, "baseline", separateProcesses...)
	s.requestPayment("payer", `{"amount":1}`)
	s.sendAndRun("payer", schemas.VerbTake, schemas.Take{})
	s.sendAndRun(requester, schemas.VerbCancel, schemas.MessageRequest{ID: s.firstDelegation().ID})
	checker := s.processes[0]
	checker.frozen = true
	s.submitResult("4")
	if s.oracle.CheckAllReviewed() == nil {
		t.Error("the oracle accepts a result that met a review rule and was not shown")
	}
	checker.frozen = false
	s.runUntilIdle()
	s.requireState(schemas.Cancelled, "dee", "cem", "ann")
	expect.NoError(t, s.oracle.CheckAllReviewed())
}

func TestRerunIsNoOpAfterConcurrentLateResult(t *testing.T) {
	s := newScenario(t, "baseline", allInOne, secondGateway)
	s.requestPayment("payer", `{"amount":1}`)
	s.sendAndRun("payer", schemas.VerbTake, schemas.Take{})
	s.sendAndRun("payer", schemas.VerbEscalate, schemas.AttemptUpdate{ID: s.firstDelegation().ID, Attempt: 1})
	s.runRacingCommits(func() { s.answerFirstAsk("bob", approve) }, func() { s.submitResult("8") })
	s.requireState(schemas.Stuck, "bob")
	s.answerFirstAsk("bob", schemas.Reply{Decision: schemas.Accept})
	expect.Equal(t, "the state", s.firstDelegation().State(), schemas.Completed)
}

func TestEditDeniedByTotalReopensAskAcrossProcesses(t *testing.T) {
	s := newScenario(t, "baseline", separateProcesses...)
	s.requestPayment("payer", `{"amount":3}`)
	askID := s.firstDelegation().Approval.Ask.ID
	s.answerFirstAsk("bob", schemas.Reply{Decision: schemas.Approve, Input: []byte(`{"amount":17}`)})
	s.requireState(schemas.AwaitingApproval, "bob")
	expect.Equal(t, "the ask's id", s.firstDelegation().Approval.Ask.ID, askID)
	expect.Contains(t, s.firstDelegation().History[0].Refusal.Message, "Budget")
}
