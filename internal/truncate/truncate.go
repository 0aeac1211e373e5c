// Package truncate shortens text to a limit in bytes or runes. Every result is valid UTF-8.
package truncate

import (
	"strings"
	"unicode/utf8"
)

const ellipsis = "…"

// Bytes returns the first maxBytes bytes of text, without any invalid or partial UTF-8 sequence.
func Bytes(text string, maxBytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), maxBytes)], "")
}

// BytesWithEllipsis is Bytes, followed by an ellipsis if text is longer than maxBytes. The ellipsis does not count toward maxBytes.
func BytesWithEllipsis(text string, maxBytes int) string {
	if len(text) > maxBytes {
		return Bytes(text, maxBytes) + ellipsis
	}
	return Bytes(text, maxBytes)
}

// RunesWithEllipsis returns at most maxRunes runes, the last of which is an ellipsis if text is longer.
func RunesWithEllipsis(text string, maxRunes int) string {
	result, _ := EscapedRunes(text, maxRunes, ellipsis, func(character string) string { return character })
	return result
}

// EscapedRunes passes each rune of text through escape, and returns at most maxRunes runes of the output.
// A truncated result ends with marker, which counts toward maxRunes, and has no partial escape sequence.
func EscapedRunes(text string, maxRunes int, marker string, escape func(string) string) (result string, isTruncated bool) {
	var output strings.Builder
	runeCount, markerOffset := 0, 0
	for _, r := range text {
		escaped := escape(string(r))
		runeCount += utf8.RuneCountInString(escaped)
		if runeCount > maxRunes {
			return output.String()[:markerOffset] + marker, true
		}
		output.WriteString(escaped)
		if runeCount+utf8.RuneCountInString(marker) <= maxRunes {
			markerOffset = output.Len()
		}
	}
	return output.String(), false
}
