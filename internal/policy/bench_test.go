package policy

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
)

// newTwentyRuleFixture returns a policy whose conditions differ for each seed. Exactly one rule matches benchInput.
func newTwentyRuleFixture(seed int) policyFixture {
	fixture := policyFixture{fields: "amount | do | money USD | request\nn | do | whole number | request\nvendor | do | text | request\n" +
		"note | do | text | request\nkind | do | one of a, b | request\ntags | do | list of text | request"}
	shapes := []string{
		"amount > %d USD", `n >= %d and kind == "a"`, `like(vendor, "*.site%d.test")`, `"tag%d" in tags`, `amount * n > %d00 USD or urgency > "high"`,
	}
	for i := range 19 {
		fixture.rules += fmt.Sprintf("Rule %d | do | "+shapes[i%len(shapes)]+" | approve: ceo\n", i, 1000+seed*20+i)
	}
	fixture.rules += fmt.Sprintf("Total | do | total(amount, 30 days, vendor) > %d USD | approve: cfo", seed)
	return fixture
}

var benchInput = `{"amount":120.50,"n":3,"vendor":"desks.example.com","kind":"a","tags":["x","y","z"],"note":"` + strings.Repeat("words ", 84) + `"}`

// BenchmarkEvaluate measures one verdict under 20 rules, with empty totals and with 100,000 entries.
func BenchmarkEvaluate(b *testing.B) {
	for _, past := range []int{0, 100_000} {
		b.Run(fmt.Sprint("history=", past), func(b *testing.B) {
			o, totals, r := newTwentyRuleFixture(0).mustLoad(b), NewTotals(), newRequest(benchInput)
			totals.SetOrganisation(o)
			for range past {
				r.Now = r.Now.Add(time.Second)
				totals.Add(r, EntryCompleted)
			}
			expect.Equal(b, "verdict", formatOutcome(o.Evaluate(r, totals)), "approve: cfo")
			b.ReportAllocs()
			for b.Loop() {
				o.Evaluate(r, totals)
			}
		})
	}
}

// BenchmarkLoad measures Load for 1,000 agents with 20 rules each.
func BenchmarkLoad(b *testing.B) {
	files := policyFixture{}.buildFiles()
	for i := range 1000 {
		id, fixture := fmt.Sprint("agent", i), newTwentyRuleFixture(i)
		fixture.examples = "do | amount: 0, n: 1, vendor: v, note: n, kind: a, tags: [] | allow"
		files[orgFile] += "  " + id + ": {responsible_id: bob}\n"
		files[policyPath(id)] = fixture.renderPolicy()
	}
	for b.Loop() {
		mustLoad(b, files)
	}
}
