package policy

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/condition"
)

// maxTotals is the maximum number of distinct totals and counts in one policy. A request may update each of them.
const maxTotals = 100

// totalSeries is one running total of a policy. Equal calls in rules on the same skills share it.
type totalSeries struct {
	key string
	// firstCall is the first call that registered the series.
	firstCall *condition.Total
	// definitions has, for each skill, the definitions of the fields that determine a request's contribution.
	definitions    []string
	readsHierarchy bool
	readsContent   bool
	// rulesDigest changes with the definitions, and with the conditions and actions of the rules that read the series.
	// A recorded total is reused only while it is unchanged.
	rulesDigest    string
	readByDenyRule bool
}

// seriesInput computes the contribution of one skill's requests to a series.
type seriesInput struct {
	series *totalSeries
	total  *condition.Total
}

// registerTotal adds t, compiled for the skill s in a row with this selector, to p.series, and sets t.SeriesIndex.
func (p *Policy) registerTotal(t *condition.Total, s *skill, selector skillSelector) error {
	key := strings.Join(selector.sortedNames(), ",") + " " + t.Key
	t.IsShared = p.isOrgPolicy()
	if t.IsShared {
		// A recorded total must differ from that of an identical rule in the worker's policy.
		key = OrgPolicyFile + ": " + key
	}
	t.SeriesIndex = slices.IndexFunc(p.series, func(other *totalSeries) bool { return other.key == key })
	if t.SeriesIndex < 0 {
		if len(p.series) == maxTotals {
			return source.NewDiagnostic("reuse a window or a grouping", "a policy can have at most %d different totals and counts", maxTotals)
		}
		t.SeriesIndex, p.series = len(p.series), append(p.series, &totalSeries{key: key, firstCall: t})
	}
	shared := p.series[t.SeriesIndex]
	if first := shared.firstCall.Type; first.Kind != t.Type.Kind || first.Currency != t.Type.Currency {
		return source.NewDiagnostic("give the field one type in all of them, or write a row for each", "the total would add %s to %s, as its skills declare the field differently", t.Type, first)
	}
	if slices.ContainsFunc(s.seriesInputs, func(f seriesInput) bool { return f.series == shared }) {
		return nil
	}
	shared.definitions = append(shared.definitions, skillSelector{s}.sortedNames()[0]+"\n"+t.Definition)
	shared.readsHierarchy, shared.readsContent = shared.readsHierarchy || t.ReadsHierarchy, shared.readsContent || t.ReadsContent
	for _, target := range p.expandSkill(s) {
		target.seriesInputs = append(target.seriesInputs, seriesInput{shared, t})
	}
	return nil
}

// digestTotalRules sets rulesDigest and readByDenyRule in each series.
func (p *Policy) digestTotalRules(o *Organisation) {
	readers := make([]map[[sha256.Size]byte]bool, len(p.series))
	for i := range readers {
		readers[i] = map[[sha256.Size]byte]bool{}
	}
	visited := map[*condition.Expr]bool{}
	addReader := func(expr *condition.Expr, action *keyword.Word) {
		if !expr.Dependencies.Totals || visited[expr] {
			return
		}
		visited[expr] = true
		digest := sha256.Sum256(fmt.Append(nil, cmp.Or(action, keyword.Allow).English, expr.Definition))
		for _, t := range expr.Dependencies.ListTotals() {
			readers[t.SeriesIndex][digest] = true
			p.series[t.SeriesIndex].readByDenyRule = p.series[t.SeriesIndex].readByDenyRule || action == keyword.Deny || action == keyword.Pause
		}
	}
	for _, s := range slices.Concat(p.skills, []*skill{p.unlistedSkill}) {
		for _, r := range s.rules {
			addReader(r.when, r.action)
		}
		for _, formula := range s.personFormulas {
			addReader(formula, keyword.Approve)
		}
	}
	for i, s := range p.series {
		slices.Sort(s.definitions)
		digests := slices.SortedFunc(maps.Keys(readers[i]), func(a, b [sha256.Size]byte) int { return bytes.Compare(a[:], b[:]) })
		s.rulesDigest = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %q %q %x", o.getCalendarSignature(), s.key, s.definitions, digests)))
	}
}

// HasSameTotalRules reports whether each of p's totals is in other too, and is read by the same rules. other may be nil.
func (p *Policy) HasSameTotalRules(other *Policy) bool {
	if p.orgPolicy != nil && !p.orgPolicy.HasSameTotalRules(cmp.Or(other, &Policy{}).orgPolicy) {
		return false
	}
	return !slices.ContainsFunc(p.series, func(s *totalSeries) bool {
		return other == nil || !slices.ContainsFunc(other.series, func(o *totalSeries) bool { return o.rulesDigest == s.rulesDigest })
	})
}

// IsCounted reports whether requests for the skill contribute to any count, or any total of request fields, of p or of the organisation.
func (p *Policy) IsCounted(skill string) bool {
	return p.getSkill(skill).isCounted() || p.orgPolicy != nil && p.orgPolicy.IsCounted(skill)
}

func (s *skill) isCounted() bool {
	return slices.ContainsFunc(s.seriesInputs, func(input seriesInput) bool { return !input.total.IsSpending() })
}

// computeTotalsSignature returns a digest of everything that determines the contents of p.series.
func (p *Policy) computeTotalsSignature(o *Organisation) string {
	p.digestTotalRules(o)
	var parts []string
	for _, s := range p.series {
		parts = append(parts, fmt.Sprintf("%q %q", s.key, s.definitions))
		if s.firstCall.IsSpending() {
			parts = append(parts, fmt.Sprintf("%q %d", s.key, s.firstCall.Source))
		}
		if s.readsHierarchy {
			parts = append(parts, fmt.Sprintf("%x", sha256.Sum256([]byte(o.orgFileText))))
		}
	}
	slices.Sort(parts)
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %q", o.getCalendarSignature(), parts)))
}
