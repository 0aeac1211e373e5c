package condition

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// A total of `usage.cost` never adds up different currencies. It tracks them in auxiliary groups of its own series, which
// therefore have the same window, subtotals and recorded values as the total.
//
// A total in money has one auxiliary group: the costs that no total of the policy counts. A total that is a plain number has
// three: the sums of cost, cost*c and cost*c*c, where c numbers the currency. Its costs are in one currency exactly if
// the variance of c is 0.

const auxiliaryGroupPrefix = "!"

var errMixedCurrencies = errors.New("`usage.cost` was reported in several currencies, which cannot be added up")

// IsAuxiliaryGroup reports whether group is from VisitAuxiliaryAmounts, and not the group of a request.
func IsAuxiliaryGroup(group string) bool { return strings.HasPrefix(group, auxiliaryGroupPrefix) }

// SplitAuxiliaryGroup returns the prefix that makes group auxiliary, which may be empty, and the group of the request.
func SplitAuxiliaryGroup(group string) (prefix, requestGroup string) {
	if IsAuxiliaryGroup(group) {
		prefix = group[:len(formatAuxiliaryGroup(0, ""))]
	}
	return prefix, group[len(prefix):]
}

func formatAuxiliaryGroup(index int, group string) string {
	return auxiliaryGroupPrefix + strconv.Itoa(index) + group
}

// newCostTerm returns `usage.cost` as typ. A cost without a currency is taken to be in that of typ.
func newCostTerm(typ *value.Type) term {
	return term{typ, func(e *Env) (value.Value, error) {
		cost := e.Usage.Cost.ToNumber()
		switch {
		case e.Usage.Currency == schemas.MixedCurrencies:
			return value.Value{}, errMixedCurrencies
		case isForeignCost(e.Usage, typ) && !cost.IsZero():
			return value.Value{}, fmt.Errorf("`usage.cost` was reported in a currency other than %s, and Devir converts no amount", typ.Currency)
		}
		return value.Value{Number: cost}, nil
	}}
}

func isForeignCost(usage schemas.Usage, typ *value.Type) bool {
	return typ != nil && typ.Currency != "" && usage.Currency != "" && usage.Currency != typ.Currency
}

// GetCostCurrency returns the currency in which t adds up `usage.cost`, or "".
func (t *Total) GetCostCurrency() string {
	if t.costType == nil {
		return ""
	}
	return t.costType.Currency
}

// SelectUsage returns usage, without its cost if that is in another currency than t.
func (t *Total) SelectUsage(usage schemas.Usage) schemas.Usage {
	if isForeignCost(usage, t.costType) {
		usage.Cost = ""
	}
	return usage
}

// VisitAuxiliaryAmounts visits what usage, which counts in group, adds to each auxiliary group. countedCurrencies lists the
// currencies in which the policy adds up `usage.cost`.
func (t *Total) VisitAuxiliaryAmounts(group string, usage schemas.Usage, countedCurrencies []string, visit func(group string, amount *apd.Decimal)) {
	if t.costType == nil || usage.Currency == "" {
		return
	}
	amount := usage.Cost.ToNumber()
	if t.costType.Currency != "" {
		if slices.Contains(countedCurrencies, usage.Currency) {
			amount = new(apd.Decimal)
		}
		visit(formatAuxiliaryGroup(0, group), amount)
		return
	}
	var code int64
	for _, letter := range []byte(usage.Currency) {
		code = code<<8 | int64(letter)
	}
	for index := range 3 {
		visit(formatAuxiliaryGroup(index, group), amount)
		amount = multiplyExactly(amount, apd.New(code, 0))
	}
}

// checkCurrency returns an error if the window of group has a cost that t can neither add up nor leave to another total.
func (t *Total) checkCurrency(e *Env, group string) error {
	getSum := func(index int) *apd.Decimal { return e.Totals.Sum(t, formatAuxiliaryGroup(index, group), e.Now) }
	switch {
	case t.costType == nil:
	case t.costType.Currency == "":
		if weighted := getSum(1); multiplyExactly(getSum(0), getSum(2)).Cmp(multiplyExactly(weighted, weighted)) != 0 {
			return fmt.Errorf("%w; write a limit for each currency", errMixedCurrencies)
		}
	case getSum(0).Sign() > 0:
		return fmt.Errorf("`usage.cost` was reported in a currency other than %s, and Devir converts no amount; add a limit in that currency", t.costType.Currency)
	}
	return nil
}

func multiplyExactly(x, y *apd.Decimal) *apd.Decimal {
	product := new(apd.Decimal)
	_, _ = apd.BaseContext.Mul(product, x, y) // Without a precision, only an exponent far past schemas.MaxCostDigits fails.
	return product
}
