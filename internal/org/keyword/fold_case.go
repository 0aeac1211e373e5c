package keyword

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// FoldCase returns the form in which names are compared: lower case, in NFC, and with İ, I and ı mapped to i.
func FoldCase(name string) string {
	for i := range len(name) {
		if name[i] >= utf8.RuneSelf {
			return foldUnicode(name)
		}
	}
	return strings.ToLower(name)
}

func foldUnicode(name string) string {
	const dotAbove = '\u0307' // What lower-casing İ leaves after the i, outside Turkish locales.
	var last rune
	return norm.NFC.String(strings.Map(func(r rune) rune {
		if r == dotAbove && last == 'i' {
			return -1
		}
		last = unicode.ToLower(unicode.ToUpper(r))
		return last
	}, norm.NFD.String(name)))
}
