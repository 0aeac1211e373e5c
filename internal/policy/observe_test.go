package policy

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

const observeFields = `amount | do | number | request, optional
payee | do | person | request, optional
score | do | number | result, optional`

// newObserveFixture returns a policy whose rules have a Mode column. Each line of rules is "name | when | then | mode".
func newObserveFixture(frontMatter, rules string) policyFixture {
	fixture := policyFixture{
		frontMatter: frontMatter, fields: observeFields, skills: "do | anyone\nclosed | ann\nwipe_disk | nobody\npay_out | anyone",
		orgYAML: "risk:\n  high: {skills: [pay_out], approve: cfo}\n",
	}
	if rules != "" {
		fixture.prose = "| Skill | Rule | When | Then | Mode |\n|---|---|---|---|---|\n| do | " + strings.ReplaceAll(rules, "\n", " |\n| do | ") + " |\n"
	}
	return fixture
}

func formatObserved(o *schemas.ObservedVerdict) string {
	if o == nil {
		return "none"
	}
	return fmt.Sprint(formatVerdict(schemas.Verdict{Kind: o.Kind, Approvals: o.Approvals, Redirect: o.Redirect}), " ", o.Causes)
}

func TestObserveModeRecordsRequestVerdicts(t *testing.T) {
	const observe, limit = "mode: observe", "Limit | amount > 5 | deny | "
	for _, c := range []struct{ name, frontMatter, rules, from, skill, input, actual, observed string }{
		{"enforced file", "", limit, "", "", `{"amount":9}`, "deny rule", "none"},
		{"deny rule", observe, limit, "", "", `{"amount":9}`, "allow", "deny [Limit]"},
		{"no match", observe, limit, "", "", `{"amount":1}`, "allow", "allow []"},
		{"Turkish", "mod: gözlem", limit + "\nAsk | always | approve: lead | uygula", "", "", `{"amount":9}`, "approve: lead", "deny [Limit]"},
		{"one rule", "", limit + "observe", "", "", `{"amount":9}`, "allow", "deny [Limit]"},
		{"one failing rule", "", limit + "observe", "", "", `{}`, "allow", "deny [Limit]"},
		{"one rule waives no Fields", "", limit + "observe", "", "", `{"other":1}`, "invalid invalid", "invalid []"},
		{"beside an enforced rule", "", "A | always | approve: cfo | observe\nB | always | approve: lead | ", "", "", `{}`, "approve: lead", "approve: cfo, lead [A]"},
		{"risk rule", "", "Raise | always | risk: high | observe", "", "", `{}`, "allow", "approve: cfo [Risk is high or above]"},
		{"unlisted skill", observe, "", "", "search", `{"q":[1]}`, "allow", "exception: lead [when_not_allowed]"},
		{"unlisted requester", observe + "\nwhen_not_allowed: reject", "", "", "closed", `{}`, "allow", "deny [when_not_allowed]"},
		{"redirect", observe + "\nwhen_not_allowed: redirect helper", "", "", "closed", `{}`, "allow", "redirect helper [when_not_allowed]"},
		{"similar to an unguarded skill", observe, "", "", "closes", `{}`, "allow", "invalid [invalid]"},
		{"required attribute", observe + "\nrequire: [estimate]", "", "", "", `{}`, "allow", "invalid [invalid]"},
		{"nobody", observe, "", "", "wipe_disk", `{}`, "deny prohibited", "deny []"},
		{"similar to nobody", observe, "", "", "wipe-disk", `{}`, "invalid invalid", "invalid []"},
		{"risk in org.yaml", observe, "", "", "pay_out", `{}`, "approve: cfo", "approve: cfo []"},
		{"similar to risk in org.yaml", observe, "", "", "payout", `{}`, "invalid invalid", "invalid []"},
		{"delegates_to", observe, "", "cfo", "", `{}`, "deny not_in_list", "none"},
		{"needs_parent", observe, "", "helper", "", `{}`, "deny needs_parent", "deny []"},
		{"repeated name", observe, "", "", "", `{"x":1,"x":2}`, "invalid invalid", "invalid []"},
		{"not an object", observe, "", "", "", `[1]`, "invalid invalid", "invalid []"},
		{"enforced rule on a mistyped field", observe, limit + "enforce", "", "", `{"amount":"9"}`, "deny rule_error", "invalid []"},
		{"enforced rule on a valid field", observe, limit + "enforce", "", "", `{"amount":1,"x":1}`, "allow", "invalid [invalid]"},
		{"lookalike of an enforced field", observe, limit + "enforce", "", "", `{"amount":1,"a_mount":9}`, "invalid invalid", "invalid []"},
		{"enforced result rule on a mistyped field", observe, "R | score > amount | deny | enforce", "", "", `{"amount":"9"}`, "deny rule_error", "invalid []"},
		{"enforced approval with an unknown party", observe, "A | always | approve: cfo | enforce", "", "", `{"payee":["cfo"]}`, "deny rule_error", "invalid []"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRequest(c.input)
			r.From, r.Skill = cmp.Or(c.from, r.From), cmp.Or(c.skill, r.Skill)
			o := newObserveFixture(c.frontMatter, c.rules).mustLoad(t)
			evaluation := o.Evaluate(r, nil)
			expect.Equal(t, "the actual verdict", formatOutcome(evaluation), c.actual)
			expect.Equal(t, "the observed verdict", formatObserved(evaluation.Observed), c.observed)
			expect.Equal(t, "the explanation's observed verdict", formatObserved(o.Explain(r, nil).Observed), c.observed)
		})
	}
}

func TestObserveModePassesUnfitInputUnchanged(t *testing.T) {
	const input = `{"z":{"b":1.50,"a":null},"AMOUNT":"many"}`
	evaluation := newObserveFixture("mode: observe", "").mustLoad(t).Evaluate(newRequest(input), nil)
	expect.Equal(t, "the input", string(evaluation.Input), input)
}

func TestObserveModeRecordsResultVerdicts(t *testing.T) {
	for _, c := range []struct {
		name, rules, result string
		reason              schemas.ReasonCode
		reviewCount         int
		observed            string
	}{
		{"no match", "Low | score < 5 | deny | ", `{"score":9}`, "", 0, "none"},
		{"deny", "Low | score < 5 | deny | ", `{"score":1}`, "", 0, "deny [Low]"},
		{"review of the result", "Low | score < 5 | review: cfo | ", `{"score":1}`, "", 0, "approve: cfo [Low]"},
		{"review of the request", "All | always | review: cfo | ", `{}`, "", 0, "approve: cfo [All]"},
		{"beside an enforced review", "A | always | review: cfo | \nB | always | review: lead | enforce", `{}`, "", 1, "approve: cfo, lead [A]"},
		{"unfit", "", `{"text":"x","score":"high"}`, "", 0, "invalid [invalid_result]"},
		{"unfit for an enforced rule", "Low | score < 5 | deny | enforce", `{"score":"1"}`, schemas.ReasonRuleError, 0, "none"},
	} {
		t.Run(c.name, func(t *testing.T) {
			o, r := newObserveFixture("mode: observe", c.rules).mustLoad(t), newRequest(`{}`)
			verdict := o.Evaluate(r, nil)
			evaluation := o.EvaluateResult(Result{Request: r, Value: jsontext.Value(c.result), MatchedRules: verdict.Rules, ObservedRules: verdict.Observed.Rules, Now: mondayNoon}, nil)
			expect.Equal(t, "the reason", evaluation.Reason.Code, c.reason)
			expect.Equal(t, "the number of reviews", len(evaluation.Reviews), c.reviewCount)
			expect.Equal(t, "the observed verdict", formatObserved(evaluation.Observed), c.observed)
			expect.Equal(t, "the released result", string(evaluation.Value), chooseIf(c.reason == "", c.result, ""))
		})
	}
}

func TestExamplesTestEnforcementInObserveMode(t *testing.T) {
	fixture := newObserveFixture("mode: observe", "Limit | amount > 5 | deny | ")
	fixture.examples = "do | amount: 9 | deny\ndo | other: 1 | invalid"
	expect.Contains(t, fmt.Sprint(fixture.mustLoad(t).Notes()), "worker is only observed")
	fixture.examples = "do | amount: 9 | allow"
	assertLoadProblem(t, fixture.buildFiles(), "but gets `deny`", "amount: 9")
}

func TestUnknownModeIsAnError(t *testing.T) {
	assertLoadProblem(t, newObserveFixture("mode: audit", "").buildFiles(), "`observe` or `enforce`", "mode: audit")
	assertLoadProblem(t, newObserveFixture("", "R | always | deny | off").buildFiles(), "`observe` or `enforce`", "off")
	assertLoadProblem(t, newObserveFixture("mdoe: observe", "").buildFiles(), "mdoe", "mdoe")
	expect.Contains(t, fmt.Sprint(newObserveFixture("model: large", "").mustLoad(t).Notes()), "is not a setting")
}

func TestDiffClassifiesModeChanges(t *testing.T) {
	const rule = "Limit | amount > 5 | deny | "
	enforced, observedFile, observedRule := newObserveFixture("", rule), newObserveFixture("mode: observe", rule), newObserveFixture("", rule+"observe")
	for _, c := range []struct {
		name     string
		from, to policyFixture
		effect   schemas.DifferenceEffect
	}{
		{"file to observe", enforced, observedFile, looser}, {"file to enforce", observedFile, enforced, stricter},
		{"rule to observe", enforced, observedRule, looser}, {"rule to enforce", observedRule, enforced, stricter},
		{"new observed rule", newObserveFixture("", ""), observedRule, changed},
	} {
		differences := Diff(c.from.mustLoad(t), c.to.mustLoad(t))
		expect.Equal(t, c.name+": the number of differences", len(differences), 1)
		expect.Equal(t, c.name+": the effect", differences[0].Effect, c.effect)
	}
}
