package truncate

import (
	"strings"
	"testing"
)

func TestTruncateKeepsRunesWhole(t *testing.T) {
	for _, test := range []struct {
		name     string
		truncate func(string, int) string
		text     string
		limit    int
		expected string
	}{
		{"Bytes", Bytes, "abc", 3, "abc"},
		{"Bytes", Bytes, "aç", 2, "a"},
		{"Bytes", Bytes, "a\xffb", 3, "ab"},
		{"Bytes", Bytes, "abc", 0, ""},
		{"BytesWithEllipsis", BytesWithEllipsis, "abc", 3, "abc"},
		{"BytesWithEllipsis", BytesWithEllipsis, "abcd", 3, "abc…"},
		{"BytesWithEllipsis", BytesWithEllipsis, "a€", 3, "a…"},
		{"BytesWithEllipsis", BytesWithEllipsis, "a\xff", 3, "a"},
		{"RunesWithEllipsis", RunesWithEllipsis, "çğş", 3, "çğş"},
		{"RunesWithEllipsis", RunesWithEllipsis, "çğşü", 3, "çğ…"},
		{"RunesWithEllipsis", RunesWithEllipsis, "", 1, ""},
	} {
		actual := test.truncate(test.text, test.limit)
		if actual != test.expected {
			t.Errorf("%s(%q, %d) = %q, expected %q", test.name, test.text, test.limit, actual, test.expected)
		}
	}
}

func TestEscapedRunesKeepsEscapeSequencesWhole(t *testing.T) {
	escape := strings.NewReplacer("\n", `\n`).Replace
	for _, test := range []struct {
		text, expected string
		isTruncated    bool
	}{
		{"a\nbc", `a\nbc`, false},
		{"a\nbcd", `a\n..`, true},
		{"ab\ncd", "ab..", true},
	} {
		actual, isTruncated := EscapedRunes(test.text, 5, "..", escape)
		if actual != test.expected {
			t.Errorf("EscapedRunes(%q) = %q, expected %q", test.text, actual, test.expected)
		}
		if isTruncated != test.isTruncated {
			t.Errorf("EscapedRunes(%q): isTruncated = %t, expected %t", test.text, isTruncated, test.isTruncated)
		}
	}
}
