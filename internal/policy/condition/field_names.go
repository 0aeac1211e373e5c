package condition

import (
	"regexp"
	"strconv"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
)

var fieldNamePattern = regexp.MustCompile(`^[\pL\p{Nd}_$@-][\pL\pM\p{Nd}_$@:\[\]-]{0,63}$`)

// CheckFieldName returns a diagnostic if text cannot name a field. The name of a computed field must also be an
// identifier that is not reserved, since conditions cannot qualify it.
func CheckFieldName(text string, isComputed bool) error {
	switch {
	case !fieldNamePattern.MatchString(text):
		return source.NewDiagnostic("use up to 64 letters, digits and _ - $ @ : [ ]", "%s cannot name a field", source.QuoteText(text))
	case !isComputed:
	case namePattern.FindString(text) != text:
		return source.NewDiagnostic("use letters, digits and _, and start with a letter", "%s cannot name a computed field", source.QuoteText(text))
	case keyword.Find(text, reservedWords...) != nil || keyword.FoldCase(text) == "null":
		return source.NewDiagnostic("choose another name", "%s is an operator or a literal, so it cannot name a computed field", source.QuoteText(text))
	case keyword.Find(text, Variables...) != nil:
		return source.NewDiagnostic("choose another name", "%s is a built-in variable, so it cannot name a computed field", source.QuoteText(text))
	}
	return nil
}

// FormatRequestField returns the expression that reads the request field name.
func FormatRequestField(name string) string {
	switch {
	case namePattern.FindString(name) != name:
		return "request[" + strconv.Quote(name) + "]"
	case CheckFieldName(name, true) != nil:
		return "request." + name
	}
	return name
}

// checkUnambiguous returns a diagnostic if name, which is a built-in variable or a literal, also names a field.
func (c *compiler) checkUnambiguous(name string) error {
	if c.FindField == nil || c.FindField(name) == nil {
		return nil
	}
	return source.NewDiagnostic("write `request."+name+"` or `result."+name+"` for the field, or the other language's spelling for the built-in",
		"%s is both a field and a built-in name", source.QuoteText(name))
}

// splitMemberAccess returns the operand and the member's name of `operand.name` or `operand["name"]`.
func (c *compiler) splitMemberAccess(e ast.Expr) (operand ast.Expr, name string, ok bool) {
	if e.Kind() == ast.SelectKind {
		return e.AsSelect().Operand(), c.syntax.getToken(e.AsSelect().FieldName()).text, true
	}
	if e.Kind() != ast.CallKind || e.AsCall().FunctionName() != operators.Index || e.AsCall().Args()[0].Kind() == ast.MapKind {
		return nil, "", false
	}
	name, ok = asStringLiteral(e.AsCall().Args()[1])
	return e.AsCall().Args()[0], name, ok
}

// findQualifier returns keyword.Request or keyword.Result if operand is that word, and no object or loop variable has its name.
func (c *compiler) findQualifier(operand ast.Expr) *keyword.Word {
	name := c.syntax.getIdentifierName(operand)
	word := keyword.Find(name, keyword.Request, keyword.Result)
	if word == nil || c.FindField == nil {
		return nil
	}
	for _, local := range c.locals {
		if local.name == keyword.FoldCase(name) {
			return nil
		}
	}
	if t := c.FindField(name); t != nil && t.LeafType().Kind == value.Object {
		return nil
	}
	return word
}

// compileQualifiedField compiles `request.name` or `result.name`.
func (c *compiler) compileQualifiedField(qualifier *keyword.Word, name string) (t term, label string, err error) {
	origin := FromRequest
	if qualifier == keyword.Result {
		origin = FromResult
	}
	f, err := c.LookupFieldFrom(origin, name)
	if err != nil {
		return term{}, "", err
	}
	t, label = c.compileField(f), qualifier.English+"."+f.Name
	c.addProbe(label, t)
	return t, label, nil
}
