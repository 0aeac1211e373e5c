package condition

import (
	"cmp"
	"errors"
	"slices"

	"cel.dev/cel-go/common/ast"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
)

func newListType(elem *value.Type) *value.Type { return &value.Type{Kind: value.List, Elem: elem} }

func (c *compiler) compileList(nodes []ast.Expr, hint *value.Type) (term, error) {
	if hint != nil {
		hint = hint.Elem
	}
	if len(nodes) == 0 {
		return newConstantTerm(newListType(cmp.Or(hint, textType)), value.Value{}), nil
	}
	items, elem, err := c.compileToCommonType(nodes, hint)
	if err != nil {
		return term{}, err
	}
	list := term{newListType(elem), func(e *Env) (v value.Value, err error) {
		v.Items = make([]value.Value, len(items))
		for i := 0; i < len(items) && err == nil; i++ {
			v.Items[i], err = items[i].eval(e)
		}
		return v, err
	}}
	if !slices.ContainsFunc(nodes, func(n ast.Expr) bool { return n.Kind() != ast.LiteralKind }) {
		v, err := list.eval(&Env{stepLimit: maxSteps})
		return newConstantTerm(list.typ, v), err
	}
	return list, nil
}

// compileIndexOf compiles a search that returns the index of itemNode in a list, or -1.
func (c *compiler) compileIndexOf(itemNode ast.Expr, compileContainer func(hint *value.Type) (term, error)) (term, error) {
	var item, list term
	var err error
	if needsHint(itemNode) {
		list, err = compileContainer(nil)
		if err == nil {
			item, err = c.compileNode(itemNode, list.typ.Elem)
		}
	} else {
		item, err = c.compileNode(itemNode, nil)
		if err == nil {
			list, err = compileContainer(newListType(item.typ))
		}
	}
	if err != nil {
		return term{}, err
	}
	if list.typ.Kind != value.List {
		return term{}, source.NewDiagnostic(`write a list like ["a", "b"], or look inside text with text.contains("a")`, "`in` needs a list, not %s", describeType(list.typ))
	}
	commonType := findCommonType(item.typ, list.typ.Elem)
	if commonType == nil {
		return term{}, newMismatchError(item.typ, list.typ.Elem)
	}
	return newBinaryTerm(numberType, c.widenDates(item, commonType), c.widenDates(list, newListType(commonType)), func(e *Env, x, in value.Value) (value.Value, error) {
		return value.NewInt(slices.IndexFunc(in.Items, func(y value.Value) bool { return areEqual(e, x, y, commonType) })), nil
	}), nil
}

func splitMapEntries(m ast.Expr) (keys, values []ast.Expr) {
	for _, entry := range m.AsMap().Entries() {
		keys, values = append(keys, entry.AsMapEntry().Key()), append(values, entry.AsMapEntry().Value())
	}
	return keys, values
}

// newKeyListCompiler returns a function that compiles e as a list or, if e is a map, the list of its keys.
func (c *compiler) newKeyListCompiler(e ast.Expr) func(*value.Type) (term, error) {
	return func(hint *value.Type) (term, error) {
		if e.Kind() != ast.MapKind {
			return c.compileNode(e, hint)
		}
		keys, _ := splitMapEntries(e)
		return c.compileList(keys, hint)
	}
}

func (c *compiler) compileIn(item, list ast.Expr) (term, error) {
	if table := c.findTable(list); table != nil {
		return c.compileInTable(table, item)
	}
	indexTerm, err := c.compileIndexOf(item, c.newKeyListCompiler(list))
	return newUnaryTerm(boolType, indexTerm, func(_ *Env, v value.Value) (value.Value, error) {
		return value.Value{Bool: v.Number.Sign() >= 0}, nil
	}), err
}

var errNoItem = errors.New("a list or a map has no such item")

func (c *compiler) compileIndex(owner, key ast.Expr, hint *value.Type) (term, error) {
	var list, indexTerm term
	var errList, errPosition error
	if owner.Kind() == ast.MapKind {
		_, values := splitMapEntries(owner)
		list, errList = c.compileList(values, newListType(hint))
		indexTerm, errPosition = c.compileIndexOf(key, c.newKeyListCompiler(owner))
	} else {
		list, errList = c.compileNode(owner, nil)
		indexTerm, errPosition = c.compileAs(key, numberType)
	}
	if err := errors.Join(errList, errPosition); err != nil {
		return term{}, err
	}
	if list.typ.Kind != value.List {
		return term{}, source.NewDiagnostic("read a member with a dot", "%s has no items", describeType(list.typ))
	}
	return newBinaryTerm(list.typ.Elem, list, indexTerm, func(_ *Env, v, at value.Value) (value.Value, error) {
		i, err := at.Number.Int64()
		if err != nil || i < 0 || i >= int64(len(v.Items)) {
			return v, errNoItem
		}
		return v.Items[i], nil
	}), nil
}

// comprehension is a compiled `list.macro(x, body)`.
type comprehension struct {
	list, body    term
	iterationCost int
}

func (c *compiler) compileComprehension(args []ast.Expr, expected *value.Type) (comprehension, error) {
	list, err := c.compileNode(args[0], nil)
	if err != nil {
		return comprehension{}, err
	}
	variable := c.syntax.getIdentifierName(args[1])
	if list.typ.Kind != value.List || variable == "" {
		return comprehension{}, source.NewDiagnostic("write it like `items.exists(i, i.price > 5)`", "this needs a list, and a name for each of its items")
	}
	before := c.staticCost
	c.locals = append(c.locals, loopVariable{keyword.FoldCase(variable), list.typ.Elem})
	body, err := c.compileNode(args[2], nil)
	c.locals = c.locals[:len(c.locals)-1]
	if err == nil && expected != nil {
		body, err = c.convertTerm(body, expected)
	}
	return comprehension{list, body, c.staticCost - before}, err
}

// forEachItem calls visit with each item and the body's value and error for it, until visit returns false.
func (l comprehension) forEachItem(e *Env, visit func(item, body value.Value, err error) bool) error {
	list, err := l.list.eval(e)
	if err != nil {
		return err
	}
	slot := len(e.locals)
	for _, item := range list.Items {
		if err = e.chargeSteps(l.iterationCost); err != nil {
			break
		}
		e.locals = append(e.locals[:slot], item)
		if body, bodyErr := l.body.eval(e); !visit(item, body, bodyErr) {
			break
		}
	}
	e.locals = e.locals[:slot]
	return err
}

// newQuantifierCompiler returns the compiler of `exists` (true) or `all` (false), which absorb errors as `or` and `and` do.
func newQuantifierCompiler(shortCircuitValue bool) compileFunc {
	return func(c *compiler, args []ast.Expr) (term, error) {
		l, err := c.compileComprehension(args, boolType)
		return term{boolType, func(e *Env) (value.Value, error) {
			var isDecided bool
			var bodyErr error
			err := l.forEachItem(e, func(_, body value.Value, err error) bool {
				isDecided, bodyErr = err == nil && body.Bool == shortCircuitValue, cmp.Or(bodyErr, err)
				return !isDecided
			})
			if isDecided {
				return value.Value{Bool: shortCircuitValue}, nil
			}
			return value.Value{Bool: !shortCircuitValue}, cmp.Or(err, bodyErr)
		}}, err
	}
}

// newCollectTerm returns the list of the body's values if isMap is set, and otherwise of the items for which the body is true.
func (l comprehension) newCollectTerm(t *value.Type, isMap bool) term {
	return term{t, func(e *Env) (value.Value, error) {
		var items []value.Value
		var bodyErr error
		err := l.forEachItem(e, func(item, body value.Value, err error) bool {
			bodyErr = err
			if isMap {
				items = append(items, body)
			} else if body.Bool {
				items = append(items, item)
			}
			return bodyErr == nil
		})
		return value.Value{Items: items}, cmp.Or(err, bodyErr)
	}}
}

func (c *compiler) compileFilter(args []ast.Expr) (term, error) {
	l, err := c.compileComprehension(args, boolType)
	return l.newCollectTerm(l.list.typ, false), err
}

func (c *compiler) compileMap(args []ast.Expr) (term, error) {
	l, err := c.compileComprehension([]ast.Expr{args[0], args[1], args[len(args)-1]}, nil)
	if err == nil && len(args) == 4 {
		l.list, err = c.compileFilter(args[:3])
	}
	return l.newCollectTerm(newListType(l.body.typ), true), err
}

func (c *compiler) compileExistsOne(args []ast.Expr) (term, error) {
	matches, err := c.compileFilter(args)
	return newUnaryTerm(boolType, matches, func(_ *Env, v value.Value) (value.Value, error) {
		return value.Value{Bool: len(v.Items) == 1}, nil
	}), err
}
