package schemas

import (
	"strings"
	"testing"
)

func TestNormalizeTraceparent(t *testing.T) {
	const ids = "-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-"
	const good = "00" + ids + "01"
	for text, expected := range map[string]string{
		good:                        good,
		" " + good + "\t":           good,
		"00" + ids + "00":           "00" + ids + "00",
		"cc" + ids + "01":           good,
		"cc" + ids + "01-some text": good,
		"":                          "",
		"cc" + ids + "01some text":  "",
		"ff" + ids + "01":           "",
		good + "-more":              "",
		good + "," + good:           "",
		good + "\n":                 "",
		good[:len(good)-1]:          "",
		strings.ToUpper(good):       "",
		"00-00000000000000000000000000000000-00f067aa0ba902b7-01": "",
		"00-4bf92f3577b34da6a3ce929d0e0e4736-0000000000000000-01": "",
	} {
		if got := NormalizeTraceparent(text); got != expected {
			t.Errorf("Traceparent(%q) = %q, expected %q", text, got, expected)
		}
	}
}
