package console

import (
	"encoding/json/jsontext"
	"maps"
	"net/url"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/internal/testing/expect"
)

const orderPolicy = `---
capacity: 1
---
| Skill | Who may ask |
|---|---|
| order | anyone |

| Field | Skill | Type | From |
|---|---|---|---|
| count | order | whole number | request |
| price | order | signed money TRY | request, default 1.5 |
| rush | order | yes/no | request, optional |
| moment | order | time | request, optional |
| timeout | order | duration | request, optional |
| remark | order | text | request, optional |
| weights | order | list of number | request, optional |
| lines | order | list of object | request, optional |
| lines.name | order | text | request |
| lines.price | order | money TRY | request |
`

// newOrderForm returns a locale in the given time zone, and the input type of orderPolicy.
func newOrderForm(t testing.TB, language languageCode, zone string) (locale, *value.Type) {
	t.Helper()
	org, err := policy.Compile(policy.Files{
		"org.yaml":               "timezone: " + zone + "\npeople:\n  lead: {roles: [admin]}\nagents:\n  buyer: {responsible_id: lead}\n",
		"agents/buyer/policy.md": orderPolicy,
	})
	if err != nil {
		t.Fatal(err)
	}
	return locale{lang: language, org: org}, findSkillTypes(org, "buyer", "order").input
}

func TestDecodeInputReportsAmbiguousText(t *testing.T) {
	l, inputType := newOrderForm(t, english, "Europe/Berlin")
	for _, c := range []struct{ name, text, expected string }{
		{"in.count", "1.000", "type 1000"},
		{"in.weights", "1\n2,500", "Type 2500 or 2.5"},
		{"in.weights", "1,2", "Did you mean 1.2?"},
		{"in.timeout", "1.000m", "type 1000"},
		{"in.moment", "2027-03-28T02:30", "skip this time"},
		{"in.moment", "2027-10-31T02:30", "2027-10-31T02:30:00+02:00 for the first, or 2027-10-31T02:30:00+01:00 for the second"},
	} {
		_, problems := l.decodeInput(url.Values{c.name: {c.text}}, inputType, nil)
		if !strings.Contains(problems[c.name], c.expected) {
			t.Errorf("%s = %q has the problem %q, expected %q", c.name, c.text, problems[c.name], c.expected)
		}
	}
}

func TestDecodeInputResolvesLocalTimes(t *testing.T) {
	l, inputType := newOrderForm(t, english, "Europe/Berlin")
	for text, expected := range map[string]string{
		"2027-03-28T01:59:59":       "2027-03-28T01:59:59+01:00",
		"2027-03-28T03:00":          "2027-03-28T03:00:00+02:00",
		"2027-10-31T03:00":          "2027-10-31T03:00:00+01:00",
		"2027-10-31T02:30:00+01:00": "2027-10-31T02:30:00+01:00",
	} {
		input, problems := l.decodeInput(url.Values{"in.moment": {text}}, inputType, nil)
		expect.Equal(t, "problem count", len(problems), 0)
		expect.Equal(t, "input", string(input), `{"moment":"`+expected+`"}`)
	}
}

func TestDecodeInputKeepsUntouchedLines(t *testing.T) {
	l, inputType := newOrderForm(t, turkish, "UTC")
	before := jsontext.Value(`{"count":1,"price":1.250,"weights":[1.125,1e3]}`)
	form := l.encodeInput(inputType, before)
	form.Set("in.weights", form.Get("in.weights")+"\n2,5")
	input, _ := l.decodeInput(form, inputType, before)
	expect.Equal(t, "input", string(input), `{"count":1,"price":1.250,"weights":[1.125,1e3,2.5]}`)
}

// FuzzDecodeInput checks that any form decodes to a JSON object and renders again, and that decoding inverts encoding.
func FuzzDecodeInput(f *testing.F) {
	f.Add("in.count=1.000&in.price=1500,50&in.moment=2027-10-31T02:30&in.weights=1%0D%0A2", `{}`, true)
	f.Add("in.lines.0=&in.lines.0.name=%FF&in.lines.0.price=-.5&in.lines.1=", `{"count":2,"lines":[{"name":"a\r\nb","price":1.500}]}`, false)
	f.Add("in.a%252Eb=%7B%22x%22&in.rush=true&estimate=1.000h", `{"a.b":{"x":[null]},"":1,"remark":null}`, false)
	l, declared := newOrderForm(f, english, "Europe/Berlin")
	f.Fuzz(func(t *testing.T, body, beforeJSON string, useTurkish bool) {
		l := l
		if useTurkish {
			l.lang = turkish
		}
		before := jsontext.Value(beforeJSON)
		if before.Compact() != nil || !before.IsValid() || before.Kind() != '{' {
			before = nil
		}
		typed, _ := url.ParseQuery(body) // It returns the pairs that are well-formed.
		l.parseEstimate(getFormText(typed, "estimate"))
		inputType := addUndeclaredMembers(declared, before)
		form := l.encodeInput(inputType, before)
		maps.Copy(form, typed)
		input, problems := l.decodeInput(form, inputType, before)
		if !input.IsValid() || input.Kind() != '{' {
			t.Fatalf("the form %v decodes to %s, which is not a JSON object", form, input)
		}
		expect.Equal(t, "control count", len(l.buildControls(inputType, before, typed, problems)), len(inputType.Members))

		// The second pass has the defaults that the first form may have lacked.
		input, _ = l.decodeInput(l.encodeInput(inputType, input), inputType, input)
		again, problems := l.decodeInput(l.encodeInput(inputType, input), inputType, input)
		expect.Equal(t, "problem count", len(problems), 0)
		expect.Equal(t, "second decoding", string(again), string(input))
	})
}

// FuzzParseNumber checks that no text is two different numbers in the two languages, and that a control can show each number.
func FuzzParseNumber(f *testing.F) {
	for _, seed := range []string{"1500,50", "1.000", "1,000.5", "01.000", "1 000,000", "-.5", "1.000.000"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		numbers := map[string]bool{}
		for _, l := range []locale{{lang: english}, {lang: turkish}} {
			number, problem := l.parseNumber(text, false)
			if problem != "" || len(number) >= maxNumberBytes {
				continue
			}
			numbers[number] = true
			expect.Equal(t, "valid JSON", jsontext.Value(number).IsValid(), true)
			reparsed, _ := l.parseNumber(l.formatEditableNumber(number), false)
			if reparsed != number && reparsed != number+"0" {
				t.Fatalf("%s is shown in %s as %q, which parses as %q", number, l.lang, l.formatEditableNumber(number), reparsed)
			}
		}
		if len(numbers) > 1 {
			t.Fatalf("%q parses as each of %v", text, numbers)
		}
	})
}
