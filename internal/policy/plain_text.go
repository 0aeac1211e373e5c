package policy

import (
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

func (pc *policyCompiler) readPlainText() {
	n := pc.plainTextNode
	if n == nil || pc.doc.HasErrors[skillsTable] || pc.doc.HasErrors[fieldsTable] {
		return
	}
	name, field, dotted := strings.CutLast(n.Text, ".")
	s := pc.policy.getSkill(name)
	switch i, declared := s.input.FindMember(field); {
	case !dotted:
		pc.Errorf(n.Line, "write a skill and one of its text fields, like `translate.text`", "plain_text cannot be %s", source.QuoteText(n.Text))
	case !s.isListed():
		pc.Errorf(n.Line, source.SuggestName(name, pc.policy.skillNames()), "unknown skill %s", source.QuoteText(name))
	case s.requesters.nobody:
		pc.Errorf(n.Line, "name another skill", "nobody may ask for %s", s.name)
	case !declared:
		pc.Errorf(n.Line, source.SuggestName(field, s.input.MemberNames()), "%s has no request field %s", s.name, source.QuoteText(field))
	case s.input.Members[i].Type.Kind != value.Text:
		pc.Errorf(n.Line, "name a field whose type is `text`", "the field %s is not text", source.QuoteText(field))
	default:
		pc.policy.PlainText = &schemas.PlainTextTarget{Skill: s.name, Field: s.input.Members[i].Name}
		pc.checkOtherFieldsOptional(n.Line, s, s.input.Members[i])
	}
}

func (pc *policyCompiler) checkOtherFieldsOptional(line int, s *skill, text *value.Member) {
	for _, m := range s.input.Members {
		if m != text && !m.Optional && m.Default == nil {
			pc.Errorf(line, "make it optional, or give it a default", "%s also needs the field %s, which plain text cannot give", s.name, source.QuoteText(m.Name))
		}
	}
	if len(pc.policy.requiredAttributes) > 0 {
		pc.Notef(line, "remove `require`, unless the clients set metadata", "plain text is invalid unless its metadata gives %s", source.JoinNames(pc.policy.RequiredAttributes()))
	}
}

func (p *Policy) formatPlainText() string {
	if p.PlainText == nil {
		return ""
	}
	return p.PlainText.Skill + "." + p.PlainText.Field
}

// FindTextResultField returns the name of the field that receives a plain-text result: the only text field of the skill's
// result. If there is none or several, it returns "text" for an unlisted skill, and "" otherwise.
func (p *Policy) FindTextResultField(skill string) string {
	s := p.getSkill(skill)
	texts := slices.DeleteFunc(slices.Clone(s.output.Members), func(m *value.Member) bool { return m.Type.Kind != value.Text })
	switch {
	case len(texts) == 1:
		return texts[0].Name
	case !s.isListed():
		return "text"
	}
	return ""
}
