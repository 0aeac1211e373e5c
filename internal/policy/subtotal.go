package policy

import (
	"time"

	"github.com/devir-dev/devir/internal/policy/tally"
)

// subtotalFormat must change whenever the same policy would give a request another group or amount.
const subtotalFormat = "3 "

// Subtotal is the stored contribution of a set of closed requests to one agent's totals, so that they need not be read again.
type Subtotal struct {
	// Latest is the time of the newest request.
	Latest time.Time `json:"latest"`
	// Series is keyed by totalSeries.key.
	Series map[string][]tally.GroupEntries `json:"series"`
	// ResidueKeys lists the Residue.Key of the erased requests in Series.
	ResidueKeys []string `json:"residue_keys,omitempty"`
	// HasContent is set if Series has an entry of a total that reads content.
	HasContent bool `json:"-"`
}

// SubtotalKey identifies the definitions and the time range under which subtotals were counted.
type SubtotalKey struct {
	// Signature is subtotalFormat followed by the policy's totalsSignature.
	Signature string `json:"signature"`
	// Since is the time before which closed requests were omitted.
	Since time.Time `json:"since"`
}

// SubtotalSegment is the Subtotal, which may be nil, of an agent's requests that were reported at
// stream sequences in (After, Through].
type SubtotalSegment struct {
	Agent string
	SubtotalKey
	After, Through uint64
	Subtotal       *Subtotal
}

// Covers reports whether subtotals counted under k include everything that required needs.
func (k SubtotalKey) Covers(required SubtotalKey) bool {
	return k.Signature == required.Signature && !k.Since.After(required.Since)
}

// GetSubtotalKey returns the key that subtotals for agent must cover at now. agent must have totals.
func (t *Totals) GetSubtotalKey(agent string, now time.Time) SubtotalKey {
	since, _ := t.GetHorizon(agent, now)
	return SubtotalKey{subtotalFormat + t.getAgentTotals(agent).policy.totalsSignature, since}
}

// ExportSubtotal returns the entries of agent, or nil if it has none. agent must have totals, and only
// closed requests may have been added.
func (t *Totals) ExportSubtotal(agent string) *Subtotal {
	agentSums := t.getAgentTotals(agent)
	if agentSums.latestEntryAt.IsZero() {
		return nil
	}
	s := &Subtotal{Latest: agentSums.latestEntryAt, Series: map[string][]tally.GroupEntries{}, ResidueKeys: agentSums.residueKeys}
	for _, series := range agentSums.policy.series {
		s.Series[series.key] = agentSums.sums[series.key].ExportGroups()
		s.HasContent = s.HasContent || series.readsContent && len(s.Series[series.key]) > 0
	}
	return s
}

// AddSubtotal adds the entries of s that have not expired at now. The key of s must cover GetSubtotalKey(agent, now).
func (t *Totals) AddSubtotal(agent string, s *Subtotal, now time.Time) {
	agentSums := t.getAgentTotals(agent)
	agentSums.addResidueKeys(s.ResidueKeys...)
	if s.Latest.After(agentSums.latestEntryAt) {
		agentSums.latestEntryAt = s.Latest
	}
	for _, series := range agentSums.policy.series {
		since := toUnixNanos(series.firstCall.Window.GetRetentionStart(t.getOldestPosition(now), t.org.Location))
		for _, run := range s.Series[series.key] {
			agentSums.sums[series.key].ImportGroup(run, since)
		}
	}
}
