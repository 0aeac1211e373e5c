package policy

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
)

var (
	leafExpressions = strings.Fields(`n x price fee text ok day at span who kind tags items maybe ölçü debt out now today requester urgency depth
		i i.cost i.note items.cost 0 2.5 3USD 2d true "" "small" "bob" "high" "2027-01-01" [] {}`)
	// Each # in a template is replaced by an expression.
	expressionTemplates = strings.Split(`#+#;#-#;#*#;#/#;#%#;-#;#==#;#<#;# in #;not #;# and #;# or #;ok?#:#;[#];[#, #];#[#];{#:#}[#];#.cost;`+
		`#.exists(i, #);#.map(i, #);#.filter(i, #);size(#);sum(#);max(#);min(#, #);given(#);int(#);string(#);like(#, #);timestamp(#);`+
		`total(#, today);count(ever, #);during(#, "Mon");#.getHours("UTC");has_role(#, "admin");#.matches("a")`, ";")
)

func generateExpression(random *rand.Rand, depth int) string {
	if depth == 0 || random.IntN(3) == 0 {
		return leafExpressions[random.IntN(len(leafExpressions))]
	}
	parts := strings.Split(expressionTemplates[random.IntN(len(expressionTemplates))], "#")
	for i := range len(parts) - 1 {
		parts[i] += "(" + generateExpression(random, depth-1) + ")"
	}
	return strings.Join(parts, "")
}

// Every expression that passes the type check must evaluate to an error, or to a value that equals itself.
func TestCompiledRandomConditionsAreReflexive(t *testing.T) {
	t.Parallel()
	random, compiledCount := rand.New(rand.NewPCG(5, 6)), 0
	for range 2 {
		var rules []string
		for i := range expect.ScaleCount(900) {
			rules = append(rules, fmt.Sprintf("R%d | do | `(%s) != (%[2]s)` | deny", i, generateExpression(random, 3)))
		}
		fixture := policyFixture{fields: allTypeFields, rules: strings.Join(rules, "\n")}
		_, err := Compile(fixture.buildFiles())
		problems, _ := errors.AsType[Problems](err)
		rejected := map[string]bool{}
		for _, p := range problems {
			rejected[strings.Fields(p.Text)[1]] = true
		}
		rules = slices.DeleteFunc(rules, func(rule string) bool { return rejected[strings.Fields(rule)[0]] })
		fixture.rules, compiledCount = strings.Join(rules, "\n"), compiledCount+len(rules)
		o, totals := fixture.mustLoad(t), NewTotals()
		totals.SetOrganisation(o)
		for _, input := range []string{`{}`, `{"items":[],"tags":[],"n":0,"maybe":1e37,"ok":true}`, `{"n":"","items":[{}],"tags":[1],"day":5}`} {
			r := newRequest(input)
			totals.Add(r, EntryOpen)
			before := o.Explain(r, totals).Reason
			after := o.EvaluateResult(Result{Request: r, Value: jsontext.Value(`{"out":"a"}`), Now: mondayNoon}, totals).Reason
			if before.Code == "rule" || after.Code == "rule" {
				t.Errorf("a value differs from itself: %v %v", before, after)
			}
		}
	}
	expect.Equal(t, "more than 2 in 9 conditions compile", compiledCount > expect.ScaleCount(400), true)
}
