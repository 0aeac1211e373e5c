package policy

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/markdown"
	"github.com/devir-dev/devir/internal/policy/value"
)

// skill is a row of the Skills table, with the fields and rules that apply to it.
type skill struct {
	// name is empty for Policy.unlistedSkill.
	name, description string
	line              int
	requesters        requesterList
	risk              riskLevel
	retries           int

	// input and output start with the fields for `all`, so those have the same indexes in every skill.
	input, output *value.Type
	computedNames []string
	// facts starts with the fields for `all`, like input. factNames has their names.
	facts     []*factField
	factNames []string
	// personFormulas are the formulas of the computed person fields.
	personFormulas []*condition.Expr
	// fields maps the newFieldKey of each declared field to its row.
	fields       map[string]*fieldRow
	rules        []*rule
	seriesInputs []seriesInput
}

func newSkill(name string) *skill {
	return &skill{name: name, input: &value.Type{Kind: value.Object}, output: &value.Type{Kind: value.Object}, fields: map[string]*fieldRow{}}
}

func (s *skill) isListed() bool { return s.name != "" }

// requesterList is a parsed "Who may ask" cell.
type requesterList struct {
	anyone, nobody bool
	// ids holds people, agents and roles.
	ids []string
}

func (a requesterList) allowsRequester(hierarchy *org.Hierarchy, requester string) bool {
	return a.anyone || slices.ContainsFunc(a.ids, func(id string) bool { return id == requester || hierarchy.HasRole(requester, id) })
}

func (a requesterList) String() string {
	switch {
	case a.anyone:
		return keyword.Anyone.English
	case a.nobody:
		return keyword.Nobody.English
	}
	return source.JoinNames(a.ids)
}

const skillNameRule = "1 to 128 letters, digits, _, - and /, with single dots between them"

// CanDeclareSkill reports whether name is valid in a Skills table.
func CanDeclareSkill(name string) bool { return isValidSkillName(name) && !keyword.All.Matches(name) }

func isValidSkillName(name string) bool {
	return name != "" && utf8.RuneCountInString(name) <= 128 && name[0] != '.' && name[len(name)-1] != '.' && !strings.Contains(name, "..") && !strings.ContainsFunc(name, func(r rune) bool {
		return r != '_' && r != '-' && r != '.' && r != '/' && !unicode.IsLetter(r) && !unicode.IsDigit(r) &&
			(!unicode.IsMark(r) || unicode.In(r, unicode.Variation_Selector)) || unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r)
	})
}

func (pc *policyCompiler) readSkills() {
	for _, row := range pc.doc.Rows[skillsTable] {
		s := pc.readSkill(row)
		switch earlier := pc.policy.skillsByName[keyword.FoldCase(s.name)]; {
		case !CanDeclareSkill(s.name):
			pc.Errorf(row.Line, "give each skill its own row, and a name of "+skillNameRule+" other than `all`", "%s cannot name a skill", source.QuoteText(s.name))
			pc.doc.HasErrors[skillsTable] = true
		case earlier != nil:
			pc.Errorf(row.Line, "keep one of them", "the skill %s repeats line %d", source.QuoteText(s.name), earlier.line)
		default:
			pc.policy.skills = append(pc.policy.skills, s)
			pc.policy.skillsByName[keyword.FoldCase(s.name)] = s
		}
	}
	if pc.policy.Capacity > 0 && len(pc.policy.skills) == 0 {
		pc.Notef(1, "add a table with the columns Skill and Who may ask", "no skill is listed, so every request follows when_not_allowed")
	}
}

func (pc *policyCompiler) readSkill(row markdown.Row) *skill {
	s := newSkill(row.PlainCell(keyword.Skill))
	s.line, s.description, s.requesters = row.Line, row.Cell(keyword.Description), pc.readRequesters(row)
	var err error
	if cell := row.PlainCell(keyword.Risk); cell != "" {
		s.risk, err = parseRiskLevel(cell)
		pc.ReportError(row.Line, err)
	}
	if cell := row.PlainCell(keyword.Retries); cell != "" {
		s.retries, err = source.ParseInt(cell, 0, maxAttempts)
		pc.ReportError(row.Line, err)
	}
	return s
}

func (pc *policyCompiler) readRequesters(row markdown.Row) (a requesterList) {
	names := splitList(row.PlainCell(keyword.WhoMayAsk), keyword.Or)
	for _, name := range names {
		id, known := pc.org.ResolveID(name)
		if role := pc.org.Role(name); role != nil {
			id, known = role.ID, true
		}
		switch word := keyword.Find(name, keyword.Anyone, keyword.Nobody); {
		case word != nil && len(names) > 1:
			pc.Errorf(row.Line, "write it alone, or list ids and roles without it", "%s cannot be part of a list", source.QuoteText(name))
		case word != nil:
			a.anyone, a.nobody = word == keyword.Anyone, word == keyword.Nobody
		case name == "":
			pc.Errorf(row.Line, "write `anyone`, `nobody`, or ids and roles with commas between them", "Who may ask is empty, or has an empty entry")
		case !known:
			candidates := slices.Concat(keyword.ListSpellings(keyword.Anyone, keyword.Nobody), pc.org.AgentIDs(), pc.org.PersonIDs(), pc.org.RoleIDs())
			pc.Errorf(row.Line, source.SuggestName(name, candidates), "unknown person, agent or role %s", source.QuoteText(name))
		case slices.Contains(a.ids, id):
			pc.Errorf(row.Line, "keep one of them", "%s is listed twice", source.QuoteText(name))
		default:
			a.ids = append(a.ids, id)
		}
	}
	return a
}

// skillSelector is the Skill cell of a field or a rule. For `all` it holds only Policy.unlistedSkill.
type skillSelector []*skill

func (selector skillSelector) selectsAll() bool { return len(selector) == 1 && !selector[0].isListed() }

// sortedNames returns the case-folded skill names, sorted.
func (selector skillSelector) sortedNames() []string {
	names := make([]string, len(selector))
	for i, s := range selector {
		names[i] = keyword.FoldCase(s.name)
	}
	slices.Sort(names)
	return names
}

func (pc *policyCompiler) readSkillSelector(row markdown.Row) (selector skillSelector) {
	names := splitList(row.PlainCell(keyword.Skill))
	for _, name := range names {
		switch s := pc.policy.getSkill(name); {
		case keyword.All.Matches(name) && len(names) == 1:
			return skillSelector{pc.policy.unlistedSkill}
		case keyword.All.Matches(name) || name == "":
			pc.Errorf(row.Line, "write one skill, several with commas between them, or `all` alone", "the Skill cell cannot be read")
		case !s.isListed() && !pc.doc.HasErrors[skillsTable]:
			pc.Errorf(row.Line, source.SuggestName(name, append(pc.policy.skillNames(), keyword.All.English)), "unknown skill %s", source.QuoteText(name))
		case slices.Contains(selector, s):
			pc.Errorf(row.Line, "keep one of them", "%s is listed twice", source.QuoteText(name))
		case s.isListed():
			selector = append(selector, s)
		}
	}
	return selector
}

// expandSkill returns the skills to which a row for s applies: s itself and, if s is p.unlistedSkill, every listed skill.
func (p *Policy) expandSkill(s *skill) []*skill {
	if s.isListed() {
		return []*skill{s}
	}
	return append([]*skill{s}, p.skills...)
}

func (p *Policy) skillNames() []string {
	names := make([]string, len(p.skills))
	for i, s := range p.skills {
		names[i] = s.name
	}
	return names
}
