package policy

import (
	"slices"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/devir-dev/devir/internal/policy/condition"
)

// maxProjectedEntries is the length of Residue.Entries above which projections are omitted, to bound the size of the event.
const maxProjectedEntries = 1000

// ResidueBuilder collects the contributions of one closed delegation.
type ResidueBuilder struct {
	org     *Organisation
	residue Residue
	// isRequired holds the scopes that a current total reads. The others are projections, for totals with fewer groups.
	isRequired map[ResidueScope]bool
}

// NewResidueBuilder returns a builder for the totals of t. It uses newKey only if t holds no residue, because
// each distinct key adds a lookup to every read of a total.
func (t *Totals) NewResidueBuilder(newKey string) *ResidueBuilder {
	var keys []string
	for _, agentSums := range t.byAgent {
		keys = append(keys, agentSums.residueKeys...)
	}
	if len(keys) > 0 {
		newKey = slices.Min(keys)
	}
	return &ResidueBuilder{org: t.org, residue: Residue{Key: newKey}, isRequired: map[ResidueScope]bool{}}
}

// AddRequest records what Totals.Add would count for r.
func (b *ResidueBuilder) AddRequest(r Request, status EntryStatus) {
	for _, s := range b.org.listCountingSkills(&r) {
		b.org.visitRequestAmounts(s, b.recordMeasures(s, &r, 0), r, status, b.newRecorder(&r, 0, false))
	}
}

// AddSpending records what Totals.AddSpending would count for all, which needs its Request even if attempt has reported nothing.
// The part that timely, a prefix of all, lacks is late.
func (b *ResidueBuilder) AddSpending(attempt int, timely, all Spending) {
	for _, s := range b.org.listCountingSkills(&all.Request) {
		inputs := b.recordMeasures(s, &all.Request, attempt)
		b.org.visitSpendingAmounts(s, inputs, timely, b.newRecorder(&all.Request, attempt, false))
		if len(all.Usage)+len(all.Results) == len(timely.Usage)+len(timely.Results) {
			continue
		}
		recordLate := b.newRecorder(&all.Request, attempt, true)
		b.org.visitSpendingAmounts(s, inputs, all, recordLate)
		b.org.visitSpendingAmounts(s, inputs, timely, func(input seriesInput, group string, at time.Time, amount *apd.Decimal) {
			recordLate(input, group, at, new(apd.Decimal).Neg(amount))
		})
	}
}

// BuildResidue returns what has been recorded. It has no Measures if no total reads the delegation's content.
func (b *ResidueBuilder) BuildResidue() Residue {
	r := b.residue
	if len(r.Entries) > maxProjectedEntries {
		r.Measures = slices.DeleteFunc(slices.Clone(r.Measures), func(m RecordedMeasure) bool { return !b.isRequired[m.ResidueScope] })
		r.Entries = slices.DeleteFunc(slices.Clone(r.Entries), func(e ResidueEntry) bool { return !b.isRequired[e.ResidueScope] })
	}
	return r
}

// listCountingSkills returns the skill of r in its worker's policy and in the organisation's, if they have totals.
func (o *Organisation) listCountingSkills(r *Request) (skills []*skill) {
	for _, p := range [...]*Policy{o.Policy(r.To), o.orgPolicy} {
		if p.hasTotals() {
			skills = append(skills, p.getSkill(r.Skill))
		}
	}
	return skills
}

// recordMeasures adds the measures for r to the residue, and returns one input for each. attempt is 0 for the totals of requests.
func (b *ResidueBuilder) recordMeasures(s *skill, r *Request, attempt int) (inputs []seriesInput) {
	addTotal := func(total *condition.Total, isRequired bool) {
		scope := newResidueScope(r, attempt, total)
		b.isRequired[scope] = b.isRequired[scope] || isRequired
		if !slices.ContainsFunc(inputs, func(input seriesInput) bool { return input.total.Measure == total.Measure }) {
			inputs = append(inputs, seriesInput{total: total})
		}
		if b.residue.findMeasure(scope) != nil {
			return
		}
		measure := RecordedMeasure{ResidueScope: scope}
		if total.Source == condition.SourceUsage && total.HasContentGroup() {
			for _, group := range b.org.listGroups(s, *r, total) {
				measure.Groups = append(measure.Groups, hashGroup(b.residue.Key, group))
			}
		}
		b.residue.Measures = append(b.residue.Measures, measure)
	}
	for _, input := range s.seriesInputs {
		total := input.total
		if !hasResidue(total) || total.IsSpending() != (attempt > 0) {
			continue
		}
		addTotal(selectStoredTotal(total), true)
		if total.IsSpending() || total.AmountReadsRequest {
			// Usage that arrives after the erasure is compared with the ungrouped entries.
			addTotal(total.WithoutGroups(), total.Source == condition.SourceUsage)
		}
		for _, projection := range total.ListProjections() {
			addTotal(projection, false)
		}
	}
	return inputs
}

func (b *ResidueBuilder) newRecorder(r *Request, attempt int, isLate bool) seriesVisitor {
	return func(input seriesInput, group string, at time.Time, amount *apd.Decimal) {
		entry := ResidueEntry{ResidueScope: newResidueScope(r, attempt, input.total), Group: hashGroup(b.residue.Key, group), Time: at, IsLate: isLate}
		entry.Amount.Set(amount)
		b.residue.Entries = append(b.residue.Entries, entry)
	}
}
