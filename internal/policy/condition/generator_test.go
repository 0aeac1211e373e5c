package condition_test

import (
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// grammarRule lists the expressions of one type.
type grammarRule struct {
	leaves []string
	// In templates, <type> is an operand of that type, and <type x:itemType> is one that can also read the
	// loop variable x. A name from terminals, such as <ordering>, is one of its entries.
	templates []string
}

// grammar generates only expressions that are valid in both languages. One factor of a product is a small literal, so no int64 overflows.
var grammar = map[string]grammarRule{
	"bool": {
		leaves: []string{"true", "false", "flag", "has(record.quantity)", "optional > 0", "record.quantity < 3"},
		templates: []string{
			"<bool> && <bool>", "<bool> || <bool>", "<bool> && <bool> || <bool> && <bool>", "!<bool>", "<bool> ? <bool> : <bool>",
			"<bool> <equality> <bool>", "<ints> <equality> <ints>", "<texts> <equality> <texts>", "<ints> == []",
			"<int> <comparison> <int>", "<text> <comparison> <text>", "<time> <comparison> <time>", "<duration> <comparison> <duration>",
			"<text>.contains(<text>)", "<text>.startsWith(<text>)", "<text>.endsWith(<text>)", "<text>.matches(<pattern>)",
			"<int> in <ints>", "<text> in <texts>", "<time> in [<time>, <time>]", `<text> in {"a": 1, "ab": 2}`,
			"<ints>.<quantifier>(x, <bool x:int>)", "<ints>.<quantifier>(y, <bool y:int>)", "<texts>.<quantifier>(x, <bool x:text>)",
		},
	},
	"int": {
		leaves: []string{"0", "1", "2", "7", "-3", "m", "n", "m", "n", "optional"},
		templates: []string{
			"<int> + <int>", "<int> - <int>", "<int> * <factor>", "<int> - <int> * <factor> + <int> % <factor>", "int(<int> / <int>)", "<int> % <int>", "-<int>",
			"<bool> ? <int> : <int>", "size(<text>)", "<text>.size()", "size(<ints>)", "size(<texts>)", "<ints>[<int>]", "<ints>[0]",
			`{"a": <int>, "": <int>, "ab": <int>}[<text>]`, "<time>.<getter>()", "<time>.<getter>(<timezone>)",
		},
	},
	"text": {
		leaves:    []string{`""`, `"a"`, `'ab'`, `"ğ"`, `"\u00e7a"`, `r"\d"`, `"😀"`, "title", "label", "title"},
		templates: []string{"<text> + <text>", "string(<int>)", "string(<text>)", "<bool> ? <text> : <text>", "<texts>[0]", "{0: <text>, 1: <text>}[<int>]"},
	},
	"ints": {
		leaves: []string{"numbers", "numbers", "[1, 0, 2]"},
		templates: []string{
			"[<int>]", "[<int>, <int>, <int>]", "<ints> + <ints>", "<bool> ? <ints> : <ints>", "<ints>.filter(x, <bool x:int>)",
			"<ints>.map(y, <int y:int>)", "<ints>.map(x, <bool x:int>, <int x:int>)", "<texts>.map(x, <int x:text>)", "[<ints>, <ints>][<int>]",
		},
	},
	"texts": {
		leaves:    []string{"tags", "tags", `["a", "ab"]`},
		templates: []string{"[<text>, <text>]", "<texts> + <texts>", "<texts>.filter(y, <bool y:text>)", "<ints>.map(x, <text x:int>)"},
	},
	"time": {
		leaves:    []string{"start", "finish", `timestamp("2027-01-01T00:00:00Z")`, `timestamp("2028-02-29T23:59:59.5+03:00")`},
		templates: []string{"<time> + <duration>", "<duration> + <time>", "<time> - <duration>", "<bool> ? <time> : <time>"},
	},
	"duration": {
		leaves:    []string{"period", `duration("0s")`, `duration("1h30m")`, `duration("24h")`, `duration("1.5s")`, `duration("250ms")`},
		templates: []string{"<duration> + <duration>", "<duration> - <duration>", "<time> - <time>", "<bool> ? <duration> : <duration>"},
	},
}

var terminals = map[string][]string{
	"equality":   {"==", "!="},
	"comparison": {"==", "!=", "<", "<=", ">", ">="},
	"quantifier": {"all", "exists", "exists_one"},
	"factor":     {"0", "2", "-3", "10"},
	"pattern":    {`"^a"`, `"a$"`, `"^.$"`, `r"^-?\d+$"`, `"(?i)b|Ç"`},
	"timezone":   {`"UTC"`, `"Europe/Istanbul"`, `"America/New_York"`, `"Asia/Kathmandu"`},
	"getter":     strings.Fields("getFullYear getMonth getDate getDayOfMonth getDayOfYear getDayOfWeek getHours getMinutes getSeconds"),
}

// rootTypes gives the types of whole expressions. Half are bool, like the When cell of a rule.
var rootTypes = strings.Fields("bool bool bool bool bool bool bool bool int int int text ints texts time duration")

var placeholderPattern = regexp.MustCompile(`<(\w+)(?: (\w):(\w+))?>`)

type expressionGenerator struct {
	random        *rand.Rand
	usedTemplates map[string]bool
}

// generateExpression returns an expression of typeName with at most depth levels of templates.
// loopVariables maps the name of each variable in scope to its type.
func (g expressionGenerator) generateExpression(typeName string, depth int, loopVariables map[string]string) string {
	rule := grammar[typeName]
	if depth == 0 {
		for _, name := range slices.Sorted(maps.Keys(loopVariables)) {
			if loopVariables[name] == typeName && g.random.IntN(2) == 0 {
				return name
			}
		}
		return chooseItem(g.random, rule.leaves)
	}
	template := chooseItem(g.random, rule.templates)
	g.usedTemplates[template] = true
	return placeholderPattern.ReplaceAllStringFunc(template, func(placeholder string) string {
		match := placeholderPattern.FindStringSubmatch(placeholder)
		symbol, variableName, variableType := match[1], match[2], match[3]
		if choices, isTerminal := terminals[symbol]; isTerminal {
			return chooseItem(g.random, choices)
		}
		innerVariables := map[string]string{}
		maps.Copy(innerVariables, loopVariables)
		if variableName != "" {
			innerVariables[variableName] = variableType
		}
		operandDepth := max(g.random.IntN(depth), g.random.IntN(depth))
		return "(" + g.generateExpression(symbol, operandDepth, innerVariables) + ")"
	})
}

func chooseItem[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }
