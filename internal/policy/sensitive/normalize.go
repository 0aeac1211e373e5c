// Package sensitive detects personal data and secrets in text. Each detector takes time linear in the length of the text:
// it makes a fixed number of passes, and examines a bounded range around each candidate.
package sensitive

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// normalizeText removes invisible characters and accents, and maps compatibility forms, decimal digits of any script,
// dashes, quotes and spaces to ASCII. Each run of spaces becomes one space. Line breaks and letter case are kept.
func normalizeText(text string) string {
	out := make([]byte, 0, len(text))
	for _, r := range text {
		if r >= utf8.RuneSelf || r < ' ' {
			r = normalizeRune(r)
		}
		if r >= 0 && (r != ' ' || len(out) == 0 || out[len(out)-1] != ' ') {
			out = utf8.AppendRune(out, r)
		}
	}
	return string(out)
}

// normalizeRune returns the replacement of r, or -1 to remove it.
func normalizeRune(r rune) rune {
	switch {
	case r == '\n' || r == '\r':
		return '\n'
	case unicode.IsSpace(r):
		return ' '
	case unicode.In(r, unicode.Cc, unicode.Cf, unicode.Mn, unicode.Me, unicode.Other_Default_Ignorable_Code_Point):
		return -1
	case unicode.Is(unicode.Dash, r):
		return '-'
	case unicode.Is(unicode.Quotation_Mark, r):
		return '"'
	case r == 'ı':
		return 'i'
	case unicode.IsDigit(r):
		// Unicode assigns decimal digits in contiguous runs of ten, from zero.
		first := r
		for unicode.IsDigit(first - 1) {
			first--
		}
		return '0' + (r-first)%10
	}
	// Only the first rune of a decomposition is kept, so that the text cannot grow.
	if decomposed := norm.NFKD.PropertiesString(string(r)).Decomposition(); len(decomposed) > 0 {
		r, _ = utf8.DecodeRune(decomposed)
	}
	return r
}

func isDigit(b byte) bool        { return b >= '0' && b <= '9' }
func isLetter(b byte) bool       { return b|0x20 >= 'a' && b|0x20 <= 'z' }
func isAlphanumeric(b byte) bool { return isDigit(b) || isLetter(b) }

// getByte returns text[index], or 0 if index is out of range.
func getByte(text string, index int) byte {
	if index < 0 || index >= len(text) {
		return 0
	}
	return text[index]
}

// getPrefix returns the longest prefix of text, up to limit bytes, that has only ASCII letters, digits and bytes of symbols.
func getPrefix(text, symbols string, limit int) string {
	length := 0
	for length < min(len(text), limit) && (isAlphanumeric(text[length]) || strings.IndexByte(symbols, text[length]) >= 0) {
		length++
	}
	return text[:length]
}

// hasLabel reports whether one of labels, which are lower case, starts a word in the 32 bytes of the line before index.
func hasLabel(text string, index int, labels []string) bool {
	context := text[max(0, index-32):index]
	context = strings.ToLower(context[strings.LastIndexByte(context, '\n')+1:])
	for _, label := range labels {
		if at := strings.LastIndex(context, label); at >= 0 && !isLetter(getByte(context, at-1)) {
			return true
		}
	}
	return false
}
