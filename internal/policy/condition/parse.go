// Package condition compiles and evaluates When cells and computed fields. The language is CEL, extended with
// keyword operators, Unicode identifiers, exact decimals, money and duration literals.
//
// Parse translates the text to plain CEL and runs cel-go's parser. Syntax.Compile type-checks the tree and builds
// closures. It does not use cel-go's checker or interpreter, because every number is a decimal, a string literal takes
// the type of the other operand, and the cost limit counts steps, so that a verdict does not depend on machine speed.
// TestEvalMatchesCEL compares the two evaluators and lists their differences.
package condition

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/parser"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
)

// Limits on a condition's text.
const (
	maxConditionBytes = 8 << 10
	maxNesting        = 32
)

// Syntax is a parsed condition. It can be compiled for several skills.
type Syntax struct {
	text   string
	tokens []token
	root   ast.Expr
}

var getCELParser = sync.OnceValues(func() (*parser.Parser, error) {
	return parser.NewParser(parser.EnablePrattParser(true), parser.ErrorReportingLimit(1))
})

// Parse parses a condition. It does not resolve names or check types.
func Parse(text string) (*Syntax, error) {
	if len(text) > maxConditionBytes {
		return nil, source.NewDiagnostic(tooLongFix, "a condition can be at most %d KiB long", maxConditionBytes>>10)
	}
	s := &Syntax{text: source.NormalizeQuotes(text)}
	var err error
	if s.tokens, err = tokenize(s.text); err != nil {
		return nil, err
	}
	if len(s.tokens) == 0 {
		return nil, source.NewDiagnostic("write a condition, or `always`", "the condition is empty")
	}
	cel, columns, err := s.translateToCEL()
	if err != nil {
		return nil, err
	}
	p, err := getCELParser()
	if err != nil {
		return nil, err
	}
	tree, failures := p.Parse(common.NewTextSource(cel))
	if all := failures.GetErrors(); len(all) > 0 {
		return nil, s.diagnoseSyntaxError(all[0], columns)
	}
	s.root = tree.Expr()
	s.negateNotIn(tree, columns)
	return s, nil
}

// negateNotIn replaces each `a in b` of tree that was written `a not in b` with `!(a in b)`. columns is from translateToCEL.
func (s *Syntax) negateNotIn(tree *ast.AST, columns []int) {
	factory := ast.NewExprFactory()
	ast.PostOrderVisit(s.root, ast.NewExprVisitor(func(e ast.Expr) {
		if e.AsCall().FunctionName() != operators.In {
			return
		}
		index, found := slices.BinarySearch(columns, tree.SourceInfo().GetStartLocation(e.ID()).Column())
		if found && s.tokens[index].text == notInOperator {
			e.SetKindCase(factory.NewCall(e.ID(), operators.LogicalNot, factory.NewCall(e.ID(), operators.In, e.AsCall().Args()...)))
		}
	}))
}

var (
	closingBrackets = []string{")", "]", "}"}
	notTerminators  = append([]string{"&&", "||", "?", ":", ","}, closingBrackets...)
)

// translateToCEL returns plain CEL in which the name or literal at token index i is the identifier _i. `not` extends to
// the next entry of notTerminators. columns[i] is the start of token i in the output, in runes.
func (s *Syntax) translateToCEL() (cel string, columns []int, err error) {
	var out strings.Builder
	column := 0
	openNotCounts := []int{0} // How many are open at each depth of brackets.
	for i, t := range s.tokens {
		text, top := t.text, len(openNotCounts)-1
		switch {
		case t.kind != symbolToken:
			text = "_" + strconv.Itoa(i)
		case text == notInOperator:
			text = "in" // negateNotIn adds the negation.
		case text == "not":
			text = "!("
			openNotCounts[top]++
		case text == "(" || text == "[" || text == "{":
			openNotCounts = append(openNotCounts, 0)
		case slices.Contains(notTerminators, text):
			text = strings.Repeat(")", openNotCounts[top]) + text
			openNotCounts[top] = 0
			if slices.Contains(closingBrackets, t.text) {
				openNotCounts = openNotCounts[:top]
			}
		}
		if len(openNotCounts) == 0 {
			return "", nil, source.NewDiagnostic("remove it, or add the opening one", "%s closes nothing", source.QuoteText(t.text))
		}
		if len(openNotCounts)+openNotCounts[len(openNotCounts)-1] > maxNesting {
			return "", nil, source.NewDiagnostic("use a computed field for a part of it", "the condition is nested more than %d levels deep", maxNesting)
		}
		columns = append(columns, column)
		column += utf8.RuneCountInString(text) + 1
		out.WriteString(text + " ")
	}
	if len(openNotCounts) > 1 {
		return "", nil, source.NewDiagnostic("add the closing bracket", "a bracket is never closed")
	}
	return out.String() + strings.Repeat(")", openNotCounts[0]), append(columns, column), nil
}

func (s *Syntax) diagnoseSyntaxError(failure *common.Error, columns []int) error {
	if !strings.HasPrefix(failure.Message, "Syntax error") {
		return source.NewDiagnostic("simplify it, and write a backslash in quoted text as \\\\", "the condition cannot be read: %s", failure.Message)
	}
	for i, t := range s.tokens {
		if failure.Location.Column() >= columns[i+1] {
			continue
		}
		if err := s.diagnoseToken(i); err != nil {
			return err
		}
		fix := "look for a missing `and`, `or`, comparison or quote"
		if t.text == "not" {
			fix = "put `not` first, as in `not x == 1`, or write `x not in [1, 2]`"
		}
		return source.NewDiagnostic(fix, "the condition cannot be read at %s", source.QuoteText(s.text[t.start:]))
	}
	return source.NewDiagnostic("complete it", "the condition ends too early")
}

// parseTokenIndex returns the token index in an identifier that translateToCEL generated.
func parseTokenIndex(alias string) int {
	i, _ := strconv.Atoi(strings.TrimPrefix(alias, "_"))
	return i
}

func (s *Syntax) getToken(alias string) token { return s.tokens[parseTokenIndex(alias)] }

// getIdentifierName returns the source name of e, or "" if e is not a name.
func (s *Syntax) getIdentifierName(e ast.Expr) string {
	if e.Kind() == ast.IdentKind && strings.HasPrefix(e.AsIdent(), "_") && s.getToken(e.AsIdent()).kind == nameToken {
		return s.getToken(e.AsIdent()).text
	}
	return ""
}

// getCallText returns the source text of a function call.
func (s *Syntax) getCallText(call ast.CallExpr) string {
	first, depth := parseTokenIndex(call.FunctionName()), 0
	for _, t := range s.tokens[first+1:] {
		switch t.text {
		case "(":
			depth++
		case ")":
			depth--
		}
		if depth == 0 {
			return s.text[s.tokens[first].start:t.end]
		}
	}
	return s.text
}

// asStringLiteral returns the value of e if it is a string literal.
func asStringLiteral(e ast.Expr) (string, bool) {
	text, ok := e.AsLiteral().(types.String)
	return string(text), ok
}

// CanonicalText returns the condition with normalised spacing, letter case and operator spelling.
func (s *Syntax) CanonicalText() string { return formatCanonicalTokens(s.tokens) }

func formatCanonicalTokens(tokens []token) string {
	words := make([]string, len(tokens))
	for i, t := range tokens {
		switch {
		case t.kind == nameToken:
			words[i] = keyword.FoldCase(t.text)
		case t.span.unit != nil:
			words[i] = t.span.String()
		case t.typ == boolType:
			words[i] = strconv.FormatBool(t.value.Bool)
		case t.kind == literalToken:
			words[i] = formatGroupKeyPart(t.value, t.typ) + " " + t.typ.String()
		default:
			words[i] = t.text
		}
	}
	return strings.Join(words, " ")
}
