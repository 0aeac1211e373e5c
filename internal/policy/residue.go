package policy

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/tally"
	"github.com/devir-dev/devir/internal/policy/value"
)

// erasedGroupPrefix starts the keyed hash that stands for the group of an erased request. No other group key starts with it.
const erasedGroupPrefix = "~"

// Residue is what an erased delegation adds to the totals that read its content. A content.erased event stores it.
//
// A total with a group that reads content counts the entries of its own measure. Any other total counts those of its measure
// without groups, and computes the group from what erasure keeps of the request.
type Residue struct {
	// Key is the HMAC key of the groups.
	Key      string            `json:"key"`
	Measures []RecordedMeasure `json:"measures"`
	Entries  []ResidueEntry    `json:"entries"`
}

// ResidueScope identifies the totals in which an amount counts: those of To's Skill that have the Measure.
type ResidueScope struct {
	To    string `json:"to"`
	Skill string `json:"skill"`
	// Measure is a digest of condition.Total.Measure.
	Measure string `json:"measure"`
	// Attempt is 0 unless the amount is spending.
	Attempt int `json:"attempt,omitzero"`
}

// RecordedMeasure is a scope for which Residue.Entries is complete, even if it has no entry.
type RecordedMeasure struct {
	ResidueScope
	// Groups has the keyed hashes under which usage counts that is reported after the erasure.
	Groups []string `json:"groups,omitempty"`
}

// ResidueEntry is one amount.
type ResidueEntry struct {
	ResidueScope
	// Group is a result of hashGroup.
	Group  string      `json:"group,omitzero"`
	Time   time.Time   `json:"time"`
	Amount apd.Decimal `json:"amount"`
	// IsLate is set for spending that was reported after the delegation ended.
	IsLate bool `json:"late,omitzero"`
}

// ErasedDelegation is what totals can read of a delegation whose content was erased or has expired. Its zero value adds nothing.
type ErasedDelegation struct {
	// Residue is zero if the content has expired.
	Residue Residue
	// Versions lists the versions of the request that count toward totals.
	Versions []Request
	// Attempts has one element for each attempt. Its Usage has the reports that arrived after the content was removed.
	Attempts []Spending
	// EndedAt is when the delegation ended.
	EndedAt time.Time
}

func encodeDigest(digest []byte) string { return base64.RawURLEncoding.EncodeToString(digest[:16]) }

func newResidueScope(r *Request, attempt int, t *condition.Total) ResidueScope {
	digest := sha256.Sum256([]byte(chooseIf(t.IsShared, OrgPolicyFile, "") + t.Measure))
	return ResidueScope{To: r.To, Skill: r.Skill, Measure: encodeDigest(digest[:]), Attempt: attempt}
}

// hashGroup replaces the request's group in group with a keyed hash, unless that is empty. An auxiliary group keeps its prefix.
func hashGroup(key, group string) string {
	prefix, requestGroup := condition.SplitAuxiliaryGroup(group)
	if requestGroup == "" {
		return group
	}
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(requestGroup))
	return prefix + erasedGroupPrefix + encodeDigest(mac.Sum(nil))
}

// hasResidue reports whether an erased request counts in total through its Residue.
func hasResidue(total *condition.Total) bool {
	return total.ReadsContent && total.Window.Word != keyword.Open
}

// selectStoredTotal returns the total whose entries in a Residue count in total.
func selectStoredTotal(total *condition.Total) *condition.Total {
	if total.HasContentGroup() {
		return total
	}
	return total.WithoutGroups()
}

// findMeasure returns nil if r does not record scope.
func (r *Residue) findMeasure(scope ResidueScope) *RecordedMeasure {
	index := slices.IndexFunc(r.Measures, func(m RecordedMeasure) bool { return m.ResidueScope == scope })
	if index < 0 {
		return nil
	}
	return &r.Measures[index]
}

// visitParts calls visit once for each distinct worker and skill of d.Versions, with the attempt 0, and then for each attempt.
func (d *ErasedDelegation) visitParts(visit func(part Spending, attempt int)) {
	for index, r := range d.Versions {
		if !slices.ContainsFunc(d.Versions[:index], func(other Request) bool { return other.To == r.To && other.Skill == r.Skill }) {
			visit(Spending{Request: r}, 0)
		}
	}
	for index, spending := range d.Attempts {
		visit(spending, index+1)
	}
}

// AddErased counts the amounts of d that were reported after it ended if isLate is set, and otherwise the others.
func (t *Totals) AddErased(d ErasedDelegation, isLate bool) {
	t.applyErased(&d, isLate, (*tally.Series).Add)
}

// RemoveErased undoes an AddErased with the same arguments.
func (t *Totals) RemoveErased(d ErasedDelegation, isLate bool) {
	t.applyErased(&d, isLate, (*tally.Series).Remove)
}

func (t *Totals) applyErased(d *ErasedDelegation, isLate bool, update seriesUpdate) {
	d.visitParts(func(part Spending, attempt int) {
		for _, agentSums := range [...]*agentTotals{t.getAgentTotals(part.Request.To), t.byAgent[OrgPolicyFile]} {
			if agentSums == nil {
				continue
			}
			s := agentSums.policy.getSkill(part.Request.Skill)
			for _, input := range s.seriesInputs {
				if !hasResidue(input.total) || input.total.IsSpending() != (attempt > 0) {
					continue
				}
				reader := residueReader{org: t.org, residue: &d.Residue, part: part, attempt: attempt, skill: s, total: input.total}
				reader.visitAmounts(isLate, func(group string, at time.Time, amount *apd.Decimal) {
					if input.total.HasContentGroup() {
						agentSums.addResidueKeys(d.Residue.Key)
					}
					t.updateSeries(agentSums, input, group, at, amount, update)
				})
			}
		}
	})
}

// residueReader reads what one request or attempt of an erased delegation adds to total.
type residueReader struct {
	org     *Organisation
	residue *Residue
	part    Spending
	attempt int
	skill   *skill
	total   *condition.Total
}

func (r *residueReader) visitAmounts(isLate bool, visit amountVisitor) {
	scope := newResidueScope(&r.part.Request, r.attempt, selectStoredTotal(r.total))
	var groups []string
	switch measure := r.residue.findMeasure(scope); {
	case !r.total.HasContentGroup():
		groups = r.org.listGroups(r.skill, r.part.Request, r.total)
	case measure != nil:
		groups = measure.Groups
	}
	// The group of an ungrouped amount is "", or the prefix of an auxiliary group.
	visitUngrouped := func(prefix string, at time.Time, amount *apd.Decimal) {
		for _, group := range groups {
			visit(prefix+group, at, amount)
		}
	}
	visitEntry := chooseIf(r.total.HasContentGroup(), visit, visitUngrouped)
	for _, entry := range r.residue.Entries {
		if entry.ResidueScope == scope && entry.IsLate == isLate {
			visitEntry(entry.Group, entry.Time, &entry.Amount)
		}
	}
	if isLate && len(r.part.Usage) > 0 && r.total.Source == condition.SourceUsage && !r.total.AmountReadsRequest {
		r.visitUsageIncreases(visitUngrouped)
	}
}

// visitUsageIncreases visits how far each of r.part.Usage exceeds the earlier reports and the residue, without groups.
func (r *residueReader) visitUsageIncreases(visit amountVisitor) {
	ungrouped := r.total.WithoutGroups()
	scope, env := newResidueScope(&r.part.Request, r.attempt, ungrouped), r.org.newContributionEnv(r.part.Request, r.skill)
	// excess is, by group, the reported amount minus the amount that has been counted.
	excess := map[string]*apd.Decimal{}
	addExcess := func(group string, amount *apd.Decimal) {
		if excess[group] == nil {
			excess[group] = new(apd.Decimal)
		}
		value.Accumulate(excess[group], amount)
	}
	for _, entry := range r.residue.Entries {
		if entry.ResidueScope == scope {
			addExcess(entry.Group, new(apd.Decimal).Neg(&entry.Amount))
		}
	}
	r.org.visitUsageAmounts(&r.part, r.skill, ungrouped, &env, func(group string, at time.Time, change *apd.Decimal) {
		addExcess(group, change)
		if excess[group].Sign() > 0 {
			visit(group, at, excess[group])
			delete(excess, group)
		}
	})
}

// listGroups returns the groups in which r counts for total, which was compiled for s.
func (o *Organisation) listGroups(s *skill, r Request, total *condition.Total) (groups []string) {
	env := o.newContributionEnv(r, s)
	for group := range o.iterateContributions(&r, total.WithoutAmount(), &env) {
		groups = append(groups, group)
	}
	return groups
}

func (agentSums *agentTotals) addResidueKeys(keys ...string) {
	for _, key := range keys {
		if !slices.Contains(agentSums.residueKeys, key) {
			agentSums.residueKeys = append(agentSums.residueKeys, key)
		}
	}
}

// listErasedGroups returns the groups, other than group itself, under which erased requests of group count.
func (agentSums *agentTotals) listErasedGroups(group string) (groups []string) {
	for _, key := range agentSums.residueKeys {
		if erasedGroup := hashGroup(key, group); erasedGroup != group {
			groups = append(groups, erasedGroup)
		}
	}
	return groups
}
