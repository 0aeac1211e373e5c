package policy

import (
	"encoding/json/jsontext"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
)

const paymentFields = "amount | do | money TRY | request\npayee | do | text | request\nkind | do | one of software, food | request"

func newPaymentFixture(when string) policyFixture {
	return policyFixture{fields: paymentFields, rules: "R | do | " + when + " | deny"}
}

func TestLoadRejectsAmbiguousConditions(t *testing.T) {
	t.Parallel()
	for when, expected := range map[string]string{
		`payee == "<pay@example.com>"`:                           "a link",
		`payee == "[pay@example.com](mailto:pay@example.com)"`:   "a link",
		`payee == "<b>Acme</b>"`:                                 "HTML tag",
		`payee == "A&#39;s"`:                                     "HTML entity",
		`like(payee, "_casino_")`:                                "emphasis",
		`payee == "**Acme**"`:                                    "emphasis",
		`payee == "O’Brien"`:                                     "typographic",
		`payee.matches(r"^\\d+")`:                                "backslash",
		`during(now, "Mon-Fri 9:00-5:00")`:                       `"09:00-17:00"`,
		`during(now, "08:30-04:30")`:                             `"08:30-16:30"`,
		`during(now, "12:00-1:00")`:                              `"12:00-13:00"`,
		`during(now, "1:00-5:00")`:                               `"13:00-17:00"`,
		`during(now, "9am-5pm")`:                                 "24-hour clock",
		`amount > 5000 TL`:                                       "`5000 TRY`",
		`amount > ₺5000`:                                         "`5000 TRY`",
		`amount > 5 000 TRY`:                                     "has a space",
		`amount > 5000 TRY a month`:                              "total(amount, this month)",
		`like(payee, "%acme%")`:                                  "not a wildcard",
		`amount > 5k`:                                            "all the digits",
		`amount > 5000 TRY per month`:                            "total(amount, this month)",
		`amount > 5000 per month`:                                "total(amount, this month)",
		`total(amount, per month) > 5000 TRY`:                    "total(amount, this month)",
		`amount > 1 month`:                                       "no fixed length",
		`payee contains "@"`:                                     "`payee.contains(\"@\")`",
		`payee starts with "a"`:                                  "startsWith",
		`payee like "a*"`:                                        "`like(payee, \"a*\")`",
		`kind == software`:                                       "`\"software\"`",
		`kind in [software, food]`:                               "`\"food\"`",
		`payee == Acme`:                                          "`\"Acme\"`",
		`payee == kinds`:                                         "did you mean `kind`?",
		`not payee in [` + strings.Repeat(`"a", `, 2000) + `""]`: "computed fields",
	} {
		assertLoadProblem(t, newPaymentFixture(when).buildFiles(), expected, "| R")
	}
}

func TestLoadAcceptsUnambiguousConditions(t *testing.T) {
	t.Parallel()
	for _, when := range []string{
		"`payee == \"<pay@example.com>\"`", "`payee == \"O’Brien\"`", `payee == "pay@example.com"`, `like(payee, "*casino*")`,
		`payee == \"Acme\"`, `amount < 5 TRY or amount > 9 TRY`, `amount*2*3 > 5 TRY`,
		`during(now, "22:00-6:00")`, `during(now, "Mon–Fri 9:00–17:00")`, `during(now, "01:00-05:00")`, `during(now, "9:00-11:30")`,
	} {
		newPaymentFixture(when).mustLoad(t)
	}
}

func TestLoadRejectsUnenforcedTables(t *testing.T) {
	t.Parallel()
	const ruleRow = "|-|-|-|-|\n| Ban | do | always | deny |\n"
	for table, expected := range map[string]string{
		"  Rule   Skill   When     Then\n  ------ ------- -------- ------\n  Ban    do      always   deny\n": "--to gfm",
		"+------+-------+\n| Rule | Skill |\n+======+=======+\n":                                             "grid table",
		"Rule,Skill,When,Then\nBan,do,always,deny\n":                                                         "no `|`",
		"| <u>Rule</u> | <u>Skill</u> | <u>When</u> | <u>Then</u> |\n" + ruleRow:                             "write only `Rule`",
		"| Name | Task | If | Action |\n" + ruleRow:                                                          "row of a Rules table",
		"| Condition | Outcome |\n|-|-|\n| amount > 5 USD | approve: cfo |\n":                                "row of a Rules table",
		"| Action | Access |\n|-|-|\n| wire_money | nobody |\n":                                              "row of a Skills table",
		"| Name | For | Kind | Origin |\n|-|-|-|-|\n| a | do | text | request |\n":                           "row of a Fields table",
		"| | | | |\n|-|-|-|-|\n| Rule | Skill | When | Then |\n| Ban | do | always | deny |\n":               "empty header row",
		"| Rule | Skill | Condition | Then |\n" + ruleRow:                                                    "did you mean `when`?",
		"| Rule | Skill | When | Then | Unless |\n|-|-|-|-|-|\n":                                             "unknown column `Unless`",
		"| Skill | Who may ask | Retrys |\n|-|-|-|\n":                                                        "did you mean `retries`?",
		"Name,Task,If,Do\nBig,do,amount > 5 USD,deny\n":                                                      "row of a Rules table",
		"| If | Do |\n|-|-|\n| `urgent` | reject |\n":                                                        "row of a Rules table",
		"<del>\n\n" + denyTable + "\n</del>\n":                                                               "inside a comment or HTML",
		"```{=html}\n<table><tr><th>Rule</th><th>Skill</th></tr></table>\n```\n":                             "no `|`",
		"\\[TABLE\\]\n": "placeholder",
	} {
		assertLoadProblem(t, policyFixture{fields: "urgent | do | yes/no | request", prose: table}.buildFiles(), expected, "")
	}
}

func TestLoadAcceptsGuidanceTables(t *testing.T) {
	t.Parallel()
	for _, prose := range []string{
		"| Day | On call |\n|-|-|\n| Sunday | nobody |\n",
		"| Situation | What to do |\n|-|-|\n| The receipt is missing | deny |\n",
		"| Size | Price |\n|-|-|\n| > 5 kg | 10 |\n",
		"Each row has a Rule, Skill, When, Then.  Review them yearly.\n",
	} {
		policyFixture{prose: prose}.mustLoad(t)
	}
}

func TestLoadIgnoresCommentColumns(t *testing.T) {
	t.Parallel()
	o := policyFixture{prose: "| # | Rule | Skill | When | Then | Notes |\n|-|-|-|-|-|-|\n| 1 | Ban | do | always | deny | See [this](https://example.com) |\n"}.mustLoad(t)
	expect.Equal(t, "verdict", formatOutcome(o.Evaluate(newRequest(""), nil)), "deny rule")
}

func TestLoadIgnoresFrontMatterMetadata(t *testing.T) {
	t.Parallel()
	o := policyFixture{frontMatter: "title: Payments\ntags: [a, b]\naliases:\nversion: 3\nteam: Finance"}.mustLoad(t)
	expect.Equal(t, "note count", len(o.Notes()), 1)
	expect.Contains(t, Problems(o.Notes()).Error(), "`team` is not a setting")
	for _, line := range []string{
		"capcity: x", "whenNotAllowed: x", "approval-timeout: x", "timeout: x", "concurrency: x", "approver: cfo",
		"threshold: 500", "patience: 2 days", "otherwise: reject", "devir: {lease: 1m}",
	} {
		assertLoadProblem(t, policyFixture{frontMatter: line}.buildFiles(), "unknown key", line)
	}
}

func TestLoadRejectsAlteredDelimiters(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"\\---\ncapacity: 0\n\\---\n", "---\ncapacity: 0\n\\---\n", "***\ncapacity: 0\n---\n", "—\ncapacity: 0\n—\n"} {
		files := policyFixture{}.buildFiles()
		files[policyPath("asker")] = text
		assertLoadProblem(t, files, "instead of `---`", "")
	}
}

func TestLoadSuggestsKeyForSynonym(t *testing.T) {
	t.Parallel()
	assertLoadProblem(t, policyFixture{orgYAML: "  extra: {manager: ann}"}.buildFiles(), "did you mean `responsible_id`?", "manager")
}

func TestLoadRejectsCodeFenceInOrgFile(t *testing.T) {
	t.Parallel()
	assertLoadProblem(t, policyFixture{orgYAML: "```"}.buildFiles(), "code fence", "```")
}

func TestReadDirReportsMisnamedFiles(t *testing.T) {
	t.Parallel()
	for expected, paths := range map[string][]string{
		"org.yml: ":                {"org.yml"},
		"agents/a/policy.md.txt: ": {"org.yaml", "agents/a/policy.md.txt"},
		"agents/a/Policy.MDX: ":    {"org.yaml", "agents/a/Policy.MDX"},
		"agent: ":                  {"org.yaml", "agent/a/policy.md"},
	} {
		root := t.TempDir()
		for _, path := range paths {
			expect.Equal(t, "mkdir error", os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o700), nil)
			expect.Equal(t, "write error", os.WriteFile(filepath.Join(root, path), nil, 0o600), nil)
		}
		_, err := ReadDir(root)
		expect.Contains(t, fmt.Sprint(err), expected, "rename it")
	}
}

func TestEvaluateCombinesComputedFields(t *testing.T) {
	t.Parallel()
	o := policyFixture{
		fields: "customer | do | text | request\npart_1 | do | yes/no | = customer in [\"a\"]\npart_2 | do | yes/no | = customer in [\"b\"]",
		rules:  "Known | do | not (part_1 or part_2) | deny",
	}.mustLoad(t)
	for customer, expected := range map[string]string{"a": "allow", "b": "allow", "c": "deny rule"} {
		expect.Equal(t, customer, formatOutcome(o.Evaluate(newRequest(`{"customer":"`+customer+`"}`), nil)), expected)
	}
}

func TestEvaluateRejectsMisspeltSkill(t *testing.T) {
	t.Parallel()
	o := policyFixture{skills: "refund | anyone\nmaaş_değiştir | nobody\npay_an_invoice | anyone"}.mustLoad(t)
	for skill, intended := range map[string]string{
		"refnud": "refund", "refunds": "refund", "rеfund": "refund", "maas_degistir": "maaş_değiştir", "pay-an-invoices": "pay_an_invoice",
	} {
		r := newRequest("")
		r.Skill = skill
		evaluation := o.Evaluate(r, nil)
		expect.Equal(t, skill, formatOutcome(evaluation), "invalid invalid")
		expect.Contains(t, evaluation.Reason.Message, "did you mean `"+intended+"`?")
	}
	evaluation := o.Evaluate(newRequest(""), nil)
	expect.Equal(t, "unlisted skill", formatOutcome(evaluation), "exception: lead not_allowed")
	expect.Contains(t, evaluation.Reason.Message, "No rule checked this request")
}

func TestEvaluateTreatsOptionalNullAsAbsent(t *testing.T) {
	t.Parallel()
	o := policyFixture{
		fields: "memo | do | text | request, optional\nfee | do | number | request, default 1\nitems | do | list of object | request\n" +
			"items.tag | do | text | request, optional\nreceipt | do | text | result, optional\npaid | do | number | result",
		rules: "Memo | do | given(memo) | deny",
	}.mustLoad(t)
	r := newRequest(`{"memo":null,"fee":null,"items":[{"tag":null}]}`)
	evaluation := o.Evaluate(r, nil)
	expect.Equal(t, "verdict", formatOutcome(evaluation), "allow")
	expect.Equal(t, "input", string(evaluation.Input), `{"fee":1,"items":[{}]}`)
	for _, input := range []string{`{"items":null}`, `{"items":[null]}`, `{"items":[],"memo":null,"memo":"a"}`, `{"items":[],"other":null}`} {
		expect.Equal(t, input, formatOutcome(o.Evaluate(newRequest(input), nil)), "invalid invalid")
	}
	r.Input = evaluation.Input
	for result, expected := range map[string]string{`{"receipt":null,"paid":1}`: `{"paid":1}`, `{"paid":null}`: ""} {
		expect.Equal(t, result, string(o.EvaluateResult(Result{Request: r, Value: jsontext.Value(result), Now: mondayNoon}, nil).Value), expected)
	}
}

func TestCompileStoredSuspendsOnlyInvalidPolicies(t *testing.T) {
	t.Parallel()
	o, err := CompileStored(policyFixture{rules: "R | do | during(now, \"9:00-5:00\") | deny\nS | do | always | refuse"}.buildFiles())
	expect.NoError(t, err)
	expect.Equal(t, "suspended agents", strings.Join(o.ListSuspended(), " "), "worker")
	expect.Equal(t, "verdict", formatOutcome(o.Evaluate(newRequest(""), nil)), "deny rule_error")
	expect.Equal(t, "result", o.EvaluateResult(Result{Request: newRequest(""), Now: mondayNoon}, nil).Reason.Code, "rule_error")
	expect.Equal(t, "differences from the corrected version", len(Diff(o, policyFixture{rules: "R | do | always | deny"}.mustLoad(t))) > 0, true)

	o, err = CompileStored(policyFixture{orgYAML: "colour: red"}.buildFiles())
	expect.NoError(t, err)
	expect.Equal(t, "agents suspended by org.yaml", strings.Join(o.ListSuspended(), " "), "asker helper worker")
}

func TestDenialMessageListsRulesAndWindows(t *testing.T) {
	t.Parallel()
	o := policyFixture{rules: "Once | do | count(ever) > 0 | deny\nDaily | do, other | count(today) > 0 | deny"}.mustLoad(t)
	r := newRequest("")
	expect.Contains(t, o.Evaluate(r, nil).Reason.Message, `Denied by the rule "Once"`, "waiting does not help", `Also denied by the rule "Daily"`)
	r.Skill = "other"
	expect.Contains(t, o.Evaluate(r, nil).Reason.Message, "ask again once they no longer count")
}
