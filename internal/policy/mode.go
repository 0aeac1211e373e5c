package policy

import (
	"slices"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/schemas"
)

// readMode parses the mode of the front matter or of a rule. It returns "" for enforce.
func (pc *policyCompiler) readMode(text string, line int) schemas.Mode {
	switch keyword.Find(text, keyword.Observe, keyword.Enforce) {
	case keyword.Observe:
		return schemas.ModeObserve
	case nil:
		pc.Errorf(line, "write `observe` or `enforce`", "mode cannot be %s", source.QuoteText(text))
	}
	return ""
}

func (pc *policyCompiler) readPolicyMode(n *source.Node) {
	pc.policy.Mode = pc.readMode(n.Text, n.Line)
	if pc.policy.IsObserved() {
		pc.Notef(n.Line, "remove `mode` to enforce it", "%s is only observed: the verdicts of this file are recorded and not enforced", pc.agent.ID)
	}
}

// readRuleMode sets row.Mode from its Mode cell. An empty cell means the mode of the file.
func (pc *policyCompiler) readRuleMode(row *ruleRow, cell string) {
	row.Mode = pc.policy.Mode
	if cell != "" {
		row.Mode = pc.readMode(cell, row.Line)
	}
	if row.isObserved() && !pc.policy.IsObserved() {
		pc.Notef(row.Line, "clear its Mode cell to enforce it", "the rule %q is only observed: its verdicts are recorded and not enforced", row.Name)
	}
}

// IsObserved reports whether the front matter has `mode: observe`.
func (p *Policy) IsObserved() bool { return p.Mode == schemas.ModeObserve }

// HasObservedParts reports whether the file, any of its rules or any of the organisation's is in observe mode.
func (p *Policy) HasObservedParts() bool {
	return p.IsObserved() || slices.ContainsFunc(p.rules, (*ruleRow).isObserved) || p.orgPolicy != nil && slices.ContainsFunc(p.orgPolicy.rules, (*ruleRow).isObserved)
}

// ListModeOverrides names the rules whose mode differs from that of the file.
func (p *Policy) ListModeOverrides() (names []string) {
	for _, r := range p.rules {
		if r.Mode != p.Mode {
			names = append(names, r.Name)
		}
	}
	return names
}

func (r *ruleRow) isObserved() bool { return r.Mode == schemas.ModeObserve }

// observesSkill reports whether a verdict on a request for s can differ from that of full enforcement.
func (p *Policy) observesSkill(s *skill) bool {
	return p.IsObserved() || slices.ContainsFunc(s.rules, (*rule).isObserved)
}

// allowsRequester reports whether requester may ask for s without when_not_allowed taking effect.
func (o *Organisation) allowsRequester(p *Policy, s *skill, requester string) bool {
	return p.IsObserved() && !s.requesters.nobody || s.requesters.allowsRequester(o.Hierarchy, requester)
}

func (d *differ) diffMode(previous, current *Policy) {
	switch {
	case previous.Mode == current.Mode:
	case current.IsObserved():
		d.addDifference(looser, "mode of %s goes from enforce to observe, so its verdicts are recorded and not enforced", d.subject)
	default:
		d.addDifference(stricter, "mode of %s goes from observe to enforce", d.subject)
	}
}

// diffRuleMode adds a difference if the mode of a rule changes, unless it only follows that of its file.
func (d *differ) diffRuleMode(previous, current *ruleRow) {
	followsFile := previous.Mode == d.from.findOwnerPolicy(d.subject).Mode && current.Mode == d.to.findOwnerPolicy(d.subject).Mode
	switch {
	case previous.Mode == current.Mode, followsFile:
	case current.isObserved():
		d.addDifference(looser, "The rule %q of %s goes from enforce to observe", current.Name, d.subject)
	default:
		d.addDifference(stricter, "The rule %q of %s goes from observe to enforce", current.Name, d.subject)
	}
}

// describeRuleKind returns "rule" or "observed rule".
func describeRuleKind(r *ruleRow) string { return chooseIf(r.isObserved(), "observed rule", "rule") }
