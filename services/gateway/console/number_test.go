package console

import (
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
)

func TestParseNumberAcceptsLocaleNotation(t *testing.T) {
	for language, cases := range map[languageCode]map[string]string{
		english: {
			"1500.50": "1500.50", "1,500.50": "1500.50", "1,000,000": "1000000", "1 500": "1500", "1\u202f500.5": "1500.5", " +7 ": "7",
			"007": "7", ".5": "0.5", "0.125": "0.125", "1500.125": "1500.125", "1.2500": "1.2500", "\u22122": "-2",
		},
		turkish: {"1500,50": "1500.50", "1.500,50": "1500.50", "1.000.000": "1000000", "1\u00a0500": "1500", ",5": "0.5", "-0,125": "-0.125"},
	} {
		for text, expected := range cases {
			t.Run(string(language)+" "+text, func(t *testing.T) {
				number, problem := locale{lang: language}.parseNumber(text, false)
				expect.Equal(t, "problem", problem, "")
				expect.Equal(t, "number", number, expected)
			})
		}
	}
}

func TestParseNumberSuggestsCorrection(t *testing.T) {
	for _, c := range []struct {
		language       languageCode
		whole          bool
		text, expected string
	}{
		{english, false, "1.000", "Type 1000 or 1."},
		{english, false, "15,250", "Type 15250 or 15.25."},
		{english, false, "-1.234", "Type -1234 or -1.2340."},
		{turkish, false, "1,234", "1234 ya da 1,2340 yazın."},
		{english, true, "1.000", "type 1000."},
		{turkish, true, "1.000", "1000 yazın."},
		{english, true, "2.5", "whole number"},
		{english, false, "1500,50", "Did you mean 1500.50?"},
		{english, false, "1.500,50", "Did you mean 1500.50?"},
		{turkish, false, "1500.50", "1500,50 mi"},
		{english, false, "1,50,000", "Type only the number"},
		{english, false, "15 00", "Type only the number"},
		{english, false, "1e3", "Type only the number"},
		{english, false, "5 USD", "Type only the number"},
		{english, false, "-", "Type only the number"},
		{english, false, "+-1", "Type only the number"},
		{english, false, strings.Repeat("9", maxNumberBytes+1), "Type only the number"},
	} {
		number, problem := locale{lang: c.language}.parseNumber(c.text, c.whole)
		if number != "" || !strings.Contains(problem, c.expected) {
			t.Errorf("parseNumber(%q, whole=%t) in %s = %q, %q; expected a problem with %q", c.text, c.whole, c.language, number, problem, c.expected)
		}
	}
}
