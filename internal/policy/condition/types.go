package condition

import (
	"errors"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/internal/truncate"
)

// compileStringLiteral parses text as the person, choice, date, time or duration that hint specifies, or else as text.
func (c *compiler) compileStringLiteral(text string, hint *value.Type) (term, error) {
	switch {
	case hint == urgencyType:
		if level := keyword.Find(text, Urgencies...); level != nil {
			return newConstantTerm(hint, value.Value{Text: level.English}), nil
		}
		return term{}, source.NewDiagnostic(source.SuggestKeyword(text, Urgencies...), "%s is not an urgency", source.QuoteText(text))
	case hint == memberIDType:
		if id, ok := c.Hierarchy.ResolveID(text); ok {
			return newConstantTerm(hint, value.Value{Text: id}), nil
		}
		known := slices.Concat(c.Hierarchy.PersonIDs(), c.Hierarchy.AgentIDs())
		return term{}, source.NewDiagnostic(source.SuggestName(text, known), "unknown person or agent %s", source.QuoteText(text))
	case hint == nil:
	case hint.Kind == value.Person:
		id, err := c.Hierarchy.RequirePerson(text)
		return newConstantTerm(hint, value.Value{Text: id}), err
	case hint.Kind == value.Choice:
		if choice, ok := hint.FindChoice(text); ok {
			return newConstantTerm(hint, value.Value{Text: choice}), nil
		}
		return term{}, source.NewDiagnostic(source.SuggestName(text, hint.Choices), "%s is not among the field's choices", source.QuoteText(text))
	case hint.Kind == value.Duration || hint.Kind == value.Date || hint.Kind == value.Time:
		for _, t := range []*value.Type{hint, dateType, timeType} {
			if v, err := value.ParseText(text, t, nil); err == nil {
				return newConstantTerm(t, v), nil
			}
		}
		return term{}, source.NewDiagnostic(`write it like "2027-01-31", "2027-01-31T09:00:00Z" or 2 days`, "%s is not %s", source.QuoteText(text), describeType(hint))
	}
	return newConstantTerm(textType, value.NewText(text)), nil
}

// needsHint reports whether e consists only of string literals, whose type depends on the other operands.
func needsHint(e ast.Expr) bool {
	switch e.Kind() {
	case ast.ListKind:
		return !slices.ContainsFunc(e.AsList().Elements(), func(item ast.Expr) bool { return !needsHint(item) })
	case ast.CallKind:
		call := e.AsCall()
		return call.FunctionName() == operators.Conditional && needsHint(call.Args()[1]) && needsHint(call.Args()[2])
	}
	return e.Kind() == ast.LiteralKind
}

// compileOperands compiles the operands of one operator. If hint is nil, the first operand with a type of its own supplies it.
func (c *compiler) compileOperands(nodes []ast.Expr, hint *value.Type) ([]term, error) {
	terms := make([]term, len(nodes))
	var errs []error
	for _, isHinted := range []bool{false, true} {
		for i, node := range nodes {
			if needsHint(node) != isHinted {
				continue
			}
			var err error
			if terms[i], err = c.compileNode(node, hint); err != nil {
				errs = append(errs, err)
			} else if hint == nil && !isHinted {
				hint = terms[i].typ
			}
		}
	}
	return terms, errors.Join(errs...)
}

// compileToCommonType compiles nodes and converts them to their common type.
func (c *compiler) compileToCommonType(nodes []ast.Expr, hint *value.Type) ([]term, *value.Type, error) {
	terms, err := c.compileOperands(nodes, hint)
	if err != nil {
		return nil, nil, err
	}
	commonType := terms[0].typ
	for _, t := range terms[1:] {
		joined := findCommonType(commonType, t.typ)
		if joined == nil {
			return nil, nil, newMismatchError(commonType, t.typ)
		}
		commonType = joined
	}
	for i := range terms {
		terms[i] = c.widenDates(terms[i], commonType)
	}
	return terms, commonType, nil
}

// findCommonType returns the type to which both a and b convert, or nil.
func findCommonType(a, b *value.Type) *value.Type {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a == b:
		return a
	case a.Kind == value.Date && b.Kind == value.Time:
		return b
	case b.Kind == value.Choice && a.Kind == value.Choice && slices.Equal(a.Choices, b.Choices):
		if b == urgencyType {
			return b
		}
		return a
	case b.Kind == value.Choice && (a.Kind == value.Text || a.Kind == value.Choice):
		return textType
	case a.Kind != b.Kind || a.Currency != b.Currency || a.Kind == value.Object:
		return nil
	case a.Kind == value.List:
		if elem := findCommonType(a.Elem, b.Elem); elem != nil {
			return newListType(elem)
		}
		return nil
	case b == memberIDType:
		return b
	}
	return a
}

// convertTerm converts t to the expected type, or returns a diagnostic.
func (c *compiler) convertTerm(t term, expected *value.Type) (term, error) {
	actualLeaf, expectedLeaf := t.typ.LeafType(), expected.LeafType()
	switch {
	case expected == textType && t.typ.IsTextual():
		return t, nil
	case expected == boolType && t.typ.Kind != value.Bool:
		return t, source.NewDiagnostic("compare it with something, as in `count > 0`", "%s is not a yes or no", describeType(t.typ))
	case findCommonType(t.typ, expected) == nil, actualLeaf.Kind == value.Time && expectedLeaf.Kind == value.Date:
		return t, source.NewDiagnostic(suggestMismatchFix(t.typ, expected), "%s stands where %s is needed", describeType(t.typ), describeType(expected))
	}
	return c.widenDates(t, expected), nil
}

var errTimeRange = errors.New("a time is out of range")

// widenDates converts each date in t to the start of that day, if the leaf type of to is Time.
func (c *compiler) widenDates(t term, to *value.Type) term {
	if t.typ.LeafType().Kind != value.Date || to.LeafType().Kind != value.Time {
		return t
	}
	zone := c.orgLocation()
	var start func(*Env, value.Value) (value.Value, error)
	start = func(e *Env, v value.Value) (value.Value, error) {
		err := e.chargeSteps(5)
		if v.Number == nil {
			items := make([]value.Value, len(v.Items))
			for i := 0; i < len(items) && err == nil; i++ {
				items[i], err = start(e, v.Items[i])
			}
			return value.Value{Items: items}, err
		}
		at, ok := v.ToTime(value.Date, zone)
		if !ok {
			err = errTimeRange
		}
		return value.NewTime(at), err
	}
	return newUnaryTerm(to, t, start)
}

func newMismatchError(a, b *value.Type) error {
	return source.NewDiagnostic(suggestMismatchFix(a, b), "%s does not mix with %s", describeType(a), describeType(b))
}

func suggestMismatchFix(a, b *value.Type) string {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind == value.Number && b.Kind == value.Money:
		return "write the currency after the number, as in `100 " + b.Currency + "`"
	case a.Kind == value.Money && b.Kind == value.Money:
		return "money adds to and compares with its own currency only"
	case a.Kind == value.Number && b.Kind == value.Duration:
		return "write the unit after the number, as in `10 hours`"
	case a.Kind == value.Number && (b.Kind == value.Date || b.Kind == value.Time):
		return `put a date in quotes, as in "2027-01-31", and a unit after a duration, as in 3 days`
	case a.Kind == value.Text && b.Kind == value.Person:
		return "declare the field as `person`, or quote an id"
	case a.Kind != value.List && b.Kind == value.List:
		return "use `in`, `size(list)` or `list.exists(x, …)`"
	}
	return "check the field's Type, and the quotes around literals"
}

// describeType returns the name of t for use in a message, such as "a number".
func describeType(t *value.Type) string {
	switch t.Kind {
	case value.Number:
		return "a number"
	case value.Money:
		return "money in " + t.Currency
	case value.Text:
		return "text"
	case value.Choice:
		return "a choice"
	case value.Object:
		return "an object"
	case value.JSON:
		return "json"
	}
	return "a " + truncate.BytesWithEllipsis(t.String(), 80)
}
