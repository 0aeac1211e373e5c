package policy

import (
	"cmp"
	"encoding/json/jsontext"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// implicitMCPResultSchema is the result schema of a skill for which hasImplicitMCPResult is true.
const implicitMCPResultSchema = `{"type":"object","properties":{"` + schemas.MCPResultField + `":{}},"additionalProperties":false}`

// hasImplicitMCPResult reports whether s takes schemas.MCPResultField without declaring it. Without any result
// field, every reply of a tool would be an invalid result. org.yaml does not distinguish a stdio MCP server from
// other workers that take their own jobs, so this applies to those too.
func (p *Policy) hasImplicitMCPResult(s *skill) bool {
	protocol := p.declaration.Remote.Protocol
	mayBeMCPServer := protocol == org.ProtocolMCP || (protocol == "" && !p.declaration.InProcess)
	return mayBeMCPServer && s.isListed() && len(s.output.Members) == 0 && p.ExtraFields == value.RejectExtra
}

// DescribeSkill returns a skill, which need not be listed, as its worker sees it.
func (p *Policy) DescribeSkill(name string) schemas.OwnSkill {
	s := p.getSkill(name)
	result := value.MarshalSchema(s.output)
	if p.hasImplicitMCPResult(s) {
		result = jsontext.Value(implicitMCPResultSchema)
	}
	return schemas.OwnSkill{
		Name: cmp.Or(s.name, name), Description: s.description, Input: value.MarshalSchema(s.input), Result: result,
		Retries: s.retries, KeepsExtraFields: p.ExtraFields == value.KeepExtra || !s.isListed(),
	}
}

// DescribeSkills is DescribeSkill for every listed skill.
func (p *Policy) DescribeSkills() []schemas.OwnSkill {
	skills := make([]schemas.OwnSkill, len(p.skills))
	for i, s := range p.skills {
		skills[i] = p.DescribeSkill(s.name)
	}
	return skills
}
