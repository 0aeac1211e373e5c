package policy

import (
	"encoding/json/jsontext"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/tally"
	"github.com/devir-dev/devir/internal/policy/value"
)

// maxClockRegression is how far the clock may move backwards before a window would include expired entries.
const maxClockRegression = time.Hour

// Totals holds the exact running totals and counts in memory. It is not safe for concurrent use.
//
// A request counts in a window by its position in time, Request.Now, whether it is open or closed. Entries older
// than every window expire. The windows `ever` and `open` keep one sum for each group.
type Totals struct {
	org *Organisation
	// byAgent is keyed by declared id or OrgPolicyFile, and has only the owners whose policies use totals.
	byAgent map[string]*agentTotals
	// retainFrom is the oldest position at which a request may be re-evaluated, or zero if there is none.
	retainFrom time.Time
}

// EntryStatus determines how a request counts in Totals.
type EntryStatus int

// The values of EntryStatus.
const (
	// EntryOutdated is an open request that awaits re-evaluation under the current organisation.
	EntryOutdated EntryStatus = iota + 1
	// EntryOpen is a permitted request that has not ended.
	EntryOpen
	// EntryClosed is a request that may have run, but did not complete.
	EntryClosed
	// EntryCompleted is a completed request. A negative amount counts only in this status.
	EntryCompleted
)

type agentTotals struct {
	policy *Policy
	// sums and outdatedSums are keyed by totalSeries.key. outdatedSums holds the entries with
	// EntryOutdated, with their times even for `ever` and `open`.
	sums, outdatedSums map[string]*tally.Series
	// latestEntryAt is the time of the newest entry.
	latestEntryAt time.Time
	// residueKeys lists the distinct Residue.Key of the entries of erased requests.
	residueKeys []string
}

// NewTotals returns a Totals that tracks no agent until SetOrganisation is called.
func NewTotals() *Totals { return &Totals{} }

// SetOrganisation switches t to the policies of o. It keeps the entries of each agent whose totalsSignature is unchanged. It
// clears and returns the other agents that have totals, whose requests the caller must add again. Here and in
// the methods for horizons and subtotals, OrgPolicyFile counts as an agent.
func (t *Totals) SetOrganisation(o *Organisation) (resetAgents []string) {
	byAgent := map[string]*agentTotals{}
	for _, p := range o.listOwnerPolicies() {
		if len(p.series) == 0 {
			continue
		}
		agentSums := t.byAgent[p.Agent]
		if agentSums == nil || agentSums.policy.totalsSignature != p.totalsSignature {
			agentSums, resetAgents = newAgentTotals(p), append(resetAgents, p.Agent)
		}
		agentSums.policy, byAgent[p.Agent] = p, agentSums
	}
	t.org, t.byAgent = o, byAgent
	return resetAgents
}

func (t *Totals) getAgentTotals(agent string) *agentTotals {
	if len(t.byAgent) == 0 || agent == OrgPolicyFile {
		return t.byAgent[agent]
	}
	id, _ := t.org.ResolveID(agent)
	return t.byAgent[id]
}

// RetainFrom keeps the entries that a verdict at position or later needs. With the zero time, only
// those that a new request needs are kept.
func (t *Totals) RetainFrom(position time.Time) { t.retainFrom = position }

// getOldestPosition returns the earliest time whose windows must be complete at now.
func (t *Totals) getOldestPosition(now time.Time) time.Time {
	if !t.retainFrom.IsZero() && t.retainFrom.Before(now) {
		now = t.retainFrom
	}
	return now.Add(-maxClockRegression)
}

// GetHorizon returns the earliest time at which a closed request still counts for agent, which is zero
// for `ever`. tracked is false if the agent has no totals.
func (t *Totals) GetHorizon(agent string, now time.Time) (since time.Time, tracked bool) {
	agentSums := t.getAgentTotals(agent)
	if agentSums == nil {
		return time.Time{}, false
	}
	since = now
	for _, s := range agentSums.policy.series {
		if start := s.firstCall.Window.GetRetentionStart(t.getOldestPosition(now), t.org.Location); s.firstCall.Window.Word != keyword.Open && start.Before(since) {
			since = start
		}
	}
	return since, true
}

// Add counts a permitted request at r.Now.
//
// r.Input may predate the current Fields table. A missing field takes its default. If it has none, or the value
// has the wrong type or currency, the request is omitted from only the totals that read that field.
func (t *Totals) Add(r Request, status EntryStatus) { t.applyToTotals(r, status, (*tally.Series).Add) }

// Remove undoes an Add with the same arguments.
func (t *Totals) Remove(r Request, status EntryStatus) {
	t.applyToTotals(r, status, (*tally.Series).Remove)
}

// seriesUpdate is tally.Series.Add or Remove.
type seriesUpdate func(*tally.Series, string, int64, *apd.Decimal)

func (t *Totals) applyToTotals(r Request, status EntryStatus, update seriesUpdate) {
	for _, agentSums := range [...]*agentTotals{t.getAgentTotals(r.To), t.byAgent[OrgPolicyFile]} {
		if agentSums == nil {
			continue
		}
		s := agentSums.policy.getSkill(r.Skill)
		t.org.visitRequestAmounts(s, s.seriesInputs, r, status, func(input seriesInput, group string, at time.Time, amount *apd.Decimal) {
			if status == EntryOutdated {
				update(agentSums.outdatedSums[input.series.key], group, toUnixNanos(at), amount)
			} else {
				t.updateSeries(agentSums, input, group, at, amount, update)
			}
		})
	}
}

// seriesVisitor receives an amount that counts in a group of input's series from the time at.
type seriesVisitor func(input seriesInput, group string, at time.Time, amount *apd.Decimal)

// visitRequestAmounts visits what r adds to the counts and the totals of request fields in inputs, which were compiled for s.
func (o *Organisation) visitRequestAmounts(s *skill, inputs []seriesInput, r Request, status EntryStatus, visit seriesVisitor) {
	if !s.isCounted() {
		return
	}
	env := o.newContributionEnv(r, s)
	for _, input := range inputs {
		hasLeftWindow := input.total.Window.Word == keyword.Open && (status == EntryClosed || status == EntryCompleted)
		if input.total.IsSpending() || hasLeftWindow || r.IsErased && input.total.ReadsContent {
			continue
		}
		for group, amount := range o.iterateContributions(&r, input.total, &env) {
			if !amount.Negative || status == EntryCompleted {
				visit(input, group, r.Now, amount)
			}
		}
	}
}

// updateSeries applies update to the entry of group at the time at, and expires the entries that no window needs.
func (t *Totals) updateSeries(agentSums *agentTotals, input seriesInput, group string, at time.Time, amount *apd.Decimal, update seriesUpdate) {
	if at.After(agentSums.latestEntryAt) {
		agentSums.latestEntryAt = at
	}
	sums, window := agentSums.sums[input.series.key], input.total.Window
	if window.Word == keyword.Open || window.Word == keyword.Ever {
		update(sums, group, 0, amount)
		return
	}
	update(sums, group, toUnixNanos(at), amount)
	sums.ExpireBefore(toUnixNanos(window.GetRetentionStart(t.getOldestPosition(agentSums.latestEntryAt), t.org.Location)))
}

// newContributionEnv returns the Env in which the totals of s read r.
func (o *Organisation) newContributionEnv(r Request, s *skill) condition.Env {
	env := o.newEnv(r)
	env.Request, env.Facts = readStoredValues(r.Input, s.input, r.Currencies), s.readFacts(r.Facts, new(currencyChange))
	return env
}

// readStoredRecord reads an input or a result that may predate fields.
func readStoredRecord(data jsontext.Value, fields *value.Type) value.Record {
	return value.Reader{AllowUndeclared: true}.Read(data, fields)
}

// readStoredValues returns the field values of data. An amount whose currency is no longer that in currencies is Invalid.
func readStoredValues(data jsontext.Value, fields *value.Type, currencies map[string]string) []value.Value {
	return invalidateChangedAmounts(readStoredRecord(data, fields).Value, fields, "", currencies, new(currencyChange)).Items
}

// iterateContributions yields each distinct group in which r counts for total, with its amount. It skips one that returns an error.
func (o *Organisation) iterateContributions(r *Request, total *condition.Total, env *condition.Env) iter.Seq2[string, *apd.Decimal] {
	return func(yield func(string, *apd.Decimal) bool) {
		var groups []string
		for range o.iterateOriginators(r, env) {
			group, amount, err := total.EvaluateContribution(env)
			if err != nil || slices.Contains(groups, group) {
				continue
			}
			groups = append(groups, group)
			if !yield(group, amount) {
				return
			}
		}
	}
}

// toUnixNanos is t.UnixNano, but saturates instead of overflowing.
func toUnixNanos(t time.Time) int64 {
	if t.IsZero() {
		return math.MinInt64
	}
	return int64(t.Sub(time.Unix(0, 0)))
}
