package source

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/devir-dev/devir/internal/org/keyword"
)

// SuggestName returns the fix for an unknown name: the nearest of known, or else the list of known.
func SuggestName(name string, known []string) string {
	if nearest := FindNearestName(name, known); nearest != "" {
		return "did you mean " + QuoteText(nearest) + "?"
	}
	if len(known) == 0 {
		return "declare it, or remove it"
	}
	return "use one of: " + JoinNames(known)
}

// SuggestKeyword is SuggestName for keywords. It also checks synonyms, and lists only the English spellings.
func SuggestKeyword(name string, words ...*keyword.Word) string {
	if synonymOf := keyword.FindBySynonym(name, words...); synonymOf != nil {
		return "did you mean " + QuoteText(synonymOf.English) + "?"
	}
	if nearest := FindSimilarName(name, keyword.ListSpellings(words...)); nearest != "" {
		return "did you mean " + QuoteText(nearest) + "?"
	}
	return "use one of: " + JoinNames(keyword.ListEnglish(words...))
}

// FindNearestName returns the entry of known with the smallest edit distance to name, or "". The
// maximum distance is 1, or 2 for an entry of more than five runes.
func FindNearestName(name string, known []string) string {
	const maxNameBytes = 256
	if name == "" || len(name) > maxNameBytes {
		return ""
	}
	foldedName := []rune(keyword.FoldCase(name))
	best, bestDistance := "", 3
	for _, candidate := range known {
		length, maxDistance := utf8.RuneCountInString(candidate), 1
		if length > 5 {
			maxDistance = 2
		}
		if max(length-len(foldedName), len(foldedName)-length) > maxDistance {
			continue
		}
		if d := computeEditDistance(foldedName, []rune(keyword.FoldCase(candidate)), maxDistance); d <= maxDistance && d < bestDistance {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// FindSimilarName is FindNearestName, but also ignores separators, diacritics and compatibility forms:
// payInvoice is similar to pay_invoice, and maas_degistir to maaş_değiştir.
func FindSimilarName(name string, known []string) string {
	if nearest := FindNearestName(name, known); nearest != "" {
		return nearest
	}
	reduced := make([]string, len(known))
	for i, candidate := range known {
		reduced[i] = reduceName(candidate)
	}
	nearest := FindNearestName(reduceName(name), reduced)
	if nearest == "" {
		return ""
	}
	return known[slices.Index(reduced, nearest)]
}

// reduceName returns the letters and digits of name, without diacritics.
func reduceName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, norm.NFKD.String(name))
}

// computeEditDistance counts insertions, deletions, substitutions and adjacent transpositions. Above limit it returns limit+1.
func computeEditDistance(a, b []rune, limit int) int {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if len(a) == 0 || len(b) == 0 || limit == 0 {
		return min(len(a)+len(b), limit+1)
	}
	rest := min(computeEditDistance(a[1:], b, limit-1), computeEditDistance(a, b[1:], limit-1), computeEditDistance(a[1:], b[1:], limit-1))
	if len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0] {
		rest = min(rest, computeEditDistance(a[2:], b[2:], limit-1))
	}
	return 1 + rest
}
