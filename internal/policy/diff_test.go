package policy

import (
	"bytes"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/devir-dev/devir/internal/testing/expect"
)

func TestDiffClassifiesChanges(t *testing.T) {
	t.Parallel()
	files := policyFixture{
		orgYAML: "risk:\n  high: {approve: ceo}\n", skills: "do | anyone\nban | nobody", fields: "n | do | number | request\nsum | do | number | = total(n, 3 days)",
		rules: "Big | do | n >= 5 | approve: cfo\nSpot | do | always | sample 5%: bob\nTwo | do | sum > 9 | approve: 2 of signer",
	}.buildFiles()
	for _, test := range [][3]string{
		{"n >= 5", "N ≥ 5.0", ""},
		{"n >= 5", "n > 5", "looser: The rule \"Big\" of worker applied when `n >= 5`, and now when `n > 5`."},
		{"n >= 5", "4 <= n", "stricter"}, {"n >= 5", "n >= 5 and depth > 1", "looser"}, {"n >= 5", "depth > 1 or n >= 3", "stricter"},
		{"n >= 5", "n < 5", "changed"}, {"n >= 5", "always", "stricter"},
		{"approve: cfo", "deny", "stricter"}, {"approve: cfo", "approve: cfo in person", "stricter"}, {"approve: cfo", "approve: ann", "changed"},
		{"sample 5%", "review", "stricter"}, {"2 of signer", "signer", "looser"},
		{"3 days", "1 day", "changed: The field sum in do of worker goes from `number; = total(n, 3 days)` to `number; = total(n, 1 day)`."},
		{"5%", "1%", "looser"}, {"Spot | do", "Spot | all", "stricter"}, {"| Big", "| Large", "changed"},
		{"| Big | do | n >= 5 | approve: cfo |\n", "", "looser: worker loses the rule"},
		{"| ban | nobody |\n", "", "looser: worker no longer prohibits ban"}, {"do | anyone", "do | ann", "stricter"},
		{"capacity: 1", "capacity: 2", "looser: capacity of worker goes from 1 to 2."},
		{"capacity: 1", "capacity: 1\nwhen_not_allowed: reject", "stricter"}, {"| number", "| signed number", "changed"},
		{"max_depth: 2", "max_depth: 1", "stricter"}, {"high: {approve: ceo}", "high: {}", "looser"},
		{"needs_parent: true", "needs_parent: true, in_process: true", "looser: in_process of helper goes from false to true."},
		{"bob:  {", "bob:  {roles: [admin], ", "looser: bob gains the role admin."},
		{", delegates_to: [asker]", "", "stricter: worker may no longer delegate to asker."},
	} {
		edited := maps.Clone(files)
		for path, text := range edited {
			edited[path] = strings.Replace(text, test[0], test[1], 1)
		}
		actual, found := "", Diff(mustLoad(t, files), mustLoad(t, edited))
		for _, d := range found {
			actual += fmt.Sprintf("%s: %s", d.Effect, d.Message)
		}
		if !strings.HasPrefix(actual, test[2]) || len(found) != min(len(test[2]), 1) {
			t.Errorf("%q to %q: got %q, expected %q", test[0], test[1], actual, test[2])
		}
	}
}

func TestInputSchemaMatchesEvaluate(t *testing.T) {
	t.Parallel()
	o := policyFixture{skills: "do | anyone\nban | nobody\nsign | signer", fields: allTypeFields}.mustLoad(t)
	offers := o.ListAgentInfo("ASKER")
	if len(offers) != 1 || len(offers[0].Skills) != 1 {
		t.Fatalf("offers: %+v", offers)
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(offers[0].Skills[0].Input))
	expect.Equal(t, "schema is JSON", err, nil)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	expect.Equal(t, "schema added", compiler.AddResource("input.json", document), nil)
	schema := compiler.MustCompile("input.json")
	for _, input := range []string{
		`{}`, string(o.Evaluate(newRequest(""), nil).Input), `{"n":1.5}`, `{"n":-1}`, `{"x":-1}`, `{"kind":"huge"}`, `{"out":""}`,
		`{"items":[{}]}`, `{"items":[{"cost":1}]}`, `{"day":"soon"}`, `{"items":[{"cost":null}]}`, `{"debt":1}`,
	} {
		instance, _ := jsonschema.UnmarshalJSON(strings.NewReader(input))
		expect.Equal(t, input, schema.Validate(instance) == nil, formatOutcome(o.Evaluate(newRequest(input), nil)) == "allow")
	}
}
