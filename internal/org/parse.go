package org

import (
	"regexp"
	"slices"
	"time"
	_ "time/tzdata" // A timezone must load on a machine that has no zone files.

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
)

const (
	defaultMaxDepth = 5
	maxDepthLimit   = 100
)

var idPattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// approverKeywords cannot be ids, because approver expressions contain both.
var approverKeywords = []*keyword.Word{
	keyword.Anyone, keyword.Nobody, keyword.And, keyword.Or, keyword.Of,
	keyword.Responsible, keyword.Originator, keyword.ManagerOf, keyword.InPerson,
}

// reservedIDs are the operator's caller id and the `parent` value that means no parent.
var reservedIDs = []string{"operator", "none"}

// Parse parses org.yaml and records its problems in f. The hierarchy is safe to query despite problems, and is nil only if f
// is not valid YAML. risk is the unparsed `risk` section, which package policy compiles, or nil.
func Parse(f *source.File) (hierarchy *Hierarchy, risk *source.Node) {
	root := f.ParseYAML(f.Lines, 1)
	if root == nil {
		return nil, nil
	}
	r := fileParser{File: f, hierarchy: &Hierarchy{Location: time.UTC, Calendar: newDefaultCalendar(), MaxDepth: defaultMaxDepth, entriesByName: map[string]namespaceEntry{}}}
	r.addRole(RoleAdmin)
	r.addRole(RoleAuditor)
	for key, n := range f.ReadKeys(root, keyword.Timezone, keyword.FiscalYearStart, keyword.Weekend, keyword.Holidays, keyword.MaxDepth, keyword.People, keyword.Agents, keyword.Data, keyword.Deputies, keyword.Retention, keyword.Risk) {
		switch key {
		case keyword.Timezone:
			r.readTimezone(n)
		case keyword.FiscalYearStart:
			r.readFiscalYearStart(n)
		case keyword.Weekend:
			r.readWeekend(n)
		case keyword.Holidays:
			r.readHolidays(n)
		case keyword.MaxDepth:
			r.hierarchy.MaxDepth = f.ReadInt(n, 1, maxDepthLimit)
		case keyword.People:
			r.declarePeople(n)
		case keyword.Agents:
			r.declareAgents(n)
		case keyword.Data:
			r.readTables(n)
		case keyword.Deputies:
			r.deputyLimitsNode = n
		case keyword.Retention:
			r.readRetention(n)
		case keyword.Risk:
			risk = n
		}
	}
	if len(r.hierarchy.people) == 0 && len(f.Problems) == 0 {
		f.Errorf(1, "add `people:` with at least one person under it", "the organisation has no people")
	}
	for _, read := range r.deferredReads {
		read()
	}
	r.hierarchy.Calendar.indexHolidays()
	r.readDeputyLimits()
	r.breakManagerCycles()
	r.hierarchy.indexSubtrees()
	r.addOwnedAgents()
	return r.hierarchy, risk
}

type fileParser struct {
	*source.File
	hierarchy *Hierarchy
	// deferredReads parse the body of each person and agent. They run once every id is registered, so references may point forward.
	deferredReads []func()
	// deputyLimitsNode is the `deputies` section, or nil.
	deputyLimitsNode *source.Node
}

func (r *fileParser) readTimezone(n *source.Node) {
	location, err := time.LoadLocation(n.Text)
	if err != nil || n.Text == "" || n.Text == "Local" {
		r.Errorf(n.Line, "use a name such as `Europe/Istanbul` or `UTC`", "unknown timezone %s", source.QuoteText(n.Text))
		return
	}
	r.hierarchy.Location = location
}

func (r *fileParser) declarePeople(n *source.Node) {
	for _, pair := range r.ReadEntries(n) {
		if p := (&Person{ID: pair.Key.Text, Line: pair.Key.Line}); r.checkNewID(pair.Key) {
			r.registerName(p.ID, namespaceEntry{person: p})
			r.hierarchy.people = append(r.hierarchy.people, p)
			r.deferredReads = append(r.deferredReads, func() { r.readPerson(p, pair.Value) })
		}
	}
}

func (r *fileParser) declareAgents(n *source.Node) {
	for _, pair := range r.ReadEntries(n) {
		if a := (&Agent{ID: pair.Key.Text, Line: pair.Key.Line}); r.checkNewID(pair.Key) {
			r.registerName(a.ID, namespaceEntry{agent: a})
			r.hierarchy.agents = append(r.hierarchy.agents, a)
			r.deferredReads = append(r.deferredReads, func() { r.readAgent(a, pair.Value) })
		}
	}
}

func (r *fileParser) addRole(id string) *Role {
	role := &Role{ID: id}
	r.registerName(id, namespaceEntry{role: role})
	r.hierarchy.roles = append(r.hierarchy.roles, role)
	return role
}

func (r *fileParser) registerName(id string, e namespaceEntry) {
	r.hierarchy.entriesByName[id], r.hierarchy.entriesByName[keyword.FoldCase(id)] = e, e
}

// checkNewID reports whether n is a valid id that is not yet in use. Otherwise it records a problem.
func (r *fileParser) checkNewID(n *source.Node) bool {
	const duplicateIDFix = "choose another id; people, agents and roles share one namespace, in any letter case"
	id := source.QuoteText(n.Text)
	switch existing := r.hierarchy.lookupEntry(n.Text); {
	case !idPattern.MatchString(n.Text):
		r.Errorf(n.Line, "use 1 to 64 of A-Z, a-z, 0-9, _ and -", "%s cannot be an id", id)
	case keyword.Find(n.Text, approverKeywords...) != nil || slices.Contains(reservedIDs, keyword.FoldCase(n.Text)):
		r.Errorf(n.Line, "choose another id", "%s is a reserved word", id)
	case existing.person != nil:
		r.Errorf(n.Line, duplicateIDFix, "%s is already the person on line %d", id, existing.person.Line)
	case existing.agent != nil:
		r.Errorf(n.Line, duplicateIDFix, "%s is already the agent on line %d", id, existing.agent.Line)
	case existing.role != nil:
		r.Errorf(n.Line, duplicateIDFix, "%s is already a role", id)
	default:
		return true
	}
	return false
}

// breakManagerCycles reports each cycle of responsible_id and removes one of its edges, so that every upward traversal terminates.
func (r *fileParser) breakManagerCycles() {
	visitedBy := map[*Person]int{}
	for i, p := range r.hierarchy.people {
		var path []string
		for p != nil && visitedBy[p] == 0 {
			visitedBy[p] = i + 1
			path = append(path, p.ID)
			p = r.hierarchy.Person(p.Responsible)
		}
		if p != nil && visitedBy[p] == i+1 {
			cycle := append(path, p.ID)[slices.Index(path, p.ID):]
			r.Errorf(p.Line, "remove `responsible_id` from the person at the top", "responsible_id forms a loop: %s", source.JoinNames(cycle))
			p.Responsible = ""
		}
	}
}

func (r *fileParser) addOwnedAgents() {
	listed := map[[2]string]bool{}
	for _, p := range r.hierarchy.people {
		for _, agent := range p.DelegatesTo {
			listed[[2]string{p.ID, agent}] = true
		}
	}
	for _, a := range r.hierarchy.agents {
		if p := r.hierarchy.Person(a.Responsible); p != nil && !listed[[2]string{p.ID, a.ID}] {
			p.DelegatesTo = append(p.DelegatesTo, a.ID)
		}
	}
}

// PolicyFile is the path of the policy.md beside org.yaml.
const PolicyFile = "policy.md"
