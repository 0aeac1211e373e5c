package condition_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/value"
)

// TestEvalMatchesCEL evaluates generated expressions on generated inputs with this package and with
// cel-go's interpreter. Both must accept each expression, and give the same value or both give an error.
//
// The common subset is what grammar generates:
//   - &&, ||, ! and ?:, including the absorption of errors (division by zero, an index or key that
//     does not exist, an absent field);
//   - comparison of integers, text, timestamps and durations, and equality of booleans and lists;
//   - integer +, -, *, % and negation, and division inside int();
//   - size, contains, startsWith, endsWith, matches, + and string() on text;
//   - list literals, +, in, indexing, size, and the macros all, exists, exists_one, filter, map and has;
//   - indexing of a map literal, and `in` on one;
//   - timestamp(), duration(), their sums and differences, and the getters of a timestamp.
//
// These differences are deliberate, so the grammar avoids them:
//   - Every number is an exact decimal. 7 / 2 is 3.5, int64 does not overflow, and 1 + 1.5 is valid.
//   - Text is compared in Unicode normal form C, and names ignore letter case.
//   - A text literal takes the type of the other operand, and `[]` without one is a list of text.
//   - The arguments of timestamp, duration and matches, and a getter's timezone, are literals that are checked at
//     compile time. A duration literal cannot be negative, and a timezone is a name, not an offset.
//   - A getter takes no duration, and needs a timezone unless the organisation's is UTC.
//   - A map is only a literal that is indexed or searched. `in` evaluates only its keys, and of two equal keys the first is used.
//   - Booleans have no order. There is no null, uint, bytes, dyn, type or getMilliseconds, and int() takes no text.
//   - Evaluation has a cost limit, whose error no operator absorbs.
func TestEvalMatchesCEL(t *testing.T) {
	t.Parallel()
	const expressionCount, inputCount, maxDepth = 1000, 8, 4
	random := rand.New(rand.NewPCG(1, 2))
	scope, celEnv := newScope(), newCELEnv(t)
	generator := expressionGenerator{random: random, usedTemplates: map[string]bool{}}
	inputs := make([]map[string]any, inputCount)
	for i := range inputs {
		inputs[i] = generateInput(random)
	}
	resultCounts := map[string]int{}
	for i := range expressionCount {
		text := generator.generateExpression(rootTypes[i%len(rootTypes)], 1+random.IntN(maxDepth), nil)
		expr, program := compileExpr(t, text, scope), compileCELProgram(t, text, celEnv)
		for _, input := range inputs {
			actual, expected := evaluateExpr(expr, input), evaluateCELProgram(program, input)
			if actual != expected {
				t.Fatalf("%s\nwith input %v\n= %s, but cel-go gives %s", text, input, actual, expected)
			}
			resultCounts[expected]++
		}
	}

	// These checks fail if a change to the generator makes the comparison vacuous.
	for _, result := range []string{"true", "false", errorResult} {
		if share := float64(resultCounts[result]) / (expressionCount * inputCount); share < 0.1 || share > 0.4 {
			t.Errorf("%.2f of the results are %s, expected 0.1 to 0.4", share, result)
		}
	}
	for _, rule := range grammar {
		for _, template := range rule.templates {
			if !generator.usedTemplates[template] {
				t.Errorf("the template %s was never generated", template)
			}
		}
	}
}

// errorResult is the formatted result of any evaluation error. The two evaluators word their errors differently.
const errorResult = "error"

// variables declares each input for both evaluators. Its index is condition.Field.Index.
var variables = []struct {
	name      string
	fieldType *value.Type
	celType   *cel.Type
}{
	{"flag", &value.Type{Kind: value.Bool}, cel.BoolType},
	{"m", integerType, cel.IntType},
	{"n", integerType, cel.IntType},
	{"optional", integerType, cel.IntType},
	{"title", textType, cel.StringType},
	{"label", textType, cel.StringType},
	{"numbers", &value.Type{Kind: value.List, Elem: integerType}, cel.ListType(cel.IntType)},
	{"tags", &value.Type{Kind: value.List, Elem: textType}, cel.ListType(cel.StringType)},
	{"start", &value.Type{Kind: value.Time}, cel.TimestampType},
	{"finish", &value.Type{Kind: value.Time}, cel.TimestampType},
	{"period", &value.Type{Kind: value.Duration}, cel.DurationType},
	{"record", newRecordType(), cel.MapType(cel.StringType, cel.IntType)},
}

var (
	integerType = &value.Type{Kind: value.Number, IsInteger: true, IsSigned: true}
	textType    = &value.Type{Kind: value.Text}
)

func newRecordType() *value.Type {
	recordType := &value.Type{Kind: value.Object}
	recordType.AddMember(&value.Member{Name: "quantity", Type: integerType, Optional: true})
	return recordType
}

// generateInput returns a value for each of variables, but omits `optional` and `record.quantity` half of the time.
func generateInput(random *rand.Rand) map[string]any {
	generateInt := func() int64 { return random.Int64N(11) - 4 }
	generateText := func() string {
		return chooseItem(random, []string{"", "a", "ab", "ba", "B", "çağrı", "😀a", "\uffee", "3"})
	}
	// These are at most two hours before a new year, a leap day, a change of daylight saving time and the Unix epoch.
	generateTime := func() time.Time {
		start := chooseItem(random, []int64{1_798_754_400, 1_835_388_000, 1_805_000_400, -7200})
		return time.Unix(start+random.Int64N(4*3600), random.Int64N(2)*250_000_000).UTC()
	}
	numbers, tags, record := []int64{}, []string{}, map[string]int64{}
	for range random.IntN(5) {
		numbers, tags = append(numbers, generateInt()), append(tags, generateText())
	}
	input := map[string]any{
		"flag": random.IntN(2) == 0, "m": generateInt(), "n": generateInt(), "title": generateText(), "label": generateText(),
		"numbers": numbers, "tags": tags, "start": generateTime(), "finish": generateTime(), "record": record,
		"period": time.Duration(random.Int64N(200_000)) * 1500 * time.Millisecond,
	}
	if random.IntN(2) == 0 {
		input["optional"] = generateInt()
	}
	if random.IntN(2) == 0 {
		record["quantity"] = generateInt()
	}
	return input
}

func newScope() *condition.Scope {
	return &condition.Scope{
		Hierarchy: &org.Hierarchy{Location: time.UTC},
		LookupField: func(name string) (*condition.Field, error) {
			for i, variable := range variables {
				if variable.name == name {
					return &condition.Field{Name: name, Type: variable.fieldType, Index: i}, nil
				}
			}
			return nil, fmt.Errorf("unknown field %q", name)
		},
	}
}

func compileExpr(t *testing.T, text string, scope *condition.Scope) *condition.Expr {
	t.Helper()
	syntax, err := condition.Parse(text)
	if err != nil {
		t.Fatalf("Parse(%s): %v", text, err)
	}
	expr, err := syntax.Compile(scope, nil)
	if err != nil {
		t.Fatalf("Compile(%s): %v", text, err)
	}
	return expr
}

// evaluateExpr returns the value of expr in the format of evaluateCELProgram.
func evaluateExpr(expr *condition.Expr, input map[string]any) string {
	var env condition.Env
	for _, variable := range variables {
		env.Request = append(env.Request, convertToValue(input[variable.name]))
	}
	result, err := expr.Eval(&env)
	if err != nil {
		return errorResult
	}
	return formatValue(result, expr.Type)
}

func convertToValue(input any) (result value.Value) {
	switch input := input.(type) {
	case nil:
		result.State = value.Absent
	case bool:
		result.Bool = input
	case int64:
		result = value.NewInt(int(input))
	case string:
		result = value.NewText(input)
	case time.Time:
		result = value.NewTime(input)
	case time.Duration:
		result = value.NewDuration(input)
	case []int64:
		for _, item := range input {
			result.Items = append(result.Items, convertToValue(item))
		}
	case []string:
		for _, item := range input {
			result.Items = append(result.Items, convertToValue(item))
		}
	case map[string]int64:
		result.Items = []value.Value{{State: value.Absent}}
		if quantity, isPresent := input["quantity"]; isPresent {
			result.Items[0] = convertToValue(quantity)
		}
	}
	return result
}

func formatValue(v value.Value, t *value.Type) string {
	switch t.Kind {
	case value.Bool:
		return strconv.FormatBool(v.Bool)
	case value.Text:
		return strconv.Quote(v.Text)
	case value.Time:
		instant, _ := v.ToTime(t.Kind, time.UTC)
		return instant.String()
	case value.Duration:
		duration, _ := v.ToDuration()
		return duration.String()
	case value.List:
		items := make([]string, len(v.Items))
		for i, item := range v.Items {
			items[i] = formatValue(item, t.Elem)
		}
		return fmt.Sprint(items)
	}
	return v.Number.Text('f')
}

func newCELEnv(t *testing.T) *cel.Env {
	t.Helper()
	var options []cel.EnvOption
	for _, variable := range variables {
		options = append(options, cel.Variable(variable.name, variable.celType))
	}
	env, err := cel.NewEnv(options...)
	if err != nil {
		t.Fatal(err)
	}
	return env
}

func compileCELProgram(t *testing.T, text string, env *cel.Env) cel.Program {
	t.Helper()
	checked, issues := env.Compile(text)
	if issues.Err() != nil {
		t.Fatalf("cel-go rejects %s: %v", text, issues.Err())
	}
	program, err := env.Program(checked)
	if err != nil {
		t.Fatalf("cel-go cannot plan %s: %v", text, err)
	}
	return program
}

func evaluateCELProgram(program cel.Program, input map[string]any) string {
	result, _, err := program.Eval(input)
	if err != nil {
		return errorResult
	}
	return formatCELValue(result)
}

func formatCELValue(v ref.Val) string {
	if list, isList := v.(traits.Lister); isList {
		var items []string
		for iterator := list.Iterator(); iterator.HasNext().Value() == true; {
			items = append(items, formatCELValue(iterator.Next()))
		}
		return fmt.Sprint(items)
	}
	switch native := v.Value().(type) {
	case string:
		return strconv.Quote(native)
	case time.Time:
		return native.UTC().String()
	default:
		return fmt.Sprint(native)
	}
}
