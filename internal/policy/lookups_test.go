package policy

import (
	"encoding/json/jsontext"
	"fmt"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
)

const ordersPolicy = `---
capacity: 1
---
| Skill | Who may ask |
|---|---|
| get | worker |
| private | asker |
| gated | anyone |
| back | anyone |

| Field | Skill | Type | From |
|---|---|---|---|
| id | get | text | request |
| day | get | date | request, optional |
| price | get | money USD | result |
| buyer | get | object | result |
| buyer.name | get | text | result |
| owner | get | person | result |
| note | get, private, gated, back | text | result, optional |
| reply | back | text | lookup worker.other().answer |

| Rule | Skill | When | Then |
|---|---|---|---|
| Gate | gated | always | approve: ceo |
`

const priceField = "price | do | money USD | lookup helper.get(id: order).price"

// buildLookupFiles makes helper the agent that fixture's fields look up.
func buildLookupFiles(fixture policyFixture) Files {
	fixture.fields = "order | do | text | request\namount | do | money USD | request, default 1\nanswer | other | text | result\n" + fixture.fields
	files := fixture.buildFiles()
	files[policyPath("helper")] = ordersPolicy
	return files
}

// evaluateWithLookups answers every lookup of r with result, or with a failure if that is empty. It returns the final evaluation and the calls.
func evaluateWithLookups(o *Organisation, r Request, result string) (Evaluation, []string) {
	var calls []string
	r.LookupResults = map[string]LookupResult{}
	for {
		evaluation := o.Evaluate(r, nil)
		if formatOutcome(evaluation) != "deny fact_pending" {
			return evaluation, calls
		}
		for _, call := range evaluation.Lookups {
			calls = append(calls, string(call.Input))
			r.LookupResults[call.Key] = LookupResult{Delegation: "id", Value: jsontext.Value(result), Failure: chooseIf(result == "", "It failed.", "")}
		}
	}
}

func TestLookupErrorsAtLoad(t *testing.T) {
	for _, c := range [][2]string{
		{"x | do | text | lookup helper", "cannot be read"},
		{"x | do | text | lookup helper.get(order).note", "needs a name"},
		{"x | do | text | lookup helper.get(id: order, ID: order).note", "given twice"},
		{"x | do | text | lookup helpr.get(id: order).note", "helper"},
		{"x | do | text | lookup helper.got(id: order).note", "has no skill"},
		{"x | do | text | lookup helper.get(id: order, di: order).note", "has no request field"},
		{"x | do | text | lookup helper.get().note", "needs the argument"},
		{"x | do | text | lookup helper.get(id: ordr).note", "unknown field"},
		{"x | do | text | lookup helper.get(id: amount).note", "does not fit"},
		{"x | do | text | lookup helper.get(id: order, day: \"soon\").note", "does not fit"},
		{"x | do | text | lookup helper.get(id: order, day: today).note", "cannot read the result, the time"},
		{"x | do | text | lookup helper.get(id: order).nose", "declares no member"},
		{"x | do | money EUR | lookup helper.get(id: order).price", "same type and currency"},
		{"x | do | text | lookup helper.get(id: order).price", "same type and currency"},
		{"x | do | text | lookup helper.private().note", "may not ask"},
		{"x | do | text | lookup helper.gated().note", "need a person"},
		{"x | do | text | lookup helper.get(id: x).note", "cycle"},
		{"x | other | text | lookup helper.back().note", "cycle"},
	} {
		assertLoadProblem(t, buildLookupFiles(policyFixture{fields: c[0]}), c[1], "lookup")
	}
}

func TestLookupVerdicts(t *testing.T) {
	const (
		result    = `{"price":5,"buyer":{"name":"b"},"owner":"cfo"}`
		overRule  = "Over | do | amount > price | deny"
		firstCall = `{"id":"a"}`
	)
	for _, c := range []struct {
		name string
		policyFixture
		input, result, expected, expectedCalls string
	}{
		{"within the price", policyFixture{fields: priceField, rules: overRule}, `"amount":5`, result, "allow", firstCall},
		{"above the price", policyFixture{fields: priceField, rules: overRule}, `"amount":6`, result, "deny rule", firstCall},
		{"failure", policyFixture{fields: priceField}, `"amount":1`, "", "deny fact_unavailable", firstCall},
		{"optional failure", policyFixture{fields: priceField + ", optional"}, `"amount":1`, "", "allow", firstCall},
		{"missing member", policyFixture{fields: "x | do | text | lookup helper.get(id: order).note"}, `"amount":1`, result, "deny fact_unavailable", firstCall},
		{"claimed", policyFixture{fields: priceField}, `"PRICE":9`, result, "invalid invalid", ""},
		{"claimed under keep", policyFixture{frontMatter: "extra_fields: keep", fields: priceField}, `"price":9`, result, "invalid invalid", ""},
		{"claimed under drop", policyFixture{frontMatter: "extra_fields: drop", fields: priceField}, `"price":9`, result, "invalid invalid", ""},
		{"observed failure", policyFixture{frontMatter: "mode: observe", fields: priceField, rules: overRule}, `"amount":1`, "", "allow", firstCall},
		{"denied anyway", policyFixture{fields: priceField, rules: "Cap | do | amount > 8 USD | deny"}, `"amount":9`, result, "deny rule", ""},
		{"Turkish", policyFixture{fields: "x | do | money USD | sorgu helper.get(id: order).price, isteğe bağlı"}, `"amount":1`, result, "allow", firstCall},
		{"approver", policyFixture{fields: "x | do | person | lookup helper.get(id: order).owner", rules: "Ask | do | always | approve: x"}, `"amount":1`, result, "approve cfo", firstCall},
		{"object", policyFixture{
			fields: "x | do | object | lookup helper.get(id: order)\nx.price | do | money USD | lookup", rules: "Over | do | amount > x.price | deny",
		}, `"amount":6`, result, "deny rule", firstCall},
		{"shared, chained and literal calls", policyFixture{fields: priceField + `
x | do | money USD | lookup helper.get(id: buyer).price
buyer | do | text | lookup helper.get(id: order).buyer.name
y | do | money USD | lookup helper.get(id: requester, day: "2027-01-31").price`}, `"amount":1`, result, "allow", firstCall + ` {"day":"2027-01-31","id":"asker"} {"id":"b"}`},
	} {
		o := mustLoad(t, buildLookupFiles(c.policyFixture))
		evaluation, calls := evaluateWithLookups(o, newRequest(`{"order":"a",`+c.input+`}`), c.result)
		expect.Equal(t, c.name+": the verdict", strings.Replace(formatOutcome(evaluation), ":", "", 1), c.expected)
		expect.Equal(t, c.name+": the calls", strings.Join(calls, " "), c.expectedCalls)
		expect.NotContains(t, string(evaluation.Input), "price")
	}
}

func TestObserveModeIgnoresClaimedFact(t *testing.T) {
	o := mustLoad(t, buildLookupFiles(policyFixture{frontMatter: "mode: observe", fields: priceField}))
	evaluation, _ := evaluateWithLookups(o, newRequest(`{"order":"a","price":999}`), `{"price":5}`)
	expect.Equal(t, "the observed verdict", fmt.Sprint(evaluation.Observed.Kind), "invalid")
	expect.Equal(t, "the fact", string(evaluation.Facts[0].Value), "5")
}
