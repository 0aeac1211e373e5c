package policy

import (
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

const allTypeFields = `
n | do | whole number | request, default 3
x | do | signed number | request, default 0.1
price | do | money USD | request, default 10.50 USD
fee | do | money EUR | request, default 1
text | do | text | request, default "Çağrı Merkezi"
ok | do | yes/no | request, default no
day | do | date | request, default 2027-03-06
at | do | time | request, default 2027-03-01T23:30:00+03:00
span | do | duration | request, default 90m
who | do | person | request, default Bob
kind | do | one of small, Large | request, default large
tags | do | list of text | request, default [a, b]
items | do | list of object | request, default [{cost: 2}, {cost: 3, note: hi}]
items.cost | do | money USD | request
items.note | do | text | request, optional
maybe | do | number | request, optional
ölçü | do | money USD | = price * n
debt | do | money USD | = price - ölçü
dear | do | yes/no | = items.exists(j, j.cost > 2 USD)
out | do | text | result`

func newAllTypesFixture(when string) policyFixture {
	return policyFixture{frontMatter: "require: [estimate, resources]", fields: allTypeFields, rules: "R | do | `" + when + "` | deny"}
}

func evaluateDenyRule(t *testing.T, when, input string) Evaluation {
	t.Helper()
	r := newRequest(input)
	r.Estimate, r.Resources = new(schemas.Duration(7200e9)), []string{"db"}
	return newAllTypesFixture(when).mustLoad(t).Evaluate(r, nil)
}

func TestConditionEvaluatesToTrue(t *testing.T) {
	t.Parallel()
	for when := range strings.Lines(`always
		her zaman
		n == 3.0 and 3 == n and n in [1, 3] and n ≥ 3 and n ≤ 3 and n ≠ 4
		x + 0.2 == 0.3 and -x < 0 and 7 % 4 == 3 and 7 / 2 == 3.5 and 5_000 == 5e3 and 1.1250 > 0.625
		1 / 3 == 0.3333333333333333333333333333333333
		9007199254740993 > 9007199254740992
		price * 2 == 21 USD and 2 * price == 21 usd and price / 2 == 5.25 USD and price / 3.5 USD == 3
		ÖLÇÜ == 31.5 USD and max(price, 20 USD) == 20 USD and min([4, 2]) == 2 and max(2, 5) == 5
		span == 1h30m and span * 2 == 3 hours and span < 1 gün and span / 30 minutes == 3 and estimate == "2h"
		day - today == 5 days and day > now and day + 1 day == "2027-03-07" and day - now == 108 hours
		at - now == 690 minutes and at + 30m == timestamp("2027-03-02") and duration("1h") + now < at
		during(now, "Mon-Fri 09:00-17:00") and not during(day, "Mon-Fri") and during(day, "Cmt, Paz")
		during(at, "22:00-06:00") and during(at + 2h, "Mon 22:00-06:00") and not during(now, "09:00-12:00") and during(now, "Fri-Mon")
		now.getHours("UTC") == 9 and now.getHours("Europe/Istanbul") == 12 and day.getDayOfWeek() == 6
		text == “Çağrı Merkezi” and text != "çağrı merkezi" and size(text) == 13 and text + "!" > text
		like(text, "ÇAĞRI*") and like("a.b.c", "*.*.c") and not like("aa", "aa*a") and not like("xa", "a*") and like("", "*")
		text.contains("Mer") and text.startsWith('Ç') and text.endsWith("i") and text.matches(r"^\pL+ ") and "https://a".contains("//")
		not ok and ok == no and !ok && true
		not ok and n == 3 or n == 4
		not (ok or n == 3) or not n > 5
		değil ok ve (n == 4 veya doğru)
		who == "BOB" and requester == "Asker" and originator == requester and who != requester and depth == 1
		has_role("cfo", "Signer") and not has_role(who, "admin") and not has_role(requester, "admin")
		urgency == "normal" and urgency < "HIGH" and urgency > "düşük" and urgency in ["low", "normal"]
		kind == "LARGE" and kind in ["large"] and {"small": 1, "large": 2}[kind] == 2 and (ok ? "small" : "large") == kind
		"a" in tags and tags[1] == "b" and tags + ["c"] == ["a", "b", "c"] and tags != [] and "db" in resources
		items.all(i, i.cost > 1 USD) and items.exists_one(i, given(i.note)) and sum(items.cost) == 5 USD
		items.map(i, i.cost > 2 USD, i.cost * 2) == [6 USD] and size(items.filter(i, has(i.note))) == 1
		items.all(i, dear and i.cost < 4 USD) and items.exists(i, i.note == "hi")
		not given(maybe) or maybe > 1
		maybe > 1 or true
		not (given(maybe) and maybe > 1)
		total(price, 30 days, who, kind, ok, day, n) == price and count(this month) == 1 and toplam(items.cost, bu ay) == 5 USD
		int(2.7) == 2 and double(n) == 3 and string(x) == "0.1"`) {
		when = strings.TrimSpace(when)
		expect.Equal(t, when, formatOutcome(evaluateDenyRule(t, when, "")), "deny rule")
		expect.Equal(t, "not "+when, formatOutcome(evaluateDenyRule(t, "not ("+when+")", "")), "allow")
	}
}

func TestConditionErrorDeniesRequest(t *testing.T) {
	t.Parallel()
	long := `{"tags": [` + strings.Repeat(`"a",`, 999) + `"a"]}`
	for _, test := range []struct{ when, input, expected string }{
		{"maybe > 1", "", "`maybe` was not given"},
		{"not maybe > 1 and true", "", "`maybe` was not given"},
		{`items.all(i, i.note != "")`, "", "`note` was not given"},
		{"n / 0 > 1", "", "division by zero"},
		{`tags[2] == "a"`, "", "no such item"},
		{"debt < 0 USD", "", "`debt` cannot be negative"},
		{"max(items.cost) > 1 USD", `{"items": []}`, "empty list"},
		{"x*x*x*x*x*x*x > 1", `{"x": 1e37}`, "200 digits"},
		{"tags.all(a, tags.all(b, tags.all(c, a == c)))", long, "cost limit"},
		{"tags.all(a, tags.all(b, a == b)) and false", long, "cost limit"},
		{"size(tags.map(a, tags + tags)) < 0", long, "cost limit"},
	} {
		evaluation := evaluateDenyRule(t, test.when, test.input)
		expect.Equal(t, test.when, formatOutcome(evaluation), "deny rule_error")
		expect.Contains(t, evaluation.Reason.Message, test.expected, "policy.md:")
	}
}

func TestLoadRejectsInvalidConditions(t *testing.T) {
	t.Parallel()
	for when, expected := range map[string]string{
		"pirce > 1 USD": "did you mean `price`?", "items[0].cots > 1 USD": "did you mean `cost`?", "lik(text, text)": "did you mean `like`?",
		"price > 5": "100 USD", "price > fee": "own currency", "price * price > price": "does not work", "span > 5": "unit",
		"n > 5.000": "ambiguous", "n > 5,000": "ambiguous", "max(2,5) > n": "ambiguous", "n > 1.000.000": "ambiguous",
		"n > 4 // or more": "comment", "n = 4": "`==`", "n": "not a yes or no", "n > ": "ends too early", "(n > 1": "never closed",
		"n > 1)": "closes nothing", "n not == 1": "put `not` first", `text == "a`: "never closed", "maybe == null": "given(field)",
		`kind == "huge"`: "not among", `"huge" in [kind]`: "not among", `kind in ["small", "hug"]`: "not among", `kind > "small"`: "no order", "urgency > text": "no order",
		`who == "bobb"`: "did you mean `bob`?", `who == "asker"`: "not a person", `requester == "nobdy"`: "unknown person or agent",
		`urgency == "urgent"`: "not an urgency", `has_role(who, "singer")`: "did you mean `signer`?", "who == text": "declare the field as `person`",
		`day > "tomorrow"`: "is not a date", "day > 2027-01-31": "in quotes", "span > 3 metres": "unknown unit", `n == "3"`: "does not mix",
		`during(now, "Mon-Fry")`: "not a schedule", `during(now, "09:00-25:00")`: "not a schedule", `text.matches("(")`: "pattern",
		"total(text, today) > 1": "cannot be added up", "total(n, 5) > 1": "needs a window", "count(today, tags) > 1": "cannot group",
		`count(today, "who") > 1`: "without quotes", "total(n) > 1": "number of arguments",
		"dyn(n) == 3": "unknown function", "n > 1" + strings.Repeat("0", 50): "digits", `"a" in text`: "needs a list", "": "backtick",
		strings.Repeat("(", 40) + "ok" + strings.Repeat(")", 40): "nested", strings.Repeat("ok or ", 2000) + "ok": "8 KiB",
	} {
		assertLoadProblem(t, newAllTypesFixture(when).buildFiles(), expected, "| R |")
	}
}

func TestEvaluateValidatesAndNormalizesInput(t *testing.T) {
	t.Parallel()
	for input, expected := range map[string]string{
		`{"n": "5"}`: "`n` must be a whole number", `{"n": 4.5}`: "whole number", `{"n": -1}`: "negative", `{"items": [{"cost": null}]}`: "null",
		`{"n": 1, "N": 2}`: "twice", `{"n": 1, "n": 1}`: "twice", `{"nn": 1}`: "did you mean `n`?", `{"out": "a"}`: "not declared",
		`{"ölçü": 1}`: "computed", `{"who": "asker"}`: "id of a person", `{"kind": "huge"}`: "small, Large", `{"ok": "yes"}`: "true or false",
		`{"day": "2027-02-30"}`: "date", `{"at": "2027-01-01"}`: "time", `{"span": 5}`: "duration", `{"x": 1e999999999}`: "digits",
		`{"items": [{}]}`: "`items[0].cost` is missing", `{"items": [{"cost": 1, "z": 1}]}`: "`items[0].z`", `{"tags": [null]}`: "`tags[0]`",
		`[]`: "JSON object", `{"n": 1} {}`: "not valid JSON", `{"n": `: "not valid JSON", `{"n": true, "x": "1"}`: "number; `x` must",
		`{"tags": [` + strings.Repeat(`"",`, 10_000) + `""]}`: "at most 10000", `{"text": "` + strings.Repeat("a", 300<<10) + `"}`: "256 KiB",
	} {
		evaluation := evaluateDenyRule(t, "false", input)
		expect.Equal(t, input[:min(len(input), 50)], formatOutcome(evaluation), "invalid invalid")
		expect.Contains(t, evaluation.Reason.Message, expected)
	}
	evaluation := evaluateDenyRule(t, `text != "é"`, `{"KIND":"SMALL","n":5.0,"x":-12345678901234567890.10,"Who":"ANN","price":1e2,"text":"e\u0301","items":[]}`)
	expected := `{"n":5,"x":-12345678901234567890.10,"price":100,"fee":1,"text":"e` + "\u0301" + `","ok":false,"day":"2027-03-06",` +
		`"at":"2027-03-01T23:30:00+03:00","span":"90m","who":"ann","kind":"small","tags":["a","b"],"items":[]}`
	expect.Equal(t, "input", string(evaluation.Input), expected)
	expect.Equal(t, "input after a second evaluation", string(evaluateDenyRule(t, "false", expected).Input), expected)
}

func TestIntOfNegativeFractionIsUnsignedZero(t *testing.T) {
	t.Parallel()
	o := policyFixture{fields: "truncated | do | signed number | = int(-0.5)", rules: "R | do | truncated == 0 | deny"}.mustLoad(t)
	expect.Equal(t, "evaluated value", o.Evaluate(newRequest(""), nil).EvaluatedValues[0].Value, "0")
}

func TestTimeGetterNeedsTimezoneUnlessOrganisationIsUTC(t *testing.T) {
	t.Parallel()
	buildFiles := func(timezone, when string) Files {
		files := newAllTypesFixture(when).buildFiles()
		files[orgFile] = strings.Replace(files[orgFile], "Europe/Istanbul", timezone, 1)
		return files
	}
	for _, test := range []struct{ timezone, when, expectedFix string }{
		{"Europe/Istanbul", "now.getHours() > 17", "`now.getHours(\"Europe/Istanbul\")` for the organisation's timezone, or `now.getHours(\"UTC\")`"},
		{"Europe/Istanbul", "(at + span).getDayOfWeek() == 0", "`getDayOfWeek(\"Europe/Istanbul\")`"},
		{"Europe/Istanbul", "timestamp(day).getDate() == 1", "`getDate(\"UTC\")`"},
		{"Europe/London", "getHours(requested_at) > 17", "`requested_at.getHours(\"Europe/London\")`"},
		{"Etc/GMT+5", "now.getFullYear() > 2027", "`now.getFullYear(\"Etc/GMT+5\")`"},
	} {
		assertLoadProblem(t, buildFiles(test.timezone, test.when), test.expectedFix, "| R |")
	}
	for _, test := range []struct{ timezone, when string }{
		{"UTC", "now.getHours() == 9"},
		{"Etc/UTC", "now.getHours() == 9"},
		{"Europe/Istanbul", "day.getDate() == 6 and today.getDayOfWeek() == 1 and (day + 1 day).getDate() == 7"},
	} {
		request := newRequest("")
		request.Estimate, request.Resources = new(schemas.Duration), []string{}
		evaluation := mustLoad(t, buildFiles(test.timezone, test.when)).Evaluate(request, nil)
		expect.Equal(t, test.when+" in "+test.timezone, formatOutcome(evaluation), "deny rule")
	}
}
