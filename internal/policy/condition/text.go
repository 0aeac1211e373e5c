package condition

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"

	"cel.dev/cel-go/common/ast"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
)

func (c *compiler) compileTextPredicate(args []ast.Expr, costDivisor int, test func(text, part string) bool) (term, error) {
	a, errA := c.compileAs(args[0], textType)
	b, errB := c.compileAs(args[1], textType)
	return newBinaryTerm(boolType, a, b, func(e *Env, x, y value.Value) (value.Value, error) {
		if err := e.chargeSteps((len(x.Text) + len(y.Text)) / costDivisor); err != nil {
			return x, err
		}
		return value.Value{Bool: test(x.Text, y.Text)}, nil
	}), errors.Join(errA, errB)
}

func newTextPredicateCompiler(test func(text, part string) bool) compileFunc {
	return func(c *compiler, args []ast.Expr) (term, error) {
		return c.compileTextPredicate(args, bytesPerStep, test)
	}
}

// sqlPattern matches a pattern that has SQL's wildcard where `like` needs `*`, such as "%acme%" or "%@example.com".
var sqlPattern = regexp.MustCompile(`^%([^*]+%|[.@][^*]+)$`)

func (c *compiler) compileLike(args []ast.Expr) (term, error) {
	if pattern, _ := asStringLiteral(args[1]); sqlPattern.MatchString(pattern) {
		return term{}, source.NewDiagnostic("write `*` for any run of characters", "`%%` is not a wildcard in the pattern %s", source.QuoteText(pattern))
	}
	return c.compileTextPredicate(args, foldedBytesPerStep, matchWildcard)
}

// matchWildcard reports whether all of text matches pattern, ignoring case. `*` matches any sequence of characters.
func matchWildcard(text, pattern string) bool {
	text, pattern = keyword.FoldCase(text), keyword.FoldCase(pattern)
	part, pattern, hasWildcard := strings.Cut(pattern, "*")
	if !hasWildcard {
		return text == part
	}
	text, found := strings.CutPrefix(text, part)
	for found {
		part, pattern, hasWildcard = strings.Cut(pattern, "*")
		if !hasWildcard {
			return strings.HasSuffix(text, part)
		}
		_, text, found = strings.Cut(text, part)
	}
	return false
}

const maxRegexpSize = 2000

func (c *compiler) compileMatches(args []ast.Expr) (term, error) {
	text, err := c.compileAs(args[0], textType)
	if err != nil {
		return text, err
	}
	pattern, ok := asStringLiteral(args[1])
	if !ok {
		return text, source.NewDiagnostic(`write it like code.matches("^[A-Z]+$")`, "`matches` takes a pattern in quotes")
	}
	re, size, err := compileRegexp(pattern)
	if err != nil {
		return text, source.NewDiagnostic("write it in RE2 syntax, or use `like`", "the pattern cannot be used: %v", err)
	}
	return newUnaryTerm(boolType, text, func(e *Env, v value.Value) (value.Value, error) {
		if err := e.chargeSteps((len(v.Text) + 1) * size / 16); err != nil {
			return v, err
		}
		return value.Value{Bool: re.MatchString(v.Text)}, nil
	}), nil
}

// compileRegexp also returns the program's instruction count, to which the matching cost per byte is proportional.
func compileRegexp(pattern string) (*regexp.Regexp, int, error) {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, 0, err
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return nil, 0, err
	}
	if len(program.Inst) > maxRegexpSize {
		return nil, 0, errors.New("it is too large")
	}
	re, err := regexp.Compile(pattern)
	return re, len(program.Inst), err
}
