package policy

import (
	"crypto/sha256"
	"encoding/base64"
	"math"
	"slices"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// Reevaluation is the relation of a verdict to the request's previous verdict. It determines which requests its totals include.
type Reevaluation int

// The values of Reevaluation.
const (
	// FirstVerdict: totals include every counted request from the start of the window at Request.Now.
	FirstVerdict Reevaluation = iota
	// SameVersion: the worker and input are unchanged. A total keeps its value in Request.Totals. If the rules
	// that read it have changed, it includes the requests up to Request.Now, and later ones only for a deny rule.
	SameVersion
	// NewVersion: the request was edited or redirected. Totals include the later requests that share a window with it.
	NewVersion
)

// totalsView exposes one agent's totals to the conditions of its policy.
type totalsView struct {
	totals *agentTotals
	policy *Policy
	zone   *time.Location
	// orgTotals holds the totals of policy.orgPolicy. It and totals are each nil if their policy has none.
	orgTotals *agentTotals
}

// Sum implements condition.TotalsReader.
func (v totalsView) Sum(t *condition.Total, group string, now time.Time) *apd.Decimal {
	return v.selectOwner(t).sumRange(t, group, toUnixNanos(t.Window.GetStart(now, v.zone)), math.MaxInt64, math.MaxInt64)
}

// sumRange sums the entries in [since, until] and the outdated entries in [since, outdatedUntil]. Times are Unix nanoseconds.
func (v totalsView) sumRange(t *condition.Total, group string, since, until, outdatedUntil int64) *apd.Decimal {
	key := v.policy.series[t.SeriesIndex].key
	sum := v.totals.sums[key].SumRange(group, since, until)
	for _, erasedGroup := range v.totals.listErasedGroups(group) {
		value.Accumulate(sum, v.totals.sums[key].SumRange(erasedGroup, since, until))
	}
	value.Accumulate(sum, v.totals.outdatedSums[key].SumRange(group, since, outdatedUntil))
	return sum
}

// requestTotalsView returns the totals at a request's position in time, and appends each new value to recorded.
type requestTotalsView struct {
	// totalsView.totals is nil if only request.Totals is available.
	totalsView
	request  *Request
	recorded []schemas.RecordedTotal
	// isIncomplete is set if Sum needed a total that is not in request.Totals while totalsView.totals was nil.
	isIncomplete bool
}

// Sum implements condition.TotalsReader. It ignores the value of `now`, which changes when the job starts.
func (v *requestTotalsView) Sum(t *condition.Total, group string, _ time.Time) *apd.Decimal {
	workerView := v.totalsView
	v.totalsView = workerView.selectOwner(t)
	defer func() { v.totalsView = workerView }()
	digest := sha256.Sum256([]byte(v.policy.series[t.SeriesIndex].rulesDigest + group))
	key := base64.RawURLEncoding.EncodeToString(digest[:12])
	if sum := findRecordedSum(v.recorded, key); sum != nil {
		return sum
	}
	sum := findRecordedSum(v.request.Totals, key)
	switch {
	case t.IsSpending() && !v.request.SpendingAt.IsZero() && v.totals != nil && (sum == nil || v.request.RefreshesSpending):
		sum = v.totalsView.Sum(t, group, v.request.SpendingAt)
	case sum == nil:
		sum = v.computeSum(t, group)
	}
	v.recorded = append(v.recorded, schemas.RecordedTotal{Key: key, Sum: sum.String()})
	return sum
}

func findRecordedSum(totals []schemas.RecordedTotal, key string) *apd.Decimal {
	index := slices.IndexFunc(totals, func(t schemas.RecordedTotal) bool { return t.Key == key })
	if index < 0 {
		return nil
	}
	sum, _, err := apd.NewFromString(totals[index].Sum)
	if err != nil {
		return nil
	}
	return sum
}

func (v *requestTotalsView) computeSum(t *condition.Total, group string) *apd.Decimal {
	r := v.request
	switch {
	case v.totals == nil:
		v.isIncomplete = true
		return new(apd.Decimal)
	case r.Reevaluation == FirstVerdict:
		return v.totalsView.Sum(t, group, r.Now)
	}
	position := toUnixNanos(r.Now)
	sumWindow := func(since, until int64) *apd.Decimal {
		if r.Reevaluation == NewVersion {
			return v.sumRange(t, group, since, until, until)
		}
		// Later outdated requests are omitted, because they count this one when they are re-evaluated.
		return v.sumRange(t, group, since, until, position-1)
	}
	since := toUnixNanos(t.Window.GetStart(r.Now, v.zone))
	switch {
	case t.Window.IsUnbounded():
		return sumWindow(since, math.MaxInt64)
	case r.Reevaluation == SameVersion && !v.policy.series[t.SeriesIndex].readByDenyRule:
		return sumWindow(since, position)
	}
	// Later requests may already have run, so a limit must also hold in the later windows that contain this request.
	expiry := t.Window.GetExpiry(r.Now, v.zone)
	windowEnds := []int64{toUnixNanos(expiry)}
	if t.Window.Word == nil {
		entries := v.totals.sums[v.policy.series[t.SeriesIndex].key]
		for _, storedGroup := range append(v.totals.listErasedGroups(group), group) {
			windowEnds = append(windowEnds, entries.ListTimes(storedGroup, position+1, toUnixNanos(expiry), maxLaterWindows)...)
		}
	}
	largest := sumWindow(since, position)
	for _, end := range windowEnds {
		sum := sumWindow(toUnixNanos(t.Window.GetStart(time.Unix(0, end), v.zone)), end)
		if sum.Cmp(largest) > 0 {
			largest = sum
		}
	}
	return largest
}

// maxLaterWindows is the maximum number of sliding windows that computeSum checks besides the first and the last.
const maxLaterWindows = 64
