package auditwriter

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// The values of Finding.Outcome for an ask without an answer: still open, or closed.
const (
	outcomeWaiting    = "waiting"
	outcomeUnanswered = "unanswered"
)

// outcomeErased is the Finding.Outcome of an erasure.
const outcomeErased = "erased"

// GetReport returns the observer's report on one agent.
func (s *Service) GetReport(ctx context.Context, caller string, request schemas.AuditReportRequest) (*schemas.AuditReport, error) {
	snapshot, err := s.takeQuerySnapshot(ctx, caller)
	if err != nil {
		return nil, err
	}
	r, err := newReportBuilder(snapshot.viewer, request)
	if err != nil {
		return nil, err
	}
	r.Spend = s.FetchSpend(ctx, snapshot.viewer, r.Agent)
	search := query.New(schemas.Filter{Agent: r.Agent, Since: r.Since, Until: r.Until})
	snapshot.delegations.VisitOpen(search, query.Cursor{}, r.addDelegation)
	err = snapshot.delegations.VisitReported(search, query.Cursor{}, r.addDelegation)
	return r.buildReport(), err
}

type reportBuilder struct {
	schemas.AuditReport
	viewer   access.Viewer
	observed *access.ObservationBuilder
	// grantCounts counts granted exceptions. Granted is 0 in its keys.
	grantCounts map[schemas.RecurringException]int
}

func newReportBuilder(viewer access.Viewer, request schemas.AuditReportRequest) (*reportBuilder, error) {
	agent, lookupErr := viewer.ResolveAgent(request.Agent)
	if err := viewer.CheckReadAuditReport(cmp.Or(agent, request.Agent)); err != nil {
		return nil, err
	}
	if lookupErr != nil {
		return nil, schemas.Errorf(schemas.CodeNotFound, "%v", lookupErr)
	}
	r := &reportBuilder{viewer: viewer, grantCounts: map[schemas.RecurringException]int{}, AuditReport: schemas.AuditReport{
		Agent: agent, Observer: viewer.Org.Policy(agent).Observer, Since: request.Since.UTC(), Until: state.EarliestTime(request.Until, viewer.Now).UTC(),
		SlowThreshold: cmp.Or(request.SlowThreshold, schemas.DefaultSlowThreshold), Volume: schemas.DelegationCounts{ByState: map[schemas.State]int{}}, SignOffs: viewer.Global.SignOffs[agent],
	}}
	r.observed = viewer.NewObservationBuilder(agent)
	if !r.Since.Before(r.Until) {
		return nil, schemas.Errorf(schemas.CodeBadRequest, "since must be in the past, and before until.")
	}
	return r, nil
}

func (r *reportBuilder) addDelegation(d *state.Delegation) bool {
	accessLevel := r.viewer.AccessLevel(d)
	if accessLevel == access.LevelNone {
		return true
	}
	r.countVolume(d)
	r.observed.AddDelegation(d)
	if accessLevel == access.LevelMetadata {
		return true
	}
	closing := schemas.Finding{
		Delegation: d.ID, Time: d.Outcome.Time, From: d.Request.From, To: d.Request.To, Skill: d.Request.Skill, Outcome: string(d.Outcome.Reason.Code),
	}
	if findings := r.getStateFindings(d.State()); findings != nil {
		addFinding(findings, closing, compareLatestFirst)
	}
	if erasure := r.viewer.ProjectErasure(d); erasure != nil {
		finding := closing
		finding.Time, finding.Outcome, finding.By, finding.Reason = erasure.Time, outcomeErased, erasure.By, erasure.Reason
		addFinding(&r.Erasures, finding, compareLatestFirst)
	}
	audit := d.GetAudit()
	if audit.ResultRefused {
		addFinding(&r.RejectedResults, closing, compareLatestFirst)
	}
	for _, ask := range audit.Asks {
		r.addAsk(ask.Kind, newAskFinding(d, ask, r.viewer.Now))
	}
	return true
}

// getStateFindings returns the list for a final state. It returns nil for completed and for open states.
func (r *reportBuilder) getStateFindings(state schemas.State) *schemas.Findings {
	switch state {
	case schemas.Denied:
		return &r.Denials
	case schemas.Failed:
		return &r.Failed
	case schemas.Expired:
		return &r.Expired
	case schemas.Declined:
		return &r.Declined
	case schemas.Cancelled:
		return &r.Cancelled
	}
	return nil
}

func (r *reportBuilder) countVolume(d *state.Delegation) {
	v := &r.Volume
	v.Total++
	v.ByState[d.State()]++
	switch r.Agent {
	case d.Request.From:
		v.AsRequester++
	case d.Request.To:
		v.AsWorker++
	default:
		v.RedirectedAway++
	}
}

func (r *reportBuilder) addAsk(kind schemas.AskKind, finding schemas.Finding) {
	if finding.Waited >= r.SlowThreshold {
		addFinding(&r.SlowApprovals, finding, compareLongestFirst)
	}
	approved := schemas.Decision(finding.Outcome) == schemas.Approve
	switch kind {
	case schemas.AskApproval:
		// An ordinary approval is a finding only if it was slow.
	case schemas.AskException:
		addFinding(&r.Exceptions, finding, compareLatestFirst)
		if approved {
			r.grantCounts[schemas.RecurringException{From: finding.From, To: finding.To, Skill: finding.Skill}]++
		}
	case schemas.AskStuck:
		addFinding(&r.Stuck, finding, compareLatestFirst)
	case schemas.AskReview:
		if finding.By != "" && !approved {
			addFinding(&r.RejectedResults, finding, compareLatestFirst)
		}
	}
}

func (r *reportBuilder) buildReport() *schemas.AuditReport {
	for exception, granted := range r.grantCounts {
		exception.Granted = granted
		if granted > 1 {
			r.Repeated = append(r.Repeated, exception)
		}
	}
	slices.SortFunc(r.Repeated, func(a, b schemas.RecurringException) int {
		return cmp.Or(b.Granted-a.Granted, cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To), cmp.Compare(a.Skill, b.Skill))
	})
	r.RepeatedCount, r.Observed = len(r.Repeated), r.observed.BuildObservation()
	r.Repeated = r.Repeated[:min(len(r.Repeated), schemas.MaxFindings)]
	return &r.AuditReport
}

func compareLatestFirst(a, b schemas.Finding) int  { return b.Time.Compare(a.Time) }
func compareLongestFirst(a, b schemas.Finding) int { return cmp.Compare(b.Waited, a.Waited) }

// addFinding counts finding, and keeps it in findings.Cases if it is among the first schemas.MaxFindings by compare.
func addFinding(findings *schemas.Findings, finding schemas.Finding, compare func(a, b schemas.Finding) int) {
	findings.Count++
	if findings.ByOutcome == nil {
		findings.ByOutcome = map[string]int{}
	}
	findings.ByOutcome[finding.Outcome]++
	index, _ := slices.BinarySearchFunc(findings.Cases, finding, compare)
	findings.Cases = slices.Insert(findings.Cases, index, finding)[:min(findings.Count, schemas.MaxFindings)]
}

// newAskFinding describes one ask of d by the answer that decided it.
func newAskFinding(d *state.Delegation, ask state.AskRecord, now time.Time) schemas.Finding {
	finding := schemas.Finding{
		Delegation: d.ID, Time: ask.OpenedAt, From: d.Request.From, To: ask.Worker, Skill: d.Request.Skill,
		Outcome: outcomeUnanswered, Waited: schemas.Duration(ask.Duration(now)),
	}
	switch {
	case ask.Decided:
		answer := ask.Answers[len(ask.Answers)-1]
		finding.By, finding.Outcome = answer.By, string(answer.Decision)
	case ask.ClosedAt.IsZero():
		finding.Outcome = outcomeWaiting
	}
	return finding
}
