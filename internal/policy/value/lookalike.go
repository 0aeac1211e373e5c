package value

import (
	"cmp"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/devir-dev/devir/internal/org/keyword"
)

// FoldLookalikes maps all spellings of text that look alike to one key. It ignores letter case,
// compatibility forms, invisible characters, homoglyphs, and the kind and length of whitespace.
// Any change to its output needs a new subtotalFormat in package policy.
func FoldLookalikes(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		if strings.ContainsFunc(text, func(r rune) bool { return unicode.Is(unicode.Latin, r) }) {
			text = strings.Map(mapHomoglyphAmongLatin, text)
		}
		// Invisible characters go first, because one between a letter and its accent blocks composition.
		text = norm.NFKD.String(strings.Map(mapInvisibleRune, text))
		text = norm.NFD.String(keyword.FoldCase(cases.Fold().String(text)))
		text = strings.Map(mapHomoglyph, text)
	}
	return strings.Join(strings.Fields(keyword.FoldCase(text)), " ")
}

// mapInvisibleRune returns a space for a blank rune, and -1 for a rune that has no glyph.
func mapInvisibleRune(r rune) rune {
	// The braille blank, the Hangul fillers and the musical null notehead.
	const blanks = "\u2800\u115f\u1160\u3164\uffa0\U0001d159"
	switch {
	case unicode.IsSpace(r), strings.ContainsRune(blanks, r):
		return ' '
	case unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point):
		return -1
	}
	return r
}

// mapHomoglyphAmongLatin maps the runes that normalisation or case folding would turn into a letter of another shape.
// It is only for text with Latin letters, since Greek and Cyrillic words must still match in either case.
func mapHomoglyphAmongLatin(r rune) rune { return cmp.Or(caseSensitiveHomoglyphs[r], r) }

var caseSensitiveHomoglyphs = buildHomoglyphMap(map[rune]string{
	'c': "\u03f2\u03f9\u1d04", 'l': "\u04cf\u01c0", 'm': "\u03fa", 'n': "\u03b7\u0578", 'o': "\u1d0f", 'r': "\u0433",
	's': "\ua731", 'u': "\u03c5\u1d1c", 'v': "\u03bd\u1d20", 'w': "\u1d21", 'y': "\u03b3", 'z': "\u1d22",
})

func mapHomoglyph(r rune) rune {
	if ascii, ok := homoglyphs[r]; ok {
		return ascii
	}
	if unicode.Is(unicode.Dash, r) {
		return '-'
	}
	return r
}

// homoglyphs maps a case-folded rune to the ASCII character that it resembles in upper or lower case.
var homoglyphs = buildHomoglyphMap(map[rune]string{
	'a': "\u0430\u03b1\u0251", 'b': "\u0432\u03b2", 'c': "\u0441", 'd': "\u0501", 'e': "\u0435\u03b5", 'g': "\u0261",
	'h': "\u043d\u04bb\u03b7", 'i': "\u0456\u04cf\u03b9", 'j': "\u0458\u03f3", 'k': "\u043a\u03ba", 'm': "\u043c\u03bc",
	'n': "\u03bd", 'o': "\u043e\u03bf\u0585", 'p': "\u0440\u03c1", 'q': "\u051b", 's': "\u0455", 't': "\u0442\u03c4",
	'u': "\u057d", 'v': "\u0475", 'w': "\u051d", 'x': "\u0445\u03c7", 'y': "\u0443\u04af\u03c5", 'z': "\u03b6",
	'\'': "\u2018\u2019\u201b\u2032\u02b9\u02bb\u02bc", '"': "\u201c\u201d\u201f", '/': "\u2044\u2215",
	// Turkish writes s and t with a cedilla, and Romanian with a comma below.
	'\u0327': "\u0326",
})

func buildHomoglyphMap(variantsByRune map[rune]string) map[rune]rune {
	canonical := map[rune]rune{}
	for target, variants := range variantsByRune {
		for _, variant := range variants {
			canonical[variant] = target
		}
	}
	return canonical
}
