package policy

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
)

const spendFields = "n | do, other | whole number | request\nv | do, other | text | request"

func newTotalsFixture(call string) policyFixture {
	return policyFixture{fields: spendFields, rules: "R | do | " + call + " > 0 | approve: cfo"}
}

func newSpendRequest(n int, vendor string, at time.Time) Request {
	r := newRequest(fmt.Sprintf(`{"n":%d,"v":%q}`, n, vendor))
	r.Now = at
	return r
}

func evaluateTotal(o *Organisation, totals *Totals, r Request) string {
	return o.Evaluate(r, totals).EvaluatedValues[0].Value
}

func TestTotalsCountOpenRequests(t *testing.T) {
	t.Parallel()
	o, totals := policyFixture{fields: spendFields, rules: "R | do | total(n, 30 days) > 5 | deny"}.mustLoad(t), NewTotals()
	totals.SetOrganisation(o)
	allowed := 0
	for range 40 {
		if r := newSpendRequest(1, "a", mondayNoon); formatOutcome(o.Evaluate(r, totals)) == "allow" {
			totals.Add(r, EntryOpen)
			allowed++
		}
	}
	expect.Equal(t, "allowed", allowed, 5)
}

// The reference model is a list of all entries, which is summed for each query.
func TestTotalsMatchLinearScan(t *testing.T) {
	t.Parallel()
	type entry struct {
		Request
		n      int
		vendor string
		open   bool
	}
	zone := time.FixedZone("Istanbul", 3*3600)
	for window, counts := range map[string]func(e entry, now time.Time) bool{
		"2 days":     func(e entry, now time.Time) bool { return now.Sub(e.Now) <= 48*time.Hour },
		"today":      func(e entry, now time.Time) bool { return e.Now.In(zone).YearDay() >= now.In(zone).YearDay() },
		"this month": func(e entry, now time.Time) bool { return e.Now.In(zone).Month() >= now.In(zone).Month() },
		"open":       func(e entry, _ time.Time) bool { return e.open },
		"ever":       func(entry, time.Time) bool { return true },
	} {
		o, totals, random := newTotalsFixture("total(n, "+window+", v)").mustLoad(t), NewTotals(), rand.New(rand.NewPCG(1, 2))
		totals.SetOrganisation(o)
		var runningTotals []entry
		for step := range 1200 {
			now := mondayNoon.Add(time.Duration(step)*time.Hour - time.Duration(random.IntN(50))*time.Minute)
			vendor := []string{"ılık", "ILIK", "other"}[random.IntN(3)]
			e := entry{n: random.IntN(9), vendor: strings.ToUpper(vendor), open: random.IntN(2) == 0}
			e.Request = newSpendRequest(e.n, vendor, now.Add(-time.Duration(random.IntN(4)*random.IntN(30))*time.Hour))
			e.Skill = chooseIf(random.IntN(5) == 0, "other", "DO")
			totals.Add(e.Request, chooseIf(e.open, EntryOpen, EntryClosed))
			runningTotals = append(runningTotals, e)
			if i := random.IntN(len(runningTotals)); random.IntN(3) == 0 {
				totals.Remove(runningTotals[i].Request, chooseIf(runningTotals[i].open, EntryOpen, EntryClosed))
				runningTotals = slices.Delete(runningTotals, i, i+1)
			}
			expected := 1
			for _, past := range runningTotals {
				if past.Skill == "DO" && past.vendor == e.vendor && counts(past, now) {
					expected += past.n
				}
			}
			if actual := evaluateTotal(o, totals, newSpendRequest(1, vendor, now)); actual != fmt.Sprint(expected) {
				t.Fatalf("%s, step %d: got %s, expected %d", window, step, actual, expected)
			}
		}
		for _, sums := range totals.byAgent["worker"].sums {
			if limit := map[string]int{"2 days": 60, "today": 40, "this month": 400, "open": 2, "ever": 2}[window]; sums.Len() > limit {
				t.Errorf("%s keeps %d entries", window, sums.Len())
			}
		}
	}
}

func TestSetOrganisationKeepsUnchangedTotals(t *testing.T) {
	t.Parallel()
	fixture, totals := newTotalsFixture("total(n, 2 days)"), NewTotals()
	expect.Equal(t, "agents reset at first", fmt.Sprint(totals.SetOrganisation(fixture.mustLoad(t))), "[worker]")
	totals.Add(newSpendRequest(4, "a", mondayNoon), EntryCompleted)

	fixture.rules, fixture.fields = "Renamed | do | TOTAL(N, 48h) > 2 | deny", "z | do | text | request, optional\n"+fixture.fields
	same := fixture.mustLoad(t)
	expect.Equal(t, "agents reset by an equal total", len(totals.SetOrganisation(same)), 0)
	expect.Equal(t, "kept total", evaluateTotal(same, totals, newSpendRequest(1, "a", mondayNoon)), "5")
	since, tracked := totals.GetHorizon("WORKER", mondayNoon)
	expect.Equal(t, "age of the horizon", mondayNoon.Sub(since), 49*time.Hour)
	expect.Equal(t, "worker tracked", tracked, true)
	_, tracked = totals.GetHorizon("asker", mondayNoon)
	expect.Equal(t, "asker tracked", tracked, false)

	fixture.fields, fixture.rules = "m | do | number | request, default 7\nk | do | number | request", "R | do | total(m, ever) + total(k, ever) > 0 | deny"
	other := fixture.mustLoad(t)
	expect.Equal(t, "verdict with stale totals", formatOutcome(other.Evaluate(newRequest(`{"k":1}`), totals)), "deny rule_error")
	expect.Equal(t, "agents reset by a new total", fmt.Sprint(totals.SetOrganisation(other)), "[worker]")
	totals.Add(newSpendRequest(4, "a", mondayNoon), EntryCompleted)
	expect.Contains(t, fmt.Sprint(other.Evaluate(newRequest(`{"k":1}`), totals).EvaluatedValues), "total(m, ever) 14", "total(k, ever) 1 ")
	since, _ = totals.GetHorizon("worker", mondayNoon)
	expect.Equal(t, "ever", since.IsZero(), true)
}

func TestTotalsCoverSkillsOfRule(t *testing.T) {
	t.Parallel()
	o, totals := policyFixture{fields: spendFields, rules: "A | all | count(ever) > 0 | approve: cfo\nB | other, do | total(n * 2, ever) > 0 | approve: cfo"}.mustLoad(t), NewTotals()
	totals.SetOrganisation(o)
	for _, skill := range []string{"do", "other", "unlisted"} {
		r := newSpendRequest(5, "a", mondayNoon)
		r.Skill = skill
		totals.Add(r, EntryOpen)
	}
	values := o.Evaluate(newSpendRequest(1, "a", mondayNoon), totals).EvaluatedValues
	expect.Equal(t, "number of evaluated values", len(values), 2)
	expect.Equal(t, values[0].Name, values[0].Value, "4")
	expect.Equal(t, values[1].Name, values[1].Value, "22")
}
