package policy

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/tally"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

const (
	// maxGroupsPerStep bounds one call of SpendScan.Advance, and maxScannedGroups the groups compared for one total.
	maxGroupsPerStep = 500
	maxScannedGroups = 100_000
	// maxSpendLimits keeps a schemas.Spend within one reply.
	maxSpendLimits = 200
)

// SpendScan finds the current value of each total that a rule compares with a constant, in steps of bounded cost.
// Totals may be updated between the steps, but not during one.
type SpendScan struct {
	now    time.Time
	limits []scannedLimit
	// pending holds the series whose groups have not all been visited.
	pending []*seriesScan
}

type scannedLimit struct {
	condition.Limit
	rule   *ruleRow
	series *seriesScan
}

// seriesScan finds the largest groups of one total.
type seriesScan struct {
	view    totalsView
	total   *condition.Total
	cursors []tally.GroupCursor
	// largest is in descending order, with at most schemas.MaxSpendGroups entries.
	largest      []groupSum
	visitedCount int
	// erasedGroups lists the keyed hashes that are compared after the cursors end. isMerged holds those
	// whose amounts are in the sum of a named group.
	erasedGroups []string
	isMerged     map[string]bool
}

type groupSum struct {
	group string
	sum   *apd.Decimal
}

// NewSpendScan returns a scan of the limits on agent, including those of the organisation's policy, in the windows that end at now.
func (t *Totals) NewSpendScan(agent string, now time.Time) *SpendScan {
	s, p := &SpendScan{now: now}, t.org.Policy(agent)
	view := totalsView{totals: t.getAgentTotals(agent), orgTotals: t.getAgentTotals(OrgPolicyFile), policy: p, zone: t.org.Location}
	scans := map[*totalSeries]*seriesScan{}
	for _, limit := range p.listLimits() {
		ownerView := view.selectOwner(limit.Total)
		series := ownerView.policy.series[limit.Total.SeriesIndex]
		if scans[series] == nil {
			scans[series] = s.startSeriesScan(ownerView, limit.Total)
		}
		limit.series = scans[series]
		s.limits = append(s.limits, limit)
	}
	return s
}

// HasLimits reports whether a rule of p compares a total or a count with a constant. p may be nil.
func (p *Policy) HasLimits() bool { return p != nil && len(p.listLimits()) > 0 }

// listLimits returns the first maxSpendLimits distinct limits of p, in the order of its rules.
func (p *Policy) listLimits() (limits []scannedLimit) {
	// A row is compiled once for each of its skills.
	type limitKey struct {
		rule        schemas.Rule
		seriesIndex int
		constant    string
	}
	visited := map[limitKey]bool{}
	for _, s := range slices.Concat(p.skills, []*skill{p.unlistedSkill}) {
		for _, r := range s.rules {
			for _, limit := range r.when.ListLimits() {
				if key := (limitKey{r.Rule, limit.Total.SeriesIndex, limit.Constant.String()}); !visited[key] {
					visited[key] = true
					limits = append(limits, scannedLimit{Limit: limit, rule: r.ruleRow})
				}
			}
		}
	}
	slices.SortStableFunc(limits, func(a, b scannedLimit) int {
		return cmp.Or(cmp.Compare(a.rule.File, b.rule.File), a.rule.Line-b.rule.Line)
	})
	return limits[:min(len(limits), maxSpendLimits)]
}

func (s *SpendScan) startSeriesScan(view totalsView, total *condition.Total) *seriesScan {
	scan := &seriesScan{view: view, total: total, isMerged: map[string]bool{}}
	if !total.IsGrouped() {
		scan.largest = []groupSum{{"", view.Sum(total, "", s.now)}}
		return scan
	}
	key := view.policy.series[total.SeriesIndex].key
	scan.cursors = []tally.GroupCursor{view.totals.sums[key].NewGroupCursor(), view.totals.outdatedSums[key].NewGroupCursor()}
	s.pending = append(s.pending, scan)
	return scan
}

// Advance visits up to maxGroupsPerStep groups, and reports whether the scan is complete.
func (s *SpendScan) Advance() (isComplete bool) {
	for step := 0; step < maxGroupsPerStep && len(s.pending) > 0; step++ {
		scan := s.pending[0]
		switch {
		case len(scan.cursors) > 0 && scan.visitedCount <= maxScannedGroups:
			scan.advanceCursor(s.now)
		case len(scan.erasedGroups) > 0:
			scan.compareGroup(scan.erasedGroups[0], s.now)
			scan.erasedGroups = scan.erasedGroups[1:]
		default:
			s.pending = s.pending[1:]
		}
	}
	return len(s.pending) == 0
}

func (scan *seriesScan) advanceCursor(now time.Time) {
	group, ok := scan.cursors[0].Next()
	switch {
	case !ok:
		scan.cursors = scan.cursors[1:]
	case strings.HasPrefix(group, erasedGroupPrefix):
		scan.visitedCount++
		scan.erasedGroups = append(scan.erasedGroups, group)
	case !condition.IsAuxiliaryGroup(group):
		scan.visitedCount++
		for _, erasedGroup := range scan.view.totals.listErasedGroups(group) {
			scan.isMerged[erasedGroup] = true
		}
		scan.compareGroup(group, now)
	}
}

func (scan *seriesScan) compareGroup(group string, now time.Time) {
	entry := groupSum{group, scan.view.Sum(scan.total, group, now)}
	if entry.sum.IsZero() || scan.isMerged[group] || slices.ContainsFunc(scan.largest, func(other groupSum) bool { return other.group == group }) {
		return
	}
	index, _ := slices.BinarySearchFunc(scan.largest, entry, func(a, b groupSum) int { return cmp.Or(b.sum.Cmp(a.sum), cmp.Compare(a.group, b.group)) })
	scan.largest = slices.Insert(scan.largest, index, entry)
	scan.largest = scan.largest[:min(len(scan.largest), schemas.MaxSpendGroups)]
}

// BuildSpend returns the result of a complete scan. It does not read the Totals. Unless namesSharedGroups
// is set, the groups of the organisation's totals have no name.
func (s *SpendScan) BuildSpend(namesSharedGroups bool) *schemas.Spend {
	spend := &schemas.Spend{Time: s.now.UTC()}
	for _, limit := range s.limits {
		entry := schemas.SpendLimit{
			Rule: limit.rule.Rule, Total: limit.Text, Limit: limit.Constant.Text('f'), Partial: len(limit.series.cursors) > 0,
			Unit: chooseIf(limit.Total.Type.Kind == value.Duration, "s", limit.Total.Type.Currency),
		}
		for _, g := range limit.series.largest {
			v := schemas.SpendValue{Value: g.sum.Text('f'), Percent: computePercent(g.sum, limit.Constant), IsErased: strings.HasPrefix(g.group, erasedGroupPrefix)}
			if !v.IsErased && (namesSharedGroups || !limit.Total.IsShared) {
				v.Group = limit.Total.FormatGroupKey(g.group)
			}
			entry.Values = append(entry.Values, v)
		}
		spend.Limits = append(spend.Limits, entry)
	}
	return spend
}

// computePercent returns schemas.SpendValue.Percent, which saturates at math.MaxInt32.
func computePercent(sum, limit *apd.Decimal) int64 {
	switch {
	case sum.Sign() <= 0:
		return 0
	case limit.Sign() <= 0:
		return 100
	}
	scaled := new(apd.Decimal).Set(sum)
	scaled.Exponent += 2
	_, errDivide := apd.BaseContext.WithPrecision(9).QuoInteger(scaled, scaled, limit)
	percent, errConvert := scaled.Int64()
	return chooseIf(errDivide == nil && errConvert == nil, percent, math.MaxInt32)
}
