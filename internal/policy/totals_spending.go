package policy

import (
	"encoding/json/jsontext"
	"slices"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/tally"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// Spending is what one attempt has reported. Each report counts at its own time, by how much it exceeds the earlier ones.
type Spending struct {
	// Request is the version of the request that the attempt ran.
	Request Request
	// IsOpen is set until the delegation ends.
	IsOpen bool
	// Usage holds the attempt's running totals, and Results its results. Both are in their order of arrival.
	Usage   []UsageSample
	Results []ResultSample
}

// UsageSample is an attempt's running total from Time on.
type UsageSample struct {
	Time  time.Time
	Usage schemas.Usage
}

// ResultSample is a result that arrived at Time. A negative amount in it counts only if IsReleased is set.
type ResultSample struct {
	Time       time.Time
	Value      jsontext.Value
	IsReleased bool
}

// TracksSpending reports whether agent, or the organisation, has a total of usage or of a result field.
func (t *Totals) TracksSpending(agent string) bool {
	return t.getAgentTotals(agent).tracksSpending() || t.byAgent[OrgPolicyFile].tracksSpending()
}

func (agentSums *agentTotals) tracksSpending() bool {
	return agentSums != nil && slices.ContainsFunc(agentSums.policy.series, func(s *totalSeries) bool { return s.firstCall.IsSpending() })
}

// CountsUsage reports whether a total of p or of the organisation adds up the usage of requests for skill. p may be nil.
func (p *Policy) CountsUsage(skill string) bool {
	return p != nil && (p.orgPolicy.CountsUsage(skill) ||
		slices.ContainsFunc(p.getSkill(skill).seriesInputs, func(input seriesInput) bool { return input.total.Source == condition.SourceUsage }))
}

// AddSpending counts s in the totals of usage and of result fields. As in Add, a value that does not fit the Fields is omitted.
func (t *Totals) AddSpending(s Spending) { t.applySpending(s, (*tally.Series).Add) }

// RemoveSpending undoes an AddSpending with the same argument.
func (t *Totals) RemoveSpending(s Spending) { t.applySpending(s, (*tally.Series).Remove) }

func (t *Totals) applySpending(s Spending, update seriesUpdate) {
	for _, agentSums := range [...]*agentTotals{t.getAgentTotals(s.Request.To), t.byAgent[OrgPolicyFile]} {
		if agentSums != nil {
			skill := agentSums.policy.getSkill(s.Request.Skill)
			t.org.visitSpendingAmounts(skill, skill.seriesInputs, s, func(input seriesInput, group string, at time.Time, amount *apd.Decimal) {
				t.updateSeries(agentSums, input, group, at, amount, update)
			})
		}
	}
}

// visitSpendingAmounts visits what s adds to the totals of usage and of result fields in inputs, which were compiled for skill.
func (o *Organisation) visitSpendingAmounts(skill *skill, inputs []seriesInput, s Spending, visit seriesVisitor) {
	if len(s.Usage)+len(s.Results) == 0 || s.Request.IsErased {
		return
	}
	var env *condition.Env
	for _, input := range inputs {
		if !input.total.IsSpending() || input.total.Window.Word == keyword.Open && !s.IsOpen {
			continue
		}
		if env == nil {
			env = new(o.newContributionEnv(s.Request, skill))
		}
		count := func(group string, at time.Time, amount *apd.Decimal) {
			if !amount.IsZero() {
				visit(input, group, at, amount)
			}
		}
		if input.total.Source == condition.SourceUsage {
			o.visitUsageAmounts(&s, skill, input.total, env, count)
		} else {
			o.visitResultAmounts(&s, skill, input.total, env, count)
		}
	}
}

// amountVisitor receives an amount that counts in group from the time at.
type amountVisitor func(group string, at time.Time, amount *apd.Decimal)

// visitUsageAmounts visits the change in the amount of total that each of s.Usage makes.
func (o *Organisation) visitUsageAmounts(s *Spending, skill *skill, total *condition.Total, env *condition.Env, visit amountVisitor) {
	counted, currencies := map[string]*apd.Decimal{}, skill.listCostCurrencies()
	for _, sample := range s.Usage {
		visitChange := func(group string, amount *apd.Decimal) {
			visit(group, sample.Time, subtractCounted(amount, counted[group]))
			counted[group] = amount
		}
		env.Usage = total.SelectUsage(sample.Usage)
		for group, amount := range o.iterateContributions(&s.Request, total, env) {
			visitChange(group, amount)
			total.VisitAuxiliaryAmounts(group, sample.Usage, currencies, visitChange)
		}
	}
}

// listCostCurrencies returns the currencies in which the totals of s add up `usage.cost`.
func (s *skill) listCostCurrencies() (currencies []string) {
	for _, input := range s.seriesInputs {
		if currency := input.total.GetCostCurrency(); currency != "" {
			currencies = append(currencies, currency)
		}
	}
	return currencies
}

// visitResultAmounts visits how far each of s.Results exceeds the earlier ones in the amount of total.
func (o *Organisation) visitResultAmounts(s *Spending, skill *skill, total *condition.Total, env *condition.Env, visit amountVisitor) {
	counted := map[string]*apd.Decimal{}
	for _, sample := range s.Results {
		env.Result = readStoredValues(sample.Value, skill.output, s.Request.Currencies)
		for group, amount := range o.iterateContributions(&s.Request, total, env) {
			increase := subtractCounted(amount, counted[group])
			if !increase.Negative || sample.IsReleased {
				visit(group, sample.Time, increase)
				counted[group] = amount
			}
		}
	}
}

// subtractCounted returns amount - counted. counted may be nil.
func subtractCounted(amount, counted *apd.Decimal) *apd.Decimal {
	difference := new(apd.Decimal)
	if counted != nil {
		difference.Neg(counted)
	}
	value.Accumulate(difference, amount)
	return difference
}
