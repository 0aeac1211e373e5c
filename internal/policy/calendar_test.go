package policy

import (
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/testing/expect"
)

const testCalendarYAML = "fiscal_year_start: 04-06\nholidays: [2027-03-09, 2027-03-10, 2027-03-13, 2027-11-08]\n"

// loadInNewYork loads fixture with testCalendarYAML, in a timezone whose clocks change on 2027-03-14 and 2027-11-07.
func loadInNewYork(t *testing.T, fixture policyFixture) *Organisation {
	t.Helper()
	fixture.orgYAML += testCalendarYAML
	files := fixture.buildFiles()
	files[orgFile] = strings.Replace(files[orgFile], "Europe/Istanbul", "America/New_York", 1)
	return mustLoad(t, files)
}

func TestCalendarConditions(t *testing.T) {
	t.Parallel()
	for when := range strings.Lines(`"2027-01-31" + 1 month == "2027-02-28" and "2028-01-31" + 1 ay == "2028-02-29" and 1 year + "2028-02-29" == "2029-02-28"
		"2027-05-31" - 1 quarter == "2027-02-28" and "2027-01-15" - 2 Years == "2025-01-15" and today + 0 months == today
		"2027-03-05" + 1 business day == "2027-03-08" and "2027-03-06" + 1 iş günü == "2027-03-08" and "2027-03-08" + 1 working day == "2027-03-11"
		today + 10 business days == "2027-03-17" and "2027-03-14" - 3 business days == "2027-03-08"
		"2027-03-01T09:00:00-05:00" + 1 month == "2027-04-01T09:00:00-04:00" and "2027-02-14T02:30:00-05:00" + 1 month == "2027-03-14T03:30:00-04:00"
		"2027-10-07T01:30:00-04:00" + 1 month == "2027-11-07T01:30:00-04:00" and "2027-02-01T02:00:00Z" + 1 month == "2027-03-01T02:00:00Z"
		today - "2026-11-30" > 3 months and today - "2026-12-01" == 3 months and 3 months >= (today - "2026-12-01") and 4 months > today - "2026-12-01"
		"2027-03-17" - requested_at < 10 business days and "2027-03-18" - requested_at > 10 business days
		during(now, "business days 03:00-17:00") and during(today + 8 days, "holidays") and not during(today + 8 days, "iş günleri")
		during(today + 5 days, "weekends, Holiday") and during(today + 5 days, "hafta sonu") and during(today + 8 days, "tatil")
		1 not in [2] and not (1 not in [1]) and not 1 not in [1] and 1 in [1] and "é" + "ü" değil içinde ["é"] and (1 not in [1]) not in [true]
		[1].all(i, i not in [2]) and "a" not in {"b": 1} and task == ""`) {
		when = strings.TrimSpace(when)
		for condition, expected := range map[string]string{when: "deny rule", "not (" + when + ")": "allow"} {
			o := loadInNewYork(t, policyFixture{rules: "R | do | `" + condition + "` | deny"})
			expect.Equal(t, condition, formatOutcome(o.Evaluate(newRequest(""), nil)), expected)
		}
	}
}

func loadWindow(t *testing.T, orgYAML, window string) (condition.Window, *time.Location) {
	t.Helper()
	o := loadInNewYork(t, policyFixture{orgYAML: orgYAML, rules: "R | do | count(" + window + ") > 1 | deny"})
	return o.Policy("worker").series[0].firstCall.Window, o.Location
}

func TestCalendarWindowStart(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ orgYAML, window, now, expected string }{
		{"", "this week", "2027-03-14T23:59:00-04:00", "2027-03-08T00:00:00-05:00"},
		{"weekend: [Fri, Sat]\n", "bu hafta", "2027-03-14T23:59:00-04:00", "2027-03-14T00:00:00-05:00"},
		{"", "this quarter", "2027-04-01T03:59:00Z", "2027-01-01T00:00:00-05:00"},
		{"", "this year", "2027-12-31T23:00:00-05:00", "2027-01-01T00:00:00-05:00"},
		{"", "this fiscal year", "2027-04-05T23:00:00-04:00", "2026-04-06T00:00:00-04:00"},
		{"", "bu mali yıl", "2027-04-06T00:00:00-04:00", "2027-04-06T00:00:00-04:00"},
		{"", "this fiscal quarter", "2027-01-05T12:00:00-05:00", "2026-10-06T00:00:00-04:00"},
		{"", "3 months", "2027-05-15T12:00:00-04:00", "2027-02-15T12:00:00-05:00"},
		{"", "1 quarter", "2027-05-31T12:00:00-04:00", "2027-03-01T00:00:00-05:00"},
		{"", "1 business day", "2027-03-11T12:00:00-05:00", "2027-03-08T12:00:00-05:00"},
		{"", "1 business day", "2027-03-07T12:00:00-05:00", "2027-03-05T00:00:00-05:00"},
	} {
		window, zone := loadWindow(t, test.orgYAML, test.window)
		now, err := time.Parse(time.RFC3339, test.now)
		expect.NoError(t, err)
		expect.Equal(t, test.window+" at "+test.now, window.GetStart(now, zone).Format(time.RFC3339), test.expected)
	}
}

func TestCalendarWindowExpiryMatchesStart(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"today", "this week", "this month", "this fiscal year", "1 month", "1 year", "3 business days"} {
		window, zone := loadWindow(t, "", name)
		for countedAt := mondayNoon.AddDate(0, -2, 0); countedAt.Before(mondayNoon.AddDate(0, 10, 0)); countedAt = countedAt.Add(19 * time.Hour) {
			expiry := window.GetExpiry(countedAt, zone)
			if window.GetStart(expiry, zone).After(countedAt) || !window.GetStart(expiry.Add(time.Nanosecond), zone).After(countedAt) {
				t.Fatalf("%s: the expiry of %s is %s, at which the window starts at %s", name, countedAt, expiry, window.GetStart(expiry, zone))
			}
		}
	}
}

func TestCalendarChangeResetsTotalsAndShowsInDiff(t *testing.T) {
	t.Parallel()
	fixture := policyFixture{rules: "R | do | count(3 months) > count(4 months) | deny"}
	before := fixture.mustLoad(t)
	expect.Equal(t, "series count", len(before.Policy("worker").series), 2)
	for orgYAML, expected := range map[string]string{
		"fiscal_year_start: 02-01": "from 01-01 to 02-01", "weekend: Fri-Sat": "to Friday, Saturday", "holidays: 2027-04-23": "gain 2027-04-23",
	} {
		fixture.orgYAML = orgYAML
		after, totals := fixture.mustLoad(t), NewTotals()
		totals.SetOrganisation(before)
		expect.Equal(t, "reset agent count for "+orgYAML, len(totals.SetOrganisation(after)), 1)
		expect.Contains(t, Diff(before, after)[0].Message, expected)
	}
}

func TestLoadRejectsInvalidCalendar(t *testing.T) {
	t.Parallel()
	for line, expected := range map[string]string{
		"fiscal_year_start: 02-29": "every year", "holidays: [04-23]": "with its year", "holidays: [2027-02-30]": "not a date",
		"holidays: {2027-01-01: New Year}": "list of dates", "weekend: [Mon-Sun]": "no business day", "weekend: [Fry]": "not a day",
	} {
		assertLoadProblem(t, policyFixture{orgYAML: line}.buildFiles(), expected, line)
	}
	for when, expected := range map[string]string{
		"span > 3 months": "today - start > 3 months", "day + 1.5 months > today": "whole number", "day + 1 year 6 months > today": "one unit",
		"n - 1 > 3 months": "no fixed length", "day + 2 * 1 month > today": "no fixed length", "count(0 months) > 1": "needs a window",
	} {
		assertLoadProblem(t, newAllTypesFixture(when).buildFiles(), expected, "| R |")
	}
}
