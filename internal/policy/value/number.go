package value

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/truncate"
)

var (
	numberPattern = regexp.MustCompile(`^[-+]?(\d+(_\d+)*(\.\d+(_\d+)*)?|\.\d+)([eE][-+]?\d+)?$`)
	// ambiguousNumberPattern matches 5.000, 1.000.000 and 2,5, which mean different numbers in different countries.
	ambiguousNumberPattern = regexp.MustCompile(`^[-+]?([1-9]\d{0,2}(\.\d{3})+|[\d_.]*\d,\d[\d.,]*)$`)

	errTooManyDigits = fmt.Errorf("must have at most %d digits on each side of the point", maxDigits)
)

// CheckAmbiguousNumber returns a diagnostic if the value of text depends on the locale's separators.
func CheckAmbiguousNumber(text string) error {
	if !ambiguousNumberPattern.MatchString(text) {
		return nil
	}
	fix := fmt.Sprintf("write %s for thousands, or %s0 for a fraction", strings.ReplaceAll(text, ".", "_"), text)
	if strings.Contains(text, ",") || strings.Count(text, ".") > 1 {
		fix = "write thousands like 5000 or 5_000, a fraction like 2.5, and a space after a comma between two numbers"
	}
	return source.NewDiagnostic(truncate.BytesWithEllipsis(fix, 200), "the number %s is ambiguous", source.QuoteText(text))
}

// ParseNumber parses a number literal of a policy.
func ParseNumber(text string) (*apd.Decimal, error) {
	if err := CheckAmbiguousNumber(text); err != nil {
		return nil, err
	}
	if !numberPattern.MatchString(text) {
		return nil, source.NewDiagnostic("write it like 5000, 5_000 or 2.5", "%s is not a number", source.QuoteText(text))
	}
	n, err := ParseDecimal(strings.ReplaceAll(text, "_", ""))
	if err != nil {
		return nil, source.NewDiagnostic("use fewer digits", "a number %v", err)
	}
	return n, nil
}

// ParseDecimal parses text that has the syntax of a number. It checks the length first, to bound the cost.
func ParseDecimal(text string) (*apd.Decimal, error) {
	if len(text) > 2*maxDigits+8 {
		return nil, errTooManyDigits
	}
	n, _, err := apd.NewFromString(text)
	if err != nil || n.Exponent < -maxDigits || n.NumDigits()+int64(n.Exponent) > maxDigits {
		return nil, errTooManyDigits
	}
	if n.IsZero() {
		n.Negative, n.Exponent = false, min(n.Exponent, 0)
	}
	return n, nil
}

// TruncateFraction rounds n toward zero, and reports whether n was already an integer. It never returns a negative zero.
func TruncateFraction(n *apd.Decimal) (*apd.Decimal, bool) {
	if n.Exponent >= 0 {
		return n, true
	}
	var whole, fraction apd.Decimal
	n.Modf(&whole, &fraction)
	whole.Negative = whole.Negative && !whole.IsZero()
	return &whole, fraction.IsZero()
}

// Accumulate adds n to sum, exactly.
func Accumulate(sum, n *apd.Decimal) {
	// Without a precision the only error is an exponent far past the limits of Arithmetic.
	_, _ = apd.BaseContext.Add(sum, sum, n)
}

// Arithmetic is a binary operation on numbers: Add, Subtract, Multiply, Divide or Remainder.
type Arithmetic func(a, b *apd.Decimal) (*apd.Decimal, error)

const (
	exactDigits    = 200
	quotientDigits = 34
)

var (
	exactContext    = apd.Context{Precision: exactDigits, MaxExponent: exactDigits, MinExponent: -exactDigits, Traps: apd.DefaultTraps | apd.Inexact}
	quotientContext = apd.Context{Precision: quotientDigits, MaxExponent: exactDigits, MinExponent: -exactDigits, Traps: apd.DefaultTraps, Rounding: apd.RoundHalfEven}

	errOverflow       = fmt.Errorf("a number grew past %d digits", exactDigits)
	errDivisionByZero = errors.New("division by zero")
)

// Add returns a + b.
func Add(a, b *apd.Decimal) (*apd.Decimal, error) { return applyOperation(exactContext.Add, a, b) }

// Subtract returns a - b.
func Subtract(a, b *apd.Decimal) (*apd.Decimal, error) { return applyOperation(exactContext.Sub, a, b) }

// Multiply returns a × b.
func Multiply(a, b *apd.Decimal) (*apd.Decimal, error) { return applyOperation(exactContext.Mul, a, b) }

// Divide returns a ÷ b to 34 digits. It is the only operation that rounds.
func Divide(a, b *apd.Decimal) (*apd.Decimal, error) {
	if b.IsZero() {
		return nil, errDivisionByZero
	}
	n, err := applyOperation(quotientContext.Quo, a, b)
	if err == nil {
		n.Reduce(n)
	}
	return n, err
}

// Remainder returns the remainder of truncated division of a by b.
func Remainder(a, b *apd.Decimal) (*apd.Decimal, error) {
	if b.IsZero() {
		return nil, errDivisionByZero
	}
	return applyOperation(exactContext.Rem, a, b)
}

func applyOperation(operation func(result, a, b *apd.Decimal) (apd.Condition, error), a, b *apd.Decimal) (*apd.Decimal, error) {
	n := new(apd.Decimal)
	if _, err := operation(n, a, b); err != nil {
		return nil, errOverflow
	}
	n.Negative = n.Negative && !n.IsZero()
	return n, nil
}
