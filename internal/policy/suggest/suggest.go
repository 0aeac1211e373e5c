// Package suggest drafts an agent's policy.md from its recorded requests. The same requests in the same order give the
// same draft, and memory is bounded by the limits of a policy. The draft holds names and rounded thresholds from the
// requests, and none of their values.
package suggest

import (
	"encoding/json/jsontext"
	"slices"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/policy/value"
)

// Limits on a draft, which keep it within those of a policy.
const (
	maxSkills = 200
	maxFields = 600
)

// Request is a recorded request that was permitted.
type Request struct {
	From, Skill string
	// Input is as the requester sent it. Result is nil unless the delegation completed.
	Input, Result jsontext.Value
	// Originator is the first requester of its chain.
	Originator string
}

// Drafter accumulates the requests to one agent. It is not safe for concurrent use.
type Drafter struct {
	org     *policy.Organisation
	current *policy.Policy
	// listed and skills are keyed by the folded name. listed has the skills of the current policy.
	listed map[string]policy.SkillSummary
	skills map[string]*skillTraffic
	// fieldBudget is the number of fields that may still be declared.
	fieldBudget int
	// RequestCount counts the requests that the draft covers, and skippedCount the others.
	RequestCount, skippedCount int
}

// skillTraffic is what was recorded for one skill.
type skillTraffic struct {
	name string
	// requesters is sorted.
	requesters    []string
	input, result shape
	// involvesResponsible is set if the agent's responsible person was a requester or an originator, and so could not have approved.
	involvesResponsible bool
}

// NewDrafter returns a Drafter for agent, which must be in o.
func NewDrafter(o *policy.Organisation, agent string) *Drafter {
	d := &Drafter{org: o, current: o.Policy(agent), listed: map[string]policy.SkillSummary{}, skills: map[string]*skillTraffic{}, fieldBudget: maxFields}
	for _, s := range o.ListSkills(agent) {
		d.listed[keyword.FoldCase(s.Name)] = s
	}
	return d
}

// AddRequest makes the draft admit r, unless its requester may no longer delegate to the agent, or its skill is
// prohibited or cannot be listed.
func (d *Drafter) AddRequest(r Request) {
	requester, _ := d.org.ResolveID(r.From)
	key := keyword.FoldCase(r.Skill)
	traffic := d.skills[key]
	isListable := policy.CanDeclareSkill(r.Skill) && (traffic != nil || len(d.skills)+len(d.listed) < maxSkills || d.listed[key].Name != "")
	if !isListable || d.listed[key].Who == keyword.Nobody.English || !slices.Contains(d.org.DelegatesTo(requester), d.current.Agent) {
		d.skippedCount++
		return
	}
	if traffic == nil {
		traffic = &skillTraffic{name: r.Skill}
		d.skills[key] = traffic
	}
	if index, found := slices.BinarySearch(traffic.requesters, requester); !found {
		traffic.requesters = slices.Insert(traffic.requesters, index, requester)
	}
	responsible := d.org.Responsible(d.current.Agent)
	traffic.involvesResponsible = traffic.involvesResponsible || requester == responsible || r.Originator == responsible
	d.addObject(&traffic.input, r.Input)
	if r.Result != nil {
		d.addObject(&traffic.result, r.Result)
	}
	d.RequestCount++
}

// addObject adds an input or a result to s. An absent one means {}.
func (d *Drafter) addObject(s *shape, data jsontext.Value) {
	s.widenKind(value.Object)
	if data.Kind() == '{' {
		s.addMembers(data, 0, &d.fieldBudget)
	}
}
