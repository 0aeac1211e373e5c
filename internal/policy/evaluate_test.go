package policy

import (
	"encoding/json/jsontext"
	"fmt"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestEvaluateRunsChecksInOrder(t *testing.T) {
	t.Parallel()
	fixture := policyFixture{
		orgYAML: "risk:\n  medium: {approve: cfo}\n  high: {skills: [pay], approve: ceo}\n",
		skills:  "do | anyone\nban | nobody\nsign | signer, helper\npay | anyone",
		fields:  "n | all | whole number | request, default 0\nm | sign | number | request",
		rules:   "Big | all | n > 9 | deny\nSome | all | n > 4 | approve: bob\nRisky | do | n == 3 | risk: medium",
	}
	for _, test := range []struct{ frontMatter, from, to, skill, chain, redirectedBy, input, expected, messagePart string }{
		{from: "asker", to: "WORKER", skill: "DO", expected: "allow"},
		{from: "asker", to: "helper", skill: "do", expected: "deny not_in_list", messagePart: "Ask one of: worker"},
		{from: "asker", to: "ghost", skill: "do", redirectedBy: "ceo", expected: "deny not_in_list"},
		{from: "ghost", skill: "do", expected: "deny not_in_list"},
		{from: "bob", skill: "do", expected: "allow"},
		{from: "asker", to: "helper", skill: "x", redirectedBy: "lead", expected: "exception: ann not_allowed"},
		{from: "asker", to: "helper", skill: "x", redirectedBy: "bob", expected: "deny not_in_list"},
		{from: "asker", skill: "do", chain: "Worker asker", expected: "deny cycle"},
		{from: "asker", skill: "do", chain: "ann helper asker", expected: "deny too_deep"},
		{from: "helper", skill: "do", expected: "deny needs_parent"},
		{from: "helper", skill: "do", chain: "ann helper", expected: "allow"},
		{from: "asker", skill: "BAN", input: "7", expected: "deny prohibited", messagePart: "policy.md:9"},
		{from: "asker", skill: "ban ", expected: "invalid invalid"},
		{from: "asker", skill: "ban\ufe0f", expected: "invalid invalid"},
		{from: "asker", skill: "new", input: `{"z": [null]}`, expected: "exception: lead not_allowed", messagePart: "may ask for: do, pay"},
		{from: "asker", skill: "new", input: `{"n": 5}`, expected: "exception: lead, bob not_allowed"},
		{from: "asker", skill: "new", input: `{"N": 10}`, expected: "deny rule", messagePart: `"Big" (agents/worker/policy.md:`},
		{from: "asker", skill: "new", input: `{"z": {"a": 1, "a": 2}}`, expected: "invalid invalid"},
		{from: "asker", skill: "new", input: `{"z": 1, "Z": 2}`, expected: "invalid invalid"},
		{from: "solo", skill: "new", expected: "deny no_approver", messagePart: "nobody is above both"},
		{from: "asker", skill: "sign", expected: "invalid invalid"},
		{from: "lead", skill: "sign", input: `{"m": 1}`, expected: "allow"},
		{frontMatter: "when_not_allowed: reject", from: "asker", skill: "sign", expected: "deny not_allowed", messagePart: "policy.md:3"},
		{frontMatter: "when_not_allowed: redirect Helper", from: "asker", skill: "new", input: "7", expected: "redirect helper not_allowed"},
		{frontMatter: "require: [urgency, resources]", from: "asker", skill: "do", expected: "invalid invalid", messagePart: "input; `resources` is missing"},
		{from: "asker", skill: "do", input: `{"n": 3}`, expected: "approve: cfo"},
		{from: "asker", skill: "pay", input: `{"n": 5}`, expected: "approve: bob, cfo, ceo"},
	} {
		fixture.frontMatter = test.frontMatter
		r := Request{From: test.from, To: chooseIf(test.to == "", "worker", test.to), Skill: test.skill, Chain: strings.Fields(test.chain), RedirectedBy: test.redirectedBy, Input: jsontext.Value(test.input)}
		o := fixture.mustLoad(t)
		evaluation := o.Evaluate(r, nil)
		expect.Equal(t, fmt.Sprint(test), formatOutcome(evaluation), test.expected)
		expect.Contains(t, evaluation.Reason.Message, test.messagePart)
		expect.Equal(t, "explained", fmt.Sprint(o.Explain(r, nil).Verdict), fmt.Sprint(evaluation.Verdict))
		expect.Equal(t, "has input", evaluation.Input != nil, len(evaluation.Approvals) > 0 || evaluation.Kind == schemas.VerdictAllow)
	}
}

func TestEvaluateResolvesApproverGroups(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ approverExprs, from, personField, expected string }{
		{"CFO", "asker", "solo", "cfo[[cfo]] escalates"},
		{"responsible; common manager; originator", "asker", "solo", "bob[[bob]] escalates lead[[lead]] escalates ann[[ann]] escalates"},
		{"sorumlu; ortak yönetici; p yöneticisi bizzat", "asker", "ann", "bob[[bob]] escalates lead[[lead]] in person"},
		{"manager of originator", "ann", "solo", "lead[[lead]] escalates"},
		{"manager of p", "lead", "ann", "cfo[[cfo]] escalates"},
		{"lead; cfo; ceo in person", "lead", "cfo", "ceo[[ceo]] in person"},
		{"originator", "ann", "ann", "ann[[ann]] escalates"},
		{"Signer", "lead", "solo", "signer[[ceo cfo]]"},
		{"bob OR signer; signer veya bob in person", "lead", "ceo", "bob or signer[[bob cfo]] in person"},
		{"2 of signer; bob and cfo", "asker", "lead", "2 of signer[[ceo cfo] [ceo cfo]] bob and cfo[[bob] [cfo]]"},
		{"manager of p or bob", "asker", "ceo", "manager of p or bob[[bob]]"},
		{"2 of signer", "lead", "cfo", "no_approver"},
		{"cfo and signer", "lead", "ceo", "no_approver"},
		{"lead and cfo", "lead", "solo", "no_approver"},
		{"lead in person", "lead", "solo", "no_approver"},
		{"ceo", "asker", "ceo", "no_approver"},
		{"manager of p", "asker", "ceo", "no_approver"},
		{"auditor", "asker", "solo", "no_approver"},
	} {
		fixture := policyFixture{fields: "p | do | person | request"}
		for who := range strings.SplitSeq(test.approverExprs, "; ") {
			fixture.rules += "R | do | always | approve: " + who + "\n"
		}
		r := newRequest(`{"p": "` + test.personField + `"}`)
		r.From = test.from
		evaluation := fixture.mustLoad(t).Evaluate(r, nil)
		actual := string(evaluation.Reason.Code)
		for _, p := range evaluation.ApproverGroups {
			actual += fmt.Sprint(" ", p.Who, fmt.Sprint(p.QuorumSlots), chooseIf(p.EscalatesOnTimeout, " escalates", ""), chooseIf(p.InPerson, " in person", ""))
		}
		expect.Equal(t, test.approverExprs, strings.TrimSpace(actual), test.expected)
	}
}

func TestEvaluateExcludesNamedPeople(t *testing.T) {
	t.Parallel()
	o := policyFixture{
		fields: "team | do | list of object | request\nteam.id | do | person | request\nboss | do | person | = size(team) > 0 ? \"cfo\" : \"ceo\"",
		rules:  "R | do | always | approve: lead\nN | do | always | notify: signer",
	}.mustLoad(t)
	r := newRequest(`{"team": [{"id": "LEAD"}]}`)
	r.Chain = []string{"ann", "asker"}
	evaluation := o.Evaluate(r, nil)
	expect.Equal(t, "Excluded", fmt.Sprint(evaluation.Excluded), "[asker ann lead cfo]")
	expect.Equal(t, "Approvals", fmt.Sprint(evaluation.Approvals), "[ceo]")
	expect.Equal(t, "Notify", fmt.Sprint(evaluation.Notify), "[ceo cfo lead]")
}

func TestEvaluateResultAppliesRules(t *testing.T) {
	t.Parallel()
	fixture := policyFixture{
		fields: "n | do | number | request\ngot | do | number | result\nby | do | person | result, default solo",
		rules: "Over | do | got > n | review: lead\nFar | do | got > n * 10 | deny\nLarge | do | n > 5 | review: cfo\n" +
			"Spot | do | always | sample 2.5%: bob\nNone | do | got == 0 | notify: ceo",
	}
	before := fixture.mustLoad(t)
	evaluateResult := func(after *Organisation, input, result string) ResultEvaluation {
		r := newRequest(input)
		evaluation := before.Evaluate(r, nil)
		expect.Equal(t, "MayHoldResult", evaluation.MayHoldResult, true)
		r.Input = evaluation.Input
		return after.EvaluateResult(Result{Request: r, Value: jsontext.Value(result), MatchedRules: evaluation.Rules, OrgChanged: after != before, Now: mondayNoon}, nil)
	}
	lowered, retyped := fixture, fixture
	lowered.rules = strings.Replace(fixture.rules, "Large | do | n > 5", "Renamed | do | n > 0", 1)
	retyped.fields, retyped.rules = "n | do | text | request, optional\ngot | do | number | result", `R | do | given(n) and size(n) < got | review: cfo`
	for _, test := range []struct {
		after                   *Organisation
		input, result, expected string
	}{
		{before, `{"n":1}`, `{"GOT":1}`, `{"got":1,"by":"solo"} sample 25000 bob []`},
		{before, `{"n":1}`, `{"got":0}`, `{"got":0,"by":"solo"} sample 25000 bob [ceo]`},
		{before, `{"n":6}`, `{"got":7}`, `{"got":7,"by":"solo"} review lead review cfo sample 25000 bob []`},
		{before, `{"n":6}`, `{"got":7,"by":"lead"}`, `{"got":7,"by":"lead"} review cfo sample 25000 bob []`},
		{before, `{"n":1}`, `{"got":31337}`, "rule []"},
		{before, `{"n":1}`, `{"got":"31337","31337":1,"by":"31337"}`, "invalid_result []"},
		{lowered.mustLoad(t), `{"n":1}`, `{"got":1}`, `{"got":1,"by":"solo"} review cfo sample 25000 bob []`},
		{retyped.mustLoad(t), `{"n":1}`, `{"got":1}`, "rule_error []"},
		{policyFixture{skills: "other | anyone"}.mustLoad(t), `{"n":1}`, `{"got":1}`, `{"got":1} review bob []`},
		{mustLoad(t, readExampleFiles(t, "hiring")), `{"n":1}`, `{}`, "removed []"},
	} {
		evaluation := evaluateResult(test.after, test.input, test.result)
		actual := string(evaluation.Reason.Code) + string(evaluation.Value)
		for _, p := range evaluation.Reviews {
			actual += " review " + p.Who
		}
		for _, s := range evaluation.Samples {
			actual += fmt.Sprint(" sample ", s.PerMillion, " ", s.ApproverGroup.Who)
		}
		expect.Equal(t, test.result, fmt.Sprint(actual, " ", evaluation.Notify), test.expected)
		expect.Equal(t, "the reason quotes the result", strings.Contains(evaluation.Reason.Message, "31337"), false)
	}
}
