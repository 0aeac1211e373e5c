package console

import (
	"cmp"
	"regexp"
	"strings"
)

var (
	// ambiguousNumber matches 1.000 and 15,250: the separator is a decimal mark in one language and groups thousands in the other.
	ambiguousNumber = regexp.MustCompile(`^-?0*[1-9]\d{0,2}[.,]\d{3}$`)
	// decimalRun matches each number inside a longer text, such as a duration.
	decimalRun = regexp.MustCompile(`[\d.,]+`)

	// numberSyntax captures the sign, the integer part and the fraction. An integer part is ungrouped, or in groups of three.
	numberSyntax = map[languageCode]*regexp.Regexp{
		english: regexp.MustCompile(`^(-?)(\d*|[1-9]\d{0,2}(?:(?:,\d{3})+|(?: \d{3})+))(?:\.(\d+))?$`),
		turkish: regexp.MustCompile(`^(-?)(\d*|[1-9]\d{0,2}(?:(?:\.\d{3})+|(?: \d{3})+))(?:,(\d+))?$`),
	}
	// typographicSymbols replaces the minus sign and the spaces that spreadsheets and documents put in numbers.
	typographicSymbols = strings.NewReplacer("\u2212", "-", "\u00a0", " ", "\u202f", " ", "\u2009", " ")
	separatorRemover   = strings.NewReplacer(".", "", ",", "", " ", "")
)

// maxNumberBytes is above the longest number that a policy accepts, and bounds the text that a message quotes.
const maxNumberBytes = 200

// parseNumber converts text in the locale's notation to a JSON number, and keeps its fraction's digits.
// If text is ambiguous or malformed, number is empty and problem says what to type. whole requires an integer.
func (l locale) parseNumber(text string, whole bool) (number, problem string) {
	text = strings.TrimSpace(typographicSymbols.Replace(text))
	if !strings.HasPrefix(text, "+-") {
		text = strings.TrimPrefix(text, "+")
	}
	if ambiguousNumber.MatchString(text) {
		integer := separatorRemover.Replace(text)
		if whole {
			return "", l.translate("%s can be read in two ways. For thousands, type %s.", text, integer)
		}
		fraction := strings.TrimSuffix(strings.TrimRight(strings.Replace(text, ",", ".", 1), "0"), ".")
		return "", l.translate("%s can be read in two ways. Type %s or %s.", text, integer, l.formatEditableNumber(fraction))
	}
	number, valid := parseDecimal(text, l.lang)
	if !valid {
		return "", l.describeMalformedNumber(text, whole)
	}
	_, fraction, _ := strings.Cut(number, ".")
	if whole && strings.Trim(fraction, "0") != "" {
		return "", l.translate("Type a whole number, such as 1500.")
	}
	return number, ""
}

func (l locale) describeMalformedNumber(text string, whole bool) string {
	if whole {
		return l.translate("Type a whole number, such as 1500.")
	}
	for language := range numberSyntax {
		number, valid := parseDecimal(text, language)
		if valid {
			return l.translate("The decimal mark on this page is a point. Did you mean %s?", l.formatEditableNumber(number))
		}
	}
	return l.translate("Type only the number, such as 1500 or 1500.50.")
}

// parseDecimal converts text in one language's notation to a JSON number.
func parseDecimal(text string, language languageCode) (number string, valid bool) {
	parts := numberSyntax[language].FindStringSubmatch(text)
	if parts == nil || parts[2]+parts[3] == "" || len(text) > maxNumberBytes {
		return "", false
	}
	number = parts[1] + cmp.Or(strings.TrimLeft(separatorRemover.Replace(parts[2]), "0"), "0")
	if parts[3] != "" {
		number += "." + parts[3]
	}
	return number, true
}

// formatEditableNumber writes a JSON number for a control: ungrouped, and with a trailing zero if it would be ambiguous.
func (l locale) formatEditableNumber(number string) string {
	if ambiguousNumber.MatchString(number) {
		number += "0"
	}
	if l.lang == turkish {
		return strings.Replace(number, ".", ",", 1)
	}
	return number
}

// checkDurationNumbers returns a problem if a duration such as 1.000m contains an ambiguous number, and otherwise "".
func (l locale) checkDurationNumbers(text string) (problem string) {
	for _, run := range decimalRun.FindAllString(text, -1) {
		if ambiguousNumber.MatchString(run) {
			return l.translate("%s can be read in two ways. For thousands, type %s.", run, separatorRemover.Replace(run))
		}
	}
	return ""
}
