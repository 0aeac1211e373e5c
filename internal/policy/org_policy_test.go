package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

const (
	orgFieldsHeader = "| Field | Skill | Type | From |\n|---|---|---|---|\n"
	orgRulesHeader  = "\n| Rule | Skill | When | Then |\n|---|---|---|---|\n"
	// orgCapPolicy has its rule on line 7.
	orgCapPolicy = orgFieldsHeader + "| amount | do | money USD | request |\n" + orgRulesHeader + "| Cap | do | total(amount, today) > 100 USD | deny |\n"
)

// buildOrgPolicyFiles adds orgPolicy to the files of worker, and a second worker, "backup", whose skill do has only the field memo.
func buildOrgPolicyFiles(worker policyFixture, orgPolicy string) Files {
	files := worker.buildFiles()
	files[orgFile] = strings.Replace(files[orgFile], "ann, delegates_to: [worker]}", "ann, delegates_to: [worker, backup]}", 1) + "  backup: {responsible_id: bob}\n"
	files[policyPath("backup")] = policyFixture{fields: "memo | do | text | request, optional"}.renderPolicy()
	files[OrgPolicyFile] = orgPolicy
	return files
}

func TestAgentPolicyCannotWaiveOrgRule(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		worker          policyFixture
		input, expected string
	}{
		"undeclared field, below the cap": {policyFixture{}, `{"amount":100}`, "allow"},
		"undeclared field, above the cap": {policyFixture{}, `{"amount":101}`, "deny rule"},
		"undeclared field, missing":       {policyFixture{}, `{}`, "invalid invalid"},
		"field at another index":          {policyFixture{fields: "n | do | number | request\nAmount | do | money USD | request"}, `{"n":1,"amount":101}`, "deny rule"},
		"optional in the agent's policy":  {policyFixture{fields: "amount | all | money USD | request, optional"}, `{}`, "invalid invalid"},
		"rule with the same name":         {policyFixture{rules: "Cap | do | depth > 5 | deny"}, `{"amount":101}`, "deny rule"},
		"observe mode":                    {policyFixture{frontMatter: "mode: observe"}, `{"amount":101}`, "deny rule"},
		"observe mode, invalid field":     {policyFixture{frontMatter: "mode: observe"}, `{"amount":"much"}`, "deny rule_error"},
		"extra_fields: drop":              {policyFixture{frontMatter: "extra_fields: drop"}, `{"amount":101}`, "deny rule"},
		"unlisted skill":                  {policyFixture{skills: "other | anyone"}, `{"amount":101}`, "deny rule"},
	} {
		o := mustLoad(t, buildOrgPolicyFiles(test.worker, orgCapPolicy))
		expect.Equal(t, name, formatOutcome(o.Evaluate(newRequest(test.input), nil)), test.expected)
	}
}

func TestOrgTotalAddsUpAcrossAgents(t *testing.T) {
	t.Parallel()
	worker := policyFixture{fields: "amount | do | money USD | request", rules: "Own | do | total(amount, today) > 100 USD | deny"}
	o, totals := mustLoad(t, buildOrgPolicyFiles(worker, orgCapPolicy)), NewTotals()
	totals.SetOrganisation(o)
	earlier := newRequest(`{"memo":"x","amount":60}`)
	earlier.To = "backup"
	totals.Add(earlier, EntryOpen)
	expect.Equal(t, "verdict at the cap", formatOutcome(o.Evaluate(newRequest(`{"amount":40}`), totals)), "allow")
	denial := o.Evaluate(newRequest(`{"amount":41}`), totals)
	expect.Equal(t, "matched rule count", len(denial.Rules), 1)
	expect.Equal(t, "rule location", formatLocation(denial.Rules[0]), "policy.md:7")

	worker.rules = "Own | do | count(today) > 100 | deny"
	changed := mustLoad(t, buildOrgPolicyFiles(worker, orgCapPolicy))
	expect.Equal(t, "owners reset by a change to one agent", fmt.Sprint(totals.SetOrganisation(changed)), "[worker]")
	totals.Remove(earlier, EntryOpen)
	expect.Equal(t, "verdict after a cancellation", formatOutcome(changed.Evaluate(newRequest(`{"amount":100}`), totals)), "allow")
}

func TestOrgUsageTotalAddsUpAcrossAgents(t *testing.T) {
	t.Parallel()
	o := mustLoad(t, buildOrgPolicyFiles(policyFixture{}, orgRulesHeader+"| Tokens | all | total(usage.tokens, today, requester) > 100 | deny |\n"))
	totals := NewTotals()
	totals.SetOrganisation(o)
	expect.Equal(t, "verdict before any usage", formatOutcome(o.Evaluate(newRequest(`{}`), totals)), "allow")
	earlier := newRequest(`{}`)
	earlier.To, earlier.Skill = "backup", "other"
	totals.AddSpending(Spending{Request: earlier, Usage: []UsageSample{{Time: mondayNoon, Usage: schemas.Usage{Tokens: 101}}}})
	expect.Equal(t, "verdict after usage at another agent", formatOutcome(o.Evaluate(newRequest(`{}`), totals)), "deny rule")
}

func TestOrgPolicyProblems(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ fields, orgPolicy, expected, onLine string }{
		{"amount | do | money EUR | request", orgCapPolicy, "in the organisation's policy.md:3", "money EUR"},
		{"amount | all | number | request", orgCapPolicy, "in the organisation's policy.md:3", "number"},
		{"amount | do | money USD | = 0 USD", orgCapPolicy, "in the organisation's policy.md:3", "= 0 USD"},
		{"amount | do | money EUR | result", orgCapPolicy, "is in EUR here", "result"},
		{"", orgRulesHeader + "| R | othr | always | deny |\n", "no agent's policy lists it", "othr"},
		{"", "| Skill | Who may ask |\n|---|---|\n| do | anyone |\n", "cannot have a Skills table", "anyone"},
		{"", "---\ncapacity: 1\n---\n", "capacity", "capacity"},
		{"", orgCapPolicy + "\n| Skill | Given | Expect |\n|---|---|---|\n| do | amount: 101 | allow |\n", "but gets `deny`", "amount: 101"},
	} {
		assertLoadProblem(t, buildOrgPolicyFiles(policyFixture{fields: test.fields}, test.orgPolicy), test.expected, test.onLine)
	}
}

func TestOrgExamplesRunWithoutAgentPolicy(t *testing.T) {
	t.Parallel()
	examples := "\n| Skill | Given | Expect |\n|---|---|---|\n| do | amount: 101 | deny |\n| do | amount: 5, n: 1 | allow |\n| other | n: 1 | allow |\n"
	o := mustLoad(t, buildOrgPolicyFiles(policyFixture{fields: "n | do | number | request"}, "---\n---\n"+orgCapPolicy+examples))
	_, _, exampleCount := o.OrgPolicy().CountRows()
	expect.Equal(t, "example count", exampleCount, 3)
	expect.Equal(t, "notes", Problems(o.Notes()).Error(), "")
}

func TestDiffCoversOrgPolicy(t *testing.T) {
	t.Parallel()
	previous := mustLoad(t, buildOrgPolicyFiles(policyFixture{}, orgCapPolicy))
	for text, expected := range map[string]schemas.DifferenceEffect{
		strings.Replace(orgCapPolicy, "100", "200", 1): looser,
		strings.Replace(orgCapPolicy, "100", "50", 1):  stricter,
		"---\nmode: observe\n---\n" + orgCapPolicy:     looser,
		"": looser,
	} {
		differences := Diff(previous, mustLoad(t, buildOrgPolicyFiles(policyFixture{}, text)))
		expect.Equal(t, "effect of "+text, differences[len(differences)-1].Effect, expected)
		expect.Equal(t, "subject", differences[len(differences)-1].Subject, OrgPolicyFile)
	}
}

func TestStoredOrgPolicyWithProblemsSuspendsEveryAgent(t *testing.T) {
	t.Parallel()
	o, err := CompileStored(buildOrgPolicyFiles(policyFixture{}, strings.Replace(orgCapPolicy, "deny", "dney", 1)))
	expect.NoError(t, err)
	expect.Equal(t, "suspended agent count", len(o.ListSuspended()), len(o.Agents()))
}

func TestReadDirReadsOrgPolicy(t *testing.T) {
	t.Parallel()
	for name, expected := range map[string]string{"policy.md": "text", "policy.pdf": "", "policy.md.txt": "error"} {
		directory := t.TempDir()
		expect.NoError(t, os.WriteFile(filepath.Join(directory, orgFile), []byte(testOrgYAML), 0o600))
		expect.NoError(t, os.WriteFile(filepath.Join(directory, name), []byte("text"), 0o600))
		files, err := ReadDir(directory)
		expect.Equal(t, name, chooseIf(err == nil, files[OrgPolicyFile], "error"), expected)
	}
}
