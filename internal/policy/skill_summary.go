package policy

import (
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// SkillSummary describes the rules of one skill, for display. The caller must not modify it.
type SkillSummary struct {
	Name, Description string
	// Who is the Who may ask cell.
	Who     string
	Risk    schemas.Risk
	Retries int
	// Input and Result are object types whose members are the fields.
	Input, Result *value.Type
	// Rules ends with the approval rules of org.yaml that apply at the skill's base risk.
	Rules []schemas.Rule
}

// ListSkills returns a summary of each skill in the policy of agent.
func (o *Organisation) ListSkills(agent string) (skills []SkillSummary) {
	p := o.Policy(agent)
	if p == nil {
		return nil
	}
	for _, s := range p.skills {
		risk := o.getBaseRisk(s, s.name)
		outline := SkillSummary{
			Name: s.name, Description: s.description, Who: s.requesters.String(), Risk: risk.toRisk(), Retries: s.retries, Input: s.input, Result: s.output,
		}
		for _, r := range s.rules {
			outline.Rules = append(outline.Rules, r.Rule)
		}
		for _, r := range o.risk.approvalRules[:risk+1] {
			if r != nil {
				outline.Rules = append(outline.Rules, r.Rule)
			}
		}
		skills = append(skills, outline)
	}
	return skills
}

// FieldTypes returns the types of a skill's input and result. Only the fields for `all` apply to a skill that is not listed.
func (p *Policy) FieldTypes(skill string) (input, result *value.Type) {
	s := p.getSkill(skill)
	return s.input, s.output
}

// RequiredAttributes lists the template attributes that every request must give.
func (p *Policy) RequiredAttributes() []string { return keyword.ListEnglish(p.requiredAttributes...) }
