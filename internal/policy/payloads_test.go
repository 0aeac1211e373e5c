package policy

import (
	"encoding/json/jsontext"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

const payloadFields = `amount | do | number | request, optional
dryRun | do | yes/no | request, optional
note | do | text | request, optional
data | do | json | request, optional
item | do | object | request, optional
item.price | do | number | request
double | do | number | = amount * 2`

func TestInputUnderExtraFields(t *testing.T) {
	const invalid = "invalid"
	for _, c := range []struct{ mode, input, expected string }{
		{"reject", `{"data": {"b": [1.50, null], "a": 12345678901234567890}}`, `{"data":{"b":[1.50,null],"a":12345678901234567890}}`},
		{"reject", `{"data": null, "note": null}`, `{"data":null}`},
		{"reject", `{"data": {"a": 1, "a": 2}}`, invalid},
		{"reject", `{"note": ""}`, `{"note":""}`},
		{"reject", `{"note": "  a\r\n\u0000\u001b\t"}`, `{"note":"  a\r\n\u0000\u001b\t"}`},
		{"reject", `{"x": 1}`, invalid},
		{"drop", `{"x": 1, "item": {"price": 1, "y": 2}}`, `{"item":{"price":1}}`},
		{"at", `{"amount": 1, "Amount": 2}`, invalid},
		{"keep", `{"z": [1], "x": 1, "item": {"y": 2, "price": 1}}`, `{"item":{"price":1,"y":2},"x":1,"z":[1]}`},
		{"koru", `{"x": 1}`, `{"x":1}`},
		{"keep", `{"AMOUNT": 1}`, `{"amount":1}`},
		{"keep", `{"amount": 1, "Amount": 2}`, invalid},
		{"keep", `{"amount": 1, "\u0430mount": 2}`, invalid},
		{"keep", `{"amount ": 2}`, invalid},
		{"keep", `{"amo\u200bunt": 2}`, invalid},
		{"keep", `{"amount\u0000x": 2}`, invalid},
		{"keep", `{"amount[]": 2}`, invalid},
		{"keep", `{"dry_run": false}`, invalid},
		{"keep", `{"item": {"price": 1, "pr\u0456ce": 2}}`, invalid},
		{"keep", `{"double": 1}`, invalid},
		{"keep", `{"x": 1, "x": 2}`, invalid},
	} {
		o := policyFixture{frontMatter: "extra_fields: " + c.mode, fields: payloadFields}.mustLoad(t)
		evaluation := o.Evaluate(newRequest(c.input), nil)
		actual := string(evaluation.Input)
		if formatVerdict(evaluation.Verdict) == invalid {
			actual = invalid
		}
		expect.Equal(t, c.mode+" "+c.input, actual, c.expected)
	}
}

func TestResultUnderExtraFields(t *testing.T) {
	for mode, expected := range map[string]string{"reject": "", "drop": `{"n":1}`, "keep": `{"n":1,"x":2}`} {
		o := policyFixture{frontMatter: "extra_fields: " + mode, fields: "n | do | number | result"}.mustLoad(t)
		evaluation := o.EvaluateResult(Result{Request: newRequest(`{}`), Value: jsontext.Value(`{"x": 2, "n": 1}`)}, nil)
		expect.Equal(t, mode, string(evaluation.Value), expected)
	}
}

func TestOneNameInRequestAndResult(t *testing.T) {
	o := policyFixture{
		fields: "n | do | number | request\nn | do | number | result",
		rules:  "More | do | result.n > n | review: cfo\nZero | do | sonuç.n == 0 and request.n > 0 | review: ceo",
	}.mustLoad(t)
	for result, expected := range map[string]int{`{"n": 6}`: 1, `{"n": 5}`: 0, `{"n": 0}`: 1} {
		evaluation := o.EvaluateResult(Result{Request: newRequest(`{"n": 5}`), Value: jsontext.Value(result), Now: mondayNoon}, nil)
		expect.Equal(t, "reviews of "+result, len(evaluation.Reviews), expected)
	}
}

func TestFieldsWithReservedNames(t *testing.T) {
	policyFixture{
		skills: "admin.tools/list | anyone",
		fields: "depth | all | number | request, default 0\nin | all | text | request, optional\ndry-run | all | yes/no | request, optional\ndata | all | json | request, optional",
		rules: `Deep | all | request.depth > 3 | deny
Header | all | given(request.in) and request.in == "header" | deny
Dry | all | given(request["dry-run"]) and request["dry-run"] | deny
Data | all | given(data) | deny`,
		examples: `admin.tools/list | depth: 4 | deny
admin.tools/list | in: header | deny
admin.tools/list | dry-run: true | deny
admin.tools/list | data: {a: [1]} | deny
admin.tools/list | depth: 3, in: query, dry-run: false | allow`,
	}.mustLoad(t)
}

func TestLoadReportsPayloadProblems(t *testing.T) {
	for _, c := range []struct {
		fixture          policyFixture
		expected, onLine string
	}{
		{policyFixture{frontMatter: "extra_fields: ignore"}, "`drop`", "ignore"},
		{policyFixture{fields: "data | do | json | request", rules: "R | do | data.a == 1 | deny"}, "cannot read", "| R"},
		{policyFixture{fields: "depth | do | number | request", rules: "R | do | depth > 1 | deny"}, "request.depth", "| R"},
		{policyFixture{fields: "no | do | yes/no | request", rules: "R | do | no | deny"}, "request.no", "| R"},
		{policyFixture{fields: "n | do | number | request", rules: "R | do | result.n > 1 | deny"}, "From cell", "| R"},
		{policyFixture{fields: "n | do | money USD | request\nn | do | money EUR | result"}, "one currency", "EUR"},
	} {
		assertLoadProblem(t, c.fixture.buildFiles(), c.expected, c.onLine)
	}
}

func TestDiffClassifiesExtraFields(t *testing.T) {
	drop, keep := policyFixture{frontMatter: "extra_fields: drop"}.mustLoad(t), policyFixture{frontMatter: "extra_fields: keep"}.mustLoad(t)
	expect.Equal[schemas.DifferenceEffect](t, "drop to keep", Diff(drop, keep)[0].Effect, looser)
	expect.Equal[schemas.DifferenceEffect](t, "keep to drop", Diff(keep, drop)[0].Effect, stricter)
}

func TestImplicitMCPResult(t *testing.T) {
	const envelope = `{"_mcp":{"content":[]}}`
	for _, c := range []struct{ name, mode, fields, result, expected string }{
		{"no result field", "reject", payloadFields, envelope, envelope},
		{"another undeclared member", "reject", payloadFields, `{"_mcp":{},"x":1}`, ""},
		{"another result field", "reject", "total | do | number | result, optional", envelope, ""},
		{"drop", "drop", payloadFields, envelope, "{}"},
	} {
		o := policyFixture{frontMatter: "extra_fields: " + c.mode, fields: c.fields}.mustLoad(t)
		evaluation := o.EvaluateResult(Result{Request: newRequest(`{}`), Value: jsontext.Value(c.result)}, nil)
		expect.Equal(t, c.name, string(evaluation.Value), c.expected)
	}
}
