package console

import (
	"regexp"
	"strings"
)

// formatAmount formats a decimal for display, with its currency if that is not empty. Only money is grouped, since another
// number may be a year or a reference. A fraction that could be read as a group of thousands gets two or four digits.
func (l locale) formatAmount(number, currency string) string {
	if ambiguousNumber.MatchString(number) {
		shortened, hasTrailingZero := strings.CutSuffix(number, "0")
		number += "0"
		if hasTrailingZero {
			number = shortened
		}
	}
	if currency == "" {
		return l.formatEditableNumber(number)
	}
	return l.formatNumber(number) + " " + currency
}

// formatSpend formats a value or a limit of a schemas.SpendLimit with that unit.
func (l locale) formatSpend(number, unit string) string {
	if unit == "" && !strings.Contains(number, ".") {
		return l.formatNumber(number)
	}
	return l.formatAmount(number, unit)
}

// evaluatedToken matches, in the output of value.FormatValue, a quoted text or else a word with its currency, if any.
var evaluatedToken = regexp.MustCompile(`"(?:[^"\\]|\\.)*"?|[^\s,\[\]{}]+(?: [A-Z]{3}\b)?`)

// formatEvaluatedValue applies formatAmount to each number in the text of a schemas.EvaluatedValue.
func (l locale) formatEvaluatedValue(text string) string {
	return evaluatedToken.ReplaceAllStringFunc(text, func(token string) string {
		number, currency, _ := strings.Cut(token, " ")
		if !decimalPattern.MatchString(number) {
			return token
		}
		return l.formatAmount(number, currency)
	})
}
