package datatable

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
)

// numberFormat is one convention for the decimal separator and the grouping of digits.
type numberFormat struct {
	pattern *regexp.Regexp
	// normalizer rewrites a match of pattern without grouping, and with a decimal point.
	normalizer *strings.Replacer
}

var (
	decimalPoint = &numberFormat{
		regexp.MustCompile(`^((\d+|[1-9]\d{0,2}([, '_]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d+)?|\.\d+)$`),
		strings.NewReplacer(",", "", " ", "", "'", "", "_", ""),
	}
	decimalComma = &numberFormat{
		regexp.MustCompile(`^(\d+|[1-9]\d{0,2}([. '_]\d{3})+)(,\d+)?$`),
		strings.NewReplacer(".", "", " ", "", "'", "", "_", "", ",", "."),
	}
	numberNormalizer = strings.NewReplacer("\u2009", " ", "\u2019", "'", "\u2212", "-")
	// scientificPattern matches how a spreadsheet saves a long number, after rounding it.
	scientificPattern = regexp.MustCompile(`^-?\d([.,]\d+)?[eE][-+]\d+$`)

	errNotNumber       = source.NewDiagnostic("write it like 1200.50, or leave the cell empty", "is not a number")
	errAmbiguousNumber = source.NewDiagnostic("remove the thousands separator, or write the column with two or four decimals",
		"is ambiguous: the separator may mark thousands or decimals")
	errMixedSeparators = source.NewDiagnostic("use one number format in the column", "has another decimal separator than the column's earlier numbers")
	errScientific      = source.NewDiagnostic("format the column as text or with all its digits, restore the values, and export it again",
		"is in scientific notation, in which a spreadsheet drops digits")
)

// cellParser converts the cells of one column. Its errors are predicates that follow the cell's text in a message.
type cellParser struct {
	typ       *value.Type
	hierarchy *org.Hierarchy
	// format is that of the column's first number that fits only one, or nil.
	format *numberFormat
}

func (c *cellParser) parseCell(text string) (value.Value, error) {
	switch {
	case text == "":
		return value.Value{State: value.Absent}, nil
	case strings.ContainsAny(text, "+-") && scientificPattern.MatchString(text):
		return value.Value{}, errScientific
	case c.typ.Kind <= value.Money:
		return c.parseNumber(text)
	case c.typ.Kind == value.Bool:
		isTrue, isKeyword := keyword.ParseBool(text)
		if !isKeyword && text != "0" && text != "1" {
			return value.Value{}, source.NewDiagnostic("write TRUE, FALSE, yes, no, 1 or 0", "is not a yes or no")
		}
		return value.Value{Bool: isTrue || text == "1"}, nil
	case c.typ.Kind == value.Date:
		text = strings.TrimSuffix(strings.ReplaceAll(text, "/", "-"), " 00:00:00")
	}
	v, err := value.ParseText(text, c.typ, c.hierarchy)
	switch {
	case err == nil:
		return v, nil
	case c.typ.Kind == value.Text:
		return v, err
	case c.typ.Kind == value.Date:
		return v, source.NewDiagnostic("format the column as YYYY-MM-DD, since local formats order day and month differently", "is not a date such as 2027-01-31")
	}
	return v, source.NewDiagnostic("correct the cell, or the column's type in org.yaml", "is not %s", value.DescribeType(c.typ))
}

// splitNumber separates the digits of text from its sign, and from the currency symbol or code around them.
func splitNumber(text string) (digits, unit string, isNegative bool) {
	text = numberNormalizer.Replace(text)
	if len(text) > 2 && text[0] == '(' && text[len(text)-1] == ')' {
		text = "-" + text[1:len(text)-1]
	}
	start := strings.IndexAny(text, "0123456789.,")
	end := strings.LastIndexAny(text, "0123456789") + 1
	if start < 0 || end <= start {
		return "", "", false
	}
	prefix := strings.TrimPrefix(text[:start], "+")
	before, after, isNegative := strings.Cut(prefix, "-")
	return text[start:end], strings.TrimFunc(before+after+text[end:], unicode.IsSpace), isNegative
}

func (c *cellParser) inferNumberFormat(text string) {
	if !strings.ContainsAny(text, ".,") {
		return
	}
	digits, _, _ := splitNumber(text)
	switch fitsPoint, fitsComma := decimalPoint.pattern.MatchString(digits), decimalComma.pattern.MatchString(digits); {
	case fitsPoint && !fitsComma:
		c.format = decimalPoint
	case fitsComma && !fitsPoint:
		c.format = decimalComma
	}
}

func (c *cellParser) parseNumber(text string) (value.Value, error) {
	digits, unit, isNegative := splitNumber(text)
	format := c.format
	if format == nil {
		format = decimalPoint
	}
	switch {
	case !format.pattern.MatchString(digits):
		if decimalPoint.pattern.MatchString(digits) || decimalComma.pattern.MatchString(digits) {
			return value.Value{}, errMixedSeparators
		}
		return value.Value{}, errNotNumber
	case unit != "" && c.typ.Kind != value.Money:
		return value.Value{}, errNotNumber
	case unit != "" && !strings.EqualFold(unit, c.typ.Currency) && value.GuessCurrency(unit) != c.typ.Currency:
		return value.Value{}, source.NewDiagnostic("write the amount alone, in the column's currency", "is not an amount in %s", c.typ.Currency)
	case c.format == nil && strings.ContainsAny(digits, ".,"):
		return value.Value{}, errAmbiguousNumber
	}
	digits = format.normalizer.Replace(digits)
	if isNegative {
		digits = "-" + digits
	}
	number, err := value.ParseDecimal(digits)
	if err != nil {
		return value.Value{}, err
	}
	return value.ApplyNumberConstraints(value.Value{Number: number}, c.typ)
}
