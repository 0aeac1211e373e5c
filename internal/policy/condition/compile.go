package condition

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"cel.dev/cel-go/common/ast"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
)

// term is a type-checked subexpression, compiled to a closure.
type term struct {
	typ  *value.Type
	eval evalFunc
}

func newConstantTerm(t *value.Type, v value.Value) term {
	return term{t, func(*Env) (value.Value, error) { return v, nil }}
}

func newInfallibleTerm(t *value.Type, get func(*Env) value.Value) term {
	return term{t, func(e *Env) (value.Value, error) { return get(e), nil }}
}

// newUnaryTerm returns a term of type t that applies f to the value of a, or propagates its error.
func newUnaryTerm(t *value.Type, a term, f func(*Env, value.Value) (value.Value, error)) term {
	return term{t, func(e *Env) (value.Value, error) {
		v, err := a.eval(e)
		if err != nil {
			return v, err
		}
		return f(e, v)
	}}
}

// newBinaryTerm returns a term of type t that applies f to the values of a and b, or propagates the first error.
func newBinaryTerm(t *value.Type, a, b term, f func(e *Env, x, y value.Value) (value.Value, error)) term {
	return term{t, func(e *Env) (value.Value, error) {
		x, err := a.eval(e)
		if err != nil {
			return x, err
		}
		y, err := b.eval(e)
		if err != nil {
			return y, err
		}
		return f(e, x, y)
	}}
}

type compiler struct {
	*Scope
	syntax       *Syntax
	dependencies Dependencies
	probes       []probe
	locals       []loopVariable
	cost         *costTyping
	// staticCost is the cost, in steps, of one evaluation of every node compiled so far.
	staticCost int
	// clockByIdentifier is keyed by the aliases of translateToCEL, and has the names that read `now`.
	clockByIdentifier map[string]clockAnalysis
	// inspectsText is set by contains_pii and contains_secret.
	inspectsText bool
}

type loopVariable struct {
	name string
	typ  *value.Type
}

// CompileCondition compiles s as a When cell, which must have the type yes/no.
func (s *Syntax) CompileCondition(scope *Scope) (*Expr, error) { return s.Compile(scope, boolType) }

// compileWithCost is Compile with one type for `usage.cost`.
func (s *Syntax) compileWithCost(scope *Scope, expected *value.Type, cost *costTyping) (*Expr, error) {
	c := compiler{Scope: scope, syntax: s, cost: cost}
	t, err := c.compileNode(s.root, expected)
	if err == nil && expected != nil {
		t, err = c.convertTerm(t, expected)
	}
	if err != nil {
		return nil, err
	}
	expr := &Expr{Type: t.typ, Dependencies: c.dependencies, eval: t.eval, probes: c.probes, clock: c.analyzeClock(s.root), hidesText: c.inspectsText}
	expr.VerifiedSources, expr.IsVerified = c.listVerifiedSources(s.root)
	if c.dependencies.Totals {
		expr.Definition = s.serializeNodes(s.root) + c.dependencies.joinFieldDefinitions()
	}
	return expr, nil
}

// compileNode compiles e. hint, which may be nil, is the type as which string literals in e are parsed.
func (c *compiler) compileNode(e ast.Expr, hint *value.Type) (compiled term, _ error) {
	defer func() { c.cost.noteType(compiled.typ) }()
	c.staticCost++
	if _, _, isMember := c.splitMemberAccess(e); isMember {
		return c.compileRead(e)
	}
	switch e.Kind() {
	case ast.IdentKind:
		t, err := c.compileRead(e)
		return t, c.diagnoseUnquotedText(e, hint, err)
	case ast.ListKind:
		return c.compileList(e.AsList().Elements(), hint)
	case ast.CallKind:
		return c.compileCall(e.AsCall(), hint)
	case ast.MapKind:
		return term{}, source.NewDiagnostic(`look a value up in it, as in {"a": 1, "b": 2}[field]`, "a map cannot stand on its own")
	}
	if text, ok := asStringLiteral(e); ok {
		return c.compileStringLiteral(text, hint)
	}
	return term{}, errUnsupported
}

var errUnsupported = source.NewDiagnostic("use fields, literals, operators and functions", "the condition has a form that is not supported")

// compileAs compiles e and converts it to the expected type.
func (c *compiler) compileAs(e ast.Expr, expected *value.Type) (term, error) {
	t, err := c.compileNode(e, expected)
	if err != nil {
		return t, err
	}
	return c.convertTerm(t, expected)
}

// compileRead compiles an identifier or a member access whose evaluation fails if the value is Absent or Invalid.
func (c *compiler) compileRead(e ast.Expr) (term, error) {
	if ref, isCell := c.matchCellReference(e); isCell {
		t, _, err := c.compileCell(ref, true)
		return t, err
	}
	t, label, err := c.compileReference(e)
	if err != nil || label == "" {
		return t, err
	}
	if t.typ.LeafType().Kind == value.JSON {
		return t, source.NewDiagnostic("test it with `given`, or declare it as `object` with the members that rules read", "%s is json, which a rule cannot read", source.QuoteText(label))
	}
	return newUnaryTerm(t.typ, t, func(_ *Env, v value.Value) (value.Value, error) { return requirePresent(v, label) }), nil
}

func requirePresent(v value.Value, label string) (value.Value, error) {
	switch v.State {
	case value.Absent:
		return v, fmt.Errorf("`%s` was not given", label)
	case value.Invalid:
		return v, fmt.Errorf("`%s` does not fit the policy", label)
	}
	return v, nil
}

// compileReference compiles an identifier or a member access. label is its name for error messages, or
// "" if the value is always Present.
func (c *compiler) compileReference(e ast.Expr) (t term, label string, err error) {
	if ref, isCell := c.matchCellReference(e); isCell {
		return c.compileCell(ref, false)
	}
	if table := c.findTable(e); table != nil {
		return term{}, "", newBareTableError(table)
	}
	if operand, name, isMember := c.splitMemberAccess(e); isMember {
		return c.compileMember(operand, name)
	}
	if e.Kind() != ast.IdentKind || e.AsIdent()[0] != '_' {
		return term{}, "", errUnsupported
	}
	tok := c.syntax.getToken(e.AsIdent())
	if tok.span.unit != nil {
		return term{}, "", newMisplacedSpanError(tok.text)
	}
	if tok.kind == literalToken {
		return newConstantTerm(tok.typ, tok.value), "", c.checkUnambiguous(tok.text)
	}
	for i, l := range slices.Backward(c.locals) {
		if l.name == keyword.FoldCase(tok.text) {
			return newInfallibleTerm(l.typ, func(e *Env) value.Value { return e.locals[e.localsBase+i] }), "", nil
		}
	}
	t, label, err = c.compileGlobal(tok.text)
	if err == nil {
		c.addProbe(label, t)
		c.recordIdentifierClock(e.AsIdent(), tok.text)
	}
	return t, label, err
}

func (c *compiler) compileGlobal(name string) (term, string, error) {
	if word := keyword.Find(name, Variables...); word != nil {
		t, err := c.compileVariable(word)
		return t, word.English, cmp.Or(c.checkUnambiguous(name), err)
	}
	f, err := c.LookupField(name)
	switch {
	case err == nil:
		return c.compileField(f), f.Name, nil
	case keyword.RequestedAt.Matches(name) && !errors.Is(err, source.ErrAlreadyReported):
		return newInfallibleTerm(timeType, func(e *Env) value.Value { return value.NewTime(e.RequestedAt) }), keyword.RequestedAt.English, nil
	case keyword.Today.Matches(name) && !errors.Is(err, source.ErrAlreadyReported):
		c.dependencies.Now = true
		zone := c.orgLocation()
		return newInfallibleTerm(dateType, func(e *Env) value.Value {
			e.noteClockTime(e.Now.In(zone), dayLength, 0)
			return value.NewDate(e.Now.In(zone))
		}), keyword.Today.English, nil
	case keyword.Task.Matches(name) && !errors.Is(err, source.ErrAlreadyReported):
		c.dependencies.FreeText = true
		return term{textType, getTask}, keyword.Task.English, nil
	}
	return term{}, "", err
}

func (c *compiler) orgLocation() *time.Location { return c.Hierarchy.Location }

func (c *compiler) addProbe(name string, t term) {
	if !slices.ContainsFunc(c.probes, func(p probe) bool { return p.name == name }) {
		c.probes = append(c.probes, probe{name, t.typ, t.eval})
	}
}

// compileMember compiles `object.name`. For a list of objects, the result is the list of that member's values.
func (c *compiler) compileMember(operand ast.Expr, name string) (term, string, error) {
	if qualifier := c.findQualifier(operand); qualifier != nil {
		return c.compileQualifiedField(qualifier, name)
	}
	if c.isUsage(operand) {
		t, err := c.compileUsage(name)
		return t, "", err
	}
	owner, err := c.compileNode(operand, nil)
	if err != nil {
		return term{}, "", err
	}
	if owner.typ.DelegationOf != "" {
		return c.compileDelegationMember(owner.typ, name)
	}
	object := owner.typ
	if object.Kind == value.List {
		object = object.Elem
	}
	if object.Kind != value.Object {
		return term{}, "", source.NewDiagnostic("only an object has members; a method needs brackets after it", "%s has no member %s", describeType(owner.typ), source.QuoteText(name))
	}
	i, ok := object.FindMember(name)
	if !ok {
		return term{}, "", source.NewDiagnostic(source.SuggestName(name, object.MemberNames()), "unknown member %s", source.QuoteText(name))
	}
	m := object.Members[i]
	if object == owner.typ {
		return newUnaryTerm(m.Type, owner, func(_ *Env, v value.Value) (value.Value, error) { return v.Items[i], nil }), m.Name, nil
	}
	return newUnaryTerm(newListType(m.Type), owner, func(e *Env, list value.Value) (value.Value, error) {
		err := e.chargeSteps(len(list.Items))
		items := make([]value.Value, len(list.Items))
		for j := 0; j < len(items) && err == nil; j++ {
			items[j], err = requirePresent(list.Items[j].Items[i], m.Name)
		}
		return value.Value{Items: items}, err
	}), "", nil
}
