package policy

import (
	"maps"
	"slices"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
)

// findIntendedSkill returns the skill of which the requested, unlisted one is a likely misspelling, or "".
// An exception for the misspelling would bypass the fields, the rules and the risk of the real skill.
func (ev *evaluator) findIntendedSkill() string {
	if ev.skill.isListed() {
		return ""
	}
	if target := ev.org.Policy(ev.policy.WhenNotAllowed.To); target != nil && target.getSkill(ev.Skill).isListed() {
		return "" // The redirect's target lists this exact name.
	}
	return ev.findSimilarSkill(ev.policy.skillNames())
}

// findSimilarSkill returns the one of names, or of the skills in the risk section of org.yaml or the
// organisation's policy.md, that resembles ev.Skill, or "".
func (ev *evaluator) findSimilarSkill(names []string) string {
	if intended := source.FindSimilarName(ev.Skill, names); intended != "" {
		return intended
	}
	if _, hasRisk := ev.org.risk.skills[keyword.FoldCase(ev.Skill)]; hasRisk || ev.org.orgPolicy.getSkill(ev.Skill).isListed() {
		return ""
	}
	return source.FindSimilarName(ev.Skill, append(slices.Sorted(maps.Keys(ev.org.risk.skills)), ev.org.orgPolicy.skillNames()...))
}

// describeUnlistedChecks returns a sentence for the approver of an exception, on which rules apply to an unlisted skill.
func (p *Policy) describeUnlistedChecks(s *skill) string {
	if s != p.unlistedSkill {
		return "No rule checked this request except those for all skills and those of the organisation, so read its whole input."
	}
	if len(p.unlistedSkill.rules) == 0 {
		return "No rule checked this request, so read its whole input."
	}
	return "No rule checked this request except those for all skills, so read its whole input."
}
