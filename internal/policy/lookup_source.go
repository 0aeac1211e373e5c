package policy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/condition"
)

// lookupSource is a From cell of the form `lookup agent.skill(name: expression, …).member`.
type lookupSource struct {
	agent, skill string
	// arguments is sorted by folded name, so that their order does not distinguish two calls.
	arguments []lookupArgument
	// path selects a member of the result. It is empty for the whole result.
	path []string
}

type lookupArgument struct {
	name   string
	syntax *condition.Syntax
}

const lookupSyntaxFix = "write it like `lookup orders.get_order(order: order).amount`"

var lookupPattern = regexp.MustCompile(`^([^\s.()]+)\.([^\s()]+)\s*\((.*)\)((?:\.[^\s.(),]+)*)$`)

// parseLookupSource is the entry of factSourceParsers for lookups.
func parseLookupSource(cell string) (factSource, error) {
	call, isLookup := keyword.Lookup.CutPrefix(cell)
	if !isLookup {
		return nil, nil
	}
	match := lookupPattern.FindStringSubmatch(source.NormalizeQuotes(strings.Trim(call, "`")))
	if match == nil {
		return nil, source.NewDiagnostic(lookupSyntaxFix, "the lookup %s cannot be read", source.QuoteText(call))
	}
	parsed := &lookupSource{agent: match[1], skill: match[2], path: strings.Split(match[4], ".")[1:]}
	for _, text := range splitArguments(match[3]) {
		name, expression, hasName := strings.Cut(text, ":")
		name = strings.TrimSpace(name)
		if !hasName || name == "" || strings.TrimSpace(expression) == "" {
			return nil, source.NewDiagnostic(lookupSyntaxFix, "the argument %s needs a name, a colon and a value", source.QuoteText(strings.TrimSpace(text)))
		}
		if parsed.hasArgument(name) {
			return nil, source.NewDiagnostic("keep one of them", "the argument %s is given twice", source.QuoteText(name))
		}
		syntax, err := condition.Parse(expression)
		if err != nil {
			return nil, err
		}
		parsed.arguments = append(parsed.arguments, lookupArgument{name, syntax})
	}
	slices.SortFunc(parsed.arguments, func(a, b lookupArgument) int {
		return strings.Compare(keyword.FoldCase(a.name), keyword.FoldCase(b.name))
	})
	return parsed, nil
}

// splitArguments splits text at the commas outside quotes and brackets.
func splitArguments(text string) (parts []string) {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	var quote byte
	start, depth := 0, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			quote = chooseIf(c == quote, 0, quote)
		case c == '"' || c == '\'':
			quote = c
		case strings.IndexByte("([{", c) >= 0:
			depth++
		case strings.IndexByte(")]}", c) >= 0:
			depth--
		case c == ',' && depth == 0:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}

func (l *lookupSource) hasArgument(name string) bool {
	return slices.ContainsFunc(l.arguments, func(a lookupArgument) bool { return keyword.FoldCase(a.name) == keyword.FoldCase(name) })
}

// String implements factSource.
func (l *lookupSource) String() string {
	arguments := make([]string, len(l.arguments))
	for i, argument := range l.arguments {
		arguments[i] = keyword.FoldCase(argument.name) + ": " + argument.syntax.CanonicalText()
	}
	return keyword.Lookup.English + " " + joinFoldedPath([]string{l.agent, l.skill}) + "(" + strings.Join(arguments, ", ") + ")." + joinFoldedPath(l.path)
}

// compileSource compiles the arguments. linkLookups checks them against the other agent's policy, once that is compiled.
func (l *lookupSource) compileSource(e *fieldEntry) (factResolver, error) {
	agent, err := e.scope.org.RequireAgent(l.agent)
	if err != nil {
		return nil, err
	}
	resolver := &lookupResolver{source: l, agent: agent, skill: l.skill}
	for _, argument := range l.arguments {
		expr, err := argument.syntax.Compile(e.scope.newConditionScope(e.row.skills), nil)
		if err != nil {
			return nil, err
		}
		if reads := expr.Dependencies; reads.Result || reads.Now || reads.Totals {
			return nil, source.NewDiagnostic("use request fields, literals, `requester` or other verified fields",
				"the argument %s cannot read the result, the time or a total", source.QuoteText(argument.name))
		}
		resolver.arguments = append(resolver.arguments, boundArgument{name: argument.name, expr: expr})
		e.field.Inputs = append(e.field.Inputs, expr.Dependencies.ListFields()...)
	}
	e.field.IsLookedUp = true
	e.scope.lookups = append(e.scope.lookups, e)
	return resolver, nil
}
