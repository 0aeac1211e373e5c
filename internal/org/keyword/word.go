// Package keyword defines every keyword of the organisation's files, in English and Turkish, and the
// case folding under which keywords and names match.
package keyword

import (
	"slices"
	"strings"
)

// Word is a keyword, which may consist of several words. Compare Words by pointer. The keys of stored subtotals
// contain a Word printed with fmt.Sprint, so its fields must keep their order and types.
type Word struct {
	English, Turkish string
	folded           [2]string
	foldedParts      [2][]string
}

var allKeywords []*Word

// registerKeyword returns a new keyword, and adds it to allKeywords.
func registerKeyword(english, turkish string) *Word {
	w := newWord(english, turkish)
	allKeywords = append(allKeywords, w)
	return w
}

func newWord(english, turkish string) *Word {
	w := &Word{English: english, Turkish: turkish, folded: [2]string{FoldCase(english), FoldCase(turkish)}}
	w.foldedParts = [2][]string{strings.Fields(w.folded[0]), strings.Fields(w.folded[1])}
	return w
}

// ListAll returns every registered keyword.
func ListAll() []*Word { return slices.Clone(allKeywords) }

// Matches reports whether text spells the keyword, in either language and any letter case.
func (w *Word) Matches(text string) bool { return Find(text, w) != nil }

// Find returns the candidate that text spells, or nil.
func Find(text string, candidates ...*Word) *Word {
	text = FoldCase(strings.TrimSpace(text))
	if strings.Contains(text, "  ") {
		text = strings.Join(strings.Fields(text), " ")
	}
	for _, w := range candidates {
		if text == w.folded[0] || text == w.folded[1] {
			return w
		}
	}
	return nil
}

// CutPrefix removes the keyword, and a colon after it, from the start of text.
func (w *Word) CutPrefix(text string) (rest string, ok bool) {
	for _, parts := range w.foldedParts {
		if rest, ok := cutLeadingParts(text, parts); ok {
			return strings.TrimSpace(strings.TrimPrefix(rest, ":")), true
		}
	}
	return text, false
}

func cutLeadingParts(text string, parts []string) (string, bool) {
	for _, part := range parts {
		text = strings.TrimLeft(text, " ")
		end := strings.IndexAny(text, " :")
		if end < 0 {
			end = len(text)
		}
		if FoldCase(text[:end]) != part {
			return "", false
		}
		text = text[end:]
	}
	return strings.TrimLeft(text, " "), true
}

// CutSuffix removes the keyword from the end of text. It does not match if text is only the keyword.
func (w *Word) CutSuffix(text string) (rest string, ok bool) {
	words := strings.Fields(text)
	for _, parts := range w.foldedParts {
		if n := len(words) - len(parts); n > 0 && w.Matches(strings.Join(words[n:], " ")) {
			return strings.Join(words[:n], " "), true
		}
	}
	return text, false
}

// ListSpellings returns the English spellings of words, followed by the Turkish ones.
func ListSpellings(words ...*Word) []string {
	spellings := ListEnglish(words...)
	for _, w := range words {
		spellings = append(spellings, w.Turkish)
	}
	return spellings
}

// ListEnglish returns the English spellings of words.
func ListEnglish(words ...*Word) []string {
	names := make([]string, len(words))
	for i, w := range words {
		names[i] = w.English
	}
	return names
}

// ParseBool parses yes, no, true or false, in either language.
func ParseBool(text string) (value, ok bool) {
	w := Find(text, Yes, True, No, False)
	return w == Yes || w == True, w != nil
}
