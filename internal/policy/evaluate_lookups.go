package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/internal/protocol/rawjson"
	"github.com/devir-dev/devir/schemas"
)

// The lookup_timeout and the fact_max_age of a policy that sets none, and the lowest fact_max_age.
const (
	defaultLookupTimeout = 30 * time.Second
	defaultFactMaxAge    = 5 * time.Minute
	minFactMaxAge        = time.Second
)

// LookupCall is a request that must be made before a verdict can be given.
type LookupCall struct {
	// Key is equal for identical calls.
	Key       string
	To, Skill string
	Input     jsontext.Value
}

// LookupResult is the outcome of a LookupCall.
type LookupResult struct {
	Delegation string
	Time       time.Time
	// Value is the released result, and Currencies its Evaluation.Currencies. If there is none, Failure says why.
	Value      jsontext.Value
	Currencies map[string]string
	Failure    string
}

// lookupResolver is a lookupSource, compiled for one skill.
type lookupResolver struct {
	source       *lookupSource
	agent, skill string
	// arguments is indexed like source.arguments.
	arguments []boundArgument
}

type boundArgument struct {
	name string
	expr *condition.Expr
	// isOptional is set if the call can be made without the argument.
	isOptional bool
}

func (l *lookupResolver) formatTarget() string { return l.agent + "." + l.skill }

// resolveFact takes the fact from the previous verdict or from Request.LookupResults, or else adds its call to ev.Lookups.
func (l *lookupResolver) resolveFact(ev *evaluator, f *factField) (fact schemas.Fact, isPending bool) {
	fact = schemas.Fact{Kind: schemas.FactLookup, Source: l.formatTarget()}
	input, failure := l.encodeInput(ev)
	if input == nil {
		fact.Failure = failure
		return fact, false
	}
	call := LookupCall{Key: computeKey(fact.Source, string(input)), To: l.agent, Skill: l.skill, Input: input}
	fact.Key = computeKey(call.Key, f.field.Definition)
	if stored := findFact(ev.request.Facts, f.field.Name); stored != nil && stored.Key == fact.Key {
		return *stored, false
	}
	result, isKnown := ev.request.LookupResults[call.Key]
	if !isKnown {
		if !slices.ContainsFunc(ev.Lookups, func(other LookupCall) bool { return other.Key == call.Key }) {
			ev.Lookups = append(ev.Lookups, call)
		}
		return fact, true
	}
	fact.Delegation, fact.Time, fact.Failure = result.Delegation, result.Time, result.Failure
	if result.Failure == "" {
		l.selectMember(&fact, f, result)
	}
	return fact, false
}

func computeKey(name, definition string) string {
	digest := sha256.Sum256([]byte(name + "\n" + definition))
	return hex.EncodeToString(digest[:16])
}

// encodeInput returns the input of the call, or nil and the reason why there is none.
func (l *lookupResolver) encodeInput(ev *evaluator) (input jsontext.Value, failure string) {
	isAbsent := func(f *condition.Field) bool {
		return f.Origin == condition.FromRequest && ev.env.Request[f.Index].State == value.Absent ||
			f.Origin == condition.FromFact && ev.env.Facts[f.Index].State == value.Absent
	}
	var members []string
	for _, argument := range l.arguments {
		v, err := argument.expr.Eval(&ev.env)
		switch {
		case err == nil:
			name, _ := jsontext.AppendQuote(nil, argument.name) // It fails only for invalid UTF-8, which it replaces.
			members = append(members, string(name)+":"+string(value.EncodeJSON(spellTimes(v, argument.expr.Type, ev.org.Location), argument.expr.Type)))
		case !argument.isOptional || !slices.ContainsFunc(argument.expr.Dependencies.ListFields(), isAbsent):
			return nil, fmt.Sprintf("The lookup %s has no value for its argument `%s`: %v.", l.formatTarget(), argument.name, err)
		}
	}
	input = jsontext.Value("{" + strings.Join(members, ",") + "}")
	if len(input) > value.MaxJSONBytes {
		return nil, fmt.Sprintf("The input of the lookup %s is larger than %d KiB.", l.formatTarget(), value.MaxJSONBytes>>10)
	}
	return input, ""
}

// spellTimes sets the Text of each duration, date or time in v that an expression computed, so that it can be encoded.
func spellTimes(v value.Value, t *value.Type, zone *time.Location) value.Value {
	switch {
	case t.Kind == value.List:
		v.Items = slices.Clone(v.Items)
		for i, item := range v.Items {
			v.Items[i] = spellTimes(item, t.Elem, zone)
		}
	case t.IsNumeric() && t.Kind > value.Money && v.Text == "":
		v.Text = value.FormatValue(v, t, zone)
	}
	return v
}

// selectMember sets the Value and the Currencies of fact from result, or its Failure if the member is missing or null.
func (l *lookupResolver) selectMember(fact *schemas.Fact, f *factField, result LookupResult) {
	selected, path := result.Value, strings.Join(l.source.path, ".")
	for _, segment := range l.source.path {
		object := selected
		selected = nil
		for name, member := range rawjson.IterateChildren(object) {
			if name == segment || selected == nil && keyword.FoldCase(name) == keyword.FoldCase(segment) {
				selected = member.Clone()
			}
		}
	}
	if selected == nil || selected.Kind() == 'n' {
		fact.Failure = fmt.Sprintf("The result of the lookup %s has no `%s`.", l.formatTarget(), path)
		return
	}
	fact.Value, fact.Currencies = selected, listCurrencies(nil, f.field.Name, f.field.Type)
	for fieldPath := range fact.Currencies {
		sourcePath := strings.TrimPrefix(path+strings.TrimPrefix(fieldPath, f.field.Name), ".")
		fact.Currencies[fieldPath] = findCurrency(result.Currencies, sourcePath)
	}
}

// checkLookupVerdict denies a lookup that would need a person or another worker.
func (ev *evaluator) checkLookupVerdict() {
	if ev.request.IsLookup && (ev.Kind == schemas.VerdictApprove || ev.Kind == schemas.VerdictException || ev.Kind == schemas.VerdictRedirect) {
		ev.Input, ev.Notify, ev.Approvals, ev.ApproverGroups, ev.Redirect = nil, nil, []string{}, nil, ""
		ev.setDenied("approvers", schemas.ReasonNeedsPerson, "The policy of %s requires a person's approval or another worker for this request, and a lookup waits for neither.", ev.To)
	}
}

// HasStaleFacts reports whether one of facts was looked up more than fact_max_age before now. p may be nil.
func (p *Policy) HasStaleFacts(facts []schemas.Fact, now time.Time) bool {
	return p != nil && slices.ContainsFunc(facts, func(fact schemas.Fact) bool { return fact.IsLookedUp() && now.Sub(fact.Time) > p.FactMaxAge })
}
