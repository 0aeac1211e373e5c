package access

import (
	"cmp"
	"slices"

	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

const (
	// recentObservedCount is how many open, and how many closed, delegations ListObservations reads for all its agents together.
	recentObservedCount = 1000
	// maxObservations bounds the agents of one ListObservations, so that the list fits one reply.
	maxObservations = 40
)

// ObservationBuilder accumulates the schemas.Observation of one agent from the delegations that its viewer may see.
type ObservationBuilder struct {
	viewer      Viewer
	observation schemas.Observation
	findings    map[findingKey]*schemas.ObservedFinding
}

type findingKey struct {
	rule     string
	kind     schemas.VerdictKind
	onResult bool
}

// NewObservationBuilder returns a builder for agent, which must be a declared id whose policy the caller may read.
func (v Viewer) NewObservationBuilder(agent string) *ObservationBuilder {
	p := v.Org.Policy(agent)
	rules := p.ListModeOverrides()
	return &ObservationBuilder{viewer: v, findings: map[findingKey]*schemas.ObservedFinding{}, observation: schemas.Observation{
		Agent: agent, Mode: cmp.Or(p.Mode, schemas.ModeEnforce), Rules: rules[:min(len(rules), schemas.MaxObservedRules)],
	}}
}

// AddDelegation counts d if the agent is its worker. Call it for the latest delegations first.
func (b *ObservationBuilder) AddDelegation(d *state.Delegation) {
	switch {
	case d.Request.To != b.observation.Agent:
	case b.viewer.AccessLevel(d) <= LevelMetadata:
		b.observation.Unchecked++
	default:
		b.observation.Checked++
		b.addVerdict(d.ID, d.Policy.Observed, false)
		b.addVerdict(d.ID, d.Outcome.ObservedResult, true)
	}
}

func (b *ObservationBuilder) addVerdict(id string, observed *schemas.ObservedVerdict, onResult bool) {
	if observed == nil || len(observed.Causes) == 0 {
		return
	}
	switch observed.Kind {
	case schemas.VerdictDeny, schemas.VerdictInvalid:
		b.observation.WouldDeny++
	case schemas.VerdictApprove, schemas.VerdictException:
		b.observation.WouldAsk++
	case schemas.VerdictRedirect:
		b.observation.WouldRedirect++
	case schemas.VerdictAllow:
	}
	for _, cause := range observed.Causes {
		key := findingKey{cause, observed.Kind, onResult}
		finding := b.findings[key]
		if finding == nil {
			finding = &schemas.ObservedFinding{Rule: cause, Kind: observed.Kind, OnResult: onResult}
			b.findings[key] = finding
		}
		finding.Count++
		if len(finding.Delegations) < schemas.MaxObservedDelegations {
			finding.Delegations = append(finding.Delegations, id)
		}
	}
}

// BuildObservation returns nil if the whole policy is enforced and no delegation had an observed finding.
func (b *ObservationBuilder) BuildObservation() *schemas.Observation {
	observation := b.observation
	if len(b.findings) == 0 && !b.viewer.Org.Policy(observation.Agent).HasObservedParts() {
		return nil
	}
	var findings []schemas.ObservedFinding
	for _, onResult := range []bool{false, true} {
		for key, finding := range b.findings {
			if key.onResult == onResult {
				findings = append(findings, *finding)
			}
		}
	}
	slices.SortStableFunc(findings, func(a, b schemas.ObservedFinding) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Kind, b.Kind))
	})
	observation.Findings = findings[:min(len(findings), schemas.MaxObservedRules)]
	observation.FindingsOmitted = len(findings) - len(observation.Findings)
	return &observation
}

// ListObservations returns an Observation of the recent delegations for each of agents that has observed parts, and
// the number of such agents beyond maxObservations. It reads the archive, so it must not run on the event loop.
func (v Viewer) ListObservations(snapshot query.Snapshot, agents ...string) (observations []schemas.Observation, omittedCount int, err error) {
	agents = slices.DeleteFunc(slices.Clone(agents), func(agent string) bool { return !v.Org.Policy(agent).HasObservedParts() })
	if len(agents) == 0 {
		return nil, 0, nil
	}
	listed := agents[:min(len(agents), maxObservations)]
	builders := map[string]*ObservationBuilder{}
	var tags []query.Tag
	for _, agent := range listed {
		builders[agent], tags = v.NewObservationBuilder(agent), append(tags, query.To.NewTag(agent))
	}
	search, visitCount := query.Query{}.And(tags), 0
	visit := func(d *state.Delegation) bool {
		if builder := builders[d.Request.To]; builder != nil {
			builder.AddDelegation(d)
		}
		visitCount++
		return visitCount < recentObservedCount
	}
	snapshot.VisitOpen(search, query.Cursor{}, visit)
	visitCount = 0
	err = snapshot.VisitReported(search, query.Cursor{}, visit)
	for _, agent := range listed {
		observations = append(observations, *builders[agent].BuildObservation())
	}
	return observations, len(agents) - len(listed), err
}

// redactObserved returns a copy of observed without the rules' conditions, or nil if observed is nil.
func redactObserved(observed *schemas.ObservedVerdict) *schemas.ObservedVerdict {
	if observed == nil {
		return nil
	}
	redacted := *observed
	redacted.Rules = removeConditions(redacted.Rules)
	return &redacted
}
