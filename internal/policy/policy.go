package policy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// Policy is one agent's compiled policy.md. The caller must not modify it. newPolicy sets the defaults.
type Policy struct {
	// Agent is the declared id, and File the path relative to the organisation's directory.
	Agent, File string
	// Capacity is the maximum number of running jobs, Queue of queued jobs, and ReviewRounds of reworks of one result.
	Capacity, Queue, ReviewRounds int
	// These apply if the requester may not ask for the skill, the queue is full, or the worker declines.
	WhenNotAllowed, WhenFull, WhenDeclined Fallback
	// These limit the wait for an answer, the wait for a take, the time between heartbeats, and the run time of a job.
	ApprovalTimeout, StartWithin, Lease, RunLimit time.Duration
	// LookupTimeout limits each lookup of this policy, and FactMaxAge the age of a looked-up value when a job starts.
	LookupTimeout, FactMaxAge time.Duration
	// Observer defaults to the agent's responsible person.
	Observer string
	// Mode is schemas.ModeObserve, or empty for a file that is enforced.
	Mode schemas.Mode
	// PlainText is nil unless the front matter sets plain_text.
	PlainText *schemas.PlainTextTarget
	// ExtraFields applies to the undeclared members of inputs and results, at any depth.
	ExtraFields value.ExtraFields
	// Guidance is the text outside the front matter and the enforced tables.
	Guidance string

	// declaration is the agent's entry in org.yaml.
	declaration        *org.Agent
	requiredAttributes []*keyword.Word
	// exceptionRule has the WHO of exception_approver, and is nil if the front matter sets none.
	exceptionRule *rule
	// notAllowedLine is the line that sets when_not_allowed, or 1.
	notAllowedLine int
	skills         []*skill
	// skillsByName is keyed by the folded name.
	skillsByName map[string]*skill
	// unlistedSkill has the fields and rules for `all`, and is used for any skill that is not listed.
	unlistedSkill *skill
	// unlistedByName has, by folded name, unlistedSkill with the organisation's fields and rules for a skill that this policy does not list.
	unlistedByName map[string]*skill
	// orgPolicy is the organisation's policy.md, or nil. Its rules are in each skill, and not in rules or series.
	orgPolicy    *Policy
	rules        []*ruleRow
	hasHoldRules bool
	exampleCount int
	series       []*totalSeries
	// totalsSignature is equal for two policies only if their totals have the same definitions.
	totalsSignature string
	// isSuspended is set by CompileStored if this file or org.yaml has problems.
	isSuspended bool
}

// Action is the handling of a request that its worker cannot take.
type Action string

// The values of Action.
const (
	Ask      Action = "ask"
	Reject   Action = "reject"
	Redirect Action = "redirect"
)

// Fallback is an Action with, for Redirect, the target agent To.
type Fallback struct {
	Action Action
	To     string
}

// String formats f in front matter syntax.
func (f Fallback) String() string { return strings.TrimSpace(string(f.Action) + " " + f.To) }

// MaxRetries returns how many times a failed or lost job is retried without an ask.
func (p *Policy) MaxRetries(skill string) int { return p.getSkill(skill).retries }

// ReadsTotals reports whether the policy's rule at rule.Line reads a total or a count.
func (p *Policy) ReadsTotals(rule schemas.Rule) bool {
	if rule.File == OrgPolicyFile && p.orgPolicy != nil {
		p = p.orgPolicy
	}
	return slices.ContainsFunc(p.rules, func(r *ruleRow) bool { return r.Line == rule.Line && r.readsTotals })
}

// CountRows returns the numbers of skills, rules and examples. Only Load counts examples.
func (p *Policy) CountRows() (skills, rules, examples int) {
	return len(p.skills), len(p.rules), p.exampleCount
}

// CountFieldRows returns the number of rows in the Fields tables.
func (p *Policy) CountFieldRows() int {
	rows := map[*fieldRow]bool{}
	for _, s := range p.expandSkill(p.unlistedSkill) {
		for _, row := range s.fields {
			rows[row] = true
		}
	}
	return len(rows)
}

func (p *Policy) getSkill(name string) *skill {
	folded := keyword.FoldCase(name)
	return cmp.Or(p.skillsByName[folded], p.unlistedByName[folded], p.unlistedSkill)
}

func (p *Policy) requiresAttribute(attribute *keyword.Word) bool {
	return slices.Contains(p.requiredAttributes, attribute)
}
