package policy

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

const reportFields = spendFields + "\nspent | do | whole number | result"

// The reference model is a list of every increase, which is summed for each query.
func TestSpendingTotalsMatchRecount(t *testing.T) {
	t.Parallel()
	type increase struct {
		attempt *Spending
		at      time.Time
		amount  int
	}
	zone := time.FixedZone("Istanbul", 3*3600)
	for window, counts := range map[string]func(increase, Request) bool{
		"5 hours": func(i increase, r Request) bool { return r.Now.Sub(i.at) <= 5*time.Hour },
		"today":   func(i increase, r Request) bool { return i.at.In(zone).YearDay() == r.Now.In(zone).YearDay() },
		"chain":   func(i increase, r Request) bool { return i.attempt.Request.RootID == r.RootID },
		"ever":    func(increase, Request) bool { return true },
	} {
		for _, amount := range []string{"usage.tokens", "usage.cost", "spent"} {
			o := policyFixture{fields: reportFields, rules: fmt.Sprintf("R | do | total(%s, %s, v) >= 0 | approve: cfo", amount, window)}.mustLoad(t)
			totals, random := NewTotals(), rand.New(rand.NewPCG(3, 4))
			totals.SetOrganisation(o)
			totals.RetainFrom(mondayNoon)
			var (
				attempts  []*Spending
				increases []increase
			)
			highest := map[*Spending]int{}
			for step := range 200 {
				request := newSpendRequest(1, fmt.Sprint(random.IntN(2)), mondayNoon.Add(time.Duration(step)*37*time.Minute))
				request.RootID = fmt.Sprint(random.IntN(3))
				if step%3 == 0 {
					attempts = append(attempts, &Spending{Request: request})
				}
				attempt, reported := attempts[random.IntN(len(attempts))], random.IntN(step+1)
				increases = append(increases, increase{attempt, request.Now, max(0, reported-highest[attempt])})
				highest[attempt] = max(highest[attempt], reported)
				previous := *attempt
				usage := schemas.Usage{Tokens: int64(highest[attempt]), Cost: schemas.Decimal(fmt.Sprint(highest[attempt]))}
				attempt.Usage = append(attempt.Usage, UsageSample{request.Now, usage})
				attempt.Results = append(attempt.Results, ResultSample{Time: request.Now, Value: fmt.Appendf(nil, `{"spent":%d}`, reported)})
				totals.AddSpending(*attempt)
				totals.RemoveSpending(previous)

				expected := 0
				for _, i := range increases {
					if slices.Equal(i.attempt.Request.Input, request.Input) && counts(i, request) {
						expected += i.amount
					}
				}
				if actual := evaluateTotal(o, totals, request); actual != fmt.Sprint(expected) {
					t.Fatalf("total(%s, %s), step %d: got %s, expected %d", amount, window, step, actual, expected)
				}
			}
		}
	}
}

func TestUsageCostIsNotAddedAcrossCurrencies(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"0.3", "0.3 USD"} {
		o, totals := policyFixture{fields: reportFields, rules: "R | do | toplam(kullanım.maliyet, bugün) > " + limit + " | duraklat"}.mustLoad(t), NewTotals()
		totals.SetOrganisation(o)
		request := newSpendRequest(1, "a", mondayNoon)
		spend := func(usage schemas.Usage) Evaluation {
			totals.AddSpending(Spending{Request: request, Usage: []UsageSample{{request.Now, usage}}})
			return o.Evaluate(request, totals)
		}
		spend(schemas.Usage{Cost: "0.1", Currency: "USD"})
		expect.Equal(t, "verdict at the limit "+limit, formatOutcome(spend(schemas.Usage{Cost: "0.2"})), "allow")
		expect.Equal(t, "pause past the limit "+limit, spend(schemas.Usage{Cost: "0.001", Currency: "USD"}).Pause, true)
		expect.Equal(t, "reason for a second currency under "+limit, spend(schemas.Usage{Cost: "0.001", Currency: "TRY"}).Reason.Code, schemas.ReasonRuleError)
		request.Now = request.Now.AddDate(0, 0, 1)
		expect.Equal(t, "verdict on the next day under "+limit, formatOutcome(spend(schemas.Usage{Cost: "0.1", Currency: "USD"})), "allow")
	}
}
