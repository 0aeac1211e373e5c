package condition

import (
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"cel.dev/cel-go/common/ast"
	"github.com/cockroachdb/apd/v3"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/sensitive"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/internal/truncate"
)

// compileFunc compiles a call. For `a.f(b)` the arguments are a and b.
type compileFunc func(c *compiler, args []ast.Expr) (term, error)

// builtin is a function or macro of the language. minArgs and maxArgs count the receiver of a method call.
type builtin struct {
	names            []string
	minArgs, maxArgs int
	usage            string
	compile          compileFunc
	// isProbed adds the call's value to the evaluated values of a verdict.
	isProbed bool
}

const maxVariadicArgs = 100

// builtins is assigned in init to avoid an initialisation cycle.
var builtins []builtin

func init() {
	spellings, cel := keyword.ListSpellings, strings.Fields
	builtins = []builtin{
		{spellings(keyword.Total), 2, maxVariadicArgs, "total(amount, 30 days, vendor)", (*compiler).compileTotal, true},
		{spellings(keyword.Count), 1, maxVariadicArgs, "count(today, requester)", (*compiler).compileCount, true},
		{spellings(keyword.During), 2, 2, `during(now, "Mon-Fri 09:00-17:00")`, (*compiler).compileDuring, false},
		{spellings(keyword.Like), 2, 2, `like(vendor, "*.example.com")`, (*compiler).compileLike, false},
		{spellings(keyword.ContainsPII), 1, 1, "contains_pii(text)", newInspectionCompiler(sensitive.ContainsPII), true},
		{spellings(keyword.ContainsSecret), 1, 1, "contains_secret(text)", newInspectionCompiler(sensitive.ContainsSecret), true},
		{spellings(keyword.HasRole), 2, 2, `has_role(requester, "admin")`, (*compiler).compileHasRole, false},
		{append(spellings(keyword.Given), "has"), 1, 1, "given(field)", (*compiler).compileGiven, false},
		{spellings(keyword.Max), 1, maxVariadicArgs, "max(a, b)", newExtremumCompiler(1), false},
		{spellings(keyword.Min), 1, maxVariadicArgs, "min(a, b)", newExtremumCompiler(-1), false},
		{spellings(keyword.Sum), 1, 1, "sum(items.price)", (*compiler).compileSum, true},
		{spellings(keyword.Size), 1, 1, "size(items)", (*compiler).compileSize, true},
		{cel("exists"), 3, 3, "items.exists(i, i > 5)", newQuantifierCompiler(true), false},
		{cel("all"), 3, 3, "items.all(i, i > 5)", newQuantifierCompiler(false), false},
		{cel("exists_one existsOne"), 3, 3, "items.exists_one(i, i > 5)", (*compiler).compileExistsOne, false},
		{cel("filter"), 3, 3, "items.filter(i, i > 5)", (*compiler).compileFilter, false},
		{cel("map"), 3, 4, "items.map(i, i * 2)", (*compiler).compileMap, false},
		{cel("contains"), 2, 2, `title.contains("a")`, newTextPredicateCompiler(strings.Contains), false},
		{cel("startsWith"), 2, 2, `title.startsWith("a")`, newTextPredicateCompiler(strings.HasPrefix), false},
		{cel("endsWith"), 2, 2, `title.endsWith("a")`, newTextPredicateCompiler(strings.HasSuffix), false},
		{cel("matches"), 2, 2, `code.matches("^[A-Z]+$")`, (*compiler).compileMatches, false},
		{cel("timestamp"), 1, 1, `timestamp("2027-01-31T09:00:00Z")`, newConversionCompiler(timeType), false},
		{cel("duration"), 1, 1, `duration("90m")`, newConversionCompiler(durationType), false},
		{cel("double"), 1, 1, "double(count)", newConversionCompiler(numberType), false},
		{cel("int"), 1, 1, "int(ratio)", (*compiler).compileInt, false},
		{cel("string"), 1, 1, "string(count)", (*compiler).compileString, false},
		newTimeGetter("getFullYear", time.Time.Year),
		newTimeGetter("getMonth", func(t time.Time) int { return int(t.Month()) - 1 }),
		newTimeGetter("getDate", time.Time.Day),
		newTimeGetter("getDayOfMonth", func(t time.Time) int { return t.Day() - 1 }),
		newTimeGetter("getDayOfYear", func(t time.Time) int { return t.YearDay() - 1 }),
		newTimeGetter("getDayOfWeek", func(t time.Time) int { return int(t.Weekday()) }),
		newTimeGetter("getHours", time.Time.Hour),
		newTimeGetter("getMinutes", time.Time.Minute),
		newTimeGetter("getSeconds", time.Time.Second),
	}
}

func findBuiltin(name string) (*builtin, error) {
	folded := keyword.FoldCase(name)
	var known []string
	for i, h := range builtins {
		if slices.ContainsFunc(h.names, func(n string) bool { return keyword.FoldCase(n) == folded }) {
			return &builtins[i], nil
		}
		known = append(known, h.names...)
	}
	return nil, source.NewDiagnostic(source.SuggestName(name, known), "unknown function %s", source.QuoteText(name))
}

func (c *compiler) compileBuiltinCall(call ast.CallExpr) (term, error) {
	h, err := findBuiltin(c.syntax.getToken(call.FunctionName()).text)
	if err != nil {
		return term{}, err
	}
	args := call.Args()
	if call.IsMemberFunction() {
		args = slices.Concat([]ast.Expr{call.Target()}, args)
	}
	if len(args) < h.minArgs || len(args) > h.maxArgs {
		return term{}, source.NewDiagnostic("write it like `"+h.usage+"`", "`%s` has the wrong number of arguments", h.names[0])
	}
	c.staticCost += functionCallCost
	t, err := h.compile(c, args)
	if err == nil && h.isProbed && len(c.locals) == 0 && !call.IsMemberFunction() {
		c.addProbe(truncate.BytesWithEllipsis(c.syntax.getCallText(call), 200), t)
	}
	return t, err
}

// compileGiven compiles `given`. It is true for an Invalid value too, so that the read that it guards fails.
func (c *compiler) compileGiven(args []ast.Expr) (term, error) {
	diagnostic := source.NewDiagnostic("write it like `given(field)`", "`given` takes a field")
	if _, _, isMember := c.splitMemberAccess(args[0]); !isMember && args[0].Kind() != ast.IdentKind {
		return term{}, diagnostic
	}
	field, label, err := c.compileReference(args[0])
	if err == nil && label == "" {
		err = diagnostic
	}
	return newUnaryTerm(boolType, field, func(_ *Env, v value.Value) (value.Value, error) {
		return value.Value{Bool: v.State != value.Absent}, nil
	}), err
}

func (c *compiler) compileHasRole(args []ast.Expr) (term, error) {
	person, err := c.compileAs(args[0], memberIDType)
	role, _ := asStringLiteral(args[1])
	hierarchy := c.Hierarchy
	if hierarchy.Role(role) == nil {
		err = errors.Join(err, source.NewDiagnostic(source.SuggestName(role, hierarchy.RoleIDs()), "unknown role %s: `has_role` takes a role in quotes", source.QuoteText(role)))
	}
	c.dependencies.Hierarchy = true
	return newUnaryTerm(boolType, person, func(_ *Env, v value.Value) (value.Value, error) {
		return value.Value{Bool: hierarchy.HasRole(v.Text, role)}, nil
	}), err
}

var errEmptyList = errors.New("an empty list has no largest or smallest item")

// newExtremumCompiler returns the compiler of max (sign 1) or min (sign -1), which take several values or one list.
func newExtremumCompiler(sign int) compileFunc {
	return func(c *compiler, args []ast.Expr) (term, error) {
		list, err := c.compileList(args, nil)
		if err != nil {
			return term{}, err
		}
		if len(args) == 1 && list.typ.Elem.Kind == value.List {
			list = newUnaryTerm(list.typ.Elem, list, func(_ *Env, v value.Value) (value.Value, error) { return v.Items[0], nil })
		}
		compare, err := newComparator(list.typ.Elem)
		return newUnaryTerm(list.typ.Elem, list, func(e *Env, v value.Value) (value.Value, error) {
			if len(v.Items) == 0 {
				return v, errEmptyList
			}
			return slices.MaxFunc(v.Items, func(x, y value.Value) int { return sign * compare(e, x, y) }), e.chargeSteps(len(v.Items))
		}), err
	}
}

func (c *compiler) compileSum(args []ast.Expr) (term, error) {
	list, err := c.compileNode(args[0], nil)
	if err != nil {
		return list, err
	}
	return newSumTerm(list)
}

func (c *compiler) compileSize(args []ast.Expr) (term, error) {
	a, err := c.compileNode(args[0], nil)
	if err == nil && a.typ.Kind != value.List && !a.typ.IsTextual() {
		err = source.NewDiagnostic("give it a list or text", "%s has no size", describeType(a.typ))
	}
	return newUnaryTerm(numberType, a, func(e *Env, v value.Value) (value.Value, error) {
		return value.NewInt(len(v.Items) + utf8.RuneCountInString(v.Text)), e.chargeSteps(len(v.Text) / bytesPerStep)
	}), err
}

func newConversionCompiler(to *value.Type) compileFunc {
	return func(c *compiler, args []ast.Expr) (term, error) { return c.compileAs(args[0], to) }
}

func (c *compiler) compileInt(args []ast.Expr) (term, error) {
	a, err := c.compileAs(args[0], numberType)
	return newUnaryTerm(numberType, a, func(_ *Env, v value.Value) (value.Value, error) {
		whole, _ := value.TruncateFraction(v.Number)
		return value.Value{Number: whole}, nil
	}), err
}

func (c *compiler) compileString(args []ast.Expr) (term, error) {
	a, err := c.compileNode(args[0], nil)
	if err == nil && a.typ.Kind != value.Number && !a.typ.IsTextual() {
		err = source.NewDiagnostic("compare it as it is", "`string` takes a number, not %s", describeType(a.typ))
	}
	return newUnaryTerm(textType, a, func(_ *Env, v value.Value) (value.Value, error) {
		if v.Number == nil {
			return v, nil
		}
		return value.Value{Text: formatCanonicalNumber(v.Number)}, nil
	}), err
}

// formatCanonicalNumber returns the same text for equal numbers, such as 1 and 1.0.
func formatCanonicalNumber(n *apd.Decimal) string {
	reduced, _ := new(apd.Decimal).Reduce(n)
	return reduced.Text('f')
}
