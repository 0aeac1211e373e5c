package condition

import (
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

type tokenKind int

const (
	// symbolToken is passed to CEL unchanged: an operator, a bracket or a string literal.
	symbolToken tokenKind = iota
	nameToken
	// literalToken is a number, money, a duration or a boolean.
	literalToken
)

type token struct {
	kind       tokenKind
	text       string
	start, end int
	typ        *value.Type
	value      value.Value
	// span is set for a literal such as `3 months`. value is then its count.
	span calendarSpan
}

var (
	namePattern     = regexp.MustCompile(`^[\pL_][\pL\pM\p{Nd}_]*`)
	numberPattern   = regexp.MustCompile(`^\.?\d[\d_]*([.,]\d[\d_]*)*([eE][-+]?\d+)?`)
	unitPattern     = regexp.MustCompile(`^ *(\pL+)`)
	durationPattern = regexp.MustCompile(`^[\d_.]+ *\pL+( *\d[\d_.]* *\pL+)*`)
	textPattern     = regexp.MustCompile(`^([rR]"[^"]*"|[rR]'[^']*'|"(\\.|[^"\\])*"|'(\\.|[^'\\])*')`)

	// operatorSpellings pairs each multi-byte operator with its CEL spelling.
	operatorSpellings = [][2]string{
		{"==", "=="}, {"!=", "!="}, {"<=", "<="}, {">=", ">="}, {"&&", "&&"}, {"||", "||"},
		{"≥", ">="}, {"≤", "<="}, {"≠", "!="},
	}
	operatorWords = map[*keyword.Word]string{keyword.And: "&&", keyword.Or: "||", keyword.Not: "not", keyword.In: "in"}
	reservedWords = []*keyword.Word{
		keyword.And, keyword.Or, keyword.Not, keyword.In, keyword.True, keyword.False, keyword.Yes, keyword.No, keyword.Always,
	}
	multiWordKeywords = append([]*keyword.Word{keyword.Ever, keyword.Always}, periodKeywords...)
)

// notInOperator is the text of the one token that `not in` becomes.
const notInOperator = "not in"

type lexer struct {
	offset int
	tokens []token
}

func tokenize(text string) ([]token, error) {
	var l lexer
	for {
		rest := strings.TrimLeft(text[l.offset:], " \t")
		l.offset = len(text) - len(rest)
		if rest == "" {
			return l.tokens, nil
		}
		if err := l.scanToken(rest); err != nil {
			return nil, err
		}
	}
}

func (l *lexer) emitToken(t token, length int) {
	t.start, t.end = l.offset, l.offset+length
	l.offset = t.end
	l.tokens = append(l.tokens, t)
}

func (l *lexer) scanToken(rest string) error {
	if quoted := textPattern.FindString(rest); quoted != "" {
		l.emitToken(token{text: quoted}, len(quoted))
		return nil
	}
	if digits := numberPattern.FindString(rest); digits != "" {
		return l.scanNumber(digits, rest)
	}
	if word := namePattern.FindString(rest); word != "" {
		return l.scanWord(word, rest)
	}
	for _, s := range operatorSpellings {
		if strings.HasPrefix(rest, s[0]) {
			l.emitToken(token{text: s[1]}, len(s[0]))
			return nil
		}
	}
	switch r, _ := utf8.DecodeRuneInString(rest); {
	case strings.HasPrefix(rest, "//"):
		return source.NewDiagnostic("write `/` to divide, and put comments outside the table", "`//` starts a comment in CEL, so the rest of the condition would be ignored")
	case strings.ContainsRune("+-*/%<>!?:.,()[]{}", r):
		l.emitToken(token{text: rest[:1]}, 1)
		return nil
	case r == '=':
		return source.NewDiagnostic("write `==`, `>=` or `<=`", "`=` does not compare")
	case r == '"' || r == '\'':
		return source.NewDiagnostic("add the closing quote", "a quote is never closed")
	case r == '`':
		return source.NewDiagnostic("put one pair of backticks around the whole condition", "a backtick is inside the condition")
	case value.GuessCurrency(string(r)) != "":
		return source.NewDiagnostic("write money like `5000 "+value.GuessCurrency(string(r))+"`", "%q is not a three-letter currency code", r)
	default:
		return source.NewDiagnostic("put text in double quotes, and write money like `5000 USD`", "%q has no meaning in a condition", r)
	}
}

func (l *lexer) scanWord(word, rest string) error {
	if n := len(l.tokens); n > 0 && l.tokens[n-1].text == "." {
		l.emitToken(token{kind: nameToken, text: word}, len(word))
		return nil
	}
	for _, following := range []string{twoWordUnitPattern.FindString(rest[len(word):]), unitPattern.FindString(rest[len(word):])} {
		if following != "" && keyword.Find(word+following, multiWordKeywords...) != nil {
			word += following
			break
		}
	}
	switch reserved := keyword.Find(word, reservedWords...); {
	case reserved == keyword.In && len(l.tokens) > 0 && l.tokens[len(l.tokens)-1].text == "not":
		previous := &l.tokens[len(l.tokens)-1]
		l.offset += len(word)
		previous.text, previous.end = notInOperator, l.offset
	case operatorWords[reserved] != "":
		l.emitToken(token{text: operatorWords[reserved]}, len(word))
	case reserved != nil:
		isTrue := reserved != keyword.False && reserved != keyword.No
		l.emitToken(token{kind: literalToken, text: word, typ: boolType, value: value.Value{Bool: isTrue}}, len(word))
	case keyword.FoldCase(word) == "null":
		return source.NewDiagnostic("test an optional field with `given(field)`", "no value is ever null")
	default:
		l.emitToken(token{kind: nameToken, text: word}, len(word))
	}
	return nil
}

// scanNumber scans a number and any duration unit or currency code after it.
func (l *lexer) scanNumber(digits, rest string) error {
	n, err := value.ParseNumber(digits)
	if err != nil {
		return err
	}
	t := token{kind: literalToken, text: digits, typ: numberType, value: value.Value{Number: n}}
	if unit, length := findSpanUnit(rest[len(digits):]); length > 0 {
		return l.emitSpan(rest[:len(digits)+length], rest[len(digits)+length:], t.value, unit)
	}
	if unit := unitPattern.FindStringSubmatch(rest[len(digits):]); unit != nil && keyword.Find(unit[1], reservedWords...) == nil {
		if _, ok := schemas.LookupDurationUnit(unit[1]); ok {
			return l.scanDuration(rest)
		}
		code, ok := value.ParseCurrency(unit[1])
		if !ok || isOneOf(unit[1], "per bin") {
			return diagnoseUnit(digits, unit[1])
		}
		t.text, t.typ = digits+unit[0], &value.Type{Kind: value.Money, Currency: code}
	}
	l.emitToken(t, len(t.text))
	return nil
}

func (l *lexer) scanDuration(rest string) error {
	text := durationPattern.FindString(rest)
	d, err := schemas.ParseDuration(text)
	if err != nil {
		return err
	}
	l.emitToken(token{kind: literalToken, text: text, typ: durationType, value: value.NewDuration(time.Duration(d))}, len(text))
	return nil
}
