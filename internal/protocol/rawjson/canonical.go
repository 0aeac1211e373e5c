package rawjson

import (
	"bytes"
	"encoding/json/jsontext"
	"strconv"
	"strings"
)

// Canonicalize returns the same bytes for equal JSON values, whatever their whitespace, member order, string escapes and
// number spelling. Unlike RFC 8785, it keeps every digit of a number. It returns an invalid value unchanged.
func Canonicalize(value jsontext.Value) jsontext.Value {
	var output bytes.Buffer
	decoder, encoder := jsontext.NewDecoder(bytes.NewBuffer(value)), jsontext.NewEncoder(&output)
	for output.Len() == 0 || decoder.StackDepth() > 0 {
		token, err := decoder.ReadToken()
		if err != nil {
			return value
		}
		if token.Kind() == jsontext.KindNumber {
			err = encoder.WriteValue(jsontext.Value(canonicalizeNumber(token.String())))
		} else {
			err = encoder.WriteToken(token)
		}
		if err != nil {
			return value
		}
	}
	canonical := jsontext.Value(output.Bytes())
	if err := canonical.Format(jsontext.ReorderRawObjects(true)); err != nil {
		return value
	}
	return canonical
}

// canonicalizeNumber rewrites a JSON number as its significant digits and an exponent, such as 15e1 for 150.0.
func canonicalizeNumber(literal string) string {
	mantissa, exponentText, hasExponent := strings.Cut(strings.ToLower(literal), "e")
	exponent, err := strconv.ParseInt(exponentText, 10, 32)
	if hasExponent && err != nil {
		return literal
	}
	unsigned, isNegative := strings.CutPrefix(mantissa, "-")
	integer, fraction, _ := strings.Cut(unsigned, ".")
	digits := strings.TrimLeft(integer+fraction, "0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return "0"
	}
	exponent += int64(len(digits) - len(significant) - len(fraction))
	if isNegative {
		significant = "-" + significant
	}
	return significant + "e" + strconv.FormatInt(exponent, 10)
}
