// Package access decides what each caller may see, and builds the replies accordingly. Every interface
// returns delegations, asks and audit records through a Viewer. testdata/who_sees_what.txt shows each role's access.
package access

import (
	"slices"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/schemas"
)

// Viewer is a caller with a snapshot of the global state. It is safe for concurrent use.
type Viewer struct {
	engine.GlobalSnapshot
	// ID is a person, an agent or schemas.Operator.
	ID string
	// Job is the job's id if the caller has a job token, which gives access only to that job and its children.
	Job string
}

// IdentifyCaller returns the Viewer for caller, as a subject names it. The token was checked on
// connecting, but since then the caller may have been removed, or a job token's job may have ended.
func IdentifyCaller(tx *engine.ReadTx, caller string) (Viewer, error) {
	viewer := Viewer{GlobalSnapshot: tx.GlobalSnapshot}
	viewer.ID, viewer.Job = schemas.SplitCaller(caller)
	if caller == schemas.Operator {
		return viewer, nil
	}
	if tx.Org != nil {
		if declared, _ := tx.Org.ResolveID(viewer.ID); declared == viewer.ID && (viewer.Job == "" || IsRunningJob(viewer.ID, tx.State.GetUnsettled(viewer.Job))) {
			return viewer, nil
		}
	}
	if viewer.Job != "" {
		return viewer, schemas.Errorf(schemas.CodeUnauthenticated, "This token was for job %s, which is no longer running.", viewer.Job)
	}
	return viewer, schemas.Errorf(schemas.CodeUnauthenticated, "%s is not in the organisation.", viewer.ID)
}

// IsRunningJob reports whether agent is running d, which may be nil.
func IsRunningJob(agent string, d *state.Delegation) bool {
	return d != nil && d.Step == state.StepRunning && d.Request.GetHolder() == agent
}

// IsOperator reports whether the caller has the operator's token, which is in the data directory.
func (v Viewer) IsOperator() bool { return v.ID == schemas.Operator }

// IsPerson reports whether the caller is one of the organisation's people.
func (v Viewer) IsPerson() bool { return !v.IsOperator() && v.Org.Person(v.ID) != nil }

// IsAgent reports whether the caller is one of the organisation's agents.
func (v Viewer) IsAgent() bool { return !v.IsOperator() && v.Org.Agent(v.ID) != nil }

// IsAdmin reports whether the caller may change the organisation and its tokens.
func (v Viewer) IsAdmin() bool { return v.IsOperator() || v.Org.HasRole(v.ID, org.RoleAdmin) }

// IsAuditor reports whether the caller may see everything.
func (v Viewer) IsAuditor() bool { return v.IsOperator() || v.Org.HasRole(v.ID, org.RoleAuditor) }

// CanManage reports whether the caller is an admin, or a person above id.
func (v Viewer) CanManage(id string) bool { return v.IsAdmin() || v.Org.IsAbove(v.ID, id) }

// IsOverseerOf reports whether the caller is above id in the hierarchy, or is its observer.
func (v Viewer) IsOverseerOf(id string) bool {
	p := v.Org.Policy(id)
	return p != nil && p.Observer == v.ID || v.Org.IsAbove(v.ID, id)
}

// Level is how much of a delegation a caller may see.
type Level int

// The access levels, in ascending order.
const (
	// LevelNone gets the same error as for a delegation that does not exist.
	LevelNone Level = iota
	// LevelMetadata has the parties, the skill, the state and what the delegation waits for.
	LevelMetadata
	// LevelReleased adds the request's content and the released result, but no worker output that a review could withhold.
	LevelReleased
	// LevelFull adds the worker's withheld output and the rules' conditions.
	LevelFull
)

// AccessLevel returns the caller's Level for d, which may be nil.
func (v Viewer) AccessLevel(d *state.Delegation) Level {
	if d == nil {
		return LevelNone
	}
	switch r := d.Request; {
	case v.Job != "" && d.ID != v.Job && r.Parent != v.Job:
		return LevelNone
	case r.IsLookup:
		return v.getLookupAccessLevel(d)
	case r.From == v.ID, slices.Contains(d.CoRequesters, v.ID):
		return LevelReleased
	case r.To == v.ID && d.Policy.Granted, v.IsAuditor():
		return LevelFull
	case v.IsPerson():
		return v.getPersonAccessLevel(d)
	case slices.Contains(d.UpstreamRequesters(), v.ID), slices.Contains(d.Workers, v.ID):
		return LevelMetadata
	}
	return LevelNone
}

// getLookupAccessLevel gives the content of the lookup d only to the side that answers it, and to auditors. Its requester is
// the worker of a request that may never be cleared, and its input can hold the result of another lookup.
func (v Viewer) getLookupAccessLevel(d *state.Delegation) Level {
	switch r := d.Request; {
	case r.To == v.ID && d.Policy.Granted, v.IsAuditor(), v.IsPerson() && (v.IsOverseerOf(r.To) || slices.Contains(d.NotifiedPeople, v.ID)):
		return LevelFull
	case slices.Contains(r.Chain, v.ID), v.IsPerson() && v.getPersonAccessLevel(d) != LevelNone:
		return LevelMetadata
	}
	return LevelNone
}

func (v Viewer) getPersonAccessLevel(d *state.Delegation) Level {
	r := d.Request
	switch {
	case v.IsOverseerOf(r.To), slices.Contains(d.NotifiedPeople, v.ID), slices.Contains(v.ListAnswerers(d), v.ID):
		return LevelFull
	case v.IsOverseerOf(r.From), d.Outcome.ReportTo == v.ID:
		return LevelReleased
	case v.IsAdmin(), slices.Contains(d.UpstreamRequesters(), v.ID),
		slices.ContainsFunc(d.UpstreamRequesters(), v.IsOverseerOf), slices.ContainsFunc(d.PreviousWorkers, v.IsOverseerOf):
		return LevelMetadata
	}
	return LevelNone
}

// ListAnswerers lists the people who can answer d's open ask now.
func (v Viewer) ListAnswerers(d *state.Delegation) []string {
	return approval.ListVoters(d.ListEligibleVotes(v.ActiveDeputyOf))
}

// CanAnswer reports whether the caller can answer e's open ask now.
func (v Viewer) CanAnswer(e *state.Entry) bool {
	return slices.Contains(v.ListAnswerers(e.Summary), v.ID)
}

// RestrictQuery restricts q to the delegations that the caller might see, so that a search reads no others.
// AccessLevel must still be checked for each match.
func (v Viewer) RestrictQuery(q query.Query) query.Query {
	switch {
	case v.Job != "":
		return q.And(query.NewTagGroup(v.Job, query.Parent))
	case v.IsAdmin(), v.IsAuditor():
		return q
	}
	tags := query.NewTagGroup(v.ID, query.From, query.To, query.PreviousWorker, query.Participant, query.ReportReader)
	if v.IsPerson() {
		for _, id := range slices.Concat(v.Org.PersonIDs(), v.Org.AgentIDs()) {
			if v.IsOverseerOf(id) {
				tags = append(tags, query.NewTagGroup(id, query.From, query.To, query.PreviousWorker, query.Participant)...)
			}
		}
		for _, person := range v.ListPrincipals() {
			tags = append(tags, query.Participant.NewTag(person))
		}
	}
	return q.And(tags)
}

// ListPrincipals returns the people whose deputy the caller is now.
func (v Viewer) ListPrincipals() []string {
	return slices.DeleteFunc(v.Org.PersonIDs(), func(person string) bool { return v.ActiveDeputyOf(person) != v.ID })
}
