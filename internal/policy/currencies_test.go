package policy

import (
	"encoding/json/jsontext"
	"maps"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

const (
	moneyFields = `amount | do | money EUR | request
fees | do | list of money EUR | request
order | do | object | request
order.price | do | money EUR | request
order.count | do | whole number | request
paid | do | money EUR | result
receipt | do | text | result`
	moneyInput = `{"amount":13,"fees":[1],"order":{"price":2,"count":3}}`
)

// newMoneyRequest returns a request with the currencies of its verdict under moneyFields.
func newMoneyRequest(t *testing.T) Request {
	r := newRequest(moneyInput)
	r.Currencies = policyFixture{fields: moneyFields}.mustLoad(t).Evaluate(r, nil).Currencies
	return r
}

// loadWithYen returns an organisation in which the money fields whose rows start with prefix are in JPY.
func loadWithYen(t *testing.T, prefix, rules string) *Organisation {
	rows := strings.Split(moneyFields, "\n")
	for i, row := range rows {
		if strings.HasPrefix(row, prefix) {
			rows[i] = strings.Replace(row, "EUR", "JPY", 1)
		}
	}
	return policyFixture{fields: strings.Join(rows, "\n"), rules: rules}.mustLoad(t)
}

func TestEvaluateDeniesCurrencyChangeAndKeepsCurrencies(t *testing.T) {
	t.Parallel()
	r := newMoneyRequest(t)
	for _, path := range []string{"amount", "fees", "order.price", "paid"} {
		evaluation := loadWithYen(t, path, "").Evaluate(r, nil)
		expect.Contains(t, evaluation.Reason.Message, "`"+path+"` was requested in EUR and is now in JPY")
		expect.Equal(t, "the currencies are kept after a change of "+path, maps.Equal(evaluation.Currencies, r.Currencies), true)
	}
}

func TestEvaluateKeepsCurrencyOfFieldThatIsNoLongerMoney(t *testing.T) {
	t.Parallel()
	o := policyFixture{fields: strings.Replace(moneyFields, "money EUR", "number", 1)}.mustLoad(t)
	expect.Equal(t, "the currency of amount", o.Evaluate(newMoneyRequest(t), nil).Currencies["amount"], "EUR")
}

func TestEvaluateResultRequiresReviewAfterCurrencyChange(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		changed, rule, reviewers string
		code                     schemas.ReasonCode
	}{
		{changed: "none", rule: "paid > 100 EUR | review: cfo"},
		{changed: "paid", rule: "paid > 100 JPY | review: cfo", reviewers: "cfo bob"},
		{changed: "paid", rule: "paid > 1 JPY | deny", reviewers: "bob"},
		{changed: "amount", rule: "amount > 100 JPY | review: cfo", reviewers: "cfo bob"},
		{changed: "fees", rule: "sum(fees) > 100 JPY | review: cfo", reviewers: "cfo bob"},
		{changed: "order", rule: "order.price > 100 JPY | review: cfo", reviewers: "cfo bob"},
		{changed: "order", rule: "order.count > 100 | review: cfo", reviewers: "bob"},
		{changed: "paid", rule: `receipt == "R1" | deny`, code: schemas.ReasonRule},
	} {
		result := Result{Request: newMoneyRequest(t), Value: jsontext.Value(`{"paid":20,"receipt":"R1"}`), OrgChanged: true, Now: mondayNoon}
		evaluation := loadWithYen(t, c.changed, "R | do | "+c.rule).EvaluateResult(result, nil)
		var reviewers []string
		for _, review := range evaluation.Reviews {
			reviewers = append(reviewers, review.QuorumSlots[0]...)
		}
		expect.Equal(t, "the reviewers under "+c.rule, strings.Join(reviewers, " "), c.reviewers)
		expect.Equal(t, "the reason under "+c.rule, evaluation.Reason.Code, c.code)
		for _, evaluated := range evaluation.EvaluatedValues {
			expect.Equal(t, evaluated.Name+" is shown in JPY", strings.Contains(evaluated.Value, "JPY"), false)
		}
	}
}

func TestTotalsOmitAmountsInAnotherCurrency(t *testing.T) {
	t.Parallel()
	for condition, expected := range map[string]string{"total(amount, ever) > 0 JPY": "13 JPY", "total(order.count, ever) > 0": "6", "count(ever) > 0": "2"} {
		o, totals := loadWithYen(t, "", "R | do | "+condition+" | approve: cfo"), NewTotals()
		totals.SetOrganisation(o)
		totals.Add(newMoneyRequest(t), EntryCompleted)
		expect.Equal(t, condition, evaluateTotal(o, totals, newRequest(moneyInput)), expected)
	}
}
