package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/value"
)

// An amount in JSON has no currency, so a new policy or another worker would reinterpret it. Each verdict therefore
// records the currencies, in a map by field path. The input and the result share it, since their field names are distinct.

// currencyChange describes a field whose currency differs from the requested one. It is zero if there is none.
type currencyChange struct{ path, requested, current string }

// recordCurrencies adds the currencies of input and of the skill's result to ev.Currencies. If one differs from the
// requested currency, it returns a violation instead.
func (ev *evaluator) recordCurrencies(input value.Value) (violations []string) {
	var (
		added map[string]string
		visit func(path string, fieldType *value.Type)
	)
	visit = func(path string, fieldType *value.Type) {
		leaf := fieldType.LeafType()
		for _, member := range leaf.Members {
			visit(joinFieldPath(path, member.Name), member.Type)
		}
		if leaf.Kind != value.Money {
			return
		}
		switch requested := findCurrency(ev.request.Currencies, path); {
		case requested == "" && added == nil:
			added = map[string]string{path: leaf.Currency}
		case requested == "":
			added[path] = leaf.Currency
		case requested != leaf.Currency && violations == nil:
			violations = []string{fmt.Sprintf("`%s` was requested in %s and is now in %s, and Devir converts no amount", path, requested, leaf.Currency)}
		}
	}
	for i, member := range ev.skill.input.Members {
		if input.Items[i].State != value.Absent {
			visit(member.Name, member.Type)
		}
	}
	visit("", ev.skill.output)
	if violations == nil && added != nil {
		maps.Copy(added, ev.request.Currencies)
		ev.Currencies = added
	}
	return violations
}

func joinFieldPath(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}

// findCurrency returns the currency of the field at path, ignoring case, or "".
func findCurrency(currencies map[string]string, path string) string {
	if currency, found := currencies[path]; found {
		return currency
	}
	for otherPath, currency := range currencies {
		if keyword.FoldCase(otherPath) == keyword.FoldCase(path) {
			return currency
		}
	}
	return ""
}

// invalidateChangedAmounts returns v, the value at path, with each amount Invalid whose currency in t differs from
// that in requested, so that a condition cannot read it. It sets change to the first such amount, unless change is set.
func invalidateChangedAmounts(v value.Value, t *value.Type, path string, requested map[string]string, change *currencyChange) value.Value {
	if len(requested) == 0 || v.State != value.Present {
		return v
	}
	if t.Kind == value.Money {
		currency := findCurrency(requested, path)
		if currency == "" || currency == t.Currency {
			return v
		}
		*change = cmp.Or(*change, currencyChange{path, currency, t.Currency})
		return value.Value{State: value.Invalid}
	}
	v.Items = slices.Clone(v.Items)
	for i, item := range v.Items {
		if t.Kind == value.Object {
			v.Items[i] = invalidateChangedAmounts(item, t.Members[i].Type, joinFieldPath(path, t.Members[i].Name), requested, change)
			continue
		}
		v.Items[i] = invalidateChangedAmounts(item, t.Elem, path, requested, change)
		if v.Items[i].State == value.Invalid {
			// Conditions do not check the state of an item.
			return v.Items[i]
		}
	}
	return v
}

// ReplaceCurrencies returns t, the type of an input or a result, with the currencies of Evaluation.Currencies. It does not modify t.
func ReplaceCurrencies(t *value.Type, currencies map[string]string) *value.Type {
	return replaceCurrenciesAt("", t, currencies)
}

func replaceCurrenciesAt(path string, t *value.Type, currencies map[string]string) *value.Type {
	if len(currencies) == 0 {
		return t
	}
	replaced := *t
	switch t.Kind {
	case value.Money:
		replaced.Currency = cmp.Or(findCurrency(currencies, path), t.Currency)
	case value.List:
		replaced.Elem = replaceCurrenciesAt(path, t.Elem, currencies)
	case value.Object:
		replaced.Members = make([]*value.Member, len(t.Members))
		for i, member := range t.Members {
			replaced.Members[i] = new(*member)
			replaced.Members[i].Type = replaceCurrenciesAt(joinFieldPath(path, member.Name), member.Type, currencies)
		}
	default:
		return t
	}
	return &replaced
}
