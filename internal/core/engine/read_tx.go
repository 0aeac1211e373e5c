package engine

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// GlobalSnapshot is the global state at one time. Unlike a ReadTx, it is immutable, and may be kept and shared.
type GlobalSnapshot struct {
	Global *state.GlobalState
	// Org is Global.Org compiled. It is nil until the first version is applied, and no service runs before that.
	Org *policy.Organisation
	Now time.Time
}

// ReadTx holds all that a decision may depend on. It is valid only during the call that receives it.
type ReadTx struct {
	GlobalSnapshot
	State *state.State
	Rand  *rand.Rand
	// Unreachable is set while callers cannot reach a gateway.
	Unreachable bool
}

// OrgVersion returns the current version of the organisation.
func (s GlobalSnapshot) OrgVersion() int { return s.Global.Org.Version }

// IsDue reports whether t is not zero and not after Now.
func (s GlobalSnapshot) IsDue(t time.Time) bool { return !t.IsZero() && !s.Now.Before(t) }

// FindDeputy returns person's current or future deputy.
func (s GlobalSnapshot) FindDeputy(person string) (schemas.Deputy, bool) {
	return s.getDeputies().FindDeputy(person)
}

// ActiveDeputyOf returns the id of person's deputy at s.Now, or "".
func (s GlobalSnapshot) ActiveDeputyOf(person string) string {
	return s.getDeputies().ActiveDeputyOf(person)
}

func (s GlobalSnapshot) getDeputies() approval.Deputies {
	return approval.Deputies{Overrides: s.Global.Deputies, Hierarchy: s.Org.Hierarchy, Now: s.Now}
}

// NewSingleApproverGroup returns the group of person or, if person is excluded, of
// the nearest manager who is not. It returns false if there is no such manager.
func (s GlobalSnapshot) NewSingleApproverGroup(kind schemas.AskKind, person string, excluded []string) (schemas.ApproverGroup, bool) {
	insteadOf := ""
	if slices.Contains(excluded, person) {
		insteadOf, person = person, s.Org.FindEligibleManager(person, excluded)
	}
	group := schemas.ApproverGroup{
		Kind: kind, Who: person, QuorumSlots: [][]string{{person}}, EscalatesOnTimeout: true, Excluded: excluded, InsteadOf: insteadOf,
	}
	return group, person != ""
}

// ResponsiblePerson returns id if it is a person, the responsible person if it is an agent, and otherwise "".
func (s GlobalSnapshot) ResponsiblePerson(id string) string {
	if person := s.Org.Person(id); person != nil {
		return person.ID
	}
	return s.Org.Responsible(id)
}

// NewApprovalRequirement requires groups in order, each with the approval timeout of worker's policy. worker must be in the organisation.
func (s GlobalSnapshot) NewApprovalRequirement(
	worker string, cause schemas.ApprovalCause, reason schemas.ReasonCode, groups ...schemas.ApproverGroup,
) schemas.ApprovalRequirement {
	timeout := schemas.Duration(s.Org.Policy(worker).ApprovalTimeout)
	return schemas.ApprovalRequirement{Cause: cause, Reason: reason, Groups: groups, Timeout: timeout}
}

// AgentLoad returns agent's job counts and limits, or nil if it is not in the organisation.
func (s GlobalSnapshot) AgentLoad(current *state.State, agent string) *schemas.Load {
	a := s.Org.Agent(agent)
	if a == nil {
		return nil
	}
	p := s.Org.Policy(a.ID)
	load := &schemas.Load{Capacity: p.Capacity, Queue: p.Queue, Paused: s.Global.IsPaused(a.ID)}
	load.Running, load.Queued = current.CountJobs(a.ID)
	return load
}
