package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/truncate"
	"github.com/devir-dev/devir/schemas"
)

// maxTotalTextBytes bounds the text of a total in a message.
const maxTotalTextBytes = 200

// UncountedScan finds the delegations without content that are in the window of a new or changed total, which cannot count them.
type UncountedScan struct {
	org    *Organisation
	now    time.Time
	totals []*changedTotal
}

type changedTotal struct {
	owner          *Policy
	series         *totalSeries
	uncountedCount int
}

// NewUncountedScan returns a scan for the totals of to that read content and that from lacks, in the windows that end at now.
func NewUncountedScan(from, to *Organisation, now time.Time) *UncountedScan {
	scan := &UncountedScan{org: to, now: now}
	for _, p := range to.listOwnerPolicies() {
		previous := cmp.Or(chooseIf(p.isOrgPolicy(), from.orgPolicy, from.Policy(p.Agent)), &Policy{})
		for _, s := range p.series {
			isUnchanged := slices.ContainsFunc(previous.series, func(other *totalSeries) bool {
				return other.key == s.key && slices.Equal(other.definitions, s.definitions)
			})
			if !isUnchanged && s.readsContent && s.firstCall.Window.Word != keyword.Open {
				scan.totals = append(scan.totals, &changedTotal{owner: p, series: s})
			}
		}
	}
	return scan
}

// GetHorizon returns the start of the longest window, which is zero if that is unbounded. hasTotals is false if no total has changed.
func (scan *UncountedScan) GetHorizon() (since time.Time, hasTotals bool) {
	since = scan.now
	for _, t := range scan.totals {
		if start := t.series.firstCall.Window.GetStart(scan.now, scan.org.Location); start.Before(since) {
			since = start
		}
	}
	return since, len(scan.totals) > 0
}

// AddDelegation counts d for each total that omits it. isOpen reports whether the delegation with an id has not ended.
func (scan *UncountedScan) AddDelegation(d ErasedDelegation, isOpen func(id string) bool) {
	for _, t := range scan.totals {
		isOmitted, window := false, t.series.firstCall.Window
		start := window.GetStart(scan.now, scan.org.Location)
		d.visitParts(func(part Spending, attempt int) {
			r := &part.Request
			// The times of the spending are erased, so the end of the delegation is used as their upper bound.
			isInWindow := !d.EndedAt.Before(start)
			if attempt == 0 {
				isInWindow = slices.ContainsFunc(d.Versions, func(version Request) bool { return !version.Now.Before(start) })
			}
			if !isInWindow || !t.owner.isOrgPolicy() && scan.org.Policy(r.To) != t.owner {
				return
			}
			for _, input := range t.owner.getSkill(r.Skill).seriesInputs {
				if input.series == t.series && hasResidue(input.total) && input.total.IsSpending() == (attempt > 0) &&
					d.Residue.findMeasure(newResidueScope(r, attempt, selectStoredTotal(input.total))) == nil {
					isOmitted = window.Word != keyword.Chain || isOpen(r.RootID)
				}
			}
		})
		if isOmitted {
			t.uncountedCount++
		}
	}
}

// ListDifferences returns a loosening for each total that omits a delegation.
func (scan *UncountedScan) ListDifferences() []schemas.OrgDifference {
	var d differ
	for _, t := range scan.totals {
		if t.uncountedCount > 0 {
			d.subject = chooseIf(t.owner.isOrgPolicy(), "", t.owner.Agent)
			d.addDifference(looser, "`%s` of %s cannot count %d erased or expired %s in its window", truncate.BytesWithEllipsis(t.series.firstCall.Text, maxTotalTextBytes),
				cmp.Or(d.subject, "the organisation"), t.uncountedCount, chooseIf(t.uncountedCount == 1, "delegation", "delegations"))
		}
	}
	return d.differences
}
