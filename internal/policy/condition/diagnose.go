package condition

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
)

// This file has specific diagnostics for common syntax that the language does not support.

// tooLongFix does not suggest several rules: two deny rules on `not x in [...]` would together deny every value.
const tooLongFix = "move its parts into computed fields of the type yes/no, and combine those in this one rule: for a long list, " +
	"declare `part_1` from `= customer in [...]` and `part_2` likewise, and write `(part_1 or part_2)` where the list test was"

// isOneOf reports whether word is among the space-separated candidates, in any letter case.
func isOneOf(word, candidates string) bool {
	return slices.Contains(strings.Fields(keyword.FoldCase(candidates)), keyword.FoldCase(word))
}

// diagnoseUnit returns the error for a word after a number that is not a duration unit or a currency code.
func diagnoseUnit(digits, unit string) error {
	if code := value.GuessCurrency(unit); code != "" {
		return source.NewDiagnostic(fmt.Sprintf("write `%s %s`", digits, code), "%s is not a three-letter currency code", source.QuoteText(unit))
	}
	switch {
	case isOneOf(unit, "per each every a"):
		return errRate
	case isOneOf(unit, "k thousand million bin milyon"):
		return source.NewDiagnostic("write all the digits, as in `5_000`", "%s cannot scale a number", source.QuoteText(unit))
	}
	return source.NewDiagnostic("write a duration in seconds, minutes, hours, days, business days, weeks, months, quarters or years, and money like `5000 USD`", "unknown unit %s", source.QuoteText(unit))
}

var errRate = source.NewDiagnostic("write a limit per period as a total, like `total(amount, this month) > 5000 USD` or `count(today) > 10`",
	"`per` and a period, such as `per month`, is not an operator")

// diagnoseToken returns a specific error for a syntax error at the token with this index, or nil.
func (s *Syntax) diagnoseToken(tokenIndex int) error {
	current := s.tokens[tokenIndex]
	previous, following := s.tokens[max(tokenIndex-1, 0)], s.tokens[min(tokenIndex+1, len(s.tokens)-1)]
	switch {
	case tokenIndex == 0:
		return nil
	case current.kind == literalToken && previous.typ == numberType:
		written := s.text[previous.start:current.end]
		return source.NewDiagnostic("join the digits, as in `5000` or `5_000`; in a list, put a comma between two numbers", "the number %s has a space in it", source.QuoteText(written))
	case current.kind != nameToken:
		return nil
	case isOneOf(current.text, "per each every daily weekly monthly ayda günde aylık günlük"), isOneOf(previous.text, "per each every"),
		isOneOf(following.text, "hour day week month year"):
		return errRate
	case isOneOf(current.text, "contains startsWith endsWith matches"):
		return source.NewDiagnostic(fmt.Sprintf("write `%s.%s(%s)`", previous.text, current.text, following.text), "%s is a method, not an operator", source.QuoteText(current.text))
	case isOneOf(current.text, "starts begins ends"):
		return source.NewDiagnostic(fmt.Sprintf("write `%[1]s.startsWith(\"a\")` or `%[1]s.endsWith(\"a\")`", previous.text), "%s is not an operator", source.QuoteText(current.text))
	case keyword.Like.Matches(current.text):
		return source.NewDiagnostic(fmt.Sprintf("write `like(%s, %s)`", previous.text, following.text), "%s is a function, not an operator", source.QuoteText(current.text))
	case isOneOf(current.text, "is equals over under above below exceeds between"):
		return source.NewDiagnostic("compare with `==`, `!=`, `<`, `<=`, `>` or `>=`, and test an optional field with `given(field)`", "%s is not an operator", source.QuoteText(current.text))
	}
	return nil
}

// diagnoseUnquotedText replaces err, from reading the name e where a value of type hint is expected, if the name is likely text without quotes.
func (c *compiler) diagnoseUnquotedText(e ast.Expr, hint *value.Type, err error) error {
	word := c.syntax.getIdentifierName(e)
	unknown, isUnknown := errors.AsType[*UnknownFieldError](err)
	if !isUnknown || word == "" || hint == nil || !hint.IsTextual() {
		return err
	}
	_, valueErr := c.compileStringLiteral(word, hint)
	if valueErr != nil || hint.Kind == value.Text && unknown.HasSimilarName {
		return err
	}
	return source.NewDiagnostic(fmt.Sprintf("put text in double quotes: `%q`", word), "%s has no quotes, so it is read as a field, and there is no such field", source.QuoteText(word))
}

// UnknownFieldError is the error of Scope.LookupField for a name that no skill declares.
type UnknownFieldError struct {
	// Cause is the diagnostic to report.
	Cause error
	// HasSimilarName is set if the name is a likely misspelling of a field or a variable.
	HasSimilarName bool
}

func (e *UnknownFieldError) Error() string { return e.Cause.Error() }
func (e *UnknownFieldError) Unwrap() error { return e.Cause }
