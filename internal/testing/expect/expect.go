// Package expect holds the assertions that tests share. Each calls t.Fatal if it fails.
package expect

import (
	"strings"
	"testing"
)

// NoError checks that err is nil.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal checks that actual == expected. name describes the value in the failure message.
func Equal[T comparable](t testing.TB, name string, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Fatalf("%s:\n  actual: %v\nexpected: %v", name, actual, expected)
	}
}

// Contains checks that text contains each of substrings.
func Contains(t testing.TB, text string, substrings ...string) {
	t.Helper()
	for _, substring := range substrings {
		if !strings.Contains(text, substring) {
			t.Fatalf("expected %q in:\n%s", substring, text)
		}
	}
}

// NotContains checks that text contains none of substrings.
func NotContains(t testing.TB, text string, substrings ...string) {
	t.Helper()
	for _, substring := range substrings {
		if strings.Contains(text, substring) {
			t.Fatalf("unexpected %q in:\n%s", substring, text)
		}
	}
}
