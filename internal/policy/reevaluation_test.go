package policy

import (
	"encoding/json/jsontext"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
)

func newTotalsFor(o *Organisation) *Totals {
	totals := NewTotals()
	totals.SetOrganisation(o)
	return totals
}

func TestTotalsGroupConfusableText(t *testing.T) {
	t.Parallel()
	o := newTotalsFixture("total(n, 30 days, v)").mustLoad(t)
	for _, test := range []struct{ first, second, expectedTotal string }{
		{"Acme", "Acme ", "3"},
		{"Acme", "\tACME\n", "3"},
		{"Acme", "Ac\u200bme", "3"},
		{"Acme", "\ufeffA\u00adc\u2060m\u202ce\ufe0f", "3"},
		{"Acme", "Acme\u3164\u2800\U000e0041", "3"},
		{"Acme", "Ａｃｍｅ", "3"},
		{"Acme", "𝐀𝐜𝐦𝐞", "3"},
		{"Acme", "\u0410\u0441m\u0435", "3"},
		{"ACME", "\u0391C\u039c\u0395", "3"},
		{"Acme Ltd", "Acme \u00a0 Ltd", "3"},
		{"Café", "Cafe\u200d\u0301", "3"},
		{"Straße", "STRASSE", "3"},
		{"İş Bankası", "iş bankasi", "3"},
		{"O'Neil-Smith", "O’Neil–Smith", "3"},
		{"office", "oﬃce", "3"},
		{"Acme", "A\u03f2me", "3"},
		{"Cola", "\u03f9ola", "3"},
		{"Dell", "De\u04cf\u04cf", "3"},
		{"Max", "\u03faax", "3"},
		{"van", "\u03bdan", "3"},
		{"ΝΑΙ", "ναι", "3"},
		{"A B", "A\u3164B", "3"},
		{"Zed", "Zed\U0001d159", "3"},
		{"Acme", "Acne", "2"},
		{"Acme", "Ac me", "2"},
		{"Şen", "Sen", "2"},
		{"Мир", "Пир", "2"},
	} {
		totals, first, second := newTotalsFor(o), newRequest(`{"n":1,"v":`+quoteJSON(t, test.first)+`}`), newRequest(`{"n":2,"v":`+quoteJSON(t, test.second)+`}`)
		totals.Add(first, EntryOpen)
		expect.Equal(t, fmt.Sprintf("total of %+q after %+q", test.second, test.first), evaluateTotal(o, totals, second), test.expectedTotal)
	}
}

func quoteJSON(t *testing.T, text string) string {
	t.Helper()
	quoted, err := jsontext.AppendQuote(nil, text)
	expect.NoError(t, err)
	return string(quoted)
}

func TestSubtotalKeyRejectsFormat1(t *testing.T) {
	t.Parallel()
	o := newTotalsFixture("total(n, ever, v)").mustLoad(t)
	stored := SubtotalKey{Signature: "1 " + o.Policy("worker").totalsSignature}
	expect.Equal(t, "Covers", stored.Covers(newTotalsFor(o).GetSubtotalKey("worker", mondayNoon)), false)
}

func TestTotalsRemoveKeepsRestOfSubtotal(t *testing.T) {
	t.Parallel()
	o := newTotalsFixture("total(n, ever)").mustLoad(t)
	summarized, restored := newTotalsFor(o), newTotalsFor(o)
	summarized.Add(newSpendRequest(10, "a", mondayNoon), EntryCompleted)
	summarized.Add(newSpendRequest(100, "a", mondayNoon), EntryCompleted)
	restored.AddSubtotal("worker", summarized.ExportSubtotal("worker"), mondayNoon)
	restored.Remove(newSpendRequest(10, "a", mondayNoon), EntryCompleted)
	expect.Equal(t, "total without 10", evaluateTotal(o, restored, newSpendRequest(1, "a", mondayNoon)), "101")
	restored.Add(newSpendRequest(10, "a", mondayNoon), EntryCompleted)
	expect.Equal(t, "total with 10 again", evaluateTotal(o, restored, newSpendRequest(1, "a", mondayNoon)), "111")
}

func TestTotalsCountNegativeAmountOnlyIfCompleted(t *testing.T) {
	t.Parallel()
	for _, window := range []string{"30 days", "today", "ever"} {
		o := policyFixture{fields: "n | do | signed number | request\nv | do | text | request", rules: "R | do | total(n, " + window + ") > 0 | approve: cfo"}.mustLoad(t)
		for status, expected := range map[EntryStatus]string{EntryOutdated: "9", EntryOpen: "9", EntryClosed: "9", EntryCompleted: "4"} {
			totals := newTotalsFor(o)
			totals.Add(newSpendRequest(-5, "a", mondayNoon), status)
			expect.Equal(t, fmt.Sprintf("total over %s with status %d", window, status), evaluateTotal(o, totals, newSpendRequest(9, "a", mondayNoon)), expected)
		}
	}
}

func TestReevaluationKeepsRequestTime(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	for _, test := range []struct {
		window, action string
		reevaluation   Reevaluation
		expectedTotal  string
	}{
		{"2 days", "approve: cfo", SameVersion, "11"},
		{"2 days", "deny", SameVersion, "1101"},
		{"2 days", "approve: cfo", NewVersion, "1101"},
		{"today", "approve: cfo", SameVersion, "1"},
		{"today", "deny", SameVersion, "101"},
		{"this month", "deny", SameVersion, "11101"},
	} {
		o := policyFixture{fields: spendFields, rules: "R | do | total(n, " + test.window + ") > 0 | " + test.action}.mustLoad(t)
		totals := newTotalsFor(o)
		totals.RetainFrom(mondayNoon)
		for amount, offset := range map[int]time.Duration{10: -2 * day, 100: time.Hour, 1000: 2 * day, 10_000: 20 * day} {
			totals.Add(newSpendRequest(amount, "a", mondayNoon.Add(offset)), EntryCompleted)
		}
		for i := range 100 {
			totals.Add(newSpendRequest(7, "a", mondayNoon.Add(time.Duration(40+i)*day)), EntryCompleted)
		}
		r := newSpendRequest(1, "a", mondayNoon)
		r.Reevaluation = test.reevaluation
		expect.Equal(t, fmt.Sprintf("total for %+v", test), evaluateTotal(o, totals, r), test.expectedTotal)
	}
}

func TestReevaluationReusesTotalUntilRulesChange(t *testing.T) {
	t.Parallel()
	original := policyFixture{fields: spendFields, rules: `R | do | total(n, open) > 5 and not has_role(requester, "signer") | approve: cfo`}
	o, r := original.mustLoad(t), newSpendRequest(1, "a", mondayNoon)
	totals := newTotalsFor(o)
	totals.Add(newSpendRequest(5, "a", mondayNoon), EntryOpen)
	r.Reevaluation, r.Totals = SameVersion, o.Evaluate(r, totals).Totals

	renamed, changed := original, original
	renamed.orgYAML = "# A comment.\n"
	renamed.rules = "New | do | n > 8 | deny\n" + strings.Replace(original.rules, "R |", "Renamed |", 1)
	changed.rules = strings.Replace(original.rules, "> 5", "> 4", 1)
	for expected, version := range map[string]policyFixture{"approve: cfo": renamed, "allow": changed} {
		next := version.mustLoad(t)
		expect.Equal(t, "verdict with empty totals", formatOutcome(next.Evaluate(r, newTotalsFor(next))), expected)
	}
}

func TestEvaluateAppliesTimeRulesAtStart(t *testing.T) {
	t.Parallel()
	const fields = spendFields + "\nlate | do | yes/no | = today > \"2027-03-01\""
	tuesday := mondayNoon.Add(24 * time.Hour)
	for rule, expected := range map[string]string{
		`now >= timestamp("2027-03-02T00:00:00Z") | deny`:          "deny rule",
		`today > "2027-03-01" | approve: cfo`:                      "approve: cfo",
		`late | deny`:                                              "deny rule",
		`now - requested_at > 1 hour | deny`:                       "deny rule",
		`late and total(n, today) > 5 | deny`:                      "deny rule",
		`late and total(n, today) > 6 | deny`:                      "allow",
		`late and n / 0 > 1 | approve: cfo`:                        "deny rule_error",
		`requested_at >= timestamp("2027-03-02T00:00:00Z") | deny`: "allow",
		`sırasında(istek_zamanı, "Sal") | deny`:                    "allow",
	} {
		o, r := policyFixture{fields: fields, rules: "R | do | " + rule}.mustLoad(t), newSpendRequest(1, "a", mondayNoon)
		totals := newTotalsFor(o)
		totals.Add(newSpendRequest(5, "a", mondayNoon), EntryOpen)
		first := o.Evaluate(r, totals)
		expect.Equal(t, "first verdict under "+rule, formatOutcome(first), "allow")
		r.Reevaluation, r.Totals = SameVersion, first.Totals
		expect.Equal(t, "verdict needed on Monday under "+rule, o.NeedsStartVerdict(r, first.Verdict, mondayNoon), false)
		expect.Equal(t, "verdict needed on Tuesday under "+rule, o.NeedsStartVerdict(r, first.Verdict, tuesday), expected != "allow")
		r.StartAt = tuesday
		expect.Equal(t, "verdict on Tuesday under "+rule, formatOutcome(o.Evaluate(r, totals)), expected)
	}
}

func TestExamplesSetRequestAndStartTimes(t *testing.T) {
	t.Parallel()
	policyFixture{
		rules: "Asked | do | during(requested_at, \"Sat, Sun\") | approve: cfo\nRuns | do | during(now, \"Wed\") | deny",
		examples: `do | requested_at: 2027-03-06 | approve: cfo
do | now: 2027-03-06 | approve: cfo
do | istek_zamanı: 2027-03-01, now: 2027-03-06 | allow
do | requested_at: 2027-03-01, now: 2027-03-03 | deny`,
	}.mustLoad(t)
}

func TestFieldShadowsRequestedAtVariable(t *testing.T) {
	t.Parallel()
	policyFixture{fields: "requested_at | do | text | request", rules: `R | do | requested_at == "noon" | deny`, examples: "do | requested_at: noon | deny"}.mustLoad(t)
}
