package admission

import (
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

var startTime = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestChargeAuxiliaryRefillsOverPeriod(t *testing.T) {
	budgets := NewStorageBudgets(NewController(testRate))
	const halfBudget = storageBudgetBytes/2 - eventOverheadBytes
	for _, step := range []struct {
		name, caller string
		elapsed      time.Duration
		contentBytes int
		expected     bool
	}{
		{"the first half", "agent", 0, halfBudget, true},
		{"the second half", "agent", 0, halfBudget, true},
		{"an empty write past the budget", "agent", 0, 0, false},
		{"another caller", "other", 0, halfBudget, true},
		{"more than has refilled", "agent", storageBudgetPeriod / 2, halfBudget + 1, false},
		{"what has refilled", "agent", storageBudgetPeriod / 2, halfBudget, true},
	} {
		expect.Equal(t, step.name, budgets.ChargeAuxiliary(step.caller, startTime.Add(step.elapsed), step.contentBytes), step.expected)
	}
}

func TestCheckRequestChargesDenialsAndRefundsRollbacks(t *testing.T) {
	budgets := NewStorageBudgets(NewController(testRate))
	request := &state.Request{From: "agent", Task: strings.Repeat("x", storageBudgetBytes*3/4), CreatedAt: startTime}
	judging := &state.Delegation{Revision: 1, Step: state.StepJudging, Request: request, Outcome: &state.Outcome{}}
	denied := &state.Delegation{Revision: 2, Step: state.StepEnded, StepStartedAt: startTime, Request: request, Outcome: &state.Outcome{State: schemas.Denied}}
	checkRequest := func(prediction schemas.ReasonCode) schemas.ErrorCode {
		return getErrorCode(budgets.CheckRequest(request, func(*state.Request) schemas.ReasonCode { return prediction }))
	}
	expect.Equal(t, "a refused request within the budget", checkRequest(schemas.ReasonPaused), "")

	budgets.ObserveChange(nil, judging)
	expect.Equal(t, "a refused request behind an unevaluated one", checkRequest(schemas.ReasonPaused), schemas.CodeSlowDown)
	budgets.ObserveChange(judging, denied)
	expect.Equal(t, "a refused request past the budget", checkRequest(schemas.ReasonPaused), schemas.CodeSlowDown)
	expect.Equal(t, "a permitted request past the budget", checkRequest(""), "")

	budgets.ObserveChange(denied, judging)
	budgets.ObserveChange(judging, nil)
	expect.Equal(t, "a refused request after the rollback", checkRequest(schemas.ReasonPaused), "")

	for range 2 {
		budgets.ObserveChange(nil, judging)
		budgets.ObserveChange(judging, denied)
	}
	expect.Equal(t, "a permitted request past maxDeniedBytes", checkRequest(""), schemas.CodeSlowDown)
}
