package policy

import (
	"encoding/json/jsontext"
	"errors"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

// checkLoadAndEvaluate checks that Load returns either problems with a location, or an organisation
// that evaluates requests consistently.
func checkLoadAndEvaluate(t *testing.T, files Files) {
	o, err := Load(files)
	if err != nil {
		problems, _ := errors.AsType[Problems](err)
		if len(problems) == 0 || problems[0].File == "" || problems[0].Message == "" {
			t.Fatalf("not a located problem: %v", err)
		}
		return
	}
	totals, r := NewTotals(), newRequest("")
	r.Resources, r.Estimate = []string{}, new(schemas.Duration)
	totals.SetOrganisation(o)
	totals.Add(r, EntryOpen)
	e := o.Explain(r, totals)
	expect.Equal(t, "verdict kind of Explain", e.Kind, o.Evaluate(r, totals).Kind)
	after := o.EvaluateResult(Result{Request: r, Value: jsontext.Value(`{"out":"a"}`), MatchedRules: e.Rules, OrgChanged: true}, totals)
	expect.Equal(t, "Value is nil exactly if Reason is set", after.Value == nil, after.Reason.Code != "")
	expect.Equal(t, "differences from itself", len(Diff(o, o)), 0)
	o.ListAgentInfo("asker")
}

func FuzzPolicy(f *testing.F) {
	f.Add(newAllTypesFixture("total(price, today, who) > 5 USD").renderPolicy())
	f.Add(policyFixture{rules: "R | all | always | sample 5%: 2 of signer and cfo in person", examples: "do | a: [1, {b: 2}] | invalid", prose: "```\n> a | b\n"}.renderPolicy())
	f.Fuzz(func(t *testing.T, text string) {
		files := policyFixture{}.buildFiles()
		files[policyPath("worker")] = text
		checkLoadAndEvaluate(t, files)
	})
}

func FuzzOrgFile(f *testing.F) {
	f.Add(testOrgYAML + "risk:\n  low: &a {skills: [do], approve: 2 of signer}\n")
	f.Add("people:\n  a: &x\n    deputy: {id: b, until: 2030-01-01}\n    roles:\n    - r\n  b: *x\n")
	f.Fuzz(func(t *testing.T, text string) {
		files := policyFixture{}.buildFiles()
		files[orgFile] = text
		checkLoadAndEvaluate(t, files)
	})
}

func FuzzCondition(f *testing.F) {
	for _, when := range []string{
		`not items.exists(i, i.cost * 2 > 5 USD) or {"small": n}[kind] in [1, x]`, `total(ölçü, 1h30m, day) > max(items.cost) ? ok : out == ""`,
		`during(at + span, "Mon 09:00-10:00") and [day, now][0] < "2027-01-01" and like(text + who, "*") and given(maybe)`,
	} {
		f.Add(when)
	}
	f.Fuzz(func(t *testing.T, when string) { checkLoadAndEvaluate(t, newAllTypesFixture(when).buildFiles()) })
}

func FuzzInput(f *testing.F) {
	f.Add(`{"n":1e2,"X":-0.0,"items":[{"cost":1.50,"note":"\u00e9"}],"span":"1 gün","at":"2027-01-01T00:00:00.5Z","z":{"a":[]}}`)
	f.Add(`{"price":0.10,"tags":["a"],"who":"ANN","day":"2027-01-01"}`)
	o := policyFixture{fields: strings.ReplaceAll(allTypeFields, "| do |", "| all |"), rules: "R | all | total(items.cost, today, at) > price | approve: manager of who"}.mustLoad(f)
	f.Fuzz(func(t *testing.T, input string) {
		for _, skill := range []string{"do", "unlisted"} {
			r, totals := newRequest(input), NewTotals()
			r.Skill = skill
			totals.SetOrganisation(o)
			totals.Add(r, EntryOpen)
			totals.Remove(r, EntryOpen)
			if first := o.Evaluate(r, totals); first.Input != nil {
				r.Input = first.Input
				again := o.Evaluate(r, nil)
				expect.Equal(t, "second evaluation", formatOutcome(again)+string(again.Input), formatOutcome(first)+string(first.Input))
			}
		}
	})
}
