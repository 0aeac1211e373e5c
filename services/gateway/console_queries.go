package gateway

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// ConsoleQueries is a snapshot of one person's asks, with the reads that only the console needs. It is safe for concurrent use.
type ConsoleQueries struct {
	access.Viewer
	server *Server
	// answerable holds the delegations whose ask the person can answer.
	answerable []*state.Entry
}

// NewConsoleQueries takes the snapshot for session's person, as one of that person's admission.ScanCalls.
func (g *Server) NewConsoleQueries(session *Session) (queries *ConsoleQueries, err error) {
	err = g.Admission.RunScan(session.For, func() error {
		queries, err = g.buildConsoleQueries(session)
		return err
	})
	return queries, err
}

func (g *Server) buildConsoleQueries(session *Session) (*ConsoleQueries, error) {
	queries := &ConsoleQueries{server: g}
	var (
		apiErr error
		inbox  state.Inbox
	)
	err := g.ReadState(func(v *engine.ReadTx) {
		queries.Viewer, apiErr = access.IdentifyCaller(v, session.For)
		apiErr = cmp.Or(session.checkToken(v), apiErr)
		if apiErr == nil {
			inbox = v.State.SnapshotInbox(append(queries.ListPrincipals(), session.For)...)
		}
	})
	if err = cmp.Or(err, apiErr); err != nil {
		return nil, err
	}
	queries.answerable = slices.DeleteFunc(inbox.ListEntries(), func(e *state.Entry) bool { return !queries.CanAnswer(e) })
	return queries, nil
}

// ConsoleAsk is an ask as the console shows it.
type ConsoleAsk struct {
	*schemas.Ask
	// PolicyVersion is the version of the organisation under which the request was evaluated.
	PolicyVersion int
	// Currencies is as in schemas.Delegation.
	Currencies map[string]string
}

func (q *ConsoleQueries) buildAsk(d *state.Delegation) *ConsoleAsk {
	return &ConsoleAsk{Ask: q.ProjectAsk(d), PolicyVersion: d.Policy.OrgVersion, Currencies: d.Policy.Currencies}
}

// CountOpenAsks counts the asks that the person can answer.
func (q *ConsoleQueries) CountOpenAsks() int { return len(q.answerable) }

// An ask whose deadline is within dueSoonThreshold sorts before all others.
const dueSoonThreshold = time.Hour

// ListInbox returns up to limit asks from offset. Those that are due soon come first, and then the order is by urgency, risk and deadline.
func (q *ConsoleQueries) ListInbox(offset, limit int) (asks []*ConsoleAsk) {
	type rankedAsk struct {
		*state.Entry
		weight int
	}
	risks := []schemas.Risk{schemas.RiskLow, schemas.RiskMedium, schemas.RiskHigh, schemas.RiskCritical}
	rankedAsks := make([]rankedAsk, len(q.answerable))
	for i, e := range q.answerable {
		urgency := slices.Index(schemas.Urgencies, cmp.Or(e.Summary.Request.Urgency, schemas.UrgencyNormal))
		rankedAsks[i] = rankedAsk{e, urgency*len(risks) + max(0, slices.Index(risks, e.Summary.Policy.Risk))}
		if e.DueAt.Sub(q.Now) < dueSoonThreshold {
			rankedAsks[i].weight += len(schemas.Urgencies) * len(risks)
		}
	}
	slices.SortFunc(rankedAsks, func(a, b rankedAsk) int {
		return cmp.Or(cmp.Compare(b.weight, a.weight), a.DueAt.Compare(b.DueAt), cmp.Compare(a.Seq, b.Seq))
	})
	rankedAsks = rankedAsks[min(offset, len(rankedAsks)):]
	for _, r := range rankedAsks[:min(limit, len(rankedAsks))] {
		asks = append(asks, q.buildAsk(r.ReadDelegation()))
	}
	return asks
}

func (q *ConsoleQueries) findAskDelegation(ask string) *state.Delegation {
	for _, e := range q.answerable {
		if e.HasOpenAsk(ask) {
			return e.ReadDelegation()
		}
	}
	return nil
}

// FindAsk returns the ask with this id if the person can answer it now, and otherwise nil.
func (q *ConsoleQueries) FindAsk(ask string) *ConsoleAsk {
	if d := q.findAskDelegation(ask); d != nil {
		return q.buildAsk(d)
	}
	return nil
}

// ListRedirectTargets lists the agents whose policy would accept the ask's request after a redirect. It ignores running totals.
func (q *ConsoleQueries) ListRedirectTargets(ask string) (agents []string) {
	d := q.findAskDelegation(ask)
	if d == nil {
		return nil
	}
	request := engine.BuildPolicyRequest(d, q.Now)
	request.RedirectedBy = q.ID
	for _, request.To = range q.Org.AgentIDs() {
		if request.To == d.Request.To {
			continue
		}
		evaluation := q.Org.Evaluate(request, nil)
		if evaluation.Kind == schemas.VerdictAllow || evaluation.Kind == schemas.VerdictApprove || evaluation.Reason.Code == schemas.ReasonFactPending {
			agents = append(agents, request.To)
		}
	}
	return agents
}

// HasReceipt reports whether a command of the person's with this key has been committed.
func (q *ConsoleQueries) HasReceipt(key string) (found bool, err error) {
	err = q.server.ReadState(func(v *engine.ReadTx) { found = v.State.GetReceipt(schemas.CommandID(q.ID, key)) != nil })
	return found, err
}

// GetAgentLoads returns the load of each agent, keyed by its id.
func (q *ConsoleQueries) GetAgentLoads() (map[string]schemas.Load, error) {
	loads := map[string]schemas.Load{}
	err := q.server.ReadState(func(v *engine.ReadTx) {
		for _, agent := range v.Org.AgentIDs() {
			loads[agent] = *v.AgentLoad(v.State, agent)
		}
	})
	return loads, err
}

// MayReadPolicy reports whether the person may read all of an agent's policy.
func (q *ConsoleQueries) MayReadPolicy(agent string) bool {
	return q.IsAdmin() || q.IsAuditor() || q.IsOverseerOf(agent)
}

// GetObservation returns what observe mode has waived in the recent delegations of agent. It returns nil if the
// person may not read the agent's policy, or if that is fully enforced.
func (q *ConsoleQueries) GetObservation(agent string) (observation *schemas.Observation, err error) {
	if !q.MayReadPolicy(agent) || !q.Org.Policy(agent).HasObservedParts() {
		return nil, nil
	}
	var snapshot query.Snapshot
	err = q.server.ReadState(func(v *engine.ReadTx) { snapshot = query.NewSnapshot(v.State, q.server.Archive) })
	if err != nil {
		return nil, err
	}
	err = q.server.Admission.RunScan(q.ID, func() error {
		observations, _, err := q.ListObservations(snapshot, agent)
		observation = &observations[0]
		return err
	})
	return observation, err
}

// GetSpend returns the current value of each total that limits agent. It returns nil if the person may see none.
func (q *ConsoleQueries) GetSpend(ctx context.Context, agent string) (spend *schemas.Spend, err error) {
	err = q.server.Admission.RunScan(q.ID, func() error {
		spend = q.server.FetchSpend(ctx, q.Viewer, agent)
		return nil
	})
	return spend, err
}

// MayExport reports whether the person may export the events of the delegation id, at least without their content.
func (q *ConsoleQueries) MayExport(id string) (allowed bool, err error) {
	err = q.server.ReadState(func(v *engine.ReadTx) { allowed = q.CheckExport(id, v.State.Get(id), false) == nil })
	return allowed, err
}

// CloseRecord is the closing time of a delegation, and the total time for which its asks were open.
type CloseRecord struct {
	Time        time.Time
	AskDuration time.Duration
}

// ListCloseRecords lists up to limit closed delegations whose timeline the person may read, latest first.
func (q *ConsoleQueries) ListCloseRecords(filter schemas.Filter, limit int) (records []CloseRecord, err error) {
	var scan func() error
	err = q.server.ReadState(func(v *engine.ReadTx) {
		snapshot := query.NewSnapshot(v.State, q.server.Archive)
		scan = func() error {
			return snapshot.VisitReported(q.RestrictQuery(query.New(filter)), query.Cursor{}, func(d *state.Delegation) bool {
				if q.AccessLevel(d) > access.LevelMetadata {
					records = append(records, CloseRecord{d.Outcome.Time, sumAskDurations(d)})
				}
				return len(records) < limit
			})
		}
	})
	if err == nil {
		err = q.server.Admission.RunScan(q.ID, scan)
	}
	return records, err
}
