package policy

import (
	"encoding/json/jsontext"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

const relatedFields = "amount | other | money USD | request\nfee | other | money EUR | request, optional\n" +
	"note | other | text | request, optional\nfare | other | money USD | result\namount | do | money USD | request\n"

func readTestDelegation(id string) *RelatedDelegation {
	d := &RelatedDelegation{
		From: "asker", To: "worker", Skill: "other", IsCleared: true, IsCompleted: true,
		Input: jsontext.Value(`{"amount":10,"fee":1,"note":"a","extra":9000}`), Result: jsontext.Value(`{"fare":7}`),
	}
	switch id {
	case "t1":
	case "open":
		d.IsCompleted = false
	case "wrong":
		d.Skill = "do"
	case "yen":
		d.Currencies = map[string]string{"amount": "JPY"}
	default:
		return nil
	}
	return d
}

func TestParentFact(t *testing.T) {
	for _, c := range []struct{ name, from, parent, amount, expected string }{
		{"within the parent", "parent.amount", "t1", "10", "allow"},
		{"above the parent", "parent.amount", "t1", "9000", "deny rule"},
		{"Turkish", "üst_iş.amount", "t1", "9000", "deny rule"},
		{"no parent", "parent.amount", "", "1", "deny fact_unavailable"},
		{"undeclared member", "parent.extra", "t1", "1", "deny fact_unavailable"},
		{"other currency", "parent.fee", "t1", "1", "deny fact_unavailable"},
		{"cleared in another currency", "parent.amount", "yen", "1", "deny fact_unavailable"},
		{"other type", "parent.note", "t1", "1", "deny fact_unavailable"},
		{"optional without a parent", "parent.amount, optional", "", "1", "allow"},
		{"optional in another currency", "parent.fee, optional", "t1", "5", "allow"},
		{"optional with several jobs", "parent.amount, optional", "several", "1", "deny fact_unavailable"},
	} {
		t.Run(c.name, func(t *testing.T) {
			o := policyFixture{fields: relatedFields + "limit | do | money USD | " + c.from, rules: "Cap | do | given(limit) and amount > limit | deny"}.mustLoad(t)
			r := newRequest(`{"amount":` + c.amount + `}`)
			r.Parent, r.ReadDelegation, r.IsSubmitted = c.parent, readTestDelegation, true
			if c.parent == "several" {
				r.Parent, r.Chain = "", []string{"ann", "asker"}
			}
			expect.Equal(t, "outcome", formatOutcome(o.Evaluate(r, nil)), c.expected)
		})
	}
}

var tripFixture = policyFixture{
	fields: relatedFields + "trip | do | delegation of worker.other | request, optional",
	rules: "Cap | do | given(trip) and amount > trip.input.amount + trip.result.fare | deny\n" +
		"Own | do | given(trip) and trip.requester != requester | deny\nOnce | do | given(trip) and count(ever, trip) > 1 | approve: cfo",
}

func TestEarlierDelegationFact(t *testing.T) {
	o := tripFixture.mustLoad(t)
	for input, expected := range map[string]string{
		`{"amount":17,"trip":"t1"}`:     "allow",
		`{"amount":17,"trip":" T1 "}`:   "allow",
		`{"amount":18,"trip":"t1"}`:     "deny rule",
		`{"amount":18}`:                 "allow",
		`{"amount":1,"trip":"unknown"}`: "deny fact_unavailable",
		`{"amount":1,"trip":"open"}`:    "deny fact_unavailable",
		`{"amount":1,"trip":"wrong"}`:   "deny fact_unavailable",
		`{"amount":1,"trip":"yen"}`:     "deny rule_error",
	} {
		t.Run(input, func(t *testing.T) {
			r := newRequest(input)
			r.ReadDelegation = readTestDelegation
			expect.Equal(t, "outcome", formatOutcome(o.Evaluate(r, nil)), expected)
		})
	}
	assertLoadProblem(t, policyFixture{fields: "trip | do | delegation of worker.othr | request"}.buildFiles(), "does not list the skill", "trip")
	assertLoadProblem(t, policyFixture{fields: "trip | do | list of delegation of worker.other | request"}.buildFiles(), "cannot be in a list", "trip")
}

func TestEvaluatedValueProvenance(t *testing.T) {
	o := policyFixture{fields: relatedFields + "limit | do | money USD | parent.amount", rules: "Cap | do | amount > limit | approve: cfo"}.mustLoad(t)
	r := newRequest(`{"amount":11}`)
	r.Parent, r.ReadDelegation = "t1", readTestDelegation
	values := o.Evaluate(r, nil).EvaluatedValues
	expect.Equal(t, "evaluated value", values[0], schemas.EvaluatedValue{Rule: "Cap", Name: "amount", Value: "11 USD", IsClaimed: true})
	expect.Equal(t, "evaluated value", values[1], schemas.EvaluatedValue{Rule: "Cap", Name: "limit", Value: "10 USD", VerifiedBy: schemas.FactParent, Source: "parent.amount"})
}

func TestExamplesWithHistoryResultAndFacts(t *testing.T) {
	fixture := tripFixture
	fixture.rules += "\nDaily | other | total(amount, 1 day, requester) > 100 USD | deny\nCostly | other | fare > 50 USD | review: cfo\n" +
		"Spend | other | total(fare, 1 day) > 500 USD | deny\nRunaway | other | total(usage.tokens, 1 day) > 1000 | pause"
	const header = "| Skill | Given | Expect | Rule |\n|---|---|---|---|\n"
	fixture.prose = header + `| do | amount: 9, trip: {input: {amount: 5 USD}, result: {fare: 3}} | deny | Cap |
| do | amount: 1, trip: {id: a, input: {amount: 5}, result: {fare: 3}, requester: ann} | deny | own |
| do | amount: 1, trip: {id: a, input: {amount: 5}, result: {fare: 3}}, history: [{amount: 1, trip: A}] | approve: cfo | Once |
| other | amount: 50, history: [{amount: 51}] | deny | Daily |
| other | amount: 50, history: [{amount: 51, at: 2 days ago}, {amount: 51, from: ann}] | allow | |
| other | amount: 1, result: {fare: 51} | review: cfo | Costly |
| other | amount: 1, result: {fare: 50} | allow | |
| other | amount: 1, result: {} | invalid | |
| other | amount: 1, history: [{amount: 1, result: {fare: 501}}] | deny | Spend |
| other | amount: 1, history: [{amount: 1, usage: {tokens: 1001}}] | pause | Runaway |
| other | amount: 1, usage: {tokens: 2}, history: [{amount: 1, usage: {tokens: 999}}] | pause | Runaway |
`
	fixture.mustLoad(t)
	for row, expected := range map[string]string{
		"other | amount: 101 | deny | Spend":                                 "expects the rule",
		"other | amount: 1, result: {fare: 51} | allow |":                    "gets `review: cfo`",
		"other | amount: 1, history: [{amont: 1}] | allow |":                 "entry 1 of history does not fit",
		"other | amount: 1, history: [{amount: 1, at: 2999-01-01}] | deny |": "is later than",
		"do | amount: 1, trip: {input: {amont: 1}} | deny |":                 "does not fit",
	} {
		fixture.prose = header + "| " + row + " |\n"
		assertLoadProblem(t, fixture.buildFiles(), expected, "amount: 1")
	}
}
