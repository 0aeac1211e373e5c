package policy

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
)

func TestSpendScanFindsLimitsAndLargestGroups(t *testing.T) {
	t.Parallel()
	o := policyFixture{
		skills: "do | anyone",
		fields: "n | do | number | request\nkey | do | text | request\nsum | do | number | = total(n, 3 days)\ncap | do | number | = 2 * 1000000",
		rules: "Grouped | do | n > 1 and 1000 < total(n, 3 days, key) | deny\nComputed | do | sum >= cap | deny\n" +
			"Variable | do | total(n, 3 days) > n | deny\nCounted | do | count(ever) > 0 | deny",
	}.mustLoad(t)
	now, totals := time.Date(2027, 3, 10, 12, 0, 0, 0, time.UTC), NewTotals()
	totals.SetOrganisation(o)
	addRequest := func(key string, n int, at time.Time, status EntryStatus) {
		totals.Add(Request{From: "asker", To: "worker", Skill: "do", Input: fmt.Appendf(nil, `{"n":%d,"key":%q}`, n, key), Now: at}, status)
	}
	addRequest("expired", 5000, now.AddDate(0, 0, -4), EntryCompleted)
	for n := 1; n <= 1200; n++ {
		addRequest(fmt.Sprint("K", n), n, now, EntryOpen)
	}
	addRequest("k1", 1999, now, EntryOutdated)

	scan, stepCount := totals.NewSpendScan("worker", now), 1
	for ; !scan.Advance(); stepCount++ {
		addRequest(fmt.Sprint("late", stepCount), 1, now, EntryOpen)
	}
	expect.Equal(t, "stepCount", stepCount, 3)
	var lines []string
	for _, limit := range scan.BuildSpend(true).Limits {
		lines = append(lines, fmt.Sprintf("%s: %s, %s, %v", limit.Rule.Name, limit.Total, limit.Limit, limit.Values))
	}
	expect.Equal(t, "limits", strings.Join(lines, "\n"), `Grouped: total(n, 3 days, key), 1000, [{k1 2000 200 false} {k1200 1200 120 false} {k1199 1199 119 false} {k1198 1198 119 false} {k1197 1197 119 false}]
Computed: sum, 2000000, [{ 722599 36 false}]
Counted: count(ever), 0, [{ 1202 100 false}]`)
}
