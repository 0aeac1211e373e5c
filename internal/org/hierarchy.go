// Package org parses org.yaml into a Hierarchy: the people, agents and roles, the manager of each, and
// the agents to which each may delegate.
package org

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/devir-dev/devir/internal/org/keyword"
)

// The built-in roles.
const (
	RoleAdmin   = "admin"
	RoleAuditor = "auditor"
)

// Hierarchy is a parsed org.yaml. It is immutable, as is everything that it returns. Its methods
// accept ids in any letter case and return the declared spelling.
type Hierarchy struct {
	// Location is the `timezone` key. The default is UTC.
	Location *time.Location
	// Calendar is never nil.
	Calendar *Calendar
	// MaxDepth is the maximum length of a delegation chain. The default is defaultMaxDepth.
	MaxDepth int
	// Tables is the `data` section, in declaration order.
	Tables []TableDeclaration
	// DeputyLimits applies to the deputies in org.yaml, and to those that people name.
	DeputyLimits DeputyLimits
	// ContentRetention is how long a delegation's content is kept after its report. 0 means permanently.
	ContentRetention time.Duration

	people []*Person
	agents []*Agent
	roles  []*Role
	// entriesByName maps both the declared and the case-folded spelling of each id to its entry.
	entriesByName map[string]namespaceEntry
	// subtrees is keyed by the declared id of a person or an agent.
	subtrees map[string]subtreeRange
}

// namespaceEntry is the person, agent or role that an id refers to. At most one field is set.
type namespaceEntry struct {
	person *Person
	agent  *Agent
	role   *Role
}

// Person is someone who can request, approve and review.
type Person struct {
	ID, Name, Email string
	// Responsible is the id of the person's manager, or "" at the root of the hierarchy.
	Responsible string
	Roles       []string
	// DelegatesTo lists agent ids. It includes the agents for which the person is responsible.
	DelegatesTo []string
	// Deputy is nil if org.yaml names none.
	Deputy *Deputy
	// Line is the 1-based line of org.yaml that declares the id.
	Line int
}

// HasEmail reports whether address equals p.Email. It ignores the case of ASCII letters only, because Unicode
// case folding would let a homoglyph, such as the Kelvin sign, match another address.
func (p *Person) HasEmail(address string) bool {
	lower := func(r rune) rune {
		if r > unicode.MaxASCII {
			return r
		}
		return unicode.ToLower(r)
	}
	return p.Email != "" && strings.Map(lower, p.Email) == strings.Map(lower, address)
}

// Deputy is the person who may answer asks for another during [From, Until). A zero time means no bound.
type Deputy struct {
	ID          string
	From, Until time.Time
}

// Agent is a worker, a requester or both.
type Agent struct {
	ID, Name, Responsible string
	DelegatesTo           []string
	// InProcess is set if the agent has no worker: each requester runs its own job. It excludes Remote.
	InProcess bool
	// NeedsParent requires each of the agent's requests to have a parent delegation.
	NeedsParent bool
	// Remote has a URL only if the agent is an A2A server, an MCP server or an HTTP service, to which Devir sends its jobs.
	Remote Remote
	// Routes are those of an HTTP service, in the order of org.yaml.
	Routes []Route
	// RoutesDigest changes whenever a route does.
	RoutesDigest string
	Line         int
}

// Role is a named group of people. Holders lists their ids.
type Role struct {
	ID      string
	Holders []string
}

func (h *Hierarchy) lookupEntry(id string) namespaceEntry {
	if e, ok := h.entriesByName[id]; ok {
		return e
	}
	return h.entriesByName[keyword.FoldCase(id)]
}

// Person returns the person with this id, or nil.
func (h *Hierarchy) Person(id string) *Person { return h.lookupEntry(id).person }

// Agent returns the agent with this id, or nil.
func (h *Hierarchy) Agent(id string) *Agent { return h.lookupEntry(id).agent }

// Role returns the role with this id, or nil if it is not built in and has no holder.
func (h *Hierarchy) Role(id string) *Role { return h.lookupEntry(id).role }

// People returns the people in declaration order.
func (h *Hierarchy) People() []*Person { return h.people }

// Agents returns the agents in declaration order.
func (h *Hierarchy) Agents() []*Agent { return h.agents }

// ResolveID returns the declared spelling of a person's or an agent's id.
func (h *Hierarchy) ResolveID(id string) (declared string, ok bool) {
	switch e := h.lookupEntry(id); {
	case e.person != nil:
		return e.person.ID, true
	case e.agent != nil:
		return e.agent.ID, true
	}
	return "", false
}

// Responsible returns the manager of a person or the responsible person of an agent. It returns "" for a root or an unknown id.
func (h *Hierarchy) Responsible(id string) string {
	switch e := h.lookupEntry(id); {
	case e.person != nil:
		return e.person.Responsible
	case e.agent != nil:
		return e.agent.Responsible
	}
	return ""
}

// DelegatesTo lists the agents to which a person or an agent may delegate.
func (h *Hierarchy) DelegatesTo(id string) []string {
	switch e := h.lookupEntry(id); {
	case e.person != nil:
		return e.person.DelegatesTo
	case e.agent != nil:
		return e.agent.DelegatesTo
	}
	return nil
}

// HasRole reports whether the person holds the role.
func (h *Hierarchy) HasRole(person, role string) bool {
	p, r := h.Person(person), h.Role(role)
	return p != nil && r != nil && slices.Contains(p.Roles, r.ID)
}

// FindCommonManager returns the nearest person who is strictly above both a and b, or "".
func (h *Hierarchy) FindCommonManager(a, b string) string {
	manager := h.Responsible(a)
	for manager != "" && !h.IsAbove(manager, b) {
		manager = h.Responsible(manager)
	}
	return manager
}

// FindEligibleManager returns the nearest person strictly above person who is not in excluded, or "" if there is none.
func (h *Hierarchy) FindEligibleManager(person string, excluded []string) string {
	manager := h.Responsible(person)
	for manager != "" && slices.ContainsFunc(excluded, func(id string) bool { return keyword.FoldCase(id) == keyword.FoldCase(manager) }) {
		manager = h.Responsible(manager)
	}
	return manager
}

// PersonIDs lists the ids of the people.
func (h *Hierarchy) PersonIDs() []string {
	return collectIDs(h.people, func(p *Person) string { return p.ID })
}

// AgentIDs lists the ids of the agents.
func (h *Hierarchy) AgentIDs() []string {
	return collectIDs(h.agents, func(a *Agent) string { return a.ID })
}

// RoleIDs lists the ids of the roles, the built-in ones first.
func (h *Hierarchy) RoleIDs() []string {
	return collectIDs(h.roles, func(r *Role) string { return r.ID })
}

func collectIDs[T any](items []T, id func(T) string) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = id(item)
	}
	return names
}
