package policy

import (
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// DefaultApprovalTimeout is the approval_timeout of a policy that sets none.
const DefaultApprovalTimeout = 48 * time.Hour

// newPolicy returns a Policy with the default settings.
func newPolicy(agent *org.Agent, file string) *Policy {
	const day = 24 * time.Hour
	return &Policy{
		declaration: agent, Agent: agent.ID, File: file, Observer: agent.Responsible, Queue: 1000, ReviewRounds: 3,
		WhenNotAllowed: Fallback{Action: Ask}, WhenFull: Fallback{Action: Reject}, WhenDeclined: Fallback{Action: Reject},
		ApprovalTimeout: DefaultApprovalTimeout, StartWithin: day, Lease: 10 * time.Minute, RunLimit: day,
		LookupTimeout: defaultLookupTimeout, FactMaxAge: defaultFactMaxAge,
		notAllowedLine: 1, skillsByName: map[string]*skill{}, unlistedSkill: newSkill(""),
	}
}

var (
	settingKeywords = keywords{
		keyword.Capacity, keyword.Queue, keyword.Require, keyword.WhenNotAllowed, keyword.WhenFull, keyword.WhenDeclined,
		keyword.ApprovalTimeout, keyword.StartWithin, keyword.Lease, keyword.RunLimit, keyword.ReviewRounds, keyword.Observer,
		keyword.LookupTimeout, keyword.FactMaxAge, keyword.PlainText, keyword.Mode, keyword.ExtraFields, keyword.ExceptionApprover,
	}
	attributeKeywords = keywords{keyword.Urgency, keyword.Estimate, keyword.Resources}
)

const (
	maxJobs     = 10_000_000
	maxAttempts = 1000
	maxTimeout  = 3650 * 24 * time.Hour
)

func (pc *policyCompiler) readSettings() {
	if pc.doc.FrontMatter == nil {
		return
	}
	policy, problemCount := pc.policy, len(pc.Problems)
	policy.Capacity = -1
	timeouts := map[*keyword.Word]*time.Duration{
		keyword.ApprovalTimeout: &policy.ApprovalTimeout, keyword.StartWithin: &policy.StartWithin,
		keyword.Lease: &policy.Lease, keyword.RunLimit: &policy.RunLimit,
		keyword.LookupTimeout: &policy.LookupTimeout, keyword.FactMaxAge: &policy.FactMaxAge,
	}
	for key, n := range pc.ReadKeys(pc.removeMetadata(pc.doc.FrontMatter), settingKeywords...) {
		switch key {
		case keyword.Capacity:
			policy.Capacity = pc.ReadInt(n, 0, maxJobs)
		case keyword.Queue:
			policy.Queue = pc.ReadInt(n, 0, maxJobs)
		case keyword.ReviewRounds:
			policy.ReviewRounds = pc.ReadInt(n, 0, maxAttempts)
		case keyword.Require:
			pc.readRequire(n)
		case keyword.WhenNotAllowed:
			policy.WhenNotAllowed, policy.notAllowedLine = pc.readFallback(n), n.Line
		case keyword.WhenFull:
			policy.WhenFull = pc.readFallback(n)
		case keyword.WhenDeclined:
			policy.WhenDeclined = pc.readFallback(n)
		case keyword.ExtraFields:
			policy.ExtraFields = pc.readExtraFields(n)
		case keyword.Mode:
			pc.readPolicyMode(n)
		case keyword.ExceptionApprover:
			pc.exceptionApproverNode = n
		case keyword.PlainText:
			pc.plainTextNode = n
		case keyword.Observer:
			var err error
			policy.Observer, err = pc.org.RequirePerson(n.Text)
			pc.ReportError(n.Line, err)
		default:
			*timeouts[key] = pc.readTimeout(key, n)
		}
	}
	if policy.Capacity < 0 && len(pc.Problems) == problemCount {
		pc.Errorf(1, "add `capacity:` and how many jobs it may run at once, or 0 if it only requests", "the front matter has no capacity")
	}
}

func (pc *policyCompiler) readExtraFields(n *source.Node) value.ExtraFields {
	index := slices.Index(value.ExtraFieldsKeywords, keyword.Find(n.Text, value.ExtraFieldsKeywords...))
	if index < 0 {
		pc.Errorf(n.Line, "write `reject`, `drop` or `keep`", "extra_fields cannot be %s", source.QuoteText(n.Text))
	}
	return value.ExtraFields(max(index, 0))
}

func (pc *policyCompiler) readRequire(list *source.Node) {
	for _, n := range pc.ReadNames(list) {
		switch attribute := keyword.Find(n.Text, attributeKeywords...); {
		case attribute == nil:
			pc.Errorf(n.Line, source.SuggestKeyword(n.Text, attributeKeywords...), "unknown template attribute %s", source.QuoteText(n.Text))
		case pc.policy.requiresAttribute(attribute):
			pc.Errorf(n.Line, "keep one of them", "%s is listed twice", source.QuoteText(n.Text))
		default:
			pc.policy.requiredAttributes = append(pc.policy.requiredAttributes, attribute)
		}
	}
}

func (pc *policyCompiler) readTimeout(key *keyword.Word, n *source.Node) time.Duration {
	d, err := schemas.ParseDuration(n.Text)
	switch {
	case err != nil:
		pc.Errorf(n.Line, "write it like `10 minutes` or `2 days`", "%s cannot be %s: %v", key.English, source.QuoteText(n.Text), err)
	case key == keyword.FactMaxAge && time.Duration(d) < minFactMaxAge:
		pc.Errorf(n.Line, "write a duration of 1 second or more", "%s is out of range", key.English)
	case time.Duration(d) < time.Millisecond || time.Duration(d) > maxTimeout:
		pc.Errorf(n.Line, "write a duration from 1ms to 3650 days", "%s is out of range", key.English)
	}
	return time.Duration(d)
}

func (pc *policyCompiler) readFallback(n *source.Node) Fallback {
	if word := keyword.Find(n.Text, keyword.Ask, keyword.Reject); word != nil {
		return Fallback{Action: Action(word.English)}
	}
	target, ok := keyword.Redirect.CutPrefix(n.Text)
	if !ok || target == "" {
		pc.Errorf(n.Line, "write `ask`, `reject` or `redirect <agent>`", "unknown choice %s", source.QuoteText(n.Text))
		return Fallback{Action: Reject}
	}
	to, err := pc.org.RequireAgent(target)
	if !pc.ReportError(n.Line, err) && to == pc.agent.ID {
		pc.Errorf(n.Line, "name another agent", "%s cannot redirect to itself", to)
	}
	return Fallback{Action: Redirect, To: to}
}
