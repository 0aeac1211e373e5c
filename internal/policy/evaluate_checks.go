package policy

import (
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// checkDelegatesTo checks the requester's delegates_to, and the chain against cycles, max_depth and needs_parent.
func (ev *evaluator) checkDelegatesTo() bool {
	const check = "list"
	r, from := &ev.request, ev.env.Requester
	if r.IsLookup && ev.policy != nil {
		return ev.checkExecution()
	}
	valid := ev.org.DelegatesTo(from)
	listed := ev.policy != nil && slices.Contains(valid, ev.To)
	isWaived := ev.policy != nil && ev.org.IsAbove(r.RedirectedBy, from) && ev.org.IsAbove(r.RedirectedBy, ev.To)
	chain := r.Chain
	if len(chain) == 0 {
		chain = []string{from}
	}
	switch requester := ev.org.Agent(from); {
	case requester == nil && ev.org.Person(from) == nil:
		return ev.setDenied(check, schemas.ReasonNotInList, "The requester %s is not in the organisation.", source.QuoteText(from))
	case !listed && !isWaived && len(valid) == 0:
		return ev.setDenied(check, schemas.ReasonNotInList, "%s may not delegate to %s, or to any other agent.", from, source.QuoteText(ev.To))
	case !listed && !isWaived:
		return ev.setDenied(check, schemas.ReasonNotInList, "%s may not delegate to %s. Ask one of: %s.", from, source.QuoteText(ev.To), source.JoinNames(valid))
	case slices.ContainsFunc(chain, func(id string) bool { return ev.org.Policy(id) == ev.policy }):
		return ev.setDenied(check, schemas.ReasonCycle, "%s is already in the chain (%s), so this would be a cycle. Do the work, or ask another agent.", ev.To, strings.Join(chain, " → "))
	case slices.Contains(r.Inherited.Requesters, ev.To):
		return ev.setDenied(check, schemas.ReasonCycle, "%s is in the chain of a job that this may be part of, so it could be a cycle. Name the job as `parent`.", ev.To)
	case len(chain) > ev.org.MaxDepth:
		return ev.setDenied(check, schemas.ReasonTooDeep, "This would be hand-off %d of one chain, and max_depth is %d. Do the work, or fail the job.", len(chain), ev.org.MaxDepth)
	case requester != nil && requester.NeedsParent && len(chain) == 1 && !ev.isExample:
		return ev.setDenied(check, schemas.ReasonNeedsParent, "%s may only pass on parts of its own jobs (needs_parent). Name the job as `parent`.", from)
	}
	return ev.checkExecution() && ev.traceCheck(check, true, func() string {
		if !listed {
			return fmt.Sprintf("%s, who is above both, redirected it to %s.", r.RedirectedBy, ev.To)
		}
		return fmt.Sprintf("%s may delegate to %s, at depth %d of %d.", from, ev.To, len(chain), ev.org.MaxDepth)
	})
}

// checkSkill checks that the requester may ask for the skill, and otherwise applies when_not_allowed.
func (ev *evaluator) checkSkill() bool {
	const check = "skill"
	s, p := ev.skill, ev.policy
	switch {
	case p.isSuspended:
		return ev.denySuspended()
	case s.requesters.nobody:
		row := schemas.Rule{Name: s.name, File: p.File, Line: s.line, Then: keyword.Nobody.English}
		ev.Rules, ev.Risk = append(ev.Rules, row), ev.org.getBaseRisk(s, s.name).toRisk()
		return ev.setDenied(check, schemas.ReasonProhibited, "Nobody may ask %s for %s (%s), and no one can waive that.", ev.To, s.name, formatLocation(row))
	case !isValidSkillName(ev.Skill):
		return ev.setVerdict(check, schemas.VerdictInvalid, schemas.ReasonInvalid, "%s is not the name of a skill, which is %s. %s", source.QuoteText(ev.Skill), skillNameRule, ev.describeAllowedSkills())
	case s.requesters.allowsRequester(ev.org.Hierarchy, ev.env.Requester):
		return ev.traceCheck(check, true, func() string { return fmt.Sprintf("%s is open to %s (%s:%d).", s.name, s.requesters, p.File, s.line) })
	case ev.waivesPolicy():
		return ev.checkWaivedSkill()
	}
	if intended := ev.findIntendedSkill(); intended != "" {
		return ev.setVerdict(check, schemas.VerdictInvalid, schemas.ReasonInvalid, "%s does not list the skill %s: did you mean %s? %s",
			ev.To, source.QuoteText(ev.Skill), source.QuoteText(intended), ev.describeAllowedSkills())
	}
	row := schemas.Rule{Name: keyword.WhenNotAllowed.English, File: p.File, Line: p.notAllowedLine, Then: p.WhenNotAllowed.String()}
	ev.Rules = append(ev.Rules, row)
	cause := fmt.Sprintf("%s does not list the skill %s", ev.To, source.QuoteText(ev.Skill))
	if s.isListed() {
		cause = fmt.Sprintf("Only %s may ask %s for %s (%s:%d)", s.requesters, ev.To, s.name, p.File, s.line)
	}
	switch p.WhenNotAllowed.Action {
	case Reject:
		return ev.setDenied(check, schemas.ReasonNotAllowed, "%s, and when_not_allowed is reject (%s). %s", cause, formatLocation(row), ev.describeAllowedSkills())
	case Redirect:
		ev.Redirect = p.WhenNotAllowed.To
		return ev.setVerdict(check, schemas.VerdictRedirect, schemas.ReasonNotAllowed, "%s, so the request goes to %s (%s).", cause, ev.Redirect, formatLocation(row))
	}
	advice := ev.describeAllowedSkills()
	if !s.isListed() {
		advice = p.describeUnlistedChecks(s) + " " + advice
	}
	ev.setVerdict(check, schemas.VerdictException, schemas.ReasonNotAllowed, "%s, so %s must decide (%s). %s", cause, p.describeExceptionApprovers(), formatLocation(row), advice)
	ev.approvalRules = append(ev.approvalRules, p.newExceptionRule(row))
	return true
}

var commonManagerApprovers = &approverExpr{text: keyword.CommonManager.English, terms: []approverTerm{{word: keyword.CommonManager, slotCount: 1}}}

// describeAllowedSkills returns a sentence that lists the skills for which the requester may ask.
func (ev *evaluator) describeAllowedSkills() string {
	var names []string
	for _, s := range ev.policy.skills {
		if s.requesters.allowsRequester(ev.org.Hierarchy, ev.env.Requester) {
			names = append(names, s.name)
		}
	}
	if len(names) == 0 {
		return fmt.Sprintf("No skill of %s is open to %s.", ev.To, ev.env.Requester)
	}
	return fmt.Sprintf("%s may ask for: %s.", ev.env.Requester, source.JoinNames(names))
}

func (o *Organisation) readInput(s *skill, input jsontext.Value) value.Record {
	return value.Reader{Hierarchy: o.Hierarchy, AllowUndeclared: !s.isListed(), ComputedNames: s.computedNames, FactNames: s.factNames}.Read(input, s.input)
}

// NormalizeInput returns input as agent would receive it: with declared spellings and defaults. It
// returns input unchanged if that violates the skill's Fields.
func (o *Organisation) NormalizeInput(agent, skillName string, input jsontext.Value) jsontext.Value {
	p := o.Policy(agent)
	if p == nil {
		return input
	}
	s := p.getSkill(skillName)
	record := o.readInput(s, input)
	if len(record.Violations) > 0 {
		return input
	}
	return record.EncodeJSON(s.input, len(input))
}

// checkFields validates the template attributes and the input, and sets ev.Input to the normalised input.
func (ev *evaluator) checkFields() bool {
	const check = "fields"
	s := ev.skill
	record := ev.org.readInput(s, ev.request.Input)
	violations := append(validateAttributes(ev.request, ev.policy.requiredAttributes), record.Violations...)
	if len(violations) == 0 {
		ev.Input = record.EncodeJSON(s.input, len(ev.request.Input))
		if len(ev.Input) > value.MaxJSONBytes {
			violations = []string{tooLargeWithDefaultsMessage}
		}
	}
	isWaived := len(violations) > 0 && ev.waivesPolicy()
	if isWaived {
		ev.Input, violations = ev.readUnchanged(ev.request.Input, condition.FromRequest)
		violations = append(validateAttributes(ev.request, nil), violations...)
	}
	if len(violations) == 0 {
		violations = ev.recordCurrencies(record.Value)
	}
	if len(violations) > 0 {
		return ev.setVerdict(check, schemas.VerdictInvalid, schemas.ReasonInvalid, "The request does not fit %s of %s: %s.", ev.Skill, ev.To, strings.Join(violations, "; "))
	}
	ev.env.Request = record.Items
	value.VisitPeople(record.Value, s.input, ev.excludePerson)
	if isWaived {
		return ev.checkUnchangedInput(record.Value)
	}
	return ev.traceCheck(check, true, func() string {
		if !s.isListed() {
			return "The skill is not listed, so only the template and the fields for all skills are checked."
		}
		return "The request fits the template and the Fields."
	})
}

var tooLargeWithDefaultsMessage = fmt.Sprintf("with its defaults filled in, it is larger than %d KiB", value.MaxJSONBytes>>10)

// Limits on Request.Resources: the number of entries, and the size of each.
const (
	maxResources     = 100
	maxResourceBytes = 1024
)

func validateAttributes(r Request, required keywords) (violations []string) {
	add := func(broken bool, violation string) {
		if broken {
			violations = append(violations, violation)
		}
	}
	add(r.Urgency == "" && slices.Contains(required, keyword.Urgency), "`urgency` is missing: give low, normal, high or critical beside the input")
	add(r.Urgency != "" && !slices.Contains(schemas.Urgencies, r.Urgency), "`urgency` must be low, normal, high or critical")
	add(r.Estimate == nil && slices.Contains(required, keyword.Estimate), "`estimate` is missing: give a duration such as \"90m\" beside the input")
	add(r.Estimate != nil && *r.Estimate < 0, "`estimate` cannot be negative")
	add(r.Resources == nil && slices.Contains(required, keyword.Resources), "`resources` is missing: give a list of text beside the input")
	if len(r.Resources) > maxResources || slices.ContainsFunc(r.Resources, func(s string) bool { return len(s) > maxResourceBytes }) {
		add(true, fmt.Sprintf("`resources` can have at most %d entries of %d bytes", maxResources, maxResourceBytes))
	}
	return violations
}
